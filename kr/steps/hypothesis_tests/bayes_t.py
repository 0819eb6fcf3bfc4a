"""The Jeffreys-Zellner-Siow Bayes factor for means (Rouder et al. 2009)."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from kr.errors import Refusal
from kr.steps.hypothesis_tests.t_tests import effect_name, mean_test
from kr.steps.kit.samples import hypotheses, one_or_two, summary
from kr.steps.kit.spreads import CHECKED, require_like_spreads
from kr.values.design import Design
from kr.values.outcome import Outcome

# The integrand is smooth in log g and dies away at both ends, where the trapezoid rule converges geometrically.
_STEP = 0.2
_LOG_G = np.arange(-10, 80, _STEP)


def wording(factor: np.ndarray, thresholds: list[float]) -> np.ndarray:
    some, strong = thresholds
    if some > strong:
        raise Refusal("Give the lower threshold first.", at=("thresholds",))
    words = {
        "strong evidence for an effect": factor >= strong,
        "moderate evidence for an effect": factor >= some,
        "strong evidence for the null": factor <= 1 / strong,
        "moderate evidence for the null": factor <= 1 / some,
        "inconclusive": factor > 0,
    }
    return np.select(list(words.values()), np.array(list(words), dtype=object), None)  # type: ignore[call-overload]


def _bayes_factor(t: np.ndarray, df: np.ndarray, size: np.ndarray, scale: float, alternative: str) -> np.ndarray:
    """A Cauchy prior is a normal one whose variance, g scale², is inverse chi-squared; this sums over g."""
    t, df = t[:, None], df[:, None]
    spread = 1 + size[:, None] * scale**2 * np.exp(_LOG_G)
    ratio = (df + 1) / 2 * (np.log1p(t**2 / df) - np.log1p(t**2 / (df * spread))) - np.log(spread) / 2
    terms = np.exp(ratio - (np.log(2 * np.pi) + _LOG_G + np.exp(-_LOG_G)) / 2)
    if alternative != "two_sided":
        shrunk = t * np.sqrt((1 - 1 / spread) * (df + 1) / (df + t**2 / spread))
        side = stdtr(df + 1, shrunk if alternative == "greater" else -shrunk)
        terms = np.where(side == 0, 0, 2 * terms * side)
    return terms.sum(axis=1) * _STEP


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def bayes_t(
    table: pd.DataFrame,
    *,
    prior_scale: float,
    equal_variance: bool | str,
    thresholds: list[float],
    factor: str | None,
    levels: list[str] | None,
    mu: float,
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """Student's t-test, with the Bayes factor for a Cauchy prior of scale `prior_scale` on Cohen's d against none."""
    samples = one_or_two(table, value, unit_of_analysis, by, factor, levels, design)
    statistics, reasons = mean_test(samples, mu, alternative, alpha, equal_variance is not False)
    size = samples.n
    if samples.between:
        n, _, variance = summary(np.stack(samples.sides()))
        if equal_variance == CHECKED:
            require_like_spreads(factor or "", levels or [], n.T, variance.T, "the Bayes factor of Welch's t")
        # Beside Welch's t, d is in units of the root of the two variances' mean.
        size = n.prod(axis=0) / samples.n if equal_variance else variance.mean(axis=0) / (variance / n).sum(axis=0)
    statistics["bayes_factor"] = _bayes_factor(
        statistics["statistic"], statistics["df"], size, prior_scale, alternative
    )
    statistics["strength"] = wording(statistics["bayes_factor"], thresholds)
    notes = hypotheses(samples.subject("mean"), mu, alternative, effect_name(samples))
    return samples.conclude(statistics, reasons, notes, samples.comparison(mu, alternative))
