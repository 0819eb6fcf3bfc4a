"""Table steps on data at the edge of what they can use: the fewest rows, collinear columns, ties and gaps."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from kr.steps.hypothesis_tests.bayes_t import wording
from kr.steps.kit.folds import ranks
from kr.steps.kit.single_tests import TestResult, sample_test
from kr.values.design import Design
from tests.steps.learning_support import figure, named, people, trials, with_model
from tests.steps.null_tables import experiments, results
from tests.support import call, output

POINTS = np.random.default_rng(0).normal(size=(20, 3))


def test_a_bayes_factor_on_a_threshold_has_the_stronger_word():
    assert wording(np.array([1 / 10, 1 / 3, 1, 3, 10]), [3, 10]).tolist() == [
        "strong evidence for the null",
        "moderate evidence for the null",
        "inconclusive",
        "moderate evidence for an effect",
        "strong evidence for an effect",
    ]


def test_goodness_of_fit_needs_two_observations():
    table = pd.DataFrame({"participant": [1, 2, 1], "channel": [0, 0, 1], "hand": ["left", "right", "left"]})
    tests = results("chi_square", table, value="hand")
    assert tests.p[0] == stats.chisquare([1, 1]).pvalue and np.isnan(tests.p[1])


def test_a_bootstrap_counts_the_resamples_that_tie_with_the_data():
    """The data's t is 0, and so is that of each resample with as many of the one value as of the other."""
    table = pd.DataFrame({"participant": range(12), "estimate": [-1.0, 1.0] * 6, "channel": 0})
    p = results("bootstrap_test", table, alternative="greater").p[0]
    assert p == pytest.approx(stats.binom.sf(2, 6, 0.5), abs=0.03)  # three or more of a resample's six are 1


def test_a_function_of_samples_gets_two_values_or_more():
    def student(first, second):
        return TestResult(first.mean(), *stats.ttest_1samp(first, 0))

    table = pd.DataFrame({"participant": [1, 1, 2, 1, 2, 3], "channel": [0, 1, 1, 2, 2, 2], "estimate": POINTS[:6, 0]})
    given = {"value": "estimate", "unit_of_analysis": "participant", "factor": None, "levels": None}
    tests = sample_test(student)(table, by=["channel"], design=Design(), **given).outputs["tests"]
    expected = [stats.ttest_1samp(values, 0).pvalue for values in (POINTS[1:3, 0], POINTS[3:6, 0])]
    np.testing.assert_allclose(tests["p"], [np.nan, *expected])


@pytest.mark.parametrize(
    "points", [POINTS[:4], np.column_stack([POINTS, POINTS.sum(axis=1)])], ids=["few", "collinear"]
)
def test_partial_correlations_that_the_data_do_not_determine_are_left_empty(points):
    edges = output("graphical_model", people(points), features=named(people(points)))
    assert edges.estimate.isna().all() and edges.not_estimable.notna().all()


def test_ridge_with_a_given_penalty_fits_two_rows():
    table = people([[-1.0], [1.0]], estimate=[1.0, 5.0])
    coefficients = output("ridge", table, predictors=["x0"], penalty=1e-9)
    assert figure(coefficients, "x0") == pytest.approx(2)


def test_levels_that_all_look_like_numbers_are_still_levels():
    table = people(POINTS, site=np.resize(np.array(["1", "2", "3", "4"], dtype=object), 20))
    coefficients = output("linear_regression", table, value="x0", predictors=["site"])
    means = table.groupby("site").x0.mean()
    assert figure(coefficients, "site[3]") == pytest.approx(means["3"] - means["1"])


def test_a_mixed_model_needs_a_degree_of_freedom_within_participants():
    table = people(POINTS[:6]).assign(participant=[1, 1, 2, 3, 4, 5])
    coefficients = output("mixed_model", table, value="x0", predictors=["x1"], by=[])
    assert coefficients.estimate.isna().all() and "few" in coefficients.not_estimable[0]


def test_a_model_applies_to_the_observations_that_have_all_its_features():
    wide = trials(participants=4, each=6, width=2).assign(trial=range(24))
    long = wide.melt(["participant", "trial", "label"], var_name="channel", value_name="estimate")
    given = {"features": {"across": ["channel"]}, "observation": "trial"}
    model = call("embed", long, **given).outputs["model"]
    whole, gapped = (with_model("apply_model", table, {"model": model}, **given) for table in (long, long[1:]))
    assert [exclusion.keys["trial"] for exclusion in gapped.exclusions] == [0]
    np.testing.assert_allclose(gapped.outputs["applied"]["component_1"], whole.outputs["applied"]["component_1"][1:])


def test_a_self_organising_map_may_be_a_line():
    table = people(np.outer(np.linspace(0, 1, 20), [1, 2]))
    places = output("embed", table, features=named(table), method="som", components=1).merge(table)
    assert "component_2" not in places and abs(stats.spearmanr(places.component_1, places.x0).statistic) > 0.9


def test_two_rows_a_participant_give_no_random_slope_however_close_they_lie():
    table = people(POINTS).assign(participant=np.arange(20) // 2)
    outcome = call("mixed_model", table, value="x0", predictors=["x1"], slopes=["x1"], by=[])
    assert "A random slope for x1 needs repeated rows, and was left out." in outcome.warnings


def test_a_term_with_an_empty_cell_is_the_f_test_of_nested_models_in_each_channel():
    table = experiments(3, [12, 12, 12]).assign(site=np.resize(["x", "y", "z"], 108))
    table = table[(table.level != "a") | (table.site != np.array(["x", "y", "z"])[table.channel])]
    table = table.assign(cell=table.level + table.site)
    given = {"predictors": ["level", "site", "level:site"], "by": "channel"}
    terms = call("linear_regression", table, **given).outputs["terms"]
    crossed = terms[terms.term == "level:site"]
    for (_, rows), p in zip(table.groupby("channel"), crossed.p, strict=True):
        cells, additive = (smf.ols(f"estimate ~ {model}", rows).fit() for model in ("cell", "level + site"))
        assert p == pytest.approx(cells.compare_f_test(additive)[1])


def test_a_missing_key_shares_its_place_with_no_other():
    assert ranks(np.array(["p10", None, "p2", "p1"], dtype=object)).tolist() == [2, -1, 1, 0]
