"""The study facts that steps can ask for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

# Column, then value, then weight. The weights of several columns multiply.
Contrast = dict[str, dict[str, float]]


def natural(value: Any) -> tuple[Any, ...]:
    """A sort key under which S2 comes before S10, and -1 before 0.5."""
    text = str(value)
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return (0, float(text), text)
    return (
        1,
        [int(part) if index % 2 else part.casefold() for index, part in enumerate(re.split(r"(\d+)", text))],
        text,
    )


@dataclass(frozen=True)
class Factor:
    varies: str | None = None
    role: str | None = None
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Membership:
    """A channel in a region, for one participant or for all. `weight` is what it counts for in the region's mean."""

    region: str
    channel: str
    participant: str | None = None
    weight: float = 1.0


@dataclass(frozen=True)
class ChannelPlace:
    """A channel's optodes, and the point halfway between them if their positions are known."""

    source: str
    detector: str
    midpoint_mm: tuple[float, ...] | None = None

    def shares_optode_with(self, other: "ChannelPlace") -> bool:
        return self.source == other.source or self.detector == other.detector


@dataclass(frozen=True)
class Design:
    """`conditions` maps each reported condition to its factors' levels.

    `sources` are the columns that say whose data a row holds, `measured` those that say what was measured, and
    `computed` those that hold computed values. `occasions` are the sources, such as session, whose values a factor or a
    contrast tells apart within a participant, and which no step pools unless it is told to.
    """

    factors: dict[str, Factor] = field(default_factory=dict)
    conditions: dict[str, dict[str, str]] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    measured: tuple[str, ...] = ()
    computed: tuple[str, ...] = ()
    occasions: tuple[str, ...] = ()

    @property
    def condition_factors(self) -> list[str]:
        """The factors whose level follows from the condition."""
        return list(dict.fromkeys(name for levels in self.conditions.values() for name in levels))

    def levels(self, column: str, values: Iterable[Any]) -> list[Any]:
        """The distinct `values`: in declared order if `column` has one, else in natural order."""
        declared = self.factors.get(column, Factor()).levels or (
            tuple(self.conditions) if column == "condition" else ()
        )
        present = set(values)
        return [level for level in declared if level in present] + sorted(present - set(declared), key=natural)

    def conditions_at(self, cell: dict[str, str]) -> list[str]:
        """The conditions that agree with `cell` on `condition` and on the factors that follow from it."""
        columns = {"condition", *self.condition_factors}
        return [
            name
            for name, levels in self.conditions.items()
            if all((levels | {"condition": name}).get(column) == cell[column] for column in columns & set(cell))
        ]
