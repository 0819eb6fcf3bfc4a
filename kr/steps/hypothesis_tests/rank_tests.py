"""Tests on ranks, with R's conventions: exact below 50 observations without ties, else normal with a continuity correction."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import chdtrc, kolmogorov, ndtr, ndtri

from kr.steps.hypothesis_tests.brunner_munzel import brunner_munzel, typical_variances
from kr.steps.kit.inference import sided
from kr.steps.kit.ranking import ranks, tied
from kr.steps.kit.samples import (
    CONSTANT,
    TOO_FEW,
    Samples,
    Statistics,
    compared,
    group_sizes,
    hypotheses,
    one_or_two,
    one_way,
    stated,
)
from kr.steps.kit.spreads import CHECKED, require_like_spreads
from kr.values.comparison import Comparison
from kr.values.design import Design
from kr.values.outcome import Outcome

_EXACT_BELOW = 50
_MOST_PAIRS = 1_000_000  # past this, pairwise sums are searched instead of listed


@cache
def _signed_rank_cdf(n: int) -> np.ndarray:
    chances = np.ones(1)
    for rank in range(1, n + 1):
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return np.cumsum(chances)


@cache
def _rank_sum_cdf(m: int, n: int) -> np.ndarray:
    """The counts are the coefficients of a Gaussian binomial, found in whole numbers, as floats would cancel."""
    counts = np.array([1] + [0] * (m * n), dtype=object)
    for step in range(1, m + 1):
        counts[n + step :] = counts[n + step :] - counts[: max(len(counts) - n - step, 0)]
        for start in range(step):
            counts[start::step] = np.cumsum(counts[start::step])
    return (np.cumsum(counts) / counts.sum()).astype(float)


def _ordered_sums(x: np.ndarray, y: np.ndarray | None, places: list[int]) -> np.ndarray:
    """Order statistics, counted from 0, of all x + y; or of x + x over unordered pairs."""
    other = x if y is None else y
    if len(x) * len(other) <= _MOST_PAIRS:
        sums = np.add.outer(x, other)
        return np.sort(sums[np.tri(len(x), dtype=bool)] if y is None else sums, axis=None)[places]
    x, other, ordered = np.sort(x), np.sort(other), []
    for place in places:
        low, high = x[0] + other[0], x[-1] + other[-1]
        for _ in range(64):
            count = np.searchsorted(other, (middle := (low + high) / 2) - x, "right").sum()
            count = (count + (2 * x <= middle).sum()) // 2 if y is None else count
            low, high = (low, middle) if count > place else (middle, high)
        ordered.append(high)
    return np.array(ordered)


@np.errstate(divide="ignore", invalid="ignore")
def _shift_statistics(
    statistic: np.ndarray,
    most: np.ndarray,
    variance: np.ndarray,
    cdfs: dict[int, np.ndarray],
    shifts: Callable[[int, list[int]], np.ndarray],
    alternative: str,
    alpha: float,
) -> Statistics:
    """A statistic that runs from 0 to `most`, with Hodges and Lehmann's estimate. `cdfs` has the rows that are exact."""
    centre, deviation, tail = most / 2, np.sqrt(variance), alpha / (2 if alternative == "two_sided" else 1)
    lower, upper = ndtr((statistic - centre + 0.5) / deviation), ndtr((centre - statistic + 0.5) / deviation)
    outside = np.ceil(centre - 0.5 + ndtri(tail) * deviation)
    for row, cdf in cdfs.items():
        lower[row], upper[row] = cdf[int(statistic[row])], cdf[int(most[row] - statistic[row])]
        outside[row] = np.searchsorted(cdf, tail * (1 - 1e-12))
    estimate, low, high = np.full((3, len(statistic)), np.nan)
    for row in np.flatnonzero((most > 0) & (variance >= 0)).tolist():
        size, edge = int(most[row]), int(np.clip(outside[row], 1, most[row]))
        low[row], *middle, high[row] = shifts(row, [edge - 1, (size - 1) // 2, size // 2, size - edge])
        estimate[row] = sum(middle) / 2
    # With very few observations, no finite interval has the wanted coverage.
    return {
        "estimate": estimate,
        "ci_low": np.where((outside < 1) | (alternative == "less"), -np.inf, low),
        "ci_high": np.where((outside < 1) | (alternative == "greater"), np.inf, high),
        "statistic": statistic,
        "p": sided(lower, upper, alternative),
        "effect_size": statistic / centre - 1,
        "exact": np.isin(np.arange(len(statistic)), list(cdfs)),
    }


def _present(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _by_ranks(samples: Samples, alternative: str) -> Comparison:
    """The ranks give the direction: with many ties, the estimate can equal `mu` where the test rejects."""
    return samples.comparison(0, alternative, signed_by="effect_size")


def wilcoxon(
    table: pd.DataFrame,
    *,
    factor: str | None,
    levels: list[str] | None,
    mu: float,
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """The signed-rank test of whether values, or paired differences, lie symmetrically about `mu`."""
    samples = one_or_two(table, value, unit_of_analysis, by, factor, levels, design, paired=True)
    values = samples.sides()[0] - mu
    zeros = (values == 0).sum(axis=1)
    values[values == 0] = np.nan
    n, ranked = samples.n - zeros, ranks(np.abs(values))
    exact = (n < _EXACT_BELOW) & (zeros == 0) & ~tied(np.abs(values))
    statistics = _shift_statistics(
        np.where(values > 0, ranked, 0).sum(axis=1),
        n * (n + 1) / 2,
        np.nansum(ranked**2, axis=1) / 4,
        {row: _signed_rank_cdf(int(n[row])) for row in np.flatnonzero(exact).tolist()},
        lambda row, places: _ordered_sums(_present(values[row]), None, places) / 2 + mu,
        alternative,
        alpha,
    )
    notes = hypotheses(samples.subject("pseudomedian"), mu, alternative, "rank-biserial correlation")
    notes["zeros_left_unranked"] = int(zeros.sum())
    reasons = {TOO_FEW: samples.n < 2, "None of its values differs from the null value.": n == 0}
    return samples.conclude(statistics, reasons, notes, _by_ranks(samples, alternative))


@np.errstate(divide="ignore", invalid="ignore")
def mann_whitney(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str],
    equal_variance: bool | str,
    mu: float,
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """The rank-sum test of whether one independent group lies `mu` above another."""
    samples = one_or_two(table, value, unit_of_analysis, by, factor, levels, design, paired=False)
    (first, second), sizes = samples.sides(), group_sizes(samples)
    (m, n), values = sizes.values(), np.fmax(first - mu, second)
    ranked, total = ranks(values), m + n
    variance = m * n / (total * (total - 1)) * np.nansum((ranked - (total[:, None] + 1) / 2) ** 2, axis=1)
    exact = (np.maximum(m, n) < _EXACT_BELOW) & ~tied(values)
    statistics = _shift_statistics(
        np.where(samples.group == 0, ranked, 0).sum(axis=1) - m * (m + 1) / 2,
        m * n,
        variance,
        {row: _rank_sum_cdf(int(m[row]), int(n[row])) for row in np.flatnonzero(exact).tolist()},
        lambda row, places: _ordered_sums(_present(first[row]), -_present(second[row]), places),
        alternative,
        alpha,
    )
    if equal_variance == CHECKED:
        require_like_spreads(factor, levels, *typical_variances([first, second]), "Brunner and Munzel's rank test")
    elif not equal_variance:
        # The interval of the shift takes the two distributions to have one shape.
        del statistics["ci_low"], statistics["ci_high"]
        statistics |= {"p": brunner_munzel(first - mu, second, alternative, alpha), "exact": np.zeros_like(exact)}
    notes = hypotheses(samples.subject("location"), mu, alternative, "rank-biserial correlation")
    return samples.conclude(
        statistics | sizes, {TOO_FEW: m * n < 2, CONSTANT: variance == 0}, notes, _by_ranks(samples, alternative)
    )


def _alike(factor: str, effect_size: str) -> dict[str, str]:
    return stated(f"Each {factor} has the same distribution.", f"The distribution differs by {factor}.", effect_size)


@np.errstate(divide="ignore", invalid="ignore")
def kruskal_wallis(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """Whether independent groups differ in their mean ranks, by chi-square with a correction for ties."""
    samples = one_way(table, value, unit_of_analysis, by, factor, levels, design, paired=False)
    n, names = samples.n, samples.between[factor]
    centred = np.nan_to_num(ranks(samples.values[..., 0]) - (n[:, None] + 1) / 2)
    counts = np.array([(samples.group == index).sum(axis=1) for index in range(len(names))])
    sums = np.array([(centred * (samples.group == index)).sum(axis=1) for index in range(len(names))])
    spread, df = (centred**2).sum(axis=1), (counts > 0).sum(axis=0) - 1.0
    share = np.nansum(sums**2 / counts, axis=0) / spread
    statistics = {"statistic": share * (n - 1), "df": df, "p": chdtrc(df, share * (n - 1)), "effect_size": share}
    statistics["compared"] = np.full(len(n), compared(names), dtype=object)
    reasons = {TOO_FEW: (df < 1) | (n <= df + 1), CONSTANT: spread == 0}
    return samples.conclude(statistics, reasons, _alike(factor, "epsilon squared"))


@np.errstate(divide="ignore", invalid="ignore")
def friedman(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """Whether the levels of `factor` differ in their ranks within each unit."""
    samples = one_way(table, value, unit_of_analysis, by, factor, levels, design, paired=True)
    n, names = samples.n, samples.within[factor]
    centred, df = np.nan_to_num(ranks(samples.values) - (len(names) + 1) / 2), np.full(len(n), len(names) - 1.0)
    spread = (centred**2).sum(axis=(1, 2))
    statistic = df * (centred.sum(axis=1) ** 2).sum(axis=1) / spread
    statistics = {"statistic": statistic, "df": df, "p": chdtrc(df, statistic), "effect_size": statistic / (n * df)}
    statistics["compared"] = np.full(len(n), compared(names), dtype=object)
    reasons = {TOO_FEW: n < 2, "No unit's values differ between the levels.": spread == 0}
    return samples.conclude(statistics, reasons, _alike(factor, "Kendall's W"))


@cache
def _smirnov_tail(m: int, n: int, gap: int, checked: bytes) -> float:
    """The chance that a random merge of the samples strays by `gap`/mn, at a place that does not split a tie."""
    mass, taken, strayed = np.eye(1, m + 1)[0], np.arange(m + 1), 0.0
    for step, counts in enumerate(checked):
        moving = mass * (m - taken) / (m + n - step)
        mass = mass * np.maximum(n - step + taken, 0) / (m + n - step) + np.roll(moving, 1)
        if counts:
            beyond = np.abs(taken * n - (step + 1 - taken) * m) >= gap
            strayed += mass[beyond].sum()
            mass[beyond] = 0
    return min(strayed, 1)


@np.errstate(divide="ignore", invalid="ignore")
def kolmogorov_smirnov(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str],
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """Whether two independent groups have one distribution. The statistic is the largest gap between theirs."""
    samples = one_or_two(table, value, unit_of_analysis, by, factor, levels, design, paired=False)
    sizes, order = group_sizes(samples), np.argsort(samples.values[..., 0], axis=1)
    (m, n), group = sizes.values(), np.take_along_axis(samples.group, order, 1)
    checked = np.diff(np.take_along_axis(samples.values[..., 0], order, 1), axis=1, append=np.nan) != 0
    gap = (np.abs(np.cumsum((group == 0) * n[:, None] - (group == 1) * m[:, None], axis=1)) * checked).max(axis=1)
    distance, exact = gap / (m * n), (m * n > 0) & (m * n < 10_000)
    p = kolmogorov(distance * np.sqrt(m * n / (m + n)))
    for row in np.flatnonzero(exact):
        p[row] = _smirnov_tail(*sorted((m[row], n[row])), gap[row], checked[row, : m[row] + n[row]].tobytes())
    statistics = {"statistic": distance, "p": p, "effect_size": distance, "exact": exact} | sizes
    reasons = {TOO_FEW: m * n < 2, CONSTANT: (checked & (group >= 0)).sum(axis=1) < 2}
    return samples.conclude(statistics, reasons, _alike(factor, "the distance D"))
