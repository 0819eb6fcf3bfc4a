"""What kr wraps a function of `@kr.step` in, so that the function need only handle one group of rows."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.kit.fitting import fit_groups
from kr.steps.kit.single_tests import sample_test
from kr.values.outcome import Outcome

Function = Callable[..., Any]


def _signed(wrapper: Function, function: Function, names: list[str]) -> Function:
    """`wrapper`, showing that it takes `names`. The engine passes a step only the arguments that it names."""
    wrapper.__name__ = function.__name__
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in dict.fromkeys(names)]
    wrapper.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return wrapper


def one_sample(test: Function) -> Function:
    """The step for `test(values, ...)`, which gets one sample or the differences between two paired levels."""
    _, *settings = signature(test).parameters

    def of_first(first: np.ndarray, second: np.ndarray | None, **given: Any) -> Any:
        if second is not None:
            raise Refusal(f"{test.__name__} tests one sample or paired levels, and these are independent groups.")
        return test(first, **given)

    return sample_test(_signed(of_first, test, ["first_sample", "second_sample", *settings]))


def two_samples(test: Function) -> Function:
    """The step for `test(first, second, ...)`, which gets two independent groups."""

    def of_both(first: np.ndarray, second: np.ndarray | None, **given: Any) -> Any:
        if second is None:
            raise Refusal(
                f"{test.__name__} compares independent groups, and the same units gave both of these levels. "
                "To get their differences as the first sample, annotate the second as `np.ndarray | None`."
            )
        return test(first, second, **given)

    return sample_test(_signed(of_both, test, list(signature(test).parameters)))


def each_group(function: Function) -> Function:
    """The step that calls `function(rows, ...)` for each combination of `by`, and puts the keys before its results."""
    _, *settings = signature(function).parameters

    def step(table: pd.DataFrame, by: list[str], **given: Any) -> Any:
        gave_outcomes = []

        def fit(_: dict[str, Any], rows: pd.DataFrame) -> Outcome:
            result = function(rows.reset_index(drop=True), **given)
            gave_outcomes.append(isinstance(result, Outcome))
            outcome = result if isinstance(result, Outcome) else Outcome({"table": result})
            outcome.outputs = {name: pd.DataFrame(part) for name, part in outcome.outputs.items()}
            return outcome

        joined = fit_groups(table, by, fit)
        return joined if any(gave_outcomes) else joined.outputs["table"]

    return _signed(step, function, ["table", "by", *settings])


def each_test(test: Function) -> Function:
    """The step for `test(rows, ...)`, which tests one group's rows and returns a TestResult."""
    _, *settings = signature(test).parameters

    def step(table: pd.DataFrame, by: list[str], **given: Any) -> Outcome:
        given |= {"by": by} if "by" in settings else {}

        def fit(_: dict[str, Any], rows: pd.DataFrame) -> Outcome:
            result = test(rows.reset_index(drop=True), **given)
            figures = {name: float(number) for name, number in vars(result).items() if number is not None}
            return Outcome({"tests": pd.DataFrame([{"n": len(rows)} | figures])})

        outcome = fit_groups(table, by, fit, main="tests")
        if "p" not in outcome.outputs["tests"]:  # no group could be tested
            outcome.outputs["tests"]["p"] = np.nan
        return outcome

    return _signed(step, test, ["table", "by", *settings])
