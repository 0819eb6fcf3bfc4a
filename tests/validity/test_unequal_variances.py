"""10 people with an SD of 2 against 30 with an SD of 1, and one mean. A pooled test calls 16% of those different."""

from dataclasses import replace

import pytest

from kr import Refusal
from tests.steps.null_tables import TWO, experiments, results
from tests.validity.estimates import GROUPS, LOADS, Scenario, real

SIZES, SPREADS = [10, 30], [2, 1]
SPLIT_PLOT = {"factors": ["level", "load"], "pairwise": "none"}
POOLING = {
    "anova": Scenario("anova", SIZES, given={"factors": "level"}),
    "ancova": Scenario("anova", SIZES, given={"factors": "level", "covariates": "other"}, term="level"),
    "split plot, groups": Scenario("anova", SIZES, given=SPLIT_PLOT, term="level"),
    "split plot, interaction": Scenario("anova", SIZES, given=SPLIT_PLOT, term="level:load"),
    "linear_regression": Scenario("linear_regression", SIZES, given=GROUPS, output="terms"),
    "mixed_model": Scenario("mixed_model", SIZES, given=LOADS, output="terms"),
    "bayes_t": Scenario("bayes_t", SIZES, given=TWO),
    "mann_whitney": Scenario("mann_whitney", SIZES, given=TWO),
}


def with_setting(scenario, equal_variance):
    return replace(scenario, given=scenario.given | {"equal_variance": equal_variance})


def one_by_one(scenario, table):
    """How many of the experiments, each analysed alone, are refused; and how many give a false finding."""
    refused = false = 0
    for _, rows in table.groupby("channel"):
        try:
            false += int(scenario.p(rows)[0] <= 0.05)
        except Refusal:
            refused += 1
    return refused, false


@pytest.mark.parametrize("shape", ["normal", real], ids=["normal", "real noise"])
@pytest.mark.parametrize("name", POOLING)
def test_it_is_refused_and_the_remedy_holds_its_level(name, shape):
    scenario = POOLING[name]
    table = scenario.table(100 if name == "mixed_model" else 800, shape, SPREADS)
    with pytest.raises(Refusal, match=r"variance of a \(n = 10\) is .* that of b \(n = 30\).*`equal_variance: false`"):
        scenario.p(table)
    assert 0.015 < (with_setting(scenario, False).p(table) <= 0.05).mean() <= 0.075


def test_the_pooled_test_is_still_there_and_is_too_liberal():
    scenario = with_setting(POOLING["anova"], True)
    assert (scenario.p(scenario.table(800, spreads=SPREADS)) <= 0.05).mean() > 0.12


def test_a_single_test_is_mostly_refused_and_seldom_finds_anything():
    scenario = POOLING["bayes_t"]
    refused, false = one_by_one(scenario, scenario.table(200, spreads=SPREADS))
    assert refused > 130 and false <= 15
    assert one_by_one(scenario, scenario.table(100))[0] <= 6


@pytest.mark.parametrize("name", POOLING)
@pytest.mark.parametrize(("sizes", "spreads"), [([10, 30], [1, 1]), ([20, 20], [3, 1]), ([10, 30], [1, 3])])
def test_groups_of_like_size_or_spread_are_not_refused(name, sizes, spreads):
    scenario = replace(POOLING[name], sizes=sizes)
    table = scenario.table(10, spreads=spreads)
    assert list(scenario.p(table)) == list(with_setting(scenario, True).p(table))


def test_a_group_that_is_coded_as_a_number_and_a_bayesian_model_are_checked_too():
    table = experiments(10, SIZES, spreads=SPREADS).assign(patient=lambda rows: (rows.level == "a") * 1)
    for step in ("linear_regression", "bayesian_regression"):
        with pytest.raises(Refusal, match=r"In patient, the variance of 1 \(n = 10\)"):
            results(step, table, predictors="patient")


@pytest.mark.parametrize(
    ("shape", "sizes", "scale"),
    [("exponential", [15, 30], "interval"), ("lognormal", SIZES, "interval"), ("normal", SIZES, "ordinal")],
)
def test_compare_holds_its_level_where_a_rank_test_does_not(shape, sizes, scale):
    table = experiments(800, sizes, spreads=[3, 1], shape=shape)
    assert 0.02 < (results("compare", table, factor="level", scale=scale).p <= 0.05).mean() <= 0.075
    assert (results("kruskal_wallis", table, factor="level").p <= 0.05).mean() > 0.1
