"""Ordinary least squares. Combinations of `by` with equally many rows are fitted as one stack."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from kr.steps.kit.fitting import CONSTANT, EXACT, TOO_FEW, with_keys
from kr.steps.kit.grouping import numbers, require_independent
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.model_matrix import decompose, explained
from kr.steps.kit.normality import normality
from kr.steps.kit.sandwich import Sandwich
from kr.steps.kit.spreads import CHECKED
from kr.steps.regression.average_effects import (
    UNDETERMINED,
    Estimates,
    aliased_directions,
    coefficient_tests,
    wald_test,
)
from kr.steps.regression.group_spreads import require_like_groups
from kr.steps.regression.model_outputs import Regression, flattened
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.packing import Columns, stacked

_OWNER = ""  # the column that says which combination of `by` a row belongs to


def linear_regression(
    table: pd.DataFrame,
    *,
    predictors: list[str],
    means: list[str] | None,
    equal_variance: bool | str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """Fit `value` to `predictors` in each combination of `by`, with one row for each unit of analysis."""
    require_independent(table, unit_of_analysis, by)
    regression = Regression.of(table, value, predictors, unit_of_analysis, by, design, means=means or [])
    if equal_variance == CHECKED:
        require_like_groups(regression, unit_of_analysis)
    return regression.with_tests_tidied(least_squares(regression, unit_of_analysis, alpha, bool(equal_variance)))


def least_squares(regression: Regression, unit_of_analysis: str, alpha: float, pooled: bool = True) -> Outcome:
    """All outputs of `linear_regression`, with warnings of the assumptions that fail."""
    keys, members = regression.keys, regression.members
    values, units = numbers(regression.table, regression.value), regression.table[unit_of_analysis].to_numpy()
    sizes = np.array([len(rows) for rows in members])
    parts: dict[str, list[Columns]] = {}
    for size in np.unique(sizes):
        owners = np.flatnonzero(sizes == size)
        rows = np.array([members[owner] for owner in owners])
        with np.errstate(divide="ignore", invalid="ignore"):
            coefficients, diagnostics, residuals, estimates = _fit(regression, rows, values[rows], alpha, pooled)
        blocks = {
            "coefficients": [part | {"n": size} for part in coefficients],
            "diagnostics": [part | {"n": size} for part in diagnostics],
            "residuals": [{unit_of_analysis: units[rows]} | residuals],
        }
        for name, tables in (blocks | regression.tests(rows, estimates, alpha, size)).items():
            parts.setdefault(name, []).extend(flattened({_OWNER: owners[:, None]} | part) for part in tables)
    outcome = Outcome({}, regression.exclusions)
    for name, flat_tables in parts.items():
        columns = stacked(flat_tables)
        owners = columns.pop(_OWNER)
        order = np.argsort(owners, kind="stable")
        outcome.outputs[name] = with_keys(keys, owners[order], {key: cells[order] for key, cells in columns.items()})
    checks = outcome.outputs["diagnostics"]
    faults = {"residual_normality": ("are not normal", "")}
    if pooled:
        faults["equal_variance"] = ("differ in spread", " `equal_variance: false` allows for that.")
    for term, (fault, remedy) in faults.items():
        if failed := ((checks["term"] == term) & (checks["p"] < 0.01 / len(keys))).sum():
            cause = f"The residuals {fault} in {failed} of {len(keys)} models: see `diagnostics`."
            outcome.warnings.append(cause + remedy)
    return outcome


def _fit(
    regression: Regression, rows: np.ndarray, outcome: np.ndarray, alpha: float, pooled: bool
) -> tuple[list[dict], list[dict], dict, Estimates]:
    """The coefficients, diagnostics, residuals and estimates of a stack of fits. Arrays are fits × rows."""
    model = regression.model
    matrices, aliased = (np.array(stack) for stack in zip(*map(model.of, rows), strict=True))
    basis, inverse, kept = decompose(matrices)
    n, rank = rows.shape[1], kept.sum(axis=1, keepdims=True)

    mean = _summed(outcome) / n
    centred = outcome - mean
    projected = basis.mT @ centred[..., None]
    estimate = (inverse @ projected)[..., 0]
    estimate[:, :1] += mean
    residuals = centred - (basis @ projected)[..., 0]
    residual_ss, total_ss, df = _summed(residuals**2), _summed(centred**2), np.where(n > rank, n - rank, np.nan)
    faults = [n <= rank, _summed(outcome != outcome[:, :1]) == 0, explained(outcome, residuals)[:, None]]
    fault = np.select(faults, np.array([TOO_FEW, CONSTANT, EXACT], dtype=object), None)  # type: ignore[call-overload]
    sound = ~np.any(faults, axis=0)
    variance, spread = np.where(sound, residual_ss / df, np.nan), np.where(kept, (inverse**2).sum(axis=2), np.nan)
    inflation = spread * ((matrices - matrices.sum(axis=1, keepdims=True) / n) ** 2).sum(axis=1)
    inflation[:, 0] = np.nan
    terms = {
        "term": np.array(model.names, dtype=object),
        **t_statistics(
            np.where(kept & (n > rank), estimate, np.nan), np.sqrt(spread * variance), df, "two_sided", alpha
        ),
        "vif": inflation,
        "not_estimable": np.where(kept | (n <= rank), fault, aliased),
    }
    labels = [regression.labels.of(fit_rows, fit_kept) for fit_rows, fit_kept in zip(rows, kept, strict=True)]
    terms |= {name: np.array([label[name] for label in labels]) for name in labels[0]}
    estimates = Estimates(
        estimate,
        inverse * np.sqrt(variance)[..., None],
        lambda weights: np.broadcast_to(df, weights.shape[:-1]),
        {UNDETERMINED: aliased_directions(matrices, basis, inverse, kept)},
        fault[:, 0],
    )
    model_df = np.where(rank > 1, rank - 1, np.nan)
    f_ratio = np.maximum(total_ss - residual_ss, 0) / model_df / variance
    r_squared = np.where(faults[0] | faults[1], np.nan, 1 - residual_ss / total_ss)
    summary = [
        {
            "term": "r_squared",
            "estimate": r_squared,
            "statistic": f_ratio,
            "df": model_df,
            "df2": df,
            "p": fdtrc(model_df, df, f_ratio),
        },
        {"term": "adjusted_r_squared", "estimate": 1 - (1 - r_squared) * (n - 1) / df},
        {"term": "residual_sd", "estimate": np.sqrt(variance)},
        {"term": "aic", "estimate": n * (np.log(2 * np.pi * variance * df / n) + 1) + 2 * (rank + 1)},
    ]
    if not pooled:
        estimates = estimates.with_sandwich(Sandwich.of_rows(basis, inverse), residuals[..., None], matrices)
        robust = coefficient_tests(estimates, alpha)
        reasons = np.where(terms["not_estimable"].astype(bool), terms["not_estimable"], robust["not_estimable"])
        terms |= robust | {"estimate": terms["estimate"], "not_estimable": reasons}
        if len(model.names) > 1:
            # The coordinates on the orthonormal basis, after the first, are all that the predictors add to the mean.
            whole = wald_test((basis.mT @ matrices * kept[:, None])[:, 1:], estimates.as_fitted(), fault)
            summary[0] |= {name: figure for name, figure in whole.items() if name != "not_estimable"}

    checks, points = _diagnostics(outcome, residuals, basis, rank, variance, fault)
    return [terms, *(row | {"not_estimable": fault} for row in summary)], checks, points, estimates


def _diagnostics(
    outcome: np.ndarray,
    residuals: np.ndarray,
    basis: np.ndarray,
    rank: np.ndarray,
    variance: np.ndarray,
    fault: np.ndarray,
) -> tuple[list[dict], dict]:
    """The checks of each fit's assumptions, and each row's residual and influence. `basis` spans the predictors."""
    n, sound, model_df = outcome.shape[1], ~fault.astype(bool), np.where(rank > 1, rank - 1, np.nan)
    leverage = (basis**2).sum(axis=2)
    standardized = residuals / np.sqrt(variance * np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan))
    influence = standardized**2 * leverage / (1 - leverage) / rank
    squares = residuals**2 - _summed(residuals**2) / n
    koenker = np.where(sound, n * _summed((basis.mT @ squares[..., None])[..., 0] ** 2) / _summed(squares**2), np.nan)
    shapiro_w, normality_p = normality(np.where(sound, residuals, np.nan))
    checks: list[dict] = [
        {"term": "residual_normality", "statistic": shapiro_w[:, None], "p": normality_p[:, None]},
        {"term": "equal_variance", "statistic": koenker, "df": model_df, "p": chdtrc(model_df, koenker)},
        {"term": "largest_cooks_distance", "estimate": np.fmax.reduce(influence, 1, keepdims=True, initial=np.nan)},
    ]
    unfit = np.where(sound, "This check does not apply to a model of this size.", fault)
    for check in checks:
        check["not_estimable"] = np.where(np.isnan(check["p" if "p" in check else "estimate"]), unfit, fault)
    points = {
        "observed": outcome,
        "fitted": outcome - residuals,
        "residual": residuals,
        "standardized_residual": standardized,
        "leverage": leverage,
        "cooks_distance": influence,
        "not_estimable": np.where(sound & np.isnan(standardized), "This row alone fixes a coefficient.", fault),
    }
    return checks, points


def _summed(values: np.ndarray) -> np.ndarray:
    """Each fit's sum over its rows, as a column."""
    return values.sum(axis=1, keepdims=True)
