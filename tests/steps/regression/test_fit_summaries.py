"""The rows and tables beside a model's coefficients, against statsmodels and their formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn.linear_model import Lasso
from sklearn.model_selection import PredefinedSplit, cross_val_score

from tests.steps.model_tables import PLAIN, tables, varying_effects
from tests.support import call

PEOPLE = tables(0)["people"].dropna().reset_index(drop=True)


def test_a_line_with_one_slope_has_its_f_test_fitted_values_and_inflation():
    halves = pd.concat([PEOPLE[:20].assign(half=1), PEOPLE[20:40].assign(half=2)])
    outputs = call("linear_regression", halves, value="y", predictors="age", by="half").outputs
    fit = smf.ols("y ~ age", PEOPLE[20:40]).fit()
    terms = outputs["coefficients"].query("half == 2").set_index("term")
    assert terms.loc["r_squared", ["statistic", "df", "df2", "p"]].tolist() == pytest.approx(
        [fit.fvalue, 1, 18, fit.f_pvalue]
    )
    assert terms.estimate["residual_sd"] == pytest.approx(np.sqrt(fit.scale))
    assert terms.vif["age"] == pytest.approx(1) and np.isnan(terms.vif["intercept"])
    np.testing.assert_allclose(outputs["residuals"].fitted[20:], fit.fittedvalues)


def test_a_line_through_two_points_has_no_r_squared():
    terms = call("linear_regression", PEOPLE[:2], value="y", predictors="age").outputs["coefficients"]
    assert terms.estimate.isna().all()


def test_a_logistic_fit_has_statsmodels_deviances_and_residuals():
    outputs = call("logistic_regression", PEOPLE, value="event", predictors=["age", "x1"]).outputs
    model = (PEOPLE.event == "yes") * 1.0, sm.add_constant(PEOPLE[["age", "x1"]])
    fit, logit = sm.GLM(*model, family=sm.families.Binomial()).fit(), sm.Logit(*model).fit(disp=False)
    terms = outputs["coefficients"].set_index("term")
    expected = {"deviance": fit.deviance, "null_deviance": fit.null_deviance, "aic": fit.aic}
    expected |= {"mcfadden_r_squared": logit.prsquared, "likelihood_ratio": logit.llr}
    assert terms.estimate[list(expected)].to_dict() == pytest.approx(expected)
    assert terms.p["likelihood_ratio"] == pytest.approx(logit.llr_pvalue)
    np.testing.assert_allclose(outputs["residuals"][["fitted", "residual"]].T, [fit.mu, fit.resid_deviance], 1e-6)


def test_a_mixed_models_variances_and_predictions_are_statsmodels():
    table = varying_effects(1, 10, 1.5).sample(frac=0.8, random_state=0).sort_index().reset_index(drop=True)
    outputs = call("mixed_model", table, predictors="side", simplify=False).outputs
    fit = smf.mixedlm("estimate ~ side", table, groups="participant", re_formula="~side").fit(gtol=1e-8)
    covariance = fit.cov_re.to_numpy()
    deviations = np.sqrt(np.diag(covariance))
    terms = outputs["coefficients"].set_index("term").estimate
    ours = terms[["sd(intercept)", "sd(side[right])", "correlation(intercept, side[right])"]]
    np.testing.assert_allclose(ours, [*deviations, covariance[0, 1] / deviations.prod()], 1e-3)
    np.testing.assert_allclose(
        outputs["random_effects"].estimate, np.ravel(list(fit.random_effects.values())), atol=1e-3
    )
    np.testing.assert_allclose(outputs["residuals"][["fitted", "residual"]].T, [fit.fittedvalues, fit.resid], atol=1e-3)
    columns = fit.model.exog
    shares = np.array(
        [np.var(columns @ fit.fe_params, ddof=1), np.diag(columns @ covariance @ columns.T).mean(), fit.scale]
    )
    np.testing.assert_allclose(
        terms[["marginal_r_squared", "conditional_r_squared"]], shares.cumsum()[:2] / shares.sum(), 1e-3
    )


def test_a_meta_analysis_has_its_prediction_interval_weights_and_q():
    outputs = call("meta_analysis", PEOPLE, value="y", alpha=0.1).outputs
    rows, variances = outputs["summary"].set_index("term"), PEOPLE.standard_error**2
    between, df = rows.estimate["tau_squared"], len(PEOPLE) - 1
    random, fixed = (sm.WLS(PEOPLE.y, np.ones(df + 1), 1 / (variances + extra)).fit() for extra in (between, 0))
    limits = stats.t.interval(0.9, df, random.params.item(), np.sqrt(between + random.bse.item() ** 2))
    assert rows.loc["prediction", ["ci_low", "ci_high"]].tolist() == pytest.approx(limits)
    assert rows.p["heterogeneity"] == pytest.approx(stats.chi2.sf(fixed.ssr, df))
    np.testing.assert_allclose(
        outputs["forest"].weight, np.linalg.pinv(random.model.wexog)[0] * np.sqrt(random.model.weights)
    )
    np.testing.assert_allclose(outputs["forest"].ci_high, stats.norm.ppf(0.95, PEOPLE.y, PEOPLE.standard_error))


def test_the_one_standard_error_rule_takes_the_largest_penalty_within_reach_of_the_best():
    table = PEOPLE[:40]
    outputs = call("lasso", table, folds=4, penalty_rule="one_standard_error", scored_on="fitted_rows", **PLAIN).outputs
    validation, x = outputs["validation"], table[PLAIN["predictors"]]
    best = validation.loc[validation.estimate.idxmin()]

    class Standardized(Lasso):
        def fit(self, x, y):
            super().fit(x / x.std(ddof=0), y).coef_ /= x.std(ddof=0).to_numpy()
            return self

    folds = PredefinedSplit(table.merge(outputs["folds"]).fold)
    losses = -cross_val_score(
        Standardized(best.penalty, tol=1e-10), x, table.y, cv=folds, scoring="neg_mean_squared_error"
    )
    assert (best.estimate, best.standard_error) == pytest.approx((losses.mean(), stats.sem(losses)), rel=1e-3)
    penalty = validation.penalty[validation.estimate <= best.estimate + best.standard_error].max()
    fit, terms = Standardized(penalty, tol=1e-10).fit(x, table.y), outputs["coefficients"].set_index("term").estimate
    assert (terms["penalty"], terms["r_squared"]) == pytest.approx((penalty, fit.score(x, table.y)))
    np.testing.assert_allclose(outputs["residuals"].residual, table.y - fit.predict(x), atol=1e-6)
    path = outputs["path"].query("penalty == @penalty and term != 'intercept'")
    np.testing.assert_allclose(path.standardized_estimate, fit.coef_ * x.std(ddof=0), atol=1e-6)


def test_a_mixed_model_needs_more_participants_than_effects_between_them():
    table = varying_effects(1, 3, 0).eval("group = participant > 0")
    two, three = (call("mixed_model", rows, predictors="group").outputs["coefficients"] for rows in (table[:32], table))
    assert two.not_estimable.str.contains("too few").all()
    means = table.groupby("participant").estimate.mean()
    assert three.p[1] == pytest.approx(stats.ttest_ind(means[1:], means[:1]).pvalue, rel=1e-4)


def test_slopes_without_variance_stay_below_an_interaction_that_has_some():
    person, a, b, _ = np.indices((12, 2, 2, 3)).reshape(4, -1)
    random = np.random.default_rng(0)
    noise = stats.zscore(random.normal(size=(48, 3)), axis=1).ravel()  # leaves each cell's mean alone
    level, crossover = random.normal(1, 2, (2, 12))
    table = pd.DataFrame({"participant": person, "a": np.array([*"xy"])[a], "b": np.array([*"uv"])[b]})
    table["estimate"] = noise + level[person] + crossover[person] * np.where(a == b, 1, -1)
    outcome = call("mixed_model", table, predictors=["a", "b", "a:b"])
    assert outcome.notes["random_effects"] == "intercept, a, b, a:b; uncorrelated"
    p = outcome.outputs["coefficients"].set_index("term").p["a[y]:b[v]"]
    assert p == pytest.approx(stats.ttest_1samp(crossover, 0).pvalue, rel=1e-3)
