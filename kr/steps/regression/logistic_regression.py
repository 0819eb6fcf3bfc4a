"""Logistic regression, with an exact check for separation (Albert and Anderson 1984)."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import chdtrc, expit, log_expit

from kr.errors import Refusal, listing
from kr.steps.kit.fitting import CONSTANT, TOO_FEW, NotEstimable, block, summary_rows
from kr.steps.kit.grouping import require_independent
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.model_matrix import decompose
from kr.steps.regression.average_effects import (
    UNDETERMINED,
    Estimates,
    aliased_directions,
    large_sample_df,
    without_rounding,
)
from kr.steps.regression.model_outputs import Regression
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.packing import stacked

_SEPARATED = "Separation: the predictors tell some outcomes exactly, so this has no finite estimate. Try `firth: true`."


def logistic_regression(
    table: pd.DataFrame,
    *,
    firth: bool,
    predictors: list[str],
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """Model the log odds that `value` is the last of its two levels, in each combination of `by`."""
    require_independent(table, unit_of_analysis, by)
    regression = Regression.of(table, value, predictors, unit_of_analysis, by, design)
    table, model = regression.table, regression.model
    levels = design.levels(value, table[value].unique())
    if len(levels) > 2:
        raise Refusal(f"The outcome must have two levels, and '{value}' has {listing(levels, 5)}.", at=("value",))
    units = table[unit_of_analysis].to_numpy()
    events = table[value].isin(levels[-1:]).to_numpy(dtype=float)

    def fit(rows: np.ndarray) -> Outcome:
        (matrix, reasons), seen = model.of(rows), events[rows]
        basis, inverse, kept = decompose(matrix)
        if len(rows) <= kept.sum() or not np.ptp(seen):
            raise NotEstimable(TOO_FEW if len(rows) <= kept.sum() else CONSTANT)
        unknown = {UNDETERMINED: aliased_directions(matrix, basis, inverse, kept)}
        basis, inverse, outcome = basis[:, kept], inverse[:, kept], Outcome({})
        reasons[kept] = None
        weights, covariance = _maximise(basis, seen, firth)
        odds = basis @ weights
        # Under separation the iterations stop only once some fitted probabilities are all but 0 or 1.
        if not firth and np.abs(odds).max() > 8 and (told := _separated(basis, seen)).any():
            # The other rows still fix the combinations of coefficients that they span.
            _, sizes, directions = np.linalg.svd(basis * ~told[:, None], full_matrices=False)
            fixed, free = directions[sizes > 1e-7].T, directions[sizes <= 1e-7].T
            infinite = np.linalg.norm(inverse @ free, axis=1) > 1e-6 * np.linalg.norm(inverse, axis=1)
            reasons[infinite] = _SEPARATED
            unknown[_SEPARATED] = without_rounding(inverse @ free, matrix)
            weights, covariance = _maximise(basis[~told] @ fixed, seen[~told], False)
            inverse, odds = inverse @ fixed, np.where(told, (2 * seen - 1) * np.inf, basis @ fixed @ weights)
            names = listing(np.array(model.names)[infinite])
            outcome.warnings.append(f"Separation: {told.sum()} outcomes are told exactly; {names} cannot be estimated.")
        elif np.isnan(covariance).any():
            raise NotEstimable("The fit did not converge.")
        estimate = np.where(pd.isna(reasons), inverse @ weights, np.nan)
        error = np.where(pd.isna(reasons), np.sqrt(((inverse @ covariance) * inverse).sum(axis=1)), np.nan)
        wald = t_statistics(estimate, error, np.full(len(error), np.inf), "two_sided", alpha)
        del wald["df"]
        losses = -2 * log_expit((2 * seen - 1) * odds)
        deviance, null = losses.sum(), -2 * np.log(np.where(seen, seen.mean(), 1 - seen.mean())).sum()
        with np.errstate(over="ignore"):
            parts = [block(term=model.names, **wald, odds_ratio=np.exp(estimate), not_estimable=reasons)]
        parts[0] |= regression.labels.of(rows, kept)
        parts.append(summary_rows(deviance=deviance, null_deviance=null, mcfadden_r_squared=1 - deviance / null))
        if not firth and (df := kept.sum() - 1.0):
            gain = max(null - deviance, 0)
            parts.append(summary_rows(aic=deviance + 2 * kept.sum()))
            parts.append(block(term="likelihood_ratio", estimate=gain, statistic=gain, df=df, p=chdtrc(df, gain)))
        outcome.outputs["coefficients"] = block(**stacked(parts), n=len(rows))
        points = {"observed": seen, "fitted": expit(odds), "residual": (2 * seen - 1) * np.sqrt(losses)}
        outcome.outputs["residuals"] = {unit_of_analysis: units[rows]} | points
        variances, axes = np.linalg.eigh(covariance)
        root = inverse @ axes * np.sqrt(variances.clip(0))
        estimates = Estimates.of_one(inverse @ weights, root, large_sample_df, unknown)
        outcome.outputs |= regression.tests_of_one(rows, estimates, alpha, len(rows))
        return outcome

    outcome = regression.fit_each(fit, ["coefficients", "residuals", "effects", "terms"], alpha)
    outcome.notes["predicted_level"] = listing(levels[-1:])
    # The tests are Wald's, on the scale of log odds.
    effects = outcome.outputs["effects"].drop(columns=["df", "unit"], errors="ignore")
    with np.errstate(over="ignore"):
        outcome.outputs["effects"] = effects.assign(odds_ratio=np.exp(effects.get("estimate", np.nan)))
    outcome.outputs["terms"] = outcome.outputs["terms"].drop(columns="unit", errors="ignore")
    return outcome


def _maximise(matrix: np.ndarray, seen: np.ndarray, firth: bool) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and their covariance (NaN without convergence), by reweighted least squares.

    The start and the stopping rule are those of R's glm, whose standard errors depend on them in the fifth digit.
    """
    odds, last = np.log(3) * (2 * seen - 1), np.inf
    for _ in range(500):
        chance = expit(odds)
        variance = np.maximum(chance * (1 - chance), 1e-15)
        covariance = np.linalg.pinv(matrix.T * variance @ matrix, hermitian=True)
        # Firth's correction adds half of each row's leverage to its events, and half to its non-events.
        added = variance * ((matrix @ covariance) * matrix).sum(axis=1) * firth
        score, damped = seen - chance + added * (0.5 - chance), variance * (1 + added)
        step = np.linalg.pinv(matrix.T * damped @ matrix, hermitian=True) if firth else covariance
        weights = step @ matrix.T @ (damped * odds + score)
        odds = matrix @ weights
        deviance = -2 * log_expit((2 * seen - 1) * odds).sum()
        if abs(deviance - last) < (1e-12 if firth else 1e-8) * (deviance + 0.1):
            return weights, covariance
        last = deviance
    return weights, covariance * np.nan


def _separated(basis: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The most rows that one hyperplane puts strictly on their own side, with no row on the wrong one."""
    n, size = basis.shape
    sides = sparse.hstack([sparse.csr_array(basis * (1 - 2 * seen)[:, None] * np.sqrt(n)), sparse.eye_array(n)])
    solution = linprog(
        np.r_[np.zeros(size), -np.ones(n)], sides, np.zeros(n), bounds=[(None, None)] * size + [(0, 1)] * n
    )
    if not solution.success:
        raise NotEstimable("The outcomes are so nearly separated that no estimate can be trusted. Try `firth: true`.")
    return solution.x[size:] > 0.5
