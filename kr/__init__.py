"""kr: describe fNIRS experiments, run their analyses, query the results and reproduce them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kr.authoring.decorator import step
    from kr.authoring.markers import Column, Range, Unit
    from kr.errors import Refusal
    from kr.project import Project
    from kr.run import Run
    from kr.steps.kit.fitting import NotEstimable
    from kr.steps.kit.single_tests import TestResult
    from kr.values.outcome import Exclusion, Outcome
    from kr.values.recording import Recording

__all__ = [
    "Column",
    "Exclusion",
    "NotEstimable",
    "Outcome",
    "Project",
    "Range",
    "Recording",
    "Refusal",
    "Run",
    "TestResult",
    "Unit",
    "step",
]

# Loaded on first use, so that `kr --help` and `kr query` pay for neither numpy nor pandas.
_PUBLIC = {
    "Project": "kr.project",
    "Run": "kr.run",
    "Refusal": "kr.errors",
    "Recording": "kr.values.recording",
    "Outcome": "kr.values.outcome",
    "Exclusion": "kr.values.outcome",
    "step": "kr.authoring.decorator",
    "Range": "kr.authoring.markers",
    "Unit": "kr.authoring.markers",
    "Column": "kr.authoring.markers",
    "TestResult": "kr.steps.kit.single_tests",
    "NotEstimable": "kr.steps.kit.fitting",
}

if not TYPE_CHECKING:  # or a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        if name not in _PUBLIC:
            raise AttributeError(f"module 'kr' has no attribute {name!r}")
        return getattr(import_module(_PUBLIC[name]), name)


def __dir__() -> list[str]:
    return __all__
