"""Permutation and bootstrap tests, against every arrangement written out."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

from kr.steps.hypothesis_tests.joint_test import joint_test
from tests.steps.null_tables import ALL, TWO, experiments, results
from tests.support import output

SIDES = ["two_sided", "greater", "less"]
TURNS = {"two_sided": np.abs, "greater": np.positive, "less": np.negative}


def share_at_least(null, observed):
    return (null >= observed - 1e-9).mean(axis=0)


@pytest.mark.parametrize("alternative", SIDES)
@pytest.mark.parametrize("equal_variance", [False, True])
def test_relabelling_gives_each_p_and_max_t(alternative, equal_variance):
    table = experiments(3, [4, 6], spreads=[3, 1])
    table.loc[11, "estimate"] = np.nan
    values = table.estimate.to_numpy().reshape(3, 10) - 0.5 * (np.arange(10) < 4)

    def t(first, row):
        sides = [row[side & ~np.isnan(row)] for side in (first, ~first)]
        moments = [moment for side in sides for moment in (side.mean(), side.std(ddof=1), len(side))]
        return stats.ttest_ind_from_stats(*moments, equal_var=equal_variance).statistic

    splits = [np.isin(range(10), chosen) for chosen in combinations(range(10), 4)]
    null = TURNS[alternative](np.array([[t(first, row) for row in values] for first in splits]))
    given = {"alternative": alternative, "equal_variance": equal_variance, "mu": 0.5, "correction": "max_t"}
    tests = results("permutation_test", table, **TWO, **given)
    np.testing.assert_allclose(tests.p[[0, 2]], share_at_least(null, null[0])[[0, 2]])
    corrected = share_at_least(null.max(axis=1, keepdims=True), null[0])
    np.testing.assert_allclose(tests.p_adjusted, np.maximum(corrected, tests.p))


@pytest.mark.parametrize("alternative", SIDES)
def test_sign_flips_give_each_p_and_max_t_when_sizes_differ(alternative):
    table = experiments(4, [9])
    table.loc[[9, 10, 11, 20], "estimate"] = np.nan
    flipped = np.array(list(product([1, -1], repeat=9)))[:, None] * (table.estimate.to_numpy().reshape(4, 9) + 0.4)
    errors = np.nanstd(flipped, axis=2, ddof=1) / np.sqrt(np.isfinite(flipped).sum(axis=2))
    null = TURNS[alternative](np.nanmean(flipped, axis=2) / errors)
    tests = results("permutation_test", table, alternative=alternative, mu=-0.4, correction="max_t", permutations=512)
    np.testing.assert_allclose(tests.p, share_at_least(null, null[0]))
    np.testing.assert_allclose(tests.p_adjusted, share_at_least(null.max(axis=1, keepdims=True), null[0]))
    assert tests.exact.all()


@pytest.mark.parametrize("paired", [True, False])
def test_a_sample_of_arrangements_nears_the_exact_p_and_counts_the_observed_one(paired):
    table = experiments(2, [13, 13] if paired else [7, 8], paired)
    table.loc[(table.channel == 1) & (table.level == "a"), "estimate"] += 50
    exact, sampled, few = (results("permutation_test", table, permutations=n, **TWO) for n in (9000, 5000, 19))
    assert exact.exact.all() and not sampled.exact.any()
    assert sampled.p[0] == pytest.approx(exact.p[0], abs=0.02)
    assert few.p[1] == 1 / 20


def half_samples(values, random, draws=100_000):
    """Resamples of the centred values, of half their number."""
    return random.choice(values - values.mean(), (draws, (len(values) + 1) // 2))


@pytest.mark.parametrize("alternative", SIDES)
@pytest.mark.parametrize("sizes", [[21], [15, 30]])
def test_the_bootstrap_gives_the_most_cautious_of_its_three_tests(alternative, sizes):
    table = experiments(1, sizes, shape="lognormal", spreads=[3, 1][: len(sizes)], seed=2)
    samples = [rows.estimate.to_numpy() for _, rows in table.groupby("level")]
    random, side = np.random.default_rng(0), alternative.replace("_", "-")
    draws = [half_samples(sample, random) for sample in samples]
    mu = 0.6 if alternative == "less" else -0.8
    if len(sizes) == 1:
        null = stats.ttest_1samp(*draws, 0, axis=1).statistic
        student = stats.ttest_1samp(samples[0] - mu, 0, alternative=side)
    else:
        null = stats.ttest_ind(*draws, axis=1, equal_var=False).statistic
        student = stats.ttest_ind(samples[0] - mu, samples[1], equal_var=False, alternative=side)
    t, both = student.statistic, alternative == "two_sided"
    above, below, beyond = (null >= t).mean(), (null <= t).mean(), (abs(null) >= abs(t)).mean()
    tail = {"greater": above, "less": below, "two_sided": max(2 * min(above, below), beyond)}[alternative]
    level = 0.95 if both else 0.9
    least = max(stats.t.ppf(level, student.df), np.quantile(abs(null), 0.9) if both else 0)
    down = np.inf if alternative == "less" else max(least, np.quantile(null, level))
    up = np.inf if alternative == "greater" else max(least, np.quantile(-null, level))

    given = {"alternative": alternative, "mu": mu, "alpha": 0.1, "resamples": 99_999, "variance_margin": 1}
    row = results("bootstrap_test", table, **given | (TWO if len(sizes) == 2 else {})).iloc[0]
    assert row.p == pytest.approx(max(tail, student.pvalue), rel=0.05, abs=0.002)
    reaches = np.array([row.estimate - row.ci_low, row.ci_high - row.estimate]) / row.standard_error
    np.testing.assert_allclose(reaches, [down, up], rtol=0.025)


def test_the_bootstrap_of_three_groups_resamples_welchs_f():
    table = experiments(1, [12, 16, 20], shape="lognormal", spreads=[3, 2, 1], seed=3)
    samples = [rows.estimate.to_numpy() for _, rows in table.groupby("level")]
    welch, random = anova_oneway(samples), np.random.default_rng(0)
    draws = [half_samples(sample, random, 1500) for sample in samples]
    null = np.array([anova_oneway(resample).statistic for resample in zip(*draws, strict=True)])
    expected = max(welch.pvalue, (null >= welch.statistic).mean())
    assert results("bootstrap_test", table, **ALL).p[0] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("n", [5, 9])
@pytest.mark.parametrize("alternative", SIDES)
def test_spearmans_p_in_a_small_sample_counts_every_order(n, alternative):
    table = experiments(1, [n])
    x, y = stats.rankdata(table.estimate) - (n + 1) / 2, stats.rankdata(table.other) - (n + 1) / 2
    products = np.array(list(permutations(x))) @ y
    expected = share_at_least(TURNS[alternative](products), TURNS[alternative](x @ y))
    tests = results("correlation", table, against="other", method="spearman", alternative=alternative)
    assert tests.p[0] == pytest.approx(expected)


def universes():
    values = np.random.default_rng(0).normal(0.4, 1, (2, 6))
    values[1, 2] = np.nan
    return values


def mean_over(values, statistic):
    return np.mean([statistic(row[~np.isnan(row)], ~np.isnan(row)) for row in values])


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:One or more sample")
@pytest.mark.parametrize("kind", ["signs", "groups", "slope"])
def test_the_joint_test_is_that_of_the_mean_t_over_universes(kind):
    values = universes()
    labels = {"signs": None, "groups": np.array([1.0, 0, 1, 0, 1, 0]), "slope": np.array([3.0, 1, 4, 1, 5, 9])}[kind]

    def mean_t(arranged):
        def t(row, present):
            if kind == "signs":
                return stats.ttest_1samp(row * arranged[present], 0).statistic
            if kind == "groups":
                return stats.ttest_ind(row[arranged[present] == 1], row[arranged[present] == 0], equal_var=False)[0]
            line = stats.linregress(arranged[present], row)
            return line.slope / line.stderr

        return mean_over(values, t)

    arrangements = set(product([1, -1], repeat=6) if labels is None else permutations(labels))
    null = np.array([mean_t(np.array(arranged)) for arranged in arrangements])
    observed = mean_t(np.ones(6) if labels is None else labels)
    assert joint_test(values, labels, 0)[:2] == pytest.approx((observed, share_at_least(abs(null), abs(observed))))


def test_the_joint_test_beside_controls_has_the_t_of_a_regression_and_never_a_p_of_zero():
    random = np.random.default_rng(0)
    controls = random.normal(50, 10, (30, 2))
    labels = random.normal(controls[:, 0] / 10)
    values = random.normal(3 * labels + controls[:, 1] / 5, 1, (2, 30))
    values[1, 4] = np.nan
    design = sm.add_constant(pd.DataFrame(controls).assign(label=labels))
    expected = mean_over(values, lambda row, present: sm.OLS(row, design[present]).fit().tvalues["label"])
    assert joint_test(values, labels, 0, [controls, controls]) == pytest.approx((expected, 1 / 10_001, 10_000))


def test_the_bootstraps_least_p_counts_the_observed_sample_and_each_row_has_its_own_size():
    table = experiments(2, [40])
    table.loc[:9, "estimate"] = np.nan
    both, alone = (results("bootstrap_test", rows, resamples=199) for rows in (table, table[10:40]))
    assert both.loc[0, ["p", "ci_low"]].tolist() == pytest.approx(alone.loc[0, ["p", "ci_low"]].tolist())
    assert results("bootstrap_test", table, mu=-9, alternative="greater", resamples=199).p.tolist() == [1 / 200] * 2


def test_a_resample_of_one_repeated_value_counts_as_extreme():
    """Of the 27 resamples of three values, those with no spread and a mean above the centre beat any t."""
    table = pd.DataFrame({"participant": range(3), "estimate": [99.0, 101.1, 101.2]})
    assert output("bootstrap_test", table, alternative="greater").p[0] == pytest.approx(2 / 27, abs=0.01)
