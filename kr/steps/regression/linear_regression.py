"""Ordinary least squares. Combinations of `by` with equally many rows are fitted as one stack."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc
from scipy.stats import shapiro

from kr.steps.kit.fitting import CONSTANT, EXACT, TOO_FEW, correct_terms, name_comparisons, usable_rows, with_keys
from kr.steps.kit.grouping import numbers, require_independent
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.model_matrix import Model, columns_in, decompose, explained, model_matrix
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.packing import Columns, stacked

_CHECKS = {"residual_normality": "are not normal", "equal_variance": "differ in spread"}


def linear_regression(
    table: pd.DataFrame,
    *,
    predictors: list[str],
    correction: str,
    family: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    require_independent(table, unit_of_analysis, by)
    table, exclusions, keys, members = usable_rows(table, [value, *columns_in(predictors)], unit_of_analysis, by)
    model, values = model_matrix(table, predictors, design), numbers(table, value)
    units, sizes = table[unit_of_analysis].to_numpy(), np.array([len(rows) for rows in members])
    parts: dict[str, list[Columns]] = {"coefficients": [], "diagnostics": [], "residuals": []}
    for size in np.unique(sizes):
        owners = np.flatnonzero(sizes == size)
        rows = np.array([members[owner] for owner in owners])
        with np.errstate(divide="ignore", invalid="ignore"):
            coefficients, diagnostics, residuals = _fit(model, rows, values[rows], alpha)
        parts["coefficients"] += [_flat(owners, each | {"n": size}) for each in coefficients]
        parts["diagnostics"] += [_flat(owners, each | {"n": size}) for each in diagnostics]
        parts["residuals"].append(_flat(owners, {unit_of_analysis: units[rows]} | residuals))
    outcome = Outcome({}, exclusions)
    for name, tables in parts.items():
        columns = stacked(tables)
        order = np.argsort(owners := columns.pop(""), kind="stable")
        outcome.outputs[name] = with_keys(keys, owners[order], {key: cells[order] for key, cells in columns.items()})
    checks = outcome.outputs["diagnostics"]
    for term, fault in _CHECKS.items():
        if failed := ((checks["term"] == term) & (checks["p"] < 0.01 / len(keys))).sum():
            outcome.warnings.append(f"The residuals {fault} in {failed} of {len(keys)} models: see `diagnostics`.")
    return correct_terms(name_comparisons(outcome, model, members), model.names, correction, family)


def _flat(owners: np.ndarray, columns: dict) -> Columns:
    """Arrays of models by rows as plain columns; the one without a name says whose each row is."""
    arrays = np.broadcast_arrays(
        owners[:, None], *(np.array(c, object) if isinstance(c, str) else c for c in columns.values())
    )
    return {name: cells.ravel() for name, cells in zip(["", *columns], arrays, strict=True)}


def _fit(model: Model, rows: np.ndarray, outcome: np.ndarray, alpha: float) -> tuple[list[dict], list[dict], dict]:
    matrices, aliased = (np.array(each) for each in zip(*map(model.of, rows), strict=True))
    basis, inverse, kept = decompose(matrices)
    n, rank = rows.shape[1], kept.sum(axis=1, keepdims=True)

    def summed(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=1, keepdims=True)

    def projected(values: np.ndarray) -> np.ndarray:
        return basis.mT @ values[..., None]

    centred = outcome - (mean := summed(outcome) / n)
    estimate = (inverse @ projected(centred))[..., 0]
    estimate[:, :1] += mean
    residuals = centred - (basis @ projected(centred))[..., 0]
    left, total, df = summed(residuals**2), summed(centred**2), np.where(n > rank, n - rank, np.nan)
    faults = [n <= rank, summed(outcome != outcome[:, :1]) == 0, explained(outcome, residuals)[:, None]]
    fault = np.select(faults, np.array([TOO_FEW, CONSTANT, EXACT], dtype=object), None)  # type: ignore[call-overload]
    sound = ~np.any(faults, axis=0)
    variance, spread = np.where(sound, left / df, np.nan), np.where(kept, (inverse**2).sum(axis=2), np.nan)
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
    used = np.where(rank > 1, rank - 1, np.nan)
    ratio = np.maximum(total - left, 0) / used / variance
    share = np.where(faults[0] | faults[1], np.nan, 1 - left / total)
    summary = [
        {
            "term": "r_squared",
            "estimate": share,
            "statistic": ratio,
            "df": used,
            "df2": df,
            "p": fdtrc(used, df, ratio),
        },
        {"term": "adjusted_r_squared", "estimate": 1 - (1 - share) * (n - 1) / df},
        {"term": "residual_sd", "estimate": np.sqrt(variance)},
        {"term": "aic", "estimate": n * (np.log(2 * np.pi * variance * df / n) + 1) + 2 * (rank + 1)},
    ]

    leverage = (basis**2).sum(axis=2)
    standardized = residuals / np.sqrt(variance * np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan))
    influence = standardized**2 * leverage / (1 - leverage) / rank
    squares = residuals**2 - left / n
    koenker = np.where(sound, n * summed(projected(squares)[..., 0] ** 2) / summed(squares**2), np.nan)
    normality = np.full((2, len(rows), 1), np.nan)
    if 3 <= n <= 5000 and sound.any():
        normality[:, sound[:, 0], 0] = shapiro((residuals / np.sqrt(variance))[sound[:, 0]], axis=1)
    checks: list[dict] = [
        {"term": "residual_normality", "statistic": normality[0], "p": normality[1]},
        {"term": "equal_variance", "statistic": koenker, "df": used, "p": chdtrc(used, koenker)},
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
    return [terms, *(each | {"not_estimable": fault} for each in summary)], checks, points
