"""What one row of a test's results compares."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from math import nan
from typing import Any

# The column in which a step hands over each row's Comparison, or None for a row that compares nothing.
# The engine takes it out of the table, and records the comparisons beside the rows. No file's header can be this name.
COMPARISON = " comparison"
# A Comparison's `looks`, for each sidedness of a test.
LOOKS = {"two_sided": 0, "greater": 1, "less": -1}


def level_text(level: Any) -> str:
    """A level as a hypothesis would name it: the number 2.0 is "2"."""
    return f"{level:.15g}" if isinstance(level, float) else str(level)


@dataclass(frozen=True)
class Predictor:
    """One column's part in a term.

    Without `levels` it is a number, whose slope (at that `power`) is meant. Two levels are the first minus the
    second. Three or more are any difference among them. One level is that level alone, as in a slope within it.
    """

    column: str
    levels: tuple[str, ...] = ()
    power: int = 1


@dataclass(frozen=True)
class Held:
    """Where a predictor stands on which the effect depends.

    `at` is a level or a number. None stands for the unweighted average over a factor's levels. `is_mean` says that
    the number is the sample's mean.
    """

    column: str
    at: str | float | None = None
    is_mean: bool = False


@dataclass(frozen=True)
class Comparison:
    """The effect of `term` on the column `outcome`.

    An empty term is one mean against `null`; one predictor is a difference, a slope or a correlation; several are an
    interaction. The row's signed effect is its cell in `signed_by`, less `null`; a test without a direction has no
    such column. `held` lists the predictors that interact with the term, and `adjusted_for` the model's others.
    `looks` is 1 or -1 for a one-sided test that looks only above or only below `null`.
    """

    outcome: str
    term: tuple[Predictor, ...] = ()
    null: float = 0.0
    signed_by: str | None = "estimate"
    looks: int = 0
    held: tuple[Held, ...] = ()
    adjusted_for: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(predictor.column for predictor in self.term)

    @property
    def is_average(self) -> bool:
        """Whether the effect is the average one, and not that at one level or value of another predictor."""
        return all(other.at is None or other.is_mean for other in self.held)

    def effect(self, cells: Mapping[str, Any]) -> float:
        """A row's signed effect, which is 0 under the null hypothesis. NaN if it has no direction."""
        value = cells.get(self.signed_by) if self.signed_by else None
        return nan if value is None else float(value) - self.null


def pack_comparisons(by_row: Iterable[Any]) -> bytes:
    """For the cache: the distinct comparisons, and each row's place among them. Any other cell counts as none."""
    places: dict[Comparison, int] = {}
    codes = [places.setdefault(cell, len(places)) if isinstance(cell, Comparison) else None for cell in by_row]
    return json.dumps([[asdict(comparison) for comparison in places], codes]).encode()


def unpack_comparisons(packed: bytes) -> list[Comparison | None]:
    described, codes = json.loads(packed)
    distinct = [_from_fields(fields) for fields in described]
    return [None if code is None else distinct[code] for code in codes]


def _from_fields(fields: dict[str, Any]) -> Comparison:
    nested: dict[str, Any] = {
        "term": tuple(Predictor(**part | {"levels": tuple(part["levels"])}) for part in fields["term"]),
        "held": tuple(Held(**other) for other in fields["held"]),
        "adjusted_for": tuple(fields["adjusted_for"]),
    }
    return Comparison(**fields | nested)
