"""What table steps are built from. The names below are public: a plug-in may import them from here.

A step gives one result for each combination of `by`, in one of two ways:

- **All groups at once.** `one_or_two` and `one_way` turn a long table into `Samples`, arrays with a row for each test,
  and `Samples.conclude` turns the statistics into the step's outcome. `sample_test` does both around a function
  that tests one group's values and returns a `TestResult`.
- **One fit for each group.** `fit_groups` calls a function on each group's rows, and joins what it returns.

Either function may raise `NotEstimable` for one group. A step that tests something gives `p`, and may say what each
row compares with a `Comparison` in the column `COMPARISON`. It never corrects its p-values: the engine does.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kr.values.comparison import COMPARISON, Comparison, Held, Predictor

if TYPE_CHECKING:
    from kr.steps.kit.fitting import NotEstimable, fit_groups
    from kr.steps.kit.inference import t_statistics
    from kr.steps.kit.samples import Samples, one_or_two, one_way
    from kr.steps.kit.single_tests import TestResult, sample_test

__all__ = [
    "COMPARISON",
    "Comparison",
    "Held",
    "NotEstimable",
    "Predictor",
    "Samples",
    "TestResult",
    "fit_groups",
    "one_or_two",
    "one_way",
    "sample_test",
    "t_statistics",
]


def __getattr__(name: str) -> Any:
    """Load a public name when it is asked for, since signal steps use parts of the kit and need no pandas."""
    if name not in __all__:
        raise AttributeError(name)
    modules = (import_module(f"{__name__}.{module}") for module in ("inference", "samples", "fitting", "single_tests"))
    return next(getattr(module, name) for module in modules if hasattr(module, name))
