"""Design matrices from a list of predictors. Nothing is parsed as a formula."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from kr.errors import Refusal, listing
from kr.steps.kit.grouping import numbers
from kr.values.design import Design

ALIASED = "The term is constant, or a combination of earlier terms."


def columns_in(predictors: list[str]) -> list[str]:
    return list(dict.fromkeys(column for predictor in predictors for column in predictor.split(":")))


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


@dataclass
class Model:
    """A design matrix. Column j is the term `names[j]`, which comes from the predictor `sources[j]`."""

    names: list[str]
    sources: list[str]
    matrix: np.ndarray
    factors: dict[str, tuple[list[str], np.ndarray]]

    def of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrix of some rows, and what to say of each term if it cannot be estimated.

        Where the rows lack a factor's reference level, the next one stands in, as in R.
        """
        matrix, reasons = self.matrix[rows], np.full(len(self.names), ALIASED, dtype=object)
        for column, (levels, codes) in self.factors.items():
            if len(rows) and (first := codes[rows].min()):
                own = [f":{column}[{levels[first]}]:" in f":{name}:" for name in self.names]
                recoded = {
                    s for s, name in zip(self.sources, self.names, strict=True) if f"{column}[{levels[0]}]" in name
                }
                own = [each and source not in recoded for each, source in zip(own, self.sources, strict=True)]
                matrix[:, own] = 0
                reasons[own] = f"No row has {column} {levels[0]}, so {levels[first]} is the reference here."
        return matrix, reasons

    def compared(self, rows: np.ndarray) -> dict[str, str]:
        """For each term that is the plain difference of two levels in these rows, which two."""
        crossed = columns_in([source for source in self.sources if ":" in source])
        found: dict[str, str] = {}
        for column, (levels, codes) in self.factors.items():
            if len(rows) and column not in crossed:
                first = codes[rows].min()
                found |= {f"{column}[{level}]": f"{level} - {levels[first]}" for level in levels[first + 1 :]}
        return found


def model_matrix(
    table: pd.DataFrame, predictors: list[str], design: Design, *, degree: int = 1, balanced: bool = False
) -> Model:
    """The intercept, main effects, then interactions. A factor's first level is the reference.

    As in R, a factor in an interaction keeps all its levels if no earlier term holds the rest of that interaction.
    `degree` adds powers of the numeric main effects. `balanced` standardises numbers and gives factors orthonormal
    contrasts, so that no level or origin is special.
    """
    factors = {}
    for column in (column for column in columns_in(predictors) if is_categorical(table, column)):
        levels = levels_of(table, column, design)
        factors[column] = (levels, pd.Index(levels).get_indexer(table[column]))

    def coded(column: str, drop_first: bool) -> dict[str, np.ndarray]:
        if column not in factors:
            values = numbers(table, column)
            return {column: (values - values.mean()) / (values.std() or 1) if balanced else values}
        levels, codes = factors[column]
        coding = np.eye(len(levels))
        if balanced:
            coding = np.linalg.qr(np.column_stack([np.ones(len(levels)), coding[:, 1:]]))[0] * np.sqrt(len(levels))
        # A lone level keeps its term, which then shows as not estimable instead of vanishing.
        start = int(drop_first and len(levels) > 1)
        return {f"{column}[{levels[index]}]": coding[codes, index] for index in range(start, len(levels))}

    terms = {"intercept": ("intercept", np.ones(len(table)))}
    earlier: list[set[str]] = [set()]
    for predictor in sorted(predictors, key=lambda each: each.count(":")):
        columns = columns_in([predictor])
        if set(columns) in earlier:
            continue
        codings = [coded(each, any(set(columns) - {each} <= term for term in earlier)) for each in columns]
        earlier.append(set(columns))
        for parts in product(*(coding.items() for coding in codings)):
            terms[":".join(name for name, _ in parts)] = (predictor, np.prod([values for _, values in parts], axis=0))
        if columns == [predictor] and predictor not in factors and len(np.unique(terms[predictor][1])) > 2:
            terms |= {f"{predictor}^{k}": (predictor, terms[predictor][1] ** k) for k in range(2, degree + 1)}
    sources, values = zip(*terms.values(), strict=True)
    return Model(list(terms), list(sources), np.column_stack(values), factors)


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
