import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import Ridge
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor

from kr import Refusal
from kr.steps.kit.folds import whole_folds
from tests.steps.model_tables import PLAIN, tables, varying_effects
from tests.support import call, output

PEOPLE, TRIALS = tables(0).values()
WHOLE = PEOPLE.dropna()
MODELS = [
    "linear_regression",
    "logistic_regression",
    "mixed_model",
    "ridge",
    "lasso",
    "elastic_net",
    "bayesian_regression",
]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def terms(step, table, **given):
    return output(step, table, **given).set_index("term")


def test_longley_agrees_with_nist_to_nine_digits():
    table = sm.datasets.longley.load_pandas().data.assign(participant=range(16))
    found = output(
        "linear_regression", table, value="TOTEMP", predictors=["GNPDEFL", "GNP", "UNEMP", "ARMED", "POP", "YEAR"]
    )
    certified = [
        [-3482258.63459582, 890420.383607373],
        [15.0618722713733, 84.9149257747669],
        [-0.358191792925910e-01, 0.334910077722432e-01],
        [-2.02022980381683, 0.488399681651699],
        [-1.03322686717359, 0.214274163161675],
        [-0.511041056535807e-01, 0.226073200069370],
        [1829.15146461355, 455.478499142212],
    ]
    np.testing.assert_allclose(found[["estimate", "standard_error"]][:7], certified, rtol=1e-10)


def test_diagnostics_agree_with_statsmodels():
    found = call("linear_regression", WHOLE, **PLAIN).outputs
    matrix = sm.add_constant(WHOLE[PLAIN["predictors"]].to_numpy())
    fit = sm.OLS(WHOLE.y.to_numpy(), matrix).fit()
    seen = fit.get_influence()
    expected = np.column_stack(
        [fit.resid, seen.resid_studentized_internal, seen.hat_matrix_diag, seen.cooks_distance[0]]
    )
    np.testing.assert_allclose(
        found["residuals"][["residual", "standardized_residual", "leverage", "cooks_distance"]], expected
    )
    np.testing.assert_allclose(
        found["diagnostics"].p[:2], [stats.shapiro(fit.resid)[1], het_breuschpagan(fit.resid, matrix)[1]]
    )
    np.testing.assert_allclose(
        found["coefficients"].vif[1:5], [variance_inflation_factor(matrix, i) for i in range(1, 5)]
    )
    assert found["coefficients"].p[5] == pytest.approx(fit.f_pvalue) and np.isnan(found["coefficients"].p_adjusted[5])


@pytest.mark.parametrize("step", [*MODELS, "meta_analysis"])
def test_degenerate_groups_are_explained_and_change_no_other(step):
    table = TRIALS.assign(age=TRIALS.dose) if step == "mixed_model" else PEOPLE
    table = table.assign(y=np.sign(table.y - 2) if step == "logistic_regression" else table.y, flat=0.1)
    groups = {
        "good": table,
        "constant": table.assign(y=1.0),
        "empty": table.assign(y=np.nan),
        "one": table[table.participant == "p1"],
        "two": table[table.participant.isin(["p1", "p2"])],
        "one_level": table[table.group == "patient"],
        "infinite": table.assign(age=table.age.mask(table.participant == "p3", np.inf)),
    }
    given = {"value": "y"} | ({} if step == "meta_analysis" else {"predictors": ["age", "flat", "group"]})
    outcome = call(step, pd.concat(groups, names=["channel"]).reset_index(level=0), by="channel", **given)
    found, alone = next(iter(outcome.outputs.values())), output(step, table, **given)
    assert set(found.channel) == set(groups) and found.not_estimable[found.estimate.isna()].notna().all()
    assert found.not_estimable[found.channel.isin(["constant", "empty", "one"])].notna().all()
    if "p" in found:
        assert found.not_estimable[found.p.isna() & found.term.isin(["age", "pooled"])].notna().all()
    np.testing.assert_allclose(found.estimate[found.channel == "good"], alone.estimate, rtol=1e-9)
    assert sum(each.keys["channel"] == "empty" for each in outcome.exclusions) == len(table)
    if step != "meta_analysis":
        without = terms(step, table, value="y", predictors=["age", "group"])
        np.testing.assert_allclose(alone.set_index("term").estimate[without.index], without.estimate, rtol=1e-6)
    assert output(step, groups["empty"], **given).not_estimable.notna().all()


@pytest.mark.parametrize("step", ["linear_regression", "logistic_regression", "mixed_model", "bayesian_regression"])
def test_a_collinear_predictor_is_named_and_changes_nothing(step):
    table = TRIALS.assign(age=TRIALS.dose) if step == "mixed_model" else PEOPLE
    table = table.assign(y=np.sign(table.y - 2) if step == "logistic_regression" else table.y, months=table.age * 12)
    found, plain = (terms(step, table, value="y", predictors=each) for each in (["age", "months"], ["age"]))
    assert "combination" in found.not_estimable["months"]
    np.testing.assert_allclose(found.loc[plain.index, ["estimate", "ci_low"]], plain[["estimate", "ci_low"]], rtol=1e-6)


def test_a_group_without_the_reference_level_says_what_stands_in():
    table = pd.concat([WHOLE.assign(channel="all"), WHOLE[WHOLE.site != "a"].assign(channel="some")])
    found = terms("linear_regression", table, value="y", predictors="site", by="channel").query("channel == 'some'")
    means = WHOLE.groupby("site").y.mean()
    assert (
        found.estimate["site[c]"] == pytest.approx(means.c - means.b)
        and "b is the reference" in found.not_estimable["site[b]"]
    )


def test_numbers_with_a_slip_are_refused_rather_than_made_a_factor():
    table = WHOLE.assign(age=["thirty", *map(str, WHOLE.age[1:])])
    with pytest.raises(Refusal, match="holds numbers, but also 'thirty'"):
        call("linear_regression", table, value="y", predictors="age")


def test_separation_is_named_and_the_other_terms_keep_their_estimates():
    table = WHOLE.assign(event=WHOLE.event.mask(WHOLE.site == "c", "yes"))
    outcome = call("logistic_regression", table, value="event", predictors=["age", "site"])
    found = outcome.outputs["coefficients"].set_index("term")
    rest = terms("logistic_regression", table[table.site != "c"], value="event", predictors=["age", "site"])[:3]
    assert "Separation" in found.not_estimable["site[c]"] and np.isnan(found.estimate["site[c]"]) and outcome.warnings
    np.testing.assert_allclose(found.loc[rest.index, ["estimate", "p"]], rest[["estimate", "p"]])
    complete = terms("logistic_regression", WHOLE.assign(event=WHOLE.age > 40), value="event", predictors=["age", "x1"])
    assert complete.not_estimable[:3].str.startswith("Separation").all()


def test_firths_estimate_for_a_two_by_two_table_adds_half_to_each_cell():
    table = pd.DataFrame({"participant": range(16), "x": [0] * 10 + [1] * 6, "y": [0] * 7 + [1] * 9})
    found = terms("logistic_regression", table, value="y", predictors="x", firth=True)
    assert found.odds_ratio["x"] == pytest.approx(6.5 / 0.5 / (3.5 / 7.5), rel=1e-5)


def test_random_slopes_give_the_paired_t_test_on_balanced_data():
    table = varying_effects(1, 12, 1.5)
    outcome = call("mixed_model", table, predictors="side")
    means = table.pivot_table("estimate", "participant", "side")
    found = outcome.outputs["coefficients"].set_index("term").loc["side[right]"]
    assert [found.p, found.df] == pytest.approx([stats.ttest_rel(means.right, means.left).pvalue, 11], rel=1e-5)
    assert outcome.notes["random_effects"] == "intercept, side" and not outcome.warnings


def test_a_singular_fit_is_simplified_on_the_record():
    table = varying_effects(1, 12, 0)
    cells, people = (
        table.groupby(each).estimate.transform("mean") for each in (["participant", "side"], "participant")
    )
    table["estimate"] += people - cells + (table.side == "right")
    outcome, plain = (call("mixed_model", table, predictors="side", **given) for given in ({}, {"slopes": []}))
    assert (
        "singular" in outcome.notes["simplified"]
        and outcome.notes["random_effects"] == "intercept"
        and outcome.warnings
    )
    pd.testing.assert_frame_equal(outcome.outputs["coefficients"], plain.outputs["coefficients"], rtol=1e-5)


def test_the_mixed_model_holds_its_rate_when_effects_vary_where_intercepts_alone_do_not():
    table = varying_effects(160, 10, 1)
    default, intercepts = (
        (terms("mixed_model", table, predictors="side", by="channel", **given).p["side[right]"] < 0.05).mean()
        for given in ({}, {"slopes": []})
    )
    assert 0.015 < default < 0.095 and intercepts > 0.15


@given(st.lists(st.integers(0, 12), min_size=1, max_size=40), st.integers(2, 6), st.integers(0, 9))
def test_folds_keep_units_whole_and_even_whatever_the_order(units, folds, seed):
    units = np.array(units)
    found = whole_folds(units, folds, seed, strata=units % 2)
    table = pd.DataFrame({"unit": units, "fold": found, "stratum": units % 2}).drop_duplicates()
    assert table.unit.is_unique and (whole_folds(units[::-1], folds, seed, units[::-1] % 2) == found[::-1]).all()
    assert all(
        np.ptp(np.bincount(own.fold, minlength=folds)) <= 1
        for own in [table, *dict(iter(table.groupby("stratum"))).values()]
    )


def test_cross_validation_agrees_with_scikit_learn_on_folds_of_whole_participants():
    table = TRIALS.dropna().assign(square=lambda rows: rows.dose**2)
    found = call("ridge", table, value="y", predictors=["dose", "square"], folds=4).outputs
    folds, best = (
        found["folds"].drop_duplicates().set_index("participant").fold,
        found["validation"].query("chosen").iloc[0],
    )
    assert folds.index.is_unique and best.estimate == found["validation"].estimate.min()
    errors, x = [], table[["dose", "square"]]
    for held in (table.participant.map(folds) == fold for fold in range(1, 5)):
        scaled = x / x[~held].std(ddof=0)
        errors += list(
            Ridge(best.penalty * (~held).sum()).fit(scaled[~held], table.y[~held]).predict(scaled[held]) - table.y[held]
        )
    assert best.estimate == pytest.approx(np.mean(np.square(errors)))


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_lasso_path_runs_from_nothing_to_least_squares_in_any_unit(scale):
    table = WHOLE.assign(y=WHOLE.y * scale)
    path = call("lasso", table, **PLAIN).outputs["path"].pivot(index="penalty", columns="term", values="estimate")
    plain = terms("linear_regression", table, **PLAIN).estimate[path.columns]
    assert not path.iloc[-1].drop("intercept").any()
    np.testing.assert_allclose(path.iloc[0], plain, atol=2e-3 * scale)


def test_bayesian_regression_finds_the_degree_and_its_predictions_cover():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, 400)
    table = pd.DataFrame({"participant": range(400), "x": x, "estimate": random.normal(1 + x - x**2, 0.5)})
    found = call("bayesian_regression", table, predictors="x", degree=4, predict_at={"x": [1]}).outputs
    models, new = found["models"].set_index("model").probability, found["predictive"].iloc[0]
    assert models.idxmax() == "x + x^2" and models.sum() == pytest.approx(1) and len(models) == 5
    assert np.diff(stats.norm.cdf([new.prediction_low, new.prediction_high], 1, 0.5))[0] == pytest.approx(
        0.95, abs=0.02
    )
    # With a prior this wide the posterior is that of least squares, but for its degrees of freedom.
    wide = terms("bayesian_regression", table, predictors="x", degree=2, prior_scale=100)[:3]
    fit = sm.OLS(table.estimate, np.vander(x, 3, increasing=True)).fit()
    np.testing.assert_allclose(wide[["ci_low", "ci_high"]], fit.conf_int(), rtol=1e-3)


def test_candidate_models_keep_main_effects_below_interactions():
    given = {"value": "y", "predictors": ["age", "group", "age:group"]}
    found = call("bayesian_regression", WHOLE, **given).outputs["models"].set_index("model").bayes_factor
    assert list(found.index) == ["intercept", "age", "group", "age + group", "age + group + age:group"]
    two = call("bayesian_regression", WHOLE, candidates=[[], ["age"]], **given).outputs["models"]
    assert two.probability[1] == pytest.approx(found.age / (1 + found.age)) and found.intercept == pytest.approx(1)
