"""Checks of normality and of equal variances, for many samples at once."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from kr.steps.kit.normality import MOST_OBSERVATIONS, normality
from kr.steps.kit.samples import CONSTANT, Statistics, collect, stated, summary
from kr.values.outcome import Outcome


@np.errstate(divide="ignore", invalid="ignore")
def _equal_variances(sides: list[np.ndarray]) -> np.ndarray:
    """The p of Brown and Forsythe's test: an ANOVA of distances from each group's median."""
    values = np.stack(sides)
    count = (~np.isnan(values)).sum(axis=-1, keepdims=True)
    middle = np.take_along_axis(np.sort(values), np.concatenate([(count - 1) // 2, count // 2], -1), -1)
    n, mean, variance = summary(np.abs(values - middle.mean(axis=-1, keepdims=True)))
    df, df2 = len(sides) - 1, n.sum(axis=0) - len(sides)
    spread = (n * (mean - (n * mean).sum(axis=0) / n.sum(axis=0)) ** 2).sum(axis=0)
    error = np.nansum((n - 1) * variance, axis=0)
    return fdtrc(df, df2, spread / df / np.where(error > 0, error / df2, np.nan))


def checks(sides: list[np.ndarray]) -> Statistics:
    """Each test's assumption checks. Normality is the least p of its groups, times their number."""
    least = np.fmin.reduce([normality(side)[1] for side in sides])
    statistics = {"normality_p": np.minimum(least * len(sides), 1)}
    return statistics | {"equal_variance_p": _equal_variances(sides)} if len(sides) > 1 else statistics


def shapiro_wilk(
    table: pd.DataFrame,
    *,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
) -> Outcome:
    """Whether `value` departs from a normal distribution. The statistic is W."""
    samples = collect(table, value, unit_of_analysis, by, {}, {})
    n, _, variance = summary(values := samples.sides()[0])
    w, p = normality(values)
    reasons = {
        f"It takes 3 to {MOST_OBSERVATIONS} observations.": (n < 3) | (n > MOST_OBSERVATIONS),
        CONSTANT: variance == 0,
    }
    notes = stated("The values are normally distributed.", "The values are not normally distributed.", "")
    return samples.conclude({"statistic": w, "p": p}, reasons, notes)
