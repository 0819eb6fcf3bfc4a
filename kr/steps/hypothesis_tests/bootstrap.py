"""The bootstrap-t test of means, which takes neither the shape nor the spread of the groups to be alike."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from kr.errors import Refusal
from kr.steps.hypothesis_tests.assumptions import checks
from kr.steps.hypothesis_tests.cell_means import welch
from kr.steps.hypothesis_tests.t_tests import effect_name, mean_test
from kr.steps.kit.inference import sided
from kr.steps.kit.samples import TOO_FEW, Samples, Statistics, compared, hypotheses, one_way, stated, summary
from kr.steps.kit.spreads import SIZE_RATIO
from kr.values.design import Design
from kr.values.outcome import Outcome

_BLOCK = 500_000  # how many numbers are worked on at once
# Beyond this skewness of the larger group, a small one often misses the long tail, and so understates its own variance.
_SKEWED = 1.0


def _resampled(values: np.ndarray, resamples: int, seed: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The size, mean and variance of each resample of each centred row of `values`.

    The samples that mislead a t-test are those that missed a long tail, and so understate the skew. Resamples of half
    the size have a more skewed t, which makes up for most of that; it keeps the test's limit in large samples.
    """
    n, random = values.shape[1], np.random.default_rng(seed)
    half = max(-(-n // 2), min(n, 5))
    centred, sums, squares = values - values.mean(axis=1, keepdims=True), [], []
    for start in range(0, resamples, step := max(_BLOCK // n, 1)):
        size = min(step, resamples - start)
        drawn = random.integers(n, size=(size, half)) + n * np.arange(size)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=size * n).reshape(size, n).T.astype(float)
        sums.append(centred @ counts)
        squares.append(centred**2 @ counts)
    mean = np.hstack(sums) / half
    # A resample of one repeated value has no spread; a floor keeps its statistic large and the same on any machine.
    floor = 1e-12 * (centred**2).mean(axis=1, keepdims=True)
    return np.full((1, 1), half), mean, np.maximum((np.hstack(squares) - half * mean**2) / (half - 1), floor)


def _t(n: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Of one group, or Welch's of two. Groups lie along the first axis."""
    return (mean[0] - mean[1:].sum(axis=0)) / np.sqrt((variance / n).sum(axis=0))


def _skewness(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=1, keepdims=True)
    return (centred**3).mean(axis=1) / (centred**2).mean(axis=1) ** 1.5


def _tail(null: np.ndarray, observed: np.ndarray) -> np.ndarray:
    bar = observed - 1e-9 * (1 + np.abs(observed))
    return (1 + (null >= bar[:, None]).sum(axis=1)) / (null.shape[1] + 1)


def _widen(statistics: Statistics, rows: np.ndarray, null: np.ndarray, alternative: str, alpha: float) -> None:
    """Give `rows` the largest p, and the widest interval, of the t-test and the symmetric and equal-tailed bootstraps."""
    t, both = statistics["statistic"][rows], alternative == "two_sided"
    p = np.maximum(statistics["p"][rows], sided(_tail(-null, -t), _tail(null, t), alternative))
    statistics["p"][rows] = np.maximum(p, _tail(np.abs(null), np.abs(t))) if both else p
    symmetric = np.quantile(np.abs(null), 1 - alpha, axis=1, method="higher") if both else 0
    for name, sign in (("ci_low", -1), ("ci_high", 1)):
        reach = np.maximum(np.quantile(-sign * null, 1 - alpha / (1 + both), axis=1, method="higher"), symmetric)
        limit = statistics["estimate"][rows] + sign * reach * statistics["standard_error"][rows]
        statistics[name][rows] = sign * np.maximum(sign * statistics[name][rows], sign * limit)


def _statistics(
    samples: Samples, mu: float, alternative: str, alpha: float
) -> tuple[Statistics, dict[str, np.ndarray]]:
    """Those of the test that assumes normality."""
    sides = samples.sides()
    if len(sides) <= 2:
        return mean_test(samples, mu, alternative, alpha)
    n, mean, variance = summary(np.stack(sides))
    (statistic, df2), df = welch(n, mean, variance), np.full(n.shape[1], len(sides) - 1.0)
    spread = (n * (mean - (n * mean).sum(axis=0) / samples.n) ** 2).sum(axis=0)
    statistics = {"statistic": statistic, "df": df, "df2": df2, "p": fdtrc(df, df2, statistic)} | checks(sides)
    statistics["effect_size"] = spread / (spread + ((n - 1) * variance).sum(axis=0))
    return statistics, {TOO_FEW: (n < 2).any(axis=0), "One of its groups has no spread.": (variance == 0).any(axis=0)}


@np.errstate(divide="ignore", invalid="ignore")
def bootstrap_test(
    table: pd.DataFrame,
    *,
    resamples: int,
    variance_margin: float,
    factor: str | None,
    levels: list[str] | None,
    mu: float,
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    seed: int,
) -> Outcome:
    """Refers t, or Welch's F for three groups or more, to its values in `resamples` resamples of each centred group."""
    samples = one_way(table, value, unit_of_analysis, by, factor, levels, design)
    names = next(iter((samples.between | samples.within).values()), [])
    if len(names) > 2 and (samples.within or mu or alternative != "two_sided"):
        raise Refusal(
            "Three levels or more must be different units' and take neither `mu` nor a side. Name two `levels`, or use anova."
        )
    statistics, reasons = _statistics(samples, mu, alternative, alpha)
    sides = np.sort(np.stack(samples.sides()))
    counts, usable = (~np.isnan(sides)).sum(axis=2), ~np.isnan(statistics["p"])
    for sizes in np.unique(counts[:, usable], axis=1).T:
        alike = np.flatnonzero(usable & (sizes == counts.T).all(axis=1))
        for rows in np.array_split(alike, min(-(-len(alike) * resamples // _BLOCK), len(alike))):
            drawn = [
                _resampled(sides[index, rows, :size], resamples, [seed, index]) for index, size in enumerate(sizes)
            ]
            n, mean, variance = map(np.stack, zip(*drawn, strict=True))
            if len(sides) > 2:
                p = _tail(welch(n, mean, variance)[0], statistics["statistic"][rows])
                statistics["p"][rows] = np.maximum(p, statistics["p"][rows])
            else:
                _widen(statistics, rows, _t(n, mean, variance), alternative, alpha)
                if variance_margin > 1 and sizes.max() >= SIZE_RATIO * sizes.min():
                    is_skewed = np.abs(_skewness(sides[sizes.argmax(), rows, : sizes.max()])) > _SKEWED
                    margin = np.where((sizes == sizes.min())[:, None] & is_skewed, variance_margin, 1)[..., None]
                    _widen(statistics, rows, _t(n, mean * np.sqrt(margin), variance * margin), alternative, alpha)
    if names:
        statistics["compared"] = np.full(len(usable), compared(names), dtype=object)
    if len(sides) > 2:
        notes = stated(f"Each {factor} has the same mean.", f"The mean differs by {factor}.", "eta squared")
    else:
        notes = hypotheses(samples.subject("mean"), mu, alternative, effect_name(samples))
    comparison = samples.comparison(mu, alternative, "estimate" if len(sides) <= 2 else None)
    return samples.conclude(statistics, reasons, notes, comparison)
