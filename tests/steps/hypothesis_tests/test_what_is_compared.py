"""Each tested row says what it compares, and in which direction."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kr.ontology.catalogue import catalogue
from kr.planning.decisions import decision_table
from kr.values.comparison import COMPARISON, Comparison, Held, Predictor
from tests.support import call, output

RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {"participant": range(60), "arm": ["low", "high"] * 30, "site": ["a", "b", "c"] * 20, "age": RANDOM.normal(size=60)}
)
PEOPLE["estimate"] = 10 + 3 * (PEOPLE.arm == "high") + RANDOM.normal(size=60)
PEOPLE["responds"] = np.where(PEOPLE.estimate > 12, "yes", "no")
FACTS = {"decisions": decision_table(catalogue())}


def effect(name, **settings):
    row = output(name, PEOPLE, FACTS, **settings).iloc[0]
    return row[COMPARISON], row[COMPARISON].effect(row)


@pytest.mark.parametrize(
    "name", ["two_sample_t", "mann_whitney", "permutation_test", "bootstrap_test", "bayes_t", "compare"]
)
@pytest.mark.parametrize(
    ("levels", "mu", "sign"), [(["high", "low"], 0, 1), (["low", "high"], 0, -1), (["high", "low"], 6, -1)]
)
def test_a_difference_is_signed_from_its_null_value(name, levels, mu, sign):
    comparison, size = effect(name, factor="arm", levels=levels, mu=mu, alternative="less")
    assert comparison.term == (Predictor("arm", tuple(levels)),)
    assert (np.sign(size), comparison.looks, comparison.outcome) == (sign, -1, "estimate")


@pytest.mark.parametrize("name", ["fisher_exact", "chi_square"])
@pytest.mark.parametrize(("levels", "sign"), [(["high", "low"], 1), (["low", "high"], -1)])
def test_a_ratio_or_a_share_is_signed_from_no_difference(name, levels, sign):
    assert np.sign(effect(name, value="responds", factor="arm", levels=levels)[1]) == sign


def test_a_proportion_is_signed_from_the_one_given():
    assert effect("beta_binomial", value="responds", proportion=0.9)[1] < 0


@pytest.mark.parametrize("name", ["kruskal_wallis", "bootstrap_test", "compare"])
def test_three_levels_have_no_direction(name):
    comparison, size = effect(name, factor="site")
    assert comparison.term == (Predictor("site", ("a", "b", "c")),) and np.isnan(size)


def test_a_partial_correlation_names_what_it_adjusts_for():
    comparison, _ = effect("correlation", against="age", controlling=["site"])
    assert comparison == Comparison("estimate", (Predictor("age"),), adjusted_for=("site",))


def test_anova_says_where_the_other_factors_stand():
    tests, pairwise = call("anova", PEOPLE, factors=["arm", "site"], pairwise="all").outputs.values()
    arm, site, both = tests[COMPARISON]
    assert (arm.held, site.signed_by, both.columns, both.held) == ((Held("site"),), None, ("arm", "site"), ())
    simple = pairwise[pairwise.compared == "low - high at site b"].iloc[0]
    assert simple[COMPARISON] == Comparison("estimate", (Predictor("arm", ("low", "high")),), held=(Held("site", "b"),))
    means = PEOPLE[PEOPLE.site == "b"].groupby("arm").estimate.mean()
    assert (simple.term, simple.estimate) == ("arm:site", pytest.approx(means["low"] - means["high"]))


def test_a_split_named_like_a_result_is_kept():
    tests = output("bayes_t", PEOPLE.rename(columns={"site": "strength"}), by=["strength"])
    assert list(tests.input_strength) == ["a", "b", "c"] and set(tests.strength) == {"strong evidence for an effect"}


def pairwise_tests(table, factor, levels):
    """Each follow-up's p-values and effect, by the places of its two levels."""
    results = {}
    for _, row in call("anova", table, factors=[factor]).outputs["pairwise"].iterrows():
        first, second = map(levels.index, row[COMPARISON].term[0].levels)
        results[frozenset((first, second))] = pytest.approx(
            [row.p, row.p_adjusted, np.sign(first - second) * row.estimate]
        )
    return results


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(
        st.text(" ,-:[]^ab1é", min_size=1, max_size=7).map(str.strip).filter(bool), min_size=4, max_size=4, unique=True
    )
)
def test_any_text_serves_as_a_level_or_a_factor(names):
    factor, *levels = names
    renamed = PEOPLE.assign(**{factor: PEOPLE.site.map(dict(zip("abc", levels, strict=True)))})
    plain = pairwise_tests(PEOPLE, "site", list("abc"))
    assert {pair: numbers.expected for pair, numbers in pairwise_tests(renamed, factor, levels).items()} == plain
