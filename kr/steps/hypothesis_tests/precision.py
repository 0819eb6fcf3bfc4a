"""Tests that read the estimates' own standard errors: of one person's effect, and of a group's weighted mean."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.hypothesis_tests.assumptions import checks
from kr.steps.kit.grouping import numbers, require_independent
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.samples import CONSTANT, TOO_FEW, Samples, Statistics, group_sizes, hypotheses, summary, tabulate
from kr.values.outcome import Outcome

_ITERATIONS = 12
# The variance between people counts as at least this many times the typical first-level one. Few people can make it seem
# 0, and one precise person would then be the whole test.
_LEAST_BETWEEN = 1.0


def first_level_errors(table: pd.DataFrame, value: str) -> np.ndarray:
    if value != "estimate" or "standard_error" not in table:
        raise Refusal(
            "This needs the columns estimate and standard_error. `glm` gives them, and `region_average`, `area_average` "
            "and `average` keep them, in that order. For a contrast, start `from:` the GLM's output `contrasts`."
        )
    errors = numbers(table, "standard_error")
    if (errors < 0).any():
        raise Refusal("A standard_error is below 0.")
    return errors


def individual_t(
    table: pd.DataFrame, *, mu: float, alternative: str, alpha: float, value: str, unit_of_analysis: str, by: list[str]
) -> Outcome:
    """Test each row's estimate against `mu`, by its own `standard_error` and `df`. It speaks of that person alone."""
    errors = first_level_errors(table, value)
    require_independent(table, unit_of_analysis, by)
    statistics = t_statistics(numbers(table, value), errors, numbers(table, "df"), alternative, alpha, mu)
    if "unit" in table:
        statistics["unit"] = table["unit"].to_numpy()
    tests = tabulate(table[by].reset_index(drop=True), statistics, {"It has no standard error.": np.isnan(errors)})
    return Outcome({"tests": tests}, notes=hypotheses("the participant's effect", mu, alternative, ""))


@dataclass(frozen=True)
class _WeightedMean:
    """Each has one value for each test."""

    mean: np.ndarray
    variance: np.ndarray
    df: np.ndarray


def _precisions(values: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Test × person: 1 / (own variance + that between people, by REML), and 0 where there is no value.

    A person whose variance is unknown gets the largest of the test's.
    """
    present = ~np.isnan(values)
    known = np.where(present & (variances > 0), variances, np.nan)
    largest = np.nan_to_num(np.fmax.reduce(known, axis=1, keepdims=True), nan=1.0)
    variances = np.where(np.isnan(known), largest, known)
    typical = np.exp((np.log(variances) * present).sum(axis=1, keepdims=True) / present.sum(axis=1, keepdims=True))
    values, between = np.nan_to_num(values), typical
    for _ in range(_ITERATIONS):
        weights = present / (variances + between)
        total = weights.sum(axis=1, keepdims=True)
        excess = (values - (weights * values).sum(axis=1, keepdims=True) / total) ** 2 - variances
        between = (weights**2 * excess).sum(axis=1, keepdims=True) / (weights**2).sum(axis=1, keepdims=True) + 1 / total
        between = np.maximum(between, _LEAST_BETWEEN * typical)
    return present / (variances + between)


def _weighted_mean(values: np.ndarray, variances: np.ndarray) -> _WeightedMean:
    """Its variance comes from the residuals (HC2), so it does not rest on the weights' being right.

    The degrees of freedom are those of Bell and McCaffrey (2002), which fall as the weights grow unequal.
    """
    precisions, values = _precisions(values, variances), np.nan_to_num(values)
    shares = precisions / precisions.sum(axis=1, keepdims=True)
    mean = (shares * values).sum(axis=1)
    variance = (shares**2 * (values - mean[:, None]) ** 2 / (1 - shares)).sum(axis=1)
    scaled = shares**2 / (1 - shares)
    df = 1 / ((shares**2).sum(axis=1) + scaled.sum(axis=1) ** 2 - (scaled**2).sum(axis=1))
    return _WeightedMean(mean, variance, df)


@np.errstate(divide="ignore", invalid="ignore")
def weighted_test(
    samples: Samples, errors: Samples, mu: float, alternative: str, alpha: float
) -> tuple[Statistics, dict[str, np.ndarray]]:
    """As `mean_test`, with each person weighted by precision. `errors` has the standard errors, and 0 if unknown."""
    variances = np.where((errors.values > 0).all(axis=2), np.square(errors.values).sum(axis=2), np.nan)
    sides = samples.sides()
    means = [_weighted_mean(side, variances) for side in sides]
    estimate = means[0].mean - means[1].mean if samples.between else means[0].mean
    variance = np.sum([side.variance for side in means], axis=0)
    df = variance**2 / np.sum([side.variance**2 / side.df for side in means], axis=0)
    n, _, spread = summary(np.stack(sides))
    few, pooled = (n < 2).any(axis=0), np.nansum((n - 1) * spread, axis=0) / (n - 1).sum(axis=0)
    statistics = t_statistics(estimate, np.sqrt(variance), np.where(few, np.nan, df), alternative, alpha, mu)
    statistics |= {"effect_size": (estimate - mu) / np.sqrt(pooled)} | group_sizes(samples) | checks(sides)
    return statistics, {TOO_FEW: few, CONSTANT: pooled == 0}
