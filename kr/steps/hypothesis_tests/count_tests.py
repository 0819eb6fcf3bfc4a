"""Tests on counts of categories."""

from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import betainc, betaincinv, betaln, chdtrc, ndtri, xlogy

from kr.errors import Refusal, unknown
from kr.steps.hypothesis_tests.bayes_t import wording
from kr.steps.hypothesis_tests.exact_tables import freeman_halton
from kr.steps.kit.inference import sided
from kr.steps.kit.samples import (
    CONSTANT,
    MAX_CELLS,
    TOO_FEW,
    Samples,
    Statistics,
    collect,
    compared,
    hypotheses,
    one_or_two,
    one_way,
    stated,
)
from kr.values.comparison import level_text
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.selection import same


def coded(table: pd.DataFrame, value: str, design: Design) -> tuple[pd.DataFrame, list[Any]]:
    """The table with each category of `value` as its place in their order, and the categories."""
    names = design.levels(value, table[value].dropna().unique().tolist())
    if len(names) ** 2 > MAX_CELLS:
        raise Refusal(f"{value} has {len(names)} different values, too many for categories.", at=("value",))
    codes = table[value].map({name: float(index) for index, name in enumerate(names)})
    return table.drop(columns="unit", errors="ignore").assign(**{value: codes}), names


def crosstab(samples: Samples, categories: int) -> np.ndarray:
    """Counts as test × group × category."""
    shape = (len(samples.keys), prod(map(len, samples.between.values())), max(categories, 1))
    test, slot = np.nonzero(samples.group >= 0)
    cells = np.ravel_multi_index((test, samples.group[test, slot], samples.values[test, slot, 0].astype(int)), shape)
    return np.bincount(cells, minlength=prod(shape)).reshape(shape)


def expected_counts(counts: np.ndarray) -> np.ndarray:
    """Under independence; or, for one group, under equal shares. NaN in an empty row or column."""
    n = np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1)
    shares = (
        counts.sum(axis=1, keepdims=True) / n if counts.shape[1] > 1 else np.full(counts.shape, 1 / counts.shape[2])
    )
    expected = counts.sum(axis=2, keepdims=True) * shares
    return np.where(expected > 0, expected, np.nan)


def _independence(
    samples: Samples, counts: np.ndarray, value: str, effect_size: str
) -> tuple[Statistics, dict[str, np.ndarray], dict[str, str]]:
    (factor, levels), used = next(iter(samples.between.items())), counts > 0
    reasons = {TOO_FEW: used.any(axis=2).sum(axis=1) < 2, CONSTANT: used.any(axis=1).sum(axis=1) < 2}
    notes = stated(f"{value} is independent of {factor}.", f"{value} depends on {factor}.", effect_size)
    return {"compared": np.full(len(counts), compared(levels), dtype=object)}, reasons, notes


@np.errstate(divide="ignore", invalid="ignore")
def chi_square(
    table: pd.DataFrame,
    *,
    factor: str | None,
    levels: list[str] | None,
    continuity: bool,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """Pearson's test of whether the category `value` depends on `factor` or, without one, is evenly spread."""
    table, names = coded(table, value, design)
    samples = one_way(table, value, unit_of_analysis, by, factor, levels, design, paired=False)
    counts = crosstab(samples, len(names))
    expected = expected_counts(counts)
    rows, columns = ((expected > 0).any(axis=axis).sum(axis=1) - 1.0 for axis in (2, 1))
    gaps, df, smaller = np.abs(counts - expected), rows * columns, np.minimum(rows, columns)
    if factor:
        statistics, reasons, notes = _independence(samples, counts, value, "Cramér's V")
    else:
        df, smaller, statistics, reasons = (
            columns,
            np.ones(len(counts)),
            {},
            {TOO_FEW: samples.n < 2, CONSTANT: columns < 1},
        )
        notes = stated(f"Each {value} is equally likely.", f"Some {value} is likelier than another.", "Cohen's w")
    yates = np.where((df == 1) & continuity & bool(factor), 0.5, 0)[:, None, None]
    statistic = np.nansum(np.maximum(gaps - yates, 0) ** 2 / expected, axis=(1, 2))
    statistics |= {"statistic": statistic, "df": df, "p": chdtrc(df, statistic)}
    statistics["effect_size"] = np.sqrt(np.nansum(gaps**2 / expected, axis=(1, 2)) / (samples.n * smaller))
    statistics["least_expected"] = np.fmin.reduce(expected, axis=(1, 2))
    if counts.shape[1:] == (2, 2):
        n = counts.sum(axis=2)
        share = counts[..., 1] / n
        statistics |= _wald(share[:, 0] - share[:, 1], np.sqrt((share * (1 - share) / n).sum(axis=1)), alpha)
        notes["estimate"] = f"the difference in the share of {level_text(names[1])}"
    outcome = samples.conclude(statistics, reasons, notes)
    if sparse := int((statistics["least_expected"] < 5).sum()):
        outcome.warnings.append(
            f"In {sparse} of the tests an expected count is below 5, so p is rough. Use fisher_exact."
        )
    return outcome


def _wald(estimate: np.ndarray, error: np.ndarray, alpha: float) -> Statistics:
    margin = -ndtri(alpha / 2) * error
    low, high = np.clip([estimate - margin, estimate + margin], -1, 1)
    return {"estimate": estimate, "standard_error": error, "ci_low": low, "ci_high": high}


@np.errstate(divide="ignore", invalid="ignore")
def fisher_exact(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str] | None,
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """The exact test of whether the category `value` depends on `factor`. For 2 × 2, the estimate is the odds ratio."""
    table, names = coded(table, value, design)
    samples = one_way(table, value, unit_of_analysis, by, factor, levels, design, paired=False)
    counts, side = crosstab(samples, len(names)), alternative.replace("_", "-")
    square = counts.shape[1:] == (2, 2)
    if alternative != "two_sided" and max(counts.shape[1:]) > 2:
        raise Refusal("Only two levels and two categories can be tested on one side.", at=("alternative",))
    statistics, reasons, notes = _independence(samples, counts, value, "log odds ratio" if square else "Cramér's V")
    distinct, index = np.unique(counts, axis=0, return_inverse=True)
    results = np.full((len(distinct), 4), np.nan)
    for row in set(index[~np.any(list(reasons.values()), axis=0)].tolist()):
        if square:
            ratio = stats.contingency.odds_ratio(cells := distinct[row][:, ::-1])
            results[row] = (
                stats.fisher_exact(cells, side).pvalue,
                ratio.statistic,
                *ratio.confidence_interval(1 - alpha, side),
            )
        else:
            results[row, 0] = freeman_halton(distinct[row])
    statistics["p"], estimate, low, high = results[index].T
    if square:
        statistics |= {"estimate": estimate, "ci_low": low, "ci_high": high, "effect_size": np.log(estimate)}
        notes |= {"estimate": f"the ratio of the odds of {level_text(names[1])}", "sidedness": alternative}
    else:
        expected = expected_counts(counts)
        smaller = np.minimum(*((expected > 0).any(axis=axis).sum(axis=1) - 1 for axis in (1, 2)))
        statistics["effect_size"] = np.sqrt(
            np.nansum((counts - expected) ** 2 / expected, axis=(1, 2)) / (samples.n * smaller)
        )
    reasons["Its margins allow too many tables to count. Use chi_square."] = np.isnan(statistics["p"])
    comparison = samples.comparison(0, alternative, "effect_size" if square else None)  # the log of the odds ratio
    return samples.conclude(statistics, reasons, notes, comparison)


@np.errstate(divide="ignore", invalid="ignore")
def mcnemar(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str],
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """The exact test of whether the share of the last of two categories differs between paired levels."""
    table, names = coded(table, value, design)
    if len(names) > 2:
        raise Refusal(f"mcnemar takes two categories, and {value} has {len(names)}.", at=("value",))
    samples = one_or_two(table, value, unit_of_analysis, by, factor, levels, design, paired=True)
    n, changes = samples.n, samples.sides()[0]
    up, down = (changes > 0).sum(axis=1), (changes < 0).sum(axis=1)
    statistics = _wald((up - down) / n, np.sqrt(up + down - (up - down) ** 2 / n) / n, alpha)
    p = sided(stats.binom.cdf(up, up + down, 0.5), stats.binom.cdf(down, up + down, 0.5), alternative)
    statistics |= {"statistic": up.astype(float), "p": p, "effect_size": up / (up + down) - 0.5}
    notes = hypotheses(
        samples.subject(f"the share of {level_text(names[-1]) if names else value}"), 0, alternative, "Cohen's g"
    )
    reasons = {TOO_FEW: n < 2, "No unit's category differs between the levels.": up + down == 0}
    return samples.conclude(statistics, reasons, notes, samples.comparison(0, alternative))


def beta_binomial(
    table: pd.DataFrame,
    *,
    success: str | None,
    prior: list[float],
    proportion: float,
    thresholds: list[float],
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """The posterior of the share of `success` under a beta `prior`, and its tests against `proportion`."""
    table, names = coded(table, value, design)
    hits = [index for index, name in enumerate(names) if success is not None and same(name, success)]
    if success is None and len(names) != 2:
        raise Refusal(f"{value} has {len(names)} categories, not two. Name the one to count in `success`.")
    if success is not None and not hits and len(names) > 1:
        raise unknown(f"row with {value}", success, map(level_text, names), ("success",))
    samples = collect(table, value, unit_of_analysis, by, {}, {})
    n, k = samples.n, np.isin(samples.values[..., 0], [1] if success is None else hits).sum(axis=1)
    a, b = prior[0] + k, prior[1] + n - k
    tails = {
        (x, m): stats.binomtest(x, m, proportion).pvalue if m else np.nan
        for x, m in set(zip(k.tolist(), n.tolist(), strict=True))
    }
    with np.errstate(over="ignore"):
        factor = np.exp(betaln(a, b) - betaln(*prior) - xlogy(k, proportion) - xlogy(n - k, 1 - proportion))
    statistics = {
        "estimate": a / (a + b),
        "standard_error": np.sqrt(a * b / (a + b + 1)) / (a + b),
        "ci_low": betaincinv(a, b, alpha / 2),
        "ci_high": betaincinv(a, b, 1 - alpha / 2),
        "statistic": k.astype(float),
        "p": np.array([tails[counts] for counts in zip(k.tolist(), n.tolist(), strict=True)]),
        "effect_size": 2 * (np.arcsin(np.sqrt(a / (a + b))) - np.arcsin(np.sqrt(proportion))),
        "probability_above": betainc(b, a, 1 - proportion),
        "bayes_factor": factor,
        "strength": wording(np.where(n > 0, factor, np.nan), thresholds),
    }
    notes = hypotheses(f"the share of {success or level_text(names[1])}", proportion, "two_sided", "Cohen's h")
    return samples.conclude(statistics, {TOO_FEW: n < 1}, notes, samples.comparison(proportion))
