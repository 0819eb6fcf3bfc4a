"""A study's table of marks."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from kr.errors import Refusal, listing, unknown
from kr.readers.tables import read_table
from kr.values.formulas import unguarded
from kr.values.marks import Mark
from kr.values.missing import is_missing

COLUMNS = ("action", "channel", "onset", "duration", "marker", "to", "reason")
_TIMES = ("onset", "duration")
# For each action: the cells that it needs, and those that it may have besides.
_CELLS = {
    "exclude": ((), ("channel", "onset", "duration")),
    "add": (("onset", "marker"), ("duration",)),
    "remove": (("onset", "marker"), ()),
    "move": (("onset", "marker", "to"), ()),
    "relabel": (("onset", "marker", "to"), ()),
}


@dataclass(frozen=True)
class MarkRow:
    """`keys` are the filled cells that say which recording is meant, and `cells` is the whole row."""

    keys: dict[str, str]
    mark: Mark
    cells: dict[str, Any]


def read_marks(path: Path, key_columns: Collection[str]) -> list[MarkRow]:
    """An empty file has none. Columns of the user's own, such as a rater's name, are kept as text and mean nothing."""
    if not path.read_bytes().strip():
        return []
    headings = read_table(path, (*key_columns, *COLUMNS), empty=True)
    table = read_table(path, [name for name in headings if name not in _TIMES], _TIMES, empty=True)
    absent = [name for name in (*key_columns, *COLUMNS) if name not in table]
    if "action" in absent:
        raise Refusal(f"A table of marks has the recording's keys, and the columns {listing(COLUMNS)}.", file=str(path))
    for name in set(table) - {*key_columns, *COLUMNS}:
        if meant := get_close_matches(name.casefold(), absent, 1, 0.75):
            raise Refusal(f"It has a column '{name}'. Did you mean '{meant[0]}'?", file=str(path))
    rows = []
    for number, values in enumerate(zip(*(column.tolist() for column in table.values()), strict=True), 1):
        cells = {name: _as_typed(cell) for name, cell in zip(table, values, strict=True)}
        try:
            rows.append(mark_row(cells, key_columns))
        except Refusal as refusal:
            raise Refusal(f"Mark {number}: {refusal.cause}", file=str(path)) from None
    return rows


def _as_typed(cell: Any) -> Any:
    if is_missing(cell):
        return None
    return unguarded(cell) if isinstance(cell, str) else cell


def mark_row(cells: Mapping[str, Any], key_columns: Collection[str]) -> MarkRow:
    filled = {name: cell for name, cell in cells.items() if cell not in (None, "")}
    action = str(filled.get("action", "")).casefold()
    if action not in _CELLS:
        raise unknown("action", action, _CELLS)
    needed, optional = _CELLS[action]
    if lacking := [name for name in needed if name not in filled]:
        raise Refusal(f"To {action} an event, fill in {listing(f'`{name}`' for name in lacking)}.")
    if stray := [name for name in COLUMNS if name in filled and name not in ("action", "reason", *needed, *optional)]:
        raise Refusal(f"`{action}` takes no `{stray[0]}`. Leave that cell empty.")
    mark = Mark(
        action,
        channel=filled.get("channel"),
        onset_s=_seconds(filled, "onset"),
        duration_s=_seconds(filled, "duration"),
        marker=filled.get("marker"),
        new_onset_s=_seconds(filled, "to") if action == "move" else None,
        new_marker=filled["to"] if action == "relabel" else None,
        reason=filled.get("reason"),
    )
    _check_extent(mark)
    return MarkRow({name: filled[name] for name in key_columns if name in filled}, mark, dict(cells))


def _check_extent(mark: Mark) -> None:
    if (mark.duration_s or 0) < 0:
        raise Refusal("A duration cannot be negative.")
    if mark.action != "exclude":
        return
    if (mark.onset_s is None) != (mark.duration_s is None) or mark.duration_s == 0:
        raise Refusal("To exclude a span, give its `onset` and a `duration` above 0.")
    if not mark.channel and not mark.span:
        raise Refusal("Give a channel, a span or both. A whole recording is left out by the study's `exclude`.")


def _seconds(filled: Mapping[str, Any], column: str) -> float | None:
    if column not in filled:
        return None
    try:
        seconds = float(str(filled[column]).replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise Refusal(f"`{column}` must be a number of seconds, and is '{filled[column]}'.")
    return seconds
