"""Checks of normality and of equal variances, for many samples at once."""

import numpy as np
import pandas as pd
from numpy.polynomial.polynomial import polyval
from scipy.special import fdtrc, ndtr, ndtri

from kr.steps.kit.samples import CONSTANT, Statistics, collect, stated, summary
from kr.values.outcome import Outcome

_MOST = 5000  # the largest sample for which Royston's approximation is known to hold


def _weights(n: int) -> np.ndarray:
    if n == 3:
        return np.sqrt(0.5) * np.array([-1, 0, 1])
    scores = ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    series = [
        [0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633],
        [0, 0.221157, -0.147981, -2.07119, 4.434685, -2.706056],
    ]
    ends = 2 if n > 5 else 1
    outer = scores[-ends:] / np.linalg.norm(scores) + [
        polyval(n**-0.5, coefficients) for coefficients in series[-ends:]
    ]
    inner = scores[ends:-ends]
    return np.concatenate([-outer[::-1], inner * np.sqrt((1 - 2 * outer @ outer) / (inner @ inner)), outer])


def _tail(w: np.ndarray, n: int) -> np.ndarray:
    if n == 3:
        return np.maximum(6 / np.pi * (np.arcsin(np.sqrt(w)) - np.pi / 3), 0)
    y = np.log1p(-w)
    if n <= 11:
        y = -np.log(np.maximum(0.459 * n - 2.273 - y, 0))
        mean, log_sd = (
            polyval(n, [0.544, -0.39978, 0.025054, -6.714e-4]),
            polyval(n, [1.3822, -0.77857, 0.062767, -0.0020322]),
        )
    else:
        mean = polyval(np.log(n), [-1.5861, -0.31082, -0.083751, 0.0038915])
        log_sd = polyval(np.log(n), [-0.4803, -0.082676, 0.0030302])
    return ndtr((mean - y) / np.exp(log_sd))


@np.errstate(divide="ignore", invalid="ignore")
def normality(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shapiro and Wilk's W and p for each row (Royston 1995). scipy's takes one row at a time, and is slow to load."""
    n, mean, variance = summary(values)
    ordered = np.sort(values - mean[:, None], axis=1)
    w, p = np.full((2, len(values)), np.nan)
    for size in set(n[(n >= 3) & (n <= _MOST)].tolist()):
        rows = (n == size) & (variance > 0)
        w[rows] = np.minimum(
            (ordered[rows, :size] * _weights(size)).sum(axis=1) ** 2 / (variance[rows] * (size - 1)), 1
        )
        p[rows] = _tail(w[rows], size)
    return w, p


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
    reasons = {f"It takes 3 to {_MOST} observations.": (n < 3) | (n > _MOST), CONSTANT: variance == 0}
    notes = stated("The values are normally distributed.", "The values are not normally distributed.", "")
    return samples.conclude({"statistic": w, "p": p}, reasons, notes)
