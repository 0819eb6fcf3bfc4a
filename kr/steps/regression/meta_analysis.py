"""Random-effects meta-analysis: REML for the variance between studies, and the test of Knapp and Hartung (2003)."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import chdtrc, stdtrit

from kr.errors import Refusal
from kr.steps.kit.fitting import NotEstimable, block, fit_each, summary_rows, usable_rows
from kr.steps.kit.grouping import numbers, require_independent
from kr.steps.kit.inference import t_statistics
from kr.values.comparison import COMPARISON, Comparison
from kr.values.outcome import Outcome
from kr.values.packing import stacked

_FEWEST_EFFECTIVE, _LEAST_EFFECTIVE_SHARE = 3.5, 0.6


def meta_analysis(
    table: pd.DataFrame,
    *,
    error_column: str,
    weights: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
) -> Outcome:
    """Pool the estimates in `value`, one for each unit of analysis, by their standard errors in `error_column`."""
    require_independent(table, unit_of_analysis, by)
    if ((errors := numbers(table, error_column)) < 0).any():
        raise Refusal(f"Column '{error_column}' must hold standard errors, and holds {np.nanmin(errors):g}.")
    table = table.assign(**{error_column: np.where(errors > 0, errors, np.nan)})
    table, exclusions, keys, members = usable_rows(table, [value, error_column], unit_of_analysis, by)
    values, errors, units = numbers(table, value), numbers(table, error_column), table[unit_of_analysis].to_numpy()

    def fit(rows: np.ndarray) -> Outcome:
        effects, variances, df = values[rows], errors[rows] ** 2, len(rows) - 1.0
        if df < 1:
            raise NotEstimable(f"Pooling needs more than one {unit_of_analysis}.")
        if not np.ptp(effects):
            raise NotEstimable("The estimates are all equal, so the Knapp-Hartung error is zero.")
        between = _between(effects, variances)
        shares, fixed, outcome = 1 / (variances + between), 1 / variances, Outcome({})
        if weights == "equal" or (weights == "auto" and _is_dominated(fixed)):
            # The test is then Student's, which holds its level at any variances (Ibragimov and Müller 2010).
            shares, outcome.notes["weights"] = np.ones(len(rows)), "equal"
            if weights == "auto":
                outcome.warnings.append(
                    f"The estimates are weighted equally: by precision, one would have {fixed.max() / fixed.sum():.0%} "
                    "of the weight, and p would be too small."
                )
        pooled = np.average(effects, weights=shares)
        error = np.sqrt(np.average((effects - pooled) ** 2, weights=shares) / df)
        q = fixed @ (effects - np.average(effects, weights=fixed)) ** 2
        typical = df / (fixed.sum() - fixed @ fixed / fixed.sum())
        reach = -stdtrit(df, alpha / 2) * np.sqrt(between + error**2)
        test = block(term="pooled", **t_statistics(np.r_[pooled], np.r_[error], np.r_[df], "two_sided", alpha))
        parts = [
            test,
            block(term="prediction", estimate=pooled, ci_low=pooled - reach, ci_high=pooled + reach),
            summary_rows(tau_squared=between, i_squared=between / (between + typical)),
            block(term="heterogeneity", estimate=q, statistic=q, df=df, p=chdtrc(df, q)),
        ]
        studies = t_statistics(effects, errors[rows], np.full(len(rows), np.inf), "two_sided", alpha)
        forest = {name: studies[name] for name in ("estimate", "standard_error", "ci_low", "ci_high")}
        forest = {unit_of_analysis: units[rows]} | forest | {"weight": shares / shares.sum()}
        outcome.outputs = {"summary": block(**stacked(parts), n=len(rows)), "forest": forest}
        return outcome

    outcome = fit_each(keys, members, fit, ["summary", "forest"], ["pooled"], exclusions)
    summary = outcome.outputs["summary"]
    summary["p"] = summary.get("p", np.nan)
    summary[COMPARISON] = [Comparison(value) if term == "pooled" else None for term in summary["term"]]
    return outcome


def _is_dominated(precisions: np.ndarray) -> bool:
    """Whether a few estimates outweigh the rest. The variance between studies then often comes out as 0 by chance, and
    the pooled effect as theirs. Only the standard errors decide this, never the estimates.
    """
    effective_count = precisions.sum() ** 2 / (precisions @ precisions)
    return bool(effective_count < min(_FEWEST_EFFECTIVE, _LEAST_EFFECTIVE_SHARE * len(precisions)))


def _between(effects: np.ndarray, variances: np.ndarray) -> float:
    """The REML estimate. The likelihood can have several peaks, so each is found and the highest kept."""

    def at(between: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = 1 / np.add.outer(between, variances)
        total = weights.sum(axis=-1)
        squares = (effects - (weights @ effects / total)[..., None]) ** 2
        deviance = np.log(total) + (weights * squares - np.log(weights)).sum(axis=-1)
        return deviance, (weights**2 * (squares + 1 / total[..., None])).sum(axis=-1) - total

    grid = np.r_[0, np.geomspace(variances.min() / 1e3, 4 * (np.ptp(effects) ** 2 + variances.max()), 80)]
    rising = at(grid)[1] > 0
    turns = np.flatnonzero(rising[:-1] & ~rising[1:])
    peaks = np.array([0, *(brentq(lambda x: at(x)[1], grid[i], grid[i + 1], xtol=1e-13 * grid[i + 1]) for i in turns)])
    return float(peaks[at(peaks)[0].argmin()])
