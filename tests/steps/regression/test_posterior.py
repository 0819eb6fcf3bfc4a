"""Bayesian regression in a small sample, where the prior matters, against the multivariate t written out."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support import call

N, SCALE = 12, 0.5
X = np.random.default_rng(0).normal(3, 1, (N, 2))
Y = np.random.default_rng(1).normal(2 + X @ [0.8, -0.3])


def posterior_of(weights, mean=0, new_error=0):
    """The mean, sd and distribution function of weights · slopes + mean × the outcome's mean + a new error.

    Given g the slopes' prior is normal with covariance g σ² (X'X)⁻¹, and g is inverse gamma (Liang et al. 2008).
    """
    x, y = X - X.mean(axis=0), Y - Y.mean()
    g = np.geomspace(1e-3, 1e9, 600)
    outcomes = np.eye(N) + g[:, None, None] * (x @ np.linalg.pinv(x))
    squares = np.linalg.inv(outcomes) @ y @ y
    chances = (
        g * stats.invgamma.pdf(g, 0.5, scale=N * SCALE**2 / 2) / np.sqrt(np.linalg.det(outcomes) * squares ** (N - 1))
    )
    chances /= chances.sum()
    covariances = np.linalg.inv(x.T @ x * (1 + 1 / g)[:, None, None])
    centres = covariances @ (x.T @ y) @ weights + mean * Y.mean()
    spreads = covariances @ weights @ weights + mean**2 / N + new_error
    given_g = stats.t(N - 1, centres, np.sqrt(spreads * squares / (N - 1)))
    average = chances @ centres
    return average, np.sqrt(chances @ (given_g.var() + centres**2) - average**2), lambda at: chances @ given_g.cdf(at)


def assert_describes(posterior, average, deviation, low, high):
    assert (average, deviation) == pytest.approx(posterior[:2], rel=1e-5)
    assert (posterior[2](low), posterior[2](high)) == pytest.approx((0.05, 0.95), rel=1e-5)


def test_coefficients_and_predictions_are_those_of_the_posterior():
    table = pd.DataFrame({"participant": range(N), "a": X[:, 0], "b": X[:, 1], "estimate": Y})
    given = {"predictors": ["a", "b"], "prior_scale": SCALE, "alpha": 0.1, "predict_at": {"a": [6]}}
    outputs = call("bayesian_regression", table, scored_on="fitted_rows", **given).outputs
    summary = ["estimate", "standard_error", "ci_low", "ci_high"]
    terms, new = outputs["coefficients"].set_index("term"), outputs["predictive"].iloc[0]
    assert_describes(posterior_of([0, 1]), *terms.loc["b", summary])
    assert_describes(posterior_of(-X.mean(axis=0), mean=1), *terms.loc["intercept", summary])
    away = [6 - X[:, 0].mean(), 0]
    assert_describes(posterior_of(away, mean=1), *new[summary])
    band = ["estimate", "predictive_sd", "prediction_low", "prediction_high"]
    assert_describes(posterior_of(away, mean=1, new_error=1), *new[band])
    assert terms.estimate["residual_sd"] == pytest.approx(posterior_of([0, 0], new_error=1)[1], rel=1e-5)
    unexplained = np.linalg.lstsq(np.column_stack([np.ones(N), X]), Y)[1].item()
    assert terms.estimate["r_squared"] == pytest.approx(1 - unexplained / (N * Y.var()))
    fitted = terms.estimate["intercept"] + X @ terms.estimate[["a", "b"]]
    np.testing.assert_allclose(outputs["residuals"][["fitted", "residual"]].T, [fitted, Y - fitted])
