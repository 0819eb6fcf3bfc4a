"""What the rows of a model compare, and that average effects depend on no name and no reference level."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kr.values.comparison import COMPARISON, Comparison, Held, Predictor
from kr.values.design import Design, Factor
from tests.steps.model_tables import tables
from tests.support import call, output

PEOPLE, TRIALS = (table.dropna() for table in tables(0).values())
CROSSED = {"value": "y", "predictors": ["age", "group", "site", "x1", "age:group", "group:site"]}
MODELS = {
    "linear": ("linear_regression", PEOPLE, "y"),
    "empty cell": ("linear_regression", PEOPLE.query("not (group == 'control' and site == 'a')"), "y"),
    "logistic": ("logistic_regression", PEOPLE, "event"),
    "separated": ("logistic_regression", PEOPLE.assign(event=PEOPLE.event.mask(PEOPLE.site == "a", "no")), "event"),
    "mixed": ("mixed_model", TRIALS.rename(columns={"load": "site", "dose": "age"}), "y"),
}
AWKWARD = st.sampled_from(["a]:b[", "a - b", "Leeds, UK", "x^2", "intercept", "b"]) | st.text(min_size=1, max_size=4)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def comparisons(step, table, facts=None, **given):
    return output(step, table, facts, **given).set_index("term")[COMPARISON]


def numbers_by_meaning(model, names, orders):
    """The figures of `effects` and `terms` with levels renamed and reordered, keyed and signed by the old names."""
    step, table, value = MODELS[model]
    old = {new: name for name, new in names.items()}
    table = table.assign(**{column: table[column].map(names) for column in orders})
    design = Design({column: Factor(levels=tuple(map(names.get, order))) for column, order in orders.items()})
    predictors = ["age", "group", "site", "age:group", "group:site"]
    outputs = call(step, table, {"design": design}, value=value, predictors=predictors).outputs
    figures = {}
    for name in ("effects", "terms"):
        for row in outputs[name].to_dict("records"):
            levels = [[old[level] for level in predictor.levels] for predictor in row[COMPARISON].term]
            sign = np.prod([1 if pair == sorted(pair) else -1 for pair in levels])
            key = (name, row["term"], *(tuple(sorted(pair)) for pair in levels))
            figures[*key, "estimate"] = sign * row.get("estimate", np.nan)
            figures |= {(*key, column): row.get(column, np.nan) for column in ("standard_error", "df", "df2", "p")}
    return figures


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.lists(AWKWARD, min_size=5, max_size=5, unique=True), st.permutations("abc"), st.booleans())
def test_renaming_or_reordering_levels_changes_no_number(model, new_names, sites, patients_first):
    levels = ["control", "patient", "a", "b", "c"]
    plain = numbers_by_meaning(model, dict(zip(levels, levels, strict=True)), {"group": levels[:2], "site": "abc"})
    orders = {"group": levels[1::-1] if patients_first else levels[:2], "site": sites}
    renamed = numbers_by_meaning(model, dict(zip(levels, new_names, strict=True)), orders)
    assert renamed == pytest.approx(plain, rel=1e-3 if model == "mixed" else 1e-7, nan_ok=True)
    assert np.isfinite(plain["effects", "site", ("b", "c"), "p"])


@pytest.mark.parametrize("step", ["linear_regression", "ridge", "bayesian_regression"])
def test_a_coefficient_says_where_the_other_predictors_are_held(step):
    rows = comparisons(step, PEOPLE, **CROSSED)
    group = Predictor("group", ("patient", "control"))
    assert rows["group[patient]"] == Comparison(
        "y", (group,), held=(Held("age", 0.0), Held("site", "a")), adjusted_for=("x1",)
    )
    assert rows["age:group[patient]"] == Comparison("y", (Predictor("age"), group), adjusted_for=("site", "x1"))
    assert rows["intercept"].held == (Held("age", 0.0), Held("group", "control"), Held("site", "a"), Held("x1", 0.0))
    assert rows["x1"].is_average and not rows["age"].is_average and rows["r_squared"] is None


def test_powers_nested_slopes_lone_means_and_dropped_predictors_are_described():
    curved = comparisons("bayesian_regression", PEOPLE, value="y", predictors=["age"], degree=2)
    assert curved["age"].held == (Held("age", 0.0),)
    assert curved["age^2"] == Comparison("y", (Predictor("age", power=2),))
    nested = comparisons("linear_regression", PEOPLE, value="y", predictors=["site", "age:site"])
    assert nested["age:site[b]"].term == (Predictor("age"), Predictor("site", ("b",)))
    assert comparisons("mixed_model", TRIALS, value="y", predictors=[])["intercept"] == Comparison("y")
    assert comparisons("meta_analysis", PEOPLE, value="y")["pooled"] == Comparison("y")
    twice = comparisons("linear_regression", PEOPLE.eval("months = age * 12"), value="y", predictors=["age", "months"])
    assert twice["age"].adjusted_for == ()
    graph = {"causal_graph": [["age", "group"], ["age", "y"], ["group", "y"]]}
    assert comparisons("causal_effect", PEOPLE, graph, value="y", treatment="group")["effect"] == Comparison(
        "y", (Predictor("group", ("patient", "control")),), adjusted_for=("age",)
    )


def test_average_effects_say_over_what_they_average():
    outputs = call("linear_regression", PEOPLE.assign(estimate=PEOPLE.y, unit="µM"), predictors=CROSSED["predictors"])
    effects, terms = (outputs.outputs[name].set_index("term") for name in ("effects", "terms"))
    assert effects[COMPARISON]["group"].held == (Held("age", pytest.approx(PEOPLE.age.mean()), True), Held("site"))
    assert terms[COMPARISON]["site"] == Comparison(
        "estimate",
        (Predictor("site", ("a", "b", "c")),),
        signed_by=None,
        held=(Held("group"),),
        adjusted_for=("age", "x1"),
    )
    assert list(effects.compared["site"]) == ["b - a", "c - a", "c - b"]
    assert {*effects.unit, *terms.unit} == {"µM"} and {*effects.n, *terms.n} == {len(PEOPLE)}


@pytest.mark.parametrize("model", ["linear", "logistic", "mixed"])
def test_a_group_without_a_level_gives_what_it_would_alone(model):
    step, table, value = MODELS[model]
    size = (table.site != "a").sum()
    groups = {"as_many": table[:size], "some": table[table.site != "a"], "none": table.assign(age=np.nan)}
    model = {"value": value, "predictors": ["age", "group", "site", "group:site"]}
    model |= {} if step == "logistic_regression" else {"equal_variance": True}
    together = call(step, pd.concat(groups, names=["channel"]).reset_index(level=0), by="channel", **model).outputs
    alone = call(step, groups["some"], **model).outputs
    coefficients = together["coefficients"].query("channel == 'some'").set_index("term")[COMPARISON]
    assert coefficients["site[c]"].term == (Predictor("site", ("c", "b")),)
    assert coefficients["group[patient]"].held == (Held("site", "b"),)
    for name, count in (("effects", 3), ("terms", 4)):
        estimated = together[name].query("channel == 'some'").dropna(subset="p")
        assert list(estimated[COMPARISON]) == list(alone[name][COMPARISON][:count])
        figures = ["statistic", "p"]
        np.testing.assert_allclose(estimated[figures], alone[name][figures][:count], rtol=1e-5)
        assert (together[name].p.isna() == together[name].not_estimable.notna()).all()
        assert together[name].query("channel == 'none'").p.isna().all() and together[name][COMPARISON].notna().all()


@pytest.mark.parametrize(
    ("predictors", "estimable"),
    [
        (["group", "site", "group:site"], ["group:site"]),  # a cell is empty
        (["age", "months", "group"], ["group"]),
        (["age", "flat"], ["age"]),
        (["age:x1", "age:group"], []),  # R's coding of this depends on the reference
    ],
)
def test_what_the_rows_do_not_determine_has_no_number(predictors, estimable):
    table = MODELS["empty cell"][1].assign(months=lambda rows: rows.age * 12e6, flat=0.1)
    terms = call("linear_regression", table, value="y", predictors=predictors).outputs["terms"]
    assert list(terms.term[terms.p.notna()]) == estimable == list(terms.term[terms.not_estimable.isna()])


def test_names_with_colons_and_brackets_are_only_names():
    plain = call("linear_regression", PEOPLE, **CROSSED).outputs
    table = PEOPLE.rename(columns={"age": "T1:T2", "x1": "site[b]"}).assign(T1=0.0, T2=0.0)
    predictors = ["T1:T2", "group", "site", "site[b]", "T1:T2:group", "group:site"]
    awkward = call("linear_regression", table, value="y", predictors=predictors).outputs
    for name in ("coefficients", "effects", "terms"):
        np.testing.assert_array_equal(awkward[name].p, plain[name].p)
    assert awkward["coefficients"].term.is_unique


def test_a_factor_with_many_levels_is_tested_whole_and_its_pairs_are_left_out():
    table = PEOPLE.assign(school=[f"s{index % 31}" for index in range(len(PEOPLE))])
    outcome = call("linear_regression", table, value="y", predictors=["age", "school"])
    assert list(outcome.outputs["effects"].term) == ["age"] and list(outcome.outputs["terms"].df) == [1, 30]
    assert any("31 levels" in warning for warning in outcome.warnings)


def test_each_output_is_its_own_family():
    outputs = call("linear_regression", PEOPLE, correction="bonferroni", **CROSSED).outputs
    for name, size in {"coefficients": 8, "effects": 7, "terms": 6}.items():
        tests = outputs[name].dropna(subset="p_adjusted")
        assert len(tests) == size
        np.testing.assert_allclose(tests.p_adjusted, np.minimum(tests.p * size, 1))
    split = call("linear_regression", PEOPLE, value="y", predictors=["age", "site"], family=["compared"]).outputs
    assert list(split["effects"].p_adjusted) == list(split["effects"].p) and split["terms"].p_adjusted.notna().all()


def test_uncorrelated_slopes_over_an_empty_cell_do_not_depend_on_the_order_of_levels():
    random = np.random.default_rng(0)
    table = pd.DataFrame(product(range(10), "abc", "uv", range(3)), columns=["participant", "load", "side", "trial"])
    table["estimate"] = random.normal(random.normal(size=60).repeat(3) + random.normal(size=10).repeat(18))
    table = table.sample(frac=0.85, random_state=0).query("not (load == 'a' and side == 'u')")
    designs = ({"design": Design({"load": Factor(levels=tuple(order))})} for order in ("abc", "cab"))
    first, second = (call("mixed_model", table, facts, predictors=["load", "side", "load:side"]) for facts in designs)
    assert "uncorrelated" in first.notes["random_effects"]
    figures = [outcome.outputs["terms"].iloc[-1][["statistic", "df2", "p"]].tolist() for outcome in (first, second)]
    assert figures[0] == pytest.approx(figures[1], rel=1e-5)
