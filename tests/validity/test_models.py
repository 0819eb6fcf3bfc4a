"""A dominant study in a meta-analysis, and the fit that a penalised regression reports on noise."""

import numpy as np
import pandas as pd
import pytest

from kr.steps.regression.penalised import _association_p
from tests.steps.learning_support import named, people
from tests.support import call, output
from tests.validity.estimates import real


def studies(count, size, between_sd, precise_error=0.1):
    """`count` meta-analyses with no mean effect. In each, the first study alone has the `precise_error`."""
    channel, study = np.indices((count, size)).reshape(2, -1)
    errors = np.where(study, 1, precise_error)
    estimates = np.random.default_rng(size).normal(0, np.hypot(errors, between_sd))
    return pd.DataFrame({"channel": channel, "participant": study, "estimate": estimates, "standard_error": errors})


def false_findings(table, **given):
    return (output("meta_analysis", table, by="channel", **given).query("term == 'pooled'").p <= 0.05).sum()


@pytest.mark.parametrize("size", [3, 5, 10])
def test_one_precise_study_does_not_make_an_effect(size):
    assert 6 <= false_findings(studies(300, size, 0.5)) <= 22


def test_weights_by_precision_would_and_are_kept_where_no_study_dominates():
    assert false_findings(studies(100, 5, 0.5), weights="inverse_variance") > 12
    dominated, even = (call("meta_analysis", studies(1, 5, 0.5, error)) for error in (0.1, 0.7))
    assert dominated.notes["weights"] == "equal" and "96% of the weight" in dominated.warnings[0]
    assert not even.warnings and even.outputs["forest"].weight.nunique() == 2


def penalised_fits(step, count, slope=0.0, width=20, **given):
    """Whether each fit to 30 people kept a predictor, and the R² that it reports."""
    random, fits = np.random.default_rng(0), []
    for seed in range(count):
        table = people(points := random.normal(size=(30, width)))
        predictors, outcome = named(table), real(random, 30) + slope * points[:, 0]
        rows = output(step, table.assign(y=outcome), {"seed": seed}, value="y", predictors=predictors, **given)
        estimates = rows.set_index("term").estimate
        fits.append(((estimates[predictors].abs() > 1e-3).any(), estimates["r_squared"]))
    return np.array(fits).T


def test_noise_seldom_passes_the_check_that_lets_a_predictor_be_kept():
    random, units = np.random.default_rng(0), np.arange(30)
    p = [_association_p(random.normal(size=(30, 20)), real(random, 30), units, seed) for seed in range(400)]
    assert 8 <= (np.array(p) <= 0.05).sum() <= 30


@pytest.mark.parametrize("step", ["lasso", "elastic_net", "ridge"])
def test_a_penalised_model_keeps_nothing_of_noise_and_reports_no_fit(step):
    kept, r_squared = penalised_fits(step, 3, folds=2, width=8)
    assert not kept.any() and not r_squared.any()


def test_a_given_penalty_is_scored_on_held_out_people_too():
    assert penalised_fits("lasso", 4, penalty=0.05, folds=5)[1].mean() < 0
    assert penalised_fits("lasso", 2, penalty=0.05, scored_on="fitted_rows")[1].mean() > 0.4


def test_a_bayesian_regression_reports_no_fit_to_noise():
    assert penalised_fits("bayesian_regression", 8)[1].mean() < 0.05


def test_the_lasso_finds_one_strong_predictor_and_about_its_share():
    kept, r_squared = penalised_fits("lasso", 4, slope=2, width=8, folds=3)
    assert kept.all() and 0.55 < r_squared.mean() < 0.85  # the truth explains 0.8
