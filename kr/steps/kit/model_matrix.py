"""Design matrices from a list of predictors. Nothing is parsed as a formula."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from kr.errors import Refusal, listing
from kr.steps.kit.grouping import numbers
from kr.values.design import Design
from kr.values.predictors import predictor_columns

ALIASED = "The term is constant, or a combination of earlier terms."


def is_categorical(table: pd.DataFrame, column: str) -> bool:
    return table[column].dtype.kind not in "fiub"


def levels_of(table: pd.DataFrame, column: str, design: Design) -> list[str]:
    """A categorical column's levels. Numbers with a slip among them are refused, not made into a factor."""
    levels = design.levels(column, table[column].dropna().unique())
    if column not in (*design.factors, *design.sources, *design.measured):
        words = np.array(levels, dtype=object)[pd.to_numeric(pd.Series(levels), errors="coerce").isna().to_numpy()]
        if 0 < len(words) < len(levels) / 3:
            raise Refusal(
                f"Column '{column}' holds numbers, but also {listing(map(repr, words))}. "
                "Correct those cells, or declare the column under the study's `factors`."
            )
    return levels


@dataclass(frozen=True)
class Part:
    """One column's part in a coefficient: a number to some `power`, or the indicator of a factor's `level`.

    `is_contrast` says that the level is set against the factor's reference. If not, every level has a coefficient.
    """

    column: str
    level: str | None = None
    is_contrast: bool = False
    power: int = 1

    @property
    def name(self) -> str:
        if self.level is not None:
            return f"{self.column}[{self.level}]"
        return self.column if self.power == 1 else f"{self.column}^{self.power}"


@dataclass(frozen=True)
class Coefficient:
    """A column of the design matrix: the product of `parts`. `source` is its predictor, as the user wrote it."""

    parts: tuple[Part, ...] = ()
    source: str = "intercept"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(part.column for part in self.parts)

    @property
    def is_power(self) -> bool:
        return any(part.power > 1 for part in self.parts)


@dataclass(frozen=True)
class CodedFactor:
    """A categorical column's levels, and each row's index among them."""

    levels: list[str]
    codes: np.ndarray


@dataclass
class Model:
    """A design matrix, with a column for each of `coefficients`. The first is the intercept.

    `factors` and `covariates` hold the categorical and the numeric columns that it was made from.
    """

    coefficients: list[Coefficient]
    matrix: np.ndarray
    factors: dict[str, CodedFactor]
    covariates: dict[str, np.ndarray]

    @cached_property
    def names(self) -> list[str]:
        """For display only, as in `age:group[patient]`. Names that would be the same are numbered."""
        names, uses = [], Counter[str]()
        for coefficient in self.coefficients:
            name = ":".join(part.name for part in coefficient.parts) or "intercept"
            uses[name] += 1
            names.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
        return names

    @cached_property
    def terms(self) -> list[tuple[str, ...]]:
        """The columns of each main effect and interaction."""
        return list(dict.fromkeys(coefficient.columns for coefficient in self.coefficients[1:]))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for term in self.terms for column in term))

    def interacting_with(self, term: tuple[str, ...]) -> list[str]:
        """The other columns on which the effect of `term` depends. For the intercept's empty term, that is all."""
        above = {column for other in self.terms if set(term) < set(other) for column in other}
        return [column for column in self.columns if column in above and column not in term]

    def references(self, rows: np.ndarray) -> dict[str, str]:
        """Each factor's reference level in these rows: its first that occurs, as in R."""
        return {
            column: factor.levels[factor.codes[rows].min() if len(rows) else 0]
            for column, factor in self.factors.items()
            if factor.levels
        }

    def of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrix of some rows, and what to say of each coefficient if it cannot be estimated.

        Where a later level stands in as the reference, its own columns are zero.
        """
        matrix, reasons = self.matrix[rows], np.full(len(self.coefficients), ALIASED, dtype=object)
        for column, reference in self.references(rows).items():
            first = self.factors[column].levels[0]
            if reference != first:
                stand_in = Part(column, reference, is_contrast=True)
                unused = [stand_in in coefficient.parts for coefficient in self.coefficients]
                matrix[:, unused] = 0
                reasons[unused] = f"No row has {column} {first}, so {reference} is the reference here."
        return matrix, reasons


def model_matrix(
    table: pd.DataFrame, predictors: list[str], design: Design, *, degree: int = 1, balanced: bool = False
) -> Model:
    """The design matrix of `predictors` as a user writes them. See `matrix_of_terms`."""
    terms = {text: predictor_columns(text, table.columns) for text in predictors}
    return matrix_of_terms(table, list(terms.items()), design, degree=degree, balanced=balanced)


def matrix_of_terms(
    table: pd.DataFrame,
    terms: list[tuple[str, tuple[str, ...]]],
    design: Design,
    *,
    degree: int = 1,
    balanced: bool = False,
) -> Model:
    """The intercept, main effects, then interactions, from each term's label and columns.

    A factor's first level is the reference. As in R, a factor in an interaction keeps all its levels if no earlier
    term holds the rest of that interaction. `degree` adds powers of the numeric main effects. `balanced` standardises
    numbers and gives factors orthonormal contrasts, so that no level or origin is special.
    """
    factors, covariates = {}, {}
    for column in dict.fromkeys(column for _, columns in terms for column in columns):
        if is_categorical(table, column):
            levels = levels_of(table, column, design)
            factors[column] = CodedFactor(levels, pd.Index(levels).get_indexer(table[column]))
        else:
            covariates[column] = numbers(table, column)

    def coded(column: str, is_contrast: bool) -> dict[Part, np.ndarray]:
        if column in covariates:
            values = covariates[column]
            return {Part(column): (values - values.mean()) / (values.std() or 1) if balanced else values}
        levels, codes = factors[column].levels, factors[column].codes
        coding = np.eye(len(levels))
        if balanced:
            coding = np.linalg.qr(np.column_stack([np.ones(len(levels)), coding[:, 1:]]))[0] * np.sqrt(len(levels))
        # A lone level keeps its coefficient, which then shows as not estimable instead of vanishing.
        is_contrast = is_contrast and len(levels) > 1
        return {Part(column, levels[i], is_contrast): coding[codes, i] for i in range(is_contrast, len(levels))}

    matrix = {Coefficient(): np.ones(len(table))}
    earlier: list[set[str]] = [set()]
    for source, columns in sorted(terms, key=lambda term: len(term[1])):
        if set(columns) in earlier:
            continue
        codings = [coded(column, any(set(columns) - {column} <= term for term in earlier)) for column in columns]
        earlier.append(set(columns))
        for parts in product(*codings):
            values = [coding[part] for coding, part in zip(codings, parts, strict=True)]
            matrix[Coefficient(parts, source)] = np.prod(values, axis=0)
        if degree > 1 and len(columns) == 1 and len(np.unique(covariates.get(columns[0], ()))) > 2:
            linear = codings[0][Part(columns[0])]
            for power in range(2, degree + 1):
                matrix[Coefficient((Part(columns[0], power=power),), source)] = linear**power
    return Model(list(matrix), np.column_stack(list(matrix.values())), factors, covariates)


def decompose(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For one matrix or a stack: Q, the inverse of R, and which columns are no combination of earlier ones.

    This is Gram-Schmidt, done twice for accuracy, with R's tolerance. A dropped column is zero in both factors.
    """
    size = matrix.shape[-1]
    basis = np.zeros_like(matrix.mT, order="C")
    inverse, kept = np.zeros((*matrix.shape[:-2], size, size)), np.zeros((*matrix.shape[:-2], size), dtype=bool)
    for index in range(size):
        rest, earlier = matrix[..., index, None].copy(), basis[..., :index, :]
        inverse[..., index, index] = 1
        for _ in range(2):
            shares = earlier @ rest
            rest -= earlier.mT @ shares
            inverse[..., index] -= (inverse[..., :index] @ shares)[..., 0]
        norm = np.linalg.norm(rest[..., 0], axis=-1)
        kept[..., index] = norm > 1e-7 * np.linalg.norm(matrix[..., index], axis=-1)
        norm = np.where(kept[..., index], norm, np.inf)[..., None]
        basis[..., index, :] = rest[..., 0] / norm
        inverse[..., index] /= norm
    return basis.mT, inverse, kept


def explained(outcome: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Whether the residuals are no more than rounding error."""
    return np.linalg.norm(residuals, axis=-1) <= 1e-14 * np.linalg.norm(outcome, axis=-1)
