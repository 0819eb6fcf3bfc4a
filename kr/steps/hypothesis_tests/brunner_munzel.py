"""Brunner and Munzel's (2000) test: whether one group tends to be higher, however the two differ in spread."""

import numpy as np
from scipy.special import binom

from kr.steps.kit.inference import t_statistics
from kr.steps.kit.ranking import ranks
from kr.steps.kit.samples import summary


def typical_variances(sides: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Test × group: the size, and the squared mean distance from the median, which an outlier sways less than a variance."""
    values = np.sort(np.stack(sides, axis=1))
    n = (~np.isnan(values)).sum(axis=2)
    median = np.take_along_axis(values, n[..., None] // 2, 2)
    return n, (np.nansum(np.abs(values - median), axis=2) / np.maximum(n - 0.5, 1)) ** 2


@np.errstate(divide="ignore", invalid="ignore")
def brunner_munzel(first: np.ndarray, second: np.ndarray, alternative: str, alpha: float) -> np.ndarray:
    """Its p. Each group is test × observation, with NaN wherever the other has a value."""
    ranked = ranks(np.fmax(first, second))
    sizes = np.array([(~np.isnan(side)).sum(axis=1) for side in (first, second)])
    # A value's placement is the share of the other group that lies below it.
    below = np.stack([np.where(np.isnan(side), np.nan, ranked - ranks(side)) for side in (first, second)])
    n, mean, variance = summary(below / sizes[::-1, :, None])
    parts = variance / n
    df = parts.sum(axis=0) ** 2 / (parts**2 / (n - 1)).sum(axis=0)
    # Groups that do not overlap have no variance. They get that of the least overlap: one pair out of order.
    is_apart = (parts.sum(axis=0) == 0) & (mean[0] != 0.5)
    error = np.where(is_apart, np.sqrt(2) / n.prod(axis=0), np.sqrt(parts.sum(axis=0)))
    p = t_statistics(mean[0], error, np.where(is_apart, n.min(axis=0) - 1, df), alternative, alpha, null=0.5)["p"]
    # The t distribution is too hopeful in tiny groups: no order of the values is rarer than one among all.
    return np.maximum(p, (2 if alternative == "two_sided" else 1) / binom(n.sum(axis=0), n[0]))
