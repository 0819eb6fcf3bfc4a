import pytest

from tests.steps.null_tables import DISCRETE, TESTS, experiments, family_rate, null_rate, results


@pytest.mark.parametrize("name", TESTS)
def test_each_test_holds_its_level(name):
    assert 0.028 < null_rate(name, 1500) < 0.068


@pytest.mark.parametrize("name", DISCRETE)
def test_a_discrete_test_stays_under_its_level(name):
    assert 0.005 < null_rate(name, 400) < 0.075


@pytest.mark.parametrize("correction", ["bonferroni", "holm", "fdr_bh", "fdr_by", "max_t"])
def test_each_correction_holds_its_level(correction):
    assert (0.003 if correction == "fdr_by" else 0.02) < family_rate(correction, 500) < 0.075


def test_compare_holds_its_level_where_a_rank_test_does_not():
    table = experiments(800, [15, 30], spreads=[3, 1], shape="exponential")
    assert 0.025 < (results("compare", table, factor="level").p <= 0.05).mean() < 0.07
    assert (results("kruskal_wallis", table, factor="level").p <= 0.05).mean() > 0.2
