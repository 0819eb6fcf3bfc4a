"""The outputs `effects` and `terms`, from any model's coefficients, their covariance and a rule for the df."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, fdtrc

from kr.steps.kit.fitting import TOO_FEW
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.model_matrix import Model
from kr.steps.kit.sandwich import LONE_UNIT, Sandwich, hotelling
from kr.steps.regression.contrasts import (
    MOST_LEVELS_FOR_PAIRS,
    ReferenceGrid,
    Term,
    depends_on_reference,
    signed_effects,
    tested_terms,
)
from kr.values.comparison import COMPARISON, Predictor

UNDETERMINED = "These rows do not determine it: a cell is empty, or a predictor is constant or follows from others."
NO_LEVEL = "No row has one of the levels that it compares."
REFERENCE_MATTERS = "This model changes with the reference level. Add the terms below its interactions to `predictors`."
_TOLERANCE = 1e-7

# Each column as an array that broadcasts to fits × rows.
Rows = dict[str, np.ndarray]


@dataclass
class Estimates:
    """A stack of fits of one model; the first axis of each array runs over the fits.

    A coefficient that was left out has 0 in `coefficients`. Their covariance is `root @ root.T`. `df` takes weights
    (fits × contrasts × coefficients) and gives each contrast's degrees of freedom. `unknown` maps a reason to the
    directions (fits × coefficients × any) in which the data leave the coefficients free. `fault` says why a whole
    fit failed, or is None. A covariance that is a sandwich has `joint_df`, as that of `Sandwich`.
    """

    coefficients: np.ndarray
    root: np.ndarray
    df: Callable[[np.ndarray], np.ndarray]
    unknown: dict[str, np.ndarray]
    fault: np.ndarray
    joint_df: Callable[[np.ndarray], np.ndarray] | None = None

    @classmethod
    def of_one(
        cls,
        coefficients: np.ndarray,
        root: np.ndarray,
        df: Callable[[np.ndarray], np.ndarray],
        unknown: dict[str, np.ndarray],
    ) -> "Estimates":
        """A stack of one fit, from arguments without the first axis."""
        stacked = {reason: directions[None] for reason, directions in unknown.items()}
        return cls(coefficients[None], root[None], lambda weights: df(weights[0])[None], stacked, np.array([None]))

    def as_fitted(self) -> "Estimates":
        """Those of the model that lacks the coefficients that were left out."""
        return replace(self, unknown={reason: free for reason, free in self.unknown.items() if reason != UNDETERMINED})

    def with_sandwich(self, sandwich: Sandwich, residuals: np.ndarray, matrix: np.ndarray) -> "Estimates":
        """The same estimates, with errors that let each unit have its own variance. `matrix` has the predictors."""
        unknown = self.unknown | {LONE_UNIT: without_rounding(sandwich.lone, matrix)}
        root = sandwich.root(residuals)
        return replace(self, root=root, df=sandwich.df, unknown=unknown, joint_df=sandwich.joint_df)

    @classmethod
    def failed(cls, size: int, reason: str) -> "Estimates":
        return cls(np.zeros((1, size)), np.zeros((1, size, 1)), large_sample_df, {}, np.array([reason], dtype=object))


def large_sample_df(weights: np.ndarray) -> np.ndarray:
    return np.full(weights.shape[:-1], np.inf)


def aliased_directions(matrix: np.ndarray, basis: np.ndarray, inverse: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The changes to the coefficients that change no fitted value, for one matrix or a stack and its `decompose`."""
    dropped = np.flatnonzero(~kept.reshape(-1, kept.shape[-1]).all(axis=0))
    directions = np.eye(kept.shape[-1])[:, dropped] - inverse @ (basis.mT @ matrix[..., dropped])
    return without_rounding(directions * ~kept[..., None, dropped], matrix)


def without_rounding(directions: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`directions`, with exact zeros where a coefficient's share is only rounding error, in whatever unit it is."""
    if not directions.size:
        return directions
    shares = np.abs(directions) * np.linalg.norm(matrix, axis=-2)[..., None]
    return np.where(shares < _TOLERANCE * shares.max(axis=-2, keepdims=True), 0, directions)


def unpaired_warnings(model: Model) -> list[str]:
    return [
        f"{column} has {len(factor.levels)} levels, and `effects` lists the pairs of at most {MOST_LEVELS_FOR_PAIRS}. "
        "`terms` tests it as a whole; select levels with `where` to compare them."
        for column, factor in model.factors.items()
        if len(factor.levels) > MOST_LEVELS_FOR_PAIRS
    ]


def faults(model: Model, estimates: Estimates) -> np.ndarray:
    """Fits × 1: why a fit has no averages, or None."""
    fault = estimates.fault[:, None]
    if depends_on_reference(model):
        return np.where(np.equal(fault, None), REFERENCE_MATTERS, fault)  # type: ignore[call-overload]
    return fault


def average_tests(
    model: Model, outcome: str, rows: np.ndarray, estimates: Estimates, alpha: float
) -> dict[str, list[Rows]]:
    """The rows of `effects` and of `terms`, term by term. `rows` has each fit's rows of the model."""
    grid, fault = ReferenceGrid(model, rows), faults(model, estimates)
    outputs: dict[str, list[Rows]] = {"effects": [], "terms": []}
    for term in tested_terms(model):
        name = np.array([":".join(term)], dtype=object)
        with np.errstate(divide="ignore", invalid="ignore"):
            if effects := signed_effects(model, term):
                labels = {"term": name, "compared": np.array([_compared(effect) for effect in effects], dtype=object)}
                lacking = np.column_stack([grid.lacks_level(effect) for effect in effects])
                tests = signed_tests(grid.effect_weights(effects), lacking, estimates, fault, alpha)
                outputs["effects"].append(labels | tests | {COMPARISON: grid.comparisons(outcome, term, effects)})
            tests = _joint_test(grid, term, estimates, fault)
            outputs["terms"].append({"term": name} | tests | {COMPARISON: grid.comparisons(outcome, term)})
    return outputs


def _compared(effect: tuple[Predictor, ...]) -> str | None:
    differences = [" - ".join(predictor.levels) for predictor in effect if predictor.levels]
    if len(differences) > 1:
        return " × ".join(f"({difference})" for difference in differences)
    return differences[0] if differences else None


def _leaks(weights: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """How far each contrast moves in each direction that the data leave free. An estimable one has only zeros."""
    moved = weights @ directions
    return np.where(np.abs(moved) > _TOLERANCE * (np.abs(weights) @ np.abs(directions)), moved, 0)


def _first_reason(fault: np.ndarray, gaps: list[tuple[str, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Which rows can be estimated, and for the others the fit's fault or the first of `gaps` that holds."""
    conditions = [fault.astype(bool), *(holds for _, holds in gaps)]
    reasons = np.select(conditions, [fault, *(np.array(reason, dtype=object) for reason, _ in gaps)], None)  # type: ignore[call-overload]
    return ~reasons.astype(bool), reasons


def signed_tests(
    weights: np.ndarray, lacking: np.ndarray, estimates: Estimates, fault: np.ndarray, alpha: float
) -> Rows:
    """The t-test of each contrast in `weights`. `lacking` marks those for which a fit has no row at some level."""
    estimate = (weights @ estimates.coefficients[..., None])[..., 0]
    error = np.linalg.norm(weights @ estimates.root, axis=-1)
    gaps = [(NO_LEVEL, lacking)]
    gaps += [(reason, np.abs(_leaks(weights, free)).sum(axis=-1) > 0) for reason, free in estimates.unknown.items()]
    sound, reasons = _first_reason(fault, [*gaps, (UNDETERMINED, ~(error > 0))])
    estimate, error, df = (np.where(sound, figure, np.nan) for figure in (estimate, error, estimates.df(weights)))
    return t_statistics(estimate, error, df, "two_sided", alpha) | {"not_estimable": reasons}


def _joint_test(grid: ReferenceGrid, term: Term, estimates: Estimates, fault: np.ndarray) -> Rows:
    weights = grid.term_weights(term)
    if not grid.model.interacting_with(term) and UNDETERMINED in estimates.unknown:
        # With empty cells a highest term is still tested, on fewer df, as by comparing the models with and without it.
        weights = _estimable_part(weights, estimates.unknown[UNDETERMINED])
    return wald_test(weights, estimates, fault)


@np.errstate(divide="ignore", invalid="ignore")
def coefficient_tests(estimates: Estimates, alpha: float) -> Rows:
    """The t-test of each coefficient that was fitted."""
    fits, count = estimates.coefficients.shape
    weights = np.broadcast_to(np.eye(count), (fits, count, count))
    return signed_tests(
        weights, np.zeros((fits, count), dtype=bool), estimates.as_fitted(), estimates.fault[:, None], alpha
    )


def wald_test(weights: np.ndarray, estimates: Estimates, fault: np.ndarray) -> Rows:
    """The F test that all the contrasts are zero or, with infinite df, Wald's chi-squared test."""
    leaks = {reason: np.abs(_leaks(weights, free)).sum(axis=(1, 2)) for reason, free in estimates.unknown.items()}
    gaps = [(reason, leak[:, None] > 0) for reason, leak in leaks.items()]

    # Rotated so that they are uncorrelated, the contrasts each add a squared t.
    spread = np.nan_to_num(weights @ estimates.root)
    variances, rotation = np.linalg.eigh(spread @ spread.mT)
    counted = variances > 1e-12 * variances[:, -1:]
    weights = rotation.mT @ weights
    squares = (weights @ estimates.coefficients[..., None])[..., 0] ** 2 / variances
    wald, df = np.where(counted, squares, 0).sum(axis=1, keepdims=True), counted.sum(axis=1, keepdims=True)
    gaps.append((UNDETERMINED, df == 0))
    if estimates.joint_df:
        f_ratio, df2 = hotelling(wald, df, estimates.joint_df(weights * counted[..., None])[:, None])
        gaps.append((TOO_FEW, np.isnan(df2)))
    else:
        f_ratio, df2 = wald / df, _pooled_df(estimates.df(weights), counted)
    sound, reasons = _first_reason(fault, gaps)
    is_wald = np.isinf(df2)
    figures = {
        "statistic": np.where(is_wald, wald, f_ratio),
        "df": df,
        "df2": np.where(is_wald, np.nan, df2),
        "p": np.where(is_wald, chdtrc(df, wald), fdtrc(df, df2, f_ratio)),
    }
    return {name: np.where(sound, figure, np.nan) for name, figure in figures.items()} | {"not_estimable": reasons}


def _estimable_part(weights: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Orthonormal combinations of the contrasts that no direction in `free` moves, and zeros in place of the rest."""
    leaks = _leaks(weights, free)
    if not leaks.any():
        return weights
    lengths = np.linalg.norm(leaks, axis=1, keepdims=True)
    leaks = leaks / np.where(lengths > 0, lengths, 1)
    moved, rotation = np.linalg.eigh(leaks @ leaks.mT)
    combined = rotation.mT @ weights
    is_rounding = np.abs(combined) < 1e-10 * np.abs(weights).max(axis=1, keepdims=True)
    return np.where(is_rounding | (moved > 1e-12)[..., None], 0, combined)


def _pooled_df(df: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The denominator df of an F, from those of its uncorrelated contrasts (Fai and Cornelius 1996, as in lmerTest)."""
    least = np.where(counted, df, np.inf).min(axis=1, keepdims=True)
    most = np.where(counted, df, 0).max(axis=1, keepdims=True)
    expected = np.where(counted, df / (df - 2), 0).sum(axis=1, keepdims=True)
    matched = 2 * expected / (expected - counted.sum(axis=1, keepdims=True))
    return np.select([np.isclose(least, most, rtol=1e-9), least <= 2], [least, 2], matched)
