"""Student's t-tests, for every combination of `by` at once."""

import numpy as np
import pandas as pd

from kr.steps.grouping import explain_gaps, groups, missing, moments, numbers, require_independent, shared_unit
from kr.steps.inference import correct, t_figures
from kr.values.outcome import Outcome


def one_sample_t(
    table: pd.DataFrame,
    *,
    mu: float,
    alternative: str,
    correction: str,
    family: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
) -> Outcome:
    require_independent(table, unit_of_analysis, by)
    lacking, exclusions = missing(table, [value], [unit_of_analysis, *by])
    tests, codes = groups(table, by)
    n, mean, variance = moments(numbers(table, value)[~lacking], codes[~lacking], len(tests))
    deviation = np.sqrt(np.where(variance > 0, variance, np.nan))
    figures = t_figures(mean, deviation / np.sqrt(n), np.where(n > 1, n - 1, np.nan), alternative, alpha, mu)
    tests = tests.assign(**figures, effect_size=(mean - mu) / deviation, n=n, **shared_unit(table, value, codes))
    explain_gaps(tests, {"It has fewer than two observations.": n < 2, "Its values are all equal.": variance == 0})
    return Outcome({"tests": tests}, exclusions, notes=correct(tests, correction, family))
