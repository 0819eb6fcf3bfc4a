"""The least that each test can work with: it then agrees with SciPy, and with one observation fewer says why not."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

from kr import Refusal
from tests.steps.null_tables import ALL, TWO, experiments, outcome, results
from tests.support import output


def welch(x, y):
    return stats.ttest_ind(x, y, equal_var=False)


SMALLEST = [
    ("one_sample_t", [2], False, {}, lambda x: stats.ttest_1samp(x, 0)),
    ("paired_t", [2, 2], True, TWO, stats.ttest_rel),
    ("two_sample_t", [2, 2], False, TWO, welch),
    ("two_sample_t", [1, 2], False, TWO | {"equal_variance": True}, stats.ttest_ind),
    ("wilcoxon", [2], False, {}, stats.wilcoxon),
    ("mann_whitney", [1, 2], False, TWO, stats.mannwhitneyu),
    ("kolmogorov_smirnov", [1, 2], False, TWO, stats.ks_2samp),
    ("kruskal_wallis", [1, 1, 2], False, ALL, stats.kruskal),
    ("friedman", [2, 2, 2], True, ALL, stats.friedmanchisquare),
    ("anova", [1, 1, 2], False, {"factors": "level"}, stats.f_oneway),
    ("anova", [2, 2, 2], False, {"factors": "level", "equal_variance": False}, lambda *groups: anova_oneway(groups)),
    ("shapiro_wilk", [3], False, {}, stats.shapiro),
]


@pytest.mark.filterwarnings("ignore:Precision loss")
@pytest.mark.parametrize(("step", "sizes", "paired", "given", "oracle"), SMALLEST)
def test_the_smallest_sample(step, sizes, paired, given, oracle):
    table = experiments(2, sizes, paired, seed=4)
    tests = results(step, table[:-1], **given)
    samples = [rows.estimate.to_numpy() for _, rows in table[table.channel == 0].groupby("level")]
    assert tests.p[0] == pytest.approx(oracle(*samples).pvalue, rel=1e-5)
    assert np.isnan(tests.p[1]) and tests.not_estimable.notna().tolist() == [False, True]


@pytest.mark.parametrize("n", [3, 4])
def test_a_correlation_of_three_pairs_has_a_p_and_of_four_an_interval(n):
    table = experiments(1, [n])
    row, expected = results("correlation", table, against="other").iloc[0], stats.pearsonr(table.estimate, table.other)
    assert (row.p, row.df, row.ci_low, row.ci_high) == pytest.approx(
        (expected[1], n - 2, *expected.confidence_interval())
    )


def test_one_observation_is_enough_where_the_spread_is_known():
    one = pd.DataFrame({"participant": [1], "estimate": [3.0], "answer": ["yes"]})
    assert output("z_test", one, sigma=2).p[0] == pytest.approx(2 * stats.norm.sf(1.5))
    row = output("beta_binomial", one, value="answer", success="yes", proportion=0.2).iloc[0]
    assert (row.estimate, row.p) == pytest.approx((2 / 3, 0.2))


@pytest.mark.parametrize(("n", "finite"), [(5, False), (6, True)])
def test_a_signed_rank_interval_is_the_range_at_six_and_unbounded_below_that(n, finite):
    """All of n signs agree with chance 2 / 2ⁿ, which falls below 0.05 at n = 6."""
    table = experiments(1, [n])
    expected = [table.estimate.min(), table.estimate.max()] if finite else [-np.inf, np.inf]
    assert results("wilcoxon", table).loc[0, ["ci_low", "ci_high"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("n", "method"), [(49, "exact"), (50, "asymptotic")])
def test_rank_tests_are_exact_below_fifty(n, method):
    table = experiments(1, [n, 7])
    first, second = (rows for _, rows in table.groupby("level"))
    expected = [
        stats.wilcoxon(first.estimate, method=method, correction=True),
        stats.mannwhitneyu(first.estimate, second.estimate, method=method),
        stats.kendalltau(first.estimate, first.other, method=method),
    ]
    tests = [
        results("wilcoxon", first),
        results("mann_whitney", table, **TWO),
        results("correlation", first, against="other", method="kendall"),
    ]
    assert [test.p[0] for test in tests] == pytest.approx([answer.pvalue for answer in expected])


def test_values_at_the_null_are_left_unranked():
    table = pd.DataFrame({"participant": range(9), "estimate": [1, 1, 2.5, -1.2, 4, 3.1, 0.4, 6, 5.5]})
    expected = stats.wilcoxon(table.estimate - 1, method="asymptotic", correction=True)
    row = output("wilcoxon", table, mu=1).iloc[0]
    assert (row.p, row.effect_size) == pytest.approx((expected.pvalue, 1 - 2 * expected.statistic / 28))


def test_a_level_that_is_not_compared_or_a_category_that_a_group_lacks_changes_nothing():
    table = experiments(2, [20, 25, 9])
    table["answer"] = np.where(table.channel == 0, table.coin, table.participant % 3)
    first = table[table.channel == 0]
    x, y, _ = (rows.estimate for _, rows in first.groupby("level"))
    assert results("two_sample_t", table, **TWO).p[0] == pytest.approx(welch(x, y).pvalue)
    expected = stats.chi2_contingency(pd.crosstab(first.level, first.answer))
    row = results("chi_square", table, value="answer", **ALL).iloc[0]
    assert (row.p, row.df, row.least_expected) == pytest.approx((expected.pvalue, 2, expected.expected_freq.min()))
    assert row.effect_size == pytest.approx(np.sqrt(expected.statistic / len(first)))


@pytest.mark.parametrize(
    ("mean", "strength"),
    [
        (0.0, "strong evidence for the null"),
        (0.1, "moderate evidence for the null"),
        (0.16, "inconclusive"),
        (0.21, "moderate evidence for an effect"),
        (0.3, "strong evidence for an effect"),
    ],
)
def test_a_bayes_factor_is_worded_by_its_thresholds(mean, strength):
    table = pd.DataFrame({"participant": range(200), "estimate": np.tile([1, -1], 100) + mean})
    row = output("bayes_t", table).iloc[0]
    bands = ["strong evidence for the null", "moderate evidence for the null", "inconclusive"]
    bands += ["moderate evidence for an effect", "strong evidence for an effect"]
    assert row.strength == strength == bands[np.searchsorted([1 / 10, 1 / 3, 3, 10], row.bayes_factor)]


def test_a_row_without_a_level_is_left_out_and_one_without_a_key_is_its_own_group():
    table = experiments(2, [8, 9]).astype({"channel": float})
    table.loc[table.channel == 0, "channel"] = np.nan
    table.loc[[10, 20], "level"] = None
    expected = [
        welch(*(rows.estimate for _, rows in part.groupby("level"))).pvalue for part in (table[:17], table[17:])
    ]
    tested = outcome("two_sample_t", table, **TWO)
    assert tested.outputs["tests"].p.tolist() == pytest.approx(expected)
    assert [exclusion.rule for exclusion in tested.exclusions] == ["missing_value"] * 2


def test_a_paired_test_refuses_two_rows_for_one_level():
    table = experiments(1, [5, 5], paired=True)
    with pytest.raises(Refusal, match="2 rows"):
        results("paired_t", pd.concat([table, table[:1]]), **TWO)


def test_a_group_that_one_row_of_results_lacks_takes_no_degree_of_freedom():
    table = experiments(2, [6, 7, 8])[:-8]
    groups = [rows.estimate for _, rows in table[table.channel == 1].groupby("level")]
    assert results("kruskal_wallis", table, **ALL).p[1] == pytest.approx(stats.kruskal(*groups).pvalue)


def test_two_distinct_values_are_enough_for_kolmogorov_smirnov():
    table = pd.DataFrame({"participant": range(6), "level": [*"aaabbb"], "estimate": [0, 0, 0, 1, 1, 1]})
    assert output("kolmogorov_smirnov", table, **TWO).p[0] == pytest.approx(2 / 20)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_checks_of_assumptions_hold_in_any_unit(scale):
    table = experiments(1, [12, 15], spreads=scale)
    groups = [rows.estimate / scale for _, rows in table.groupby("level")]
    assert results("two_sample_t", table, **TWO).equal_variance_p[0] == pytest.approx(stats.levene(*groups).pvalue)


@pytest.mark.parametrize("seed", range(4))
def test_normality_within_participants_is_checked_on_each_helmert_contrast(seed):
    table = experiments(1, [12, 12, 12], paired=True, seed=seed)
    a, b, c = table.estimate.to_numpy().reshape(3, 12)
    expected = min(2 * stats.shapiro(a - b).pvalue, 2 * stats.shapiro(a + b - 2 * c).pvalue, 1)
    assert results("anova", table, factors="level").normality_p[0] == pytest.approx(expected, rel=1e-5)


def test_a_huge_effect_on_the_other_side_has_a_bayes_factor_near_zero():
    table = experiments(1, [3000]).eval("estimate = estimate - 30")
    assert 0 <= results("bayes_t", table, alternative="greater").bayes_factor[0] < 1e-3


def test_fishers_p_for_five_groups_sums_the_tables_that_are_no_likelier():
    counts = np.array([[3, 0], [1, 3], [0, 2], [5, 1], [1, 4]])
    table = pd.DataFrame(np.argwhere(counts >= 0).repeat(counts.ravel(), axis=0), columns=["level", "estimate"])
    sizes = counts.sum(axis=1)
    chance = stats.multivariate_hypergeom(sizes, counts[:, 0].sum()).pmf
    chances = chance([first for first in product(*map(range, sizes + 1)) if sum(first) == counts[:, 0].sum()])
    row = output("fisher_exact", table.reset_index(names="participant"), **ALL).iloc[0]
    assert row.p == pytest.approx(chances[chances <= chance(counts[:, 0]) * (1 + 1e-9)].sum())
    assert row.effect_size == pytest.approx(stats.contingency.association(counts))
