"""Tests of means by t and z, for every combination of `by` at once."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import stdtr

from kr.errors import Refusal
from kr.steps.hypothesis_tests.assumptions import checks
from kr.steps.hypothesis_tests.precision import first_level_errors, weighted_test
from kr.steps.kit.grouping import numbers
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.samples import (
    CONSTANT,
    TOO_FEW,
    Samples,
    Statistics,
    collect,
    group_sizes,
    hypotheses,
    one_or_two,
    stated,
    summary,
)
from kr.values.design import Design
from kr.values.outcome import Outcome


@np.errstate(divide="ignore", invalid="ignore")
def mean_test(
    samples: Samples, mu: float, alternative: str, alpha: float, equal_variance: bool = False
) -> tuple[Statistics, dict[str, np.ndarray]]:
    """The statistics of the t-test that fits `samples`, and the reasons for which a row has none."""
    sides = samples.sides()
    n, mean, variance = summary(np.stack(sides))
    df = n.sum(axis=0) - len(sides)
    pooled = np.nansum((n - 1) * variance, axis=0) / df
    if equal_variance or len(sides) == 1:
        error, few = np.sqrt(pooled * (1 / n).sum(axis=0)), (df < 1) | (n < 1).any(axis=0)
    else:
        parts = variance / n
        error, few = np.sqrt(parts.sum(axis=0)), (n < 2).any(axis=0)
        df = parts.sum(axis=0) ** 2 / (parts**2 / (n - 1)).sum(axis=0)
    estimate = mean[0] - mean[1] if len(sides) == 2 else mean[0]
    statistics = t_statistics(estimate, error, np.where(few, np.nan, df), alternative, alpha, mu)
    statistics |= {"effect_size": (estimate - mu) / np.sqrt(pooled)} | group_sizes(samples) | checks(sides)
    return statistics, {TOO_FEW: few, "Its differences are all equal." if samples.within else CONSTANT: pooled == 0}


def effect_name(samples: Samples) -> str:
    return "Cohen's d" + (" of the differences" if samples.within else ", pooled" if samples.between else "")


def _t_test(
    table: pd.DataFrame,
    samples_of: Callable[[pd.DataFrame], Samples],
    weights: str,
    mu: float,
    alternative: str,
    alpha: float,
    equal_variance: bool = False,
) -> Outcome:
    samples = samples_of(table)
    if weights == "equal":
        tested = mean_test(samples, mu, alternative, alpha, equal_variance)
    elif equal_variance:
        raise Refusal("Under `weights: precision`, each group has its own variance.", at=("equal_variance",))
    else:
        errors = np.nan_to_num(first_level_errors(table, samples.outcome), posinf=0)
        # In the estimates' place, and missing where they are, the errors fall into the same arrays.
        errors = np.where(np.isfinite(numbers(table, "estimate")), errors, np.nan)
        tested = weighted_test(samples, samples_of(table.assign(estimate=errors)), mu, alternative, alpha)
    notes = hypotheses(samples.subject("mean"), mu, alternative, effect_name(samples))
    return samples.conclude(*tested, notes, samples.comparison(mu, alternative))


def one_sample_t(
    table: pd.DataFrame,
    *,
    mu: float,
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    weights: str,
) -> Outcome:
    """Student's test of whether the mean of `value` is `mu`."""
    return _t_test(
        table, lambda rows: collect(rows, value, unit_of_analysis, by, {}, {}), weights, mu, alternative, alpha
    )


def paired_t(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str],
    mu: float,
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    weights: str,
) -> Outcome:
    """Student's test of whether each unit's first level less its second is `mu` on average."""
    return _t_test(
        table,
        lambda rows: one_or_two(rows, value, unit_of_analysis, by, factor, levels, design, paired=True),
        weights,
        mu,
        alternative,
        alpha,
    )


def two_sample_t(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str],
    equal_variance: bool,
    mu: float,
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    weights: str,
) -> Outcome:
    """Whether two independent groups' means differ by `mu`: Welch's test, or Student's with `equal_variance`."""
    return _t_test(
        table,
        lambda rows: one_or_two(rows, value, unit_of_analysis, by, factor, levels, design, paired=False),
        weights,
        mu,
        alternative,
        alpha,
        equal_variance,
    )


@np.errstate(divide="ignore", invalid="ignore")
def z_test(
    table: pd.DataFrame,
    *,
    sigma: float,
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
    """A mean, or a difference of means, against `mu`, where the standard deviation is known to be `sigma`."""
    samples = one_or_two(table, value, unit_of_analysis, by, factor, levels, design)
    n, mean, _ = summary(np.stack(sides := samples.sides()))
    estimate = mean[0] - mean[1] if samples.between else mean[0]
    statistics = t_statistics(estimate, sigma * np.sqrt((1 / n).sum(axis=0)), np.array(np.inf), alternative, alpha, mu)
    del statistics["df"]
    statistics |= {"effect_size": (estimate - mu) / sigma} | group_sizes(samples) | checks(sides)
    notes = hypotheses(samples.subject("mean"), mu, alternative, "the difference in units of sigma")
    return samples.conclude(statistics, {TOO_FEW: n.min(axis=0) < 1}, notes, samples.comparison(mu, alternative))


@np.errstate(divide="ignore", invalid="ignore")
def equivalence_test(
    table: pd.DataFrame,
    *,
    bounds: list[float],
    factor: str | None,
    levels: list[str] | None,
    equal_variance: bool,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """Two one-sided t-tests (Schuirmann 1987). The interval covers 1 - 2 alpha, and lies inside the bounds when p < alpha."""
    low, high = bounds if len(bounds) == 2 else (-bounds[0], bounds[0])
    if not low < high:
        raise Refusal("`bounds` is one positive number, or the lower and then the upper bound.", at=("bounds",))
    samples = one_or_two(table, value, unit_of_analysis, by, factor, levels, design)
    statistics, reasons = mean_test(samples, 0, "two_sided", 2 * alpha, equal_variance)
    above, below = ((statistics["estimate"] - bound) / statistics["standard_error"] for bound in (low, high))
    weaker = np.where(above < -below, above, below)
    statistics |= {"statistic": weaker, "p": stdtr(statistics["df"], -np.minimum(above, -below))}
    claim, span = "T" + samples.subject("mean")[1:], f"{low:g} to {high:g}"
    notes = stated(
        f"{claim} lies outside {span}.", f"{claim} lies within {span}.", effect_name(samples), "two_one_sided"
    )
    return samples.conclude(statistics, reasons, notes)
