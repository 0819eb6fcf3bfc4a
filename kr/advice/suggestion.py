"""One piece of advice."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Suggestion:
    """`kind` is sample_size, confirmation, absence, control, timing or pipeline.

    `rests_on` is the IRI of the result, threat, recording or run behind it. `figures` are its numbers, unrounded,
    and `table` the rows of a timing or of a ranking. `hypothesis` is one for the next cycle, named as `subject`.
    """

    kind: str
    subject: str
    advice: str
    reason: str
    rests_on: str
    figures: dict[str, float] = field(default_factory=dict)
    table: list[dict[str, Any]] = field(default_factory=list)
    hypothesis: dict[str, Any] | None = None
