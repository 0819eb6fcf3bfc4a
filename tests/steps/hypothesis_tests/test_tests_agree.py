"""Each test against an independent answer. test_against_r.py makes the wider comparison with R."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st
from mne.stats import permutation_t_test
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.weightstats import ttost_ind

from kr import Refusal
from kr.steps.hypothesis_tests import rank_tests
from tests.steps.null_tables import ALL, COIN, DISCRETE, TESTS, TWO, experiments, outcome, results
from tests.support import need, output

NIST = Path(scipy.__file__).parent / "stats/tests/data/nist_anova"
SIDES = ["two_sided", "greater", "less"]


def levels(table, column="estimate"):
    return [rows[column].to_numpy() for _, rows in table.groupby("level")]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(6, 70), st.integers(6, 70), st.sampled_from([1, 9]), st.sampled_from(SIDES))
def test_two_sample_tests_agree_with_scipy(m, n, digits, alternative):
    table, side = experiments(1, [m, n], seed=m).round(digits), alternative.replace("_", "-")
    (x, y), ties = levels(table), table.estimate.duplicated().any()
    expected = {
        "two_sample_t": stats.ttest_ind(x, y, equal_var=False, alternative=side),
        "mann_whitney": stats.mannwhitneyu(
            x, y, True, side, method="asymptotic" if ties or max(m, n) > 49 else "exact"
        ),
    }
    for step, answer in expected.items():
        found = results(step, table, alternative=alternative, equal_variance=step == "mann_whitney", **TWO).iloc[0]
        assert (found.statistic, found.p) == pytest.approx(tuple(answer))
    assert found.estimate == pytest.approx(np.median(np.subtract.outer(x, y)))
    assert results("kruskal_wallis", table, **ALL).p[0] == pytest.approx(stats.kruskal(x, y).pvalue)
    assert results("two_sample_t", table, **TWO).equal_variance_p[0] == pytest.approx(stats.levene(x, y).pvalue)
    assert results("equivalence_test", table, bounds=0.5, **TWO).p[0] == pytest.approx(
        ttost_ind(x, y, -0.5, 0.5, "unequal")[0]
    )


@pytest.mark.parametrize("n", [3, 4, 5, 6, 11, 12, 300])
def test_shapiro_wilk_agrees_with_scipy(n):
    table = experiments(1, [n], shape="exponential")
    assert tuple(results("shapiro_wilk", table).loc[0, ["statistic", "p"]]) == pytest.approx(
        tuple(stats.shapiro(table.estimate)), rel=1e-5
    )


def test_a_large_sample_gets_the_same_shift_by_search(monkeypatch):
    table, figures = experiments(3, [60, 60]).round(1), ["estimate", "ci_low", "ci_high"]
    listed = [results("mann_whitney", table, **TWO)[figures], results("wilcoxon", table)[figures]]
    monkeypatch.setattr(rank_tests, "_MOST_PAIRS", 0)
    np.testing.assert_allclose(
        [results("mann_whitney", table, **TWO)[figures], results("wilcoxon", table)[figures]], listed, atol=1e-12
    )


@pytest.mark.parametrize(("alternative", "paired"), list(product(SIDES, [True, False])))
def test_exact_permutations_agree_with_scipy_under_ties_and_gaps(alternative, paired):
    table = experiments(2, [7, 7], paired).round(1)
    table.loc[0, "estimate"] = np.nan
    found = results("permutation_test", table, alternative=alternative, **TWO)
    turn = {"two_sided": np.abs, "greater": np.positive, "less": np.negative}[alternative]
    test = stats.ttest_rel if paired else lambda x, y, axis: stats.ttest_ind(x, y, axis=axis, equal_var=False)
    for channel, rows in table.groupby("channel"):
        x, y = levels(rows)
        expected = stats.permutation_test(
            (x[~np.isnan(x)], y[~np.isnan(x)] if paired else y),
            lambda x, y, axis: turn(test(x, y, axis=axis).statistic).round(9),
            permutation_type="samples" if paired else "independent",
            alternative="greater",
        )
        assert found.p[channel] == pytest.approx(expected.pvalue) and found.exact[channel]


def test_max_t_agrees_with_mne_and_p_is_never_zero():
    table = experiments(30, [16]).eval("estimate = estimate + channel ** 2 / 200")
    found = results("permutation_test", table, correction="max_t", permutations=20_000)
    expected = permutation_t_test(table.estimate.to_numpy().reshape(30, 16).T, 20_000, seed=0, verbose=False)[1]
    np.testing.assert_allclose(found.p_adjusted, expected, atol=0.015)
    assert 0 < found.p.min() < 2e-4 and not found.exact.any()
    with pytest.raises(Refusal, match="not a choice"):
        results("one_sample_t", table, correction="max_t")


@pytest.mark.parametrize("name", ["AtmWtAg", "SiRstv", *(f"SmLs0{number}" for number in range(1, 10))])
def test_anova_agrees_with_nist(name):
    need(NIST.exists(), "scipy's test data")
    lines = (NIST / f"{name}.dat").read_text().splitlines()
    certified = float(next(line for line in lines if line.startswith("Between")).split()[-1])
    table = pd.DataFrame(np.loadtxt(lines[60:]), columns=["level", "estimate"]).reset_index(names="participant")
    found = output("anova", table, factors="level", pairwise="none").statistic[0]
    assert found == pytest.approx(certified, rel=1e-4 if name[-1] in "789" else 1e-9)


def test_counts_agree_with_other_toolboxes():
    table = experiments(1, [30, 30], paired=True)
    x, y = levels(table, "coin")
    assert results("mcnemar", table, **TWO, **COIN).p[0] == pytest.approx(mcnemar(pd.crosstab(x, y)).pvalue)
    found = results("beta_binomial", table[:30], prior=[2, 3], **COIN).iloc[0]
    posterior = stats.beta(2 + x.sum(), 33 - x.sum())
    assert (found.estimate, found.ci_low, found.ci_high) == pytest.approx((posterior.mean(), *posterior.interval(0.95)))
    assert found.bayes_factor == pytest.approx(stats.beta(2, 3).pdf(0.5) / posterior.pdf(0.5))


def test_fisher_agrees_with_r_on_job_satisfaction():
    counts = np.array([[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]])  # Agresti 2002
    table = pd.DataFrame(np.argwhere(counts >= 0).repeat(counts.ravel(), axis=0), columns=["level", "estimate"])
    assert output("fisher_exact", table.reset_index(names="participant"), **ALL).p[0] == pytest.approx(0.7826849)


@pytest.mark.parametrize("test", ["one_sample_t", "two_sample_t", "z_test", "correlation", "anova"])
def test_power_solves_each_way(test):
    planned = output("power", None, test=test, effect_size=0.3, power=0.9).iloc[0]
    fewer = output("power", None, test=test, effect_size=0.3, n=planned.n - 1).power[0]
    assert fewer < 0.9 <= planned.power
    assert output("power", None, test=test, n=planned.n, power=planned.power).effect_size[0] == pytest.approx(0.3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", [*TESTS, *DISCRETE, "bayes_t"])
def test_a_faulty_row_is_explained_and_changes_no_other(name):
    step, sizes, paired, parameters = (TESTS | DISCRETE | {"bayes_t": ("bayes_t", [9, 9], False, TWO)})[name]
    table, values = experiments(5, sizes, paired), ["estimate", "coin"]
    clean = results(step, table[table.channel == 0], **parameters)
    table.loc[table.channel == 1, values] = 0.0
    table.loc[table.channel == 2, values] = np.nan
    table.loc[(table.channel == 3) & (table.participant == 1) & (table.level == "a"), values] = np.nan
    done = outcome(step, table[(table.channel < 4) | (table.participant == 0)], **parameters)
    found = done.outputs["tests"]
    same = [column for column in clean if column != "p_adjusted"]
    pd.testing.assert_frame_equal(found.loc[:0, same], clean[same], check_dtype=False)
    assert found.p.isna().tolist() == found.not_estimable.notna().tolist()
    assert found.p.isna()[[1, 2, 4]].all() or step in ("z_test", "beta_binomial")
    assert found.n[3] == found.n[0] - 1
    rules = [each.rule for each in done.exclusions if each.keys["channel"] == 3]
    assert rules == ["missing_value", *["unpaired"] * paired]
    assert any(note.startswith("null_hypothesis") for note in done.notes)


@pytest.mark.parametrize(
    ("sizes", "paired", "shape", "parameters", "chosen"),
    [
        ([20], False, "normal", {}, "one_sample_t"),
        ([20, 20], True, "normal", TWO, "paired_t"),
        ([20, 20], False, "normal", ALL, "two_sample_t"),
        ([40, 40], False, "lognormal", TWO, "bootstrap_test"),
        ([20, 20, 20], True, "normal", ALL, "anova"),
        ([20, 20, 20], False, "normal", ALL, "anova"),
        ([20, 20], False, "normal", TWO | {"scale": "ordinal"}, "mann_whitney"),
        ([20, 20, 20], True, "normal", ALL | {"scale": "ordinal"}, "friedman"),
        ([30, 30], False, "normal", TWO | COIN, "chi_square"),
        ([6, 6], False, "normal", TWO | COIN, "fisher_exact"),
        ([30, 30], True, "normal", TWO | COIN, "mcnemar"),
    ],
)
def test_compare_follows_the_design_and_the_data(sizes, paired, shape, parameters, chosen):
    found = results("compare", experiments(1, sizes, paired, shape=shape, seed=1), **parameters).iloc[0]
    assert found.chosen_test == chosen and found.chosen_because and 0 < found.p <= 1
