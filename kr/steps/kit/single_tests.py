"""Makes a table step of a function that tests one group's samples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import update_wrapper
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal, listing
from kr.steps.kit.fitting import NotEstimable
from kr.steps.kit.samples import TOO_FEW, Samples, group_sizes, hypotheses, one_or_two
from kr.values.design import Design
from kr.values.outcome import Outcome

_NEEDED = ("estimate", "statistic", "p")


@dataclass(frozen=True)
class TestResult:
    """One test. `estimate` is in the values' unit: of two groups, the first less the second."""

    __test__ = False  # pytest would take it for a class of tests

    estimate: float
    statistic: float
    p: float
    df: float | None = None
    standard_error: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    effect_size: float | None = None


def sample_test(test: Callable[..., TestResult | Mapping[str, float]]) -> Callable[..., Outcome]:
    """The step that runs `test(first, second, **settings)` once for each combination of `by`.

    `first` is the one sample, each unit's difference between two paired levels, or the first independent group.
    `second` is the other independent group, or None. Each has two values or more, and none is missing. `test` gets
    those of the step's parameters that it names, such as `mu` and `alternative`, and may raise NotEstimable.
    """
    settings = dict(list(signature(test).parameters.items())[2:])

    def step(
        table: pd.DataFrame,
        *,
        value: str,
        unit_of_analysis: str,
        by: list[str],
        factor: str | None,
        levels: list[str] | None,
        design: Design,
        **given: Any,
    ) -> Outcome:
        samples = one_or_two(table, value, unit_of_analysis, by, factor, levels, design)
        given |= {"value": value, "unit_of_analysis": unit_of_analysis, "by": by}
        given |= {"factor": factor, "levels": levels, "design": design}
        arguments = {name: given[name] for name in settings if name in given}
        statistics, reasons = _test_rows(samples, test, arguments)
        mu, alternative = given.get("mu", 0.0), given.get("alternative", "two_sided")
        notes = hypotheses(samples.subject("location"), mu, alternative, "")
        return samples.conclude(statistics | group_sizes(samples), reasons, notes, samples.comparison(mu, alternative))

    shared = {name: part for name, part in signature(step).parameters.items() if name != "given"}
    added = [part.replace(kind=Parameter.KEYWORD_ONLY) for name, part in settings.items() if name not in shared]
    whole = signature(step).replace(parameters=[*shared.values(), *added])
    update_wrapper(step, test)
    step.__signature__ = whole  # type: ignore[attr-defined]
    return step


def _test_rows(
    samples: Samples, test: Callable[..., Any], arguments: dict[str, Any]
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each statistic for all tests, and the rows to which each reason for a gap applies."""
    sides, count = samples.sides(), len(samples.keys)
    statistics = {name: np.full(count, np.nan) for name in _NEEDED}
    reasons: dict[str, np.ndarray] = {}
    for row in range(count):
        first, *others = (side[row][~np.isnan(side[row])] for side in sides)
        try:
            if min(map(len, (first, *others))) < 2:
                raise NotEstimable(TOO_FEW)
            with np.errstate(divide="ignore", invalid="ignore"):
                result = test(first, others[0] if others else None, **arguments)
        except NotEstimable as reason:
            reasons.setdefault(str(reason), np.zeros(count, dtype=bool))[row] = True
            continue
        for name, number in _numbers(result, test).items():
            statistics.setdefault(name, np.full(count, np.nan))[row] = number
    return statistics, reasons


def _numbers(result: Any, test: Callable[..., Any]) -> dict[str, float]:
    cells = vars(result) if isinstance(result, TestResult) else result
    lacking = [name for name in _NEEDED if not isinstance(cells, Mapping) or cells.get(name) is None]
    if lacking:
        raise Refusal(f"{test.__name__} gave no {listing(lacking)}. Return TestResult(estimate, statistic, p).")
    return {name: float(number) for name, number in cells.items() if number is not None}
