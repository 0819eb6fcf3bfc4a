"""Event files, which win over a recording's own events, and the rows of any table beside a recording."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.readers.contents import correction
from kr.readers.tables import read_table
from kr.values.missing import is_missing
from kr.values.packing import Columns
from kr.values.recording import Event

_MARKERS = ("trial_type", "event_type", "condition", "marker", "value")
_TIMING = ("onset", "duration", "amplitude")
_ONLY_MARKER = "event"


@dataclass(frozen=True)
class EventClock:
    """The seconds in one unit of an event file's onsets and of its durations, and the onset of the first sample."""

    onset_s: float = 1.0
    duration_s: float = 1.0
    first_sample: int = 0


def rows_of(table: Columns) -> list[dict[str, Any]]:
    cells = ([None if is_missing(cell) else cell for cell in column.tolist()] for column in table.values())
    return [dict(zip(table, row, strict=True)) for row in zip(*cells, strict=True)]


def require_columns(table: Columns, path: Path, *names: str, numbers: tuple[str, ...] = ()) -> None:
    """Refuse a table that lacks one of `names`, and make its columns `numbers` numeric, in place."""
    if missing := [name for name in names if name not in table]:
        raise Refusal(f"It needs the column {listing(missing)}, and has: {listing(table)}.", file=str(path))
    for name in (name for name in numbers if name in table and table[name].dtype == object):
        if odd := [cell for cell in table[name] if cell and not cell.replace(".", "", 1).lstrip("-").isdecimal()]:
            unit = " of seconds" if name in ("onset", "duration") else ""
            raise Refusal(f"Column '{name}' takes a number{unit}, and has '{odd[0]}'.", file=str(path))
        table[name] = np.array([cell or "nan" for cell in table[name]], dtype=float)


def read_events(
    path: Path,
    marker_column: str | None,
    repairs: list[str],
    clock: EventClock | None = None,
    untimed: list[str] | None = None,
) -> list[Event]:
    """The events of a table such as BIDS's events.tsv. Onsets are seconds from the first sample.

    The marker of each row without an onset is added to `untimed`.
    """
    offered = (marker_column,) if marker_column else _MARKERS
    table = read_table(
        path, [name for name in offered if name != "value" or marker_column], (*_TIMING, "value"), empty=True
    )
    require_columns(table, path, "onset", numbers=_TIMING)
    if clock and clock != EventClock():
        table["onset"] = (table["onset"] - clock.first_sample) * clock.onset_s
        table["duration"] = table.get("duration", table["onset"] * np.nan) * clock.duration_s
        repairs.append(f"The event file counts onsets in units of {clock.onset_s:.6g} s.")
    if not marker_column and not set(offered) & set(table) and not _could_name_trials(table):
        table["trial_type"] = np.full(len(table["onset"]), _ONLY_MARKER, dtype=object)
        repairs.append(f"The event file has no trial_type, so all its trials have the marker '{_ONLY_MARKER}'.")
    rows = rows_of(table)
    present = [name for name in offered if name in table]
    if not present:
        advice = f"If another column names the trials, {correction('marker_column: NAME')}."
        raise Refusal(f"It has no column '{offered[0]}'. It has: {listing(table)}. {advice}", file=str(path))
    column = next((name for name in present if any(row[name] is not None for row in rows)), present[0])
    if column not in ("trial_type", marker_column):
        repairs.append(f"The event file has no trial_type; its column '{column}' names the trials.")
    if lost := [marker_text(row[column]) for row in rows if row["onset"] is None]:
        repairs.append(f"{len(lost)} rows of the event file have no onset, and were left out.")
        if untimed is not None:
            untimed += lost
    if any((row.get("duration") or 0) < 0 for row in rows):
        raise Refusal("A duration is negative.", file=str(path))
    return [
        Event(
            row["onset"],
            row.get("duration") or 0.0,
            marker_text(row[column]),
            1.0 if row.get("amplitude") is None else row["amplitude"],
            {name: cell for name, cell in row.items() if name not in _TIMING},
            instant=row.get("duration") == 0,
        )
        for row in rows
        if row["onset"] is not None
    ]


def _could_name_trials(table: Columns) -> bool:
    """Whether a column besides the timing sorts the trials into a few kinds."""
    others = (cells.tolist() for name, cells in table.items() if name not in (*_TIMING, "response_time"))
    kinds = ({cell for cell in cells if not is_missing(cell)} for cells in others)
    return any(1 < len(values) <= max(2, len(table["onset"]) / 2) for values in kinds)


def marker_text(value: Any) -> str:
    if value is None:
        return "n/a"
    return f"{value:.15g}" if isinstance(value, float) else str(value)
