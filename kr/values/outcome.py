"""What a step's function returns."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Exclusion:
    """Something left out. `what` is channel, trial, event, span, recording, participant or row; `keys` say which.

    The engine adds the keys of the recording.
    """

    what: str
    keys: dict[str, Any]
    rule: str
    reason: str
    observed: float | None = None
    threshold: float | None = None


@dataclass
class Outcome:
    """A step's outputs by name, each a Recording or a DataFrame. `notes` are values that it settled on the way.

    A function with one output and nothing else to say may return that output alone.
    """

    outputs: dict[str, Any]
    exclusions: list[Exclusion] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    notes: dict[str, str | int | float | bool] = field(default_factory=dict)
