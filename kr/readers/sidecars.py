"""Event files, and BIDS's descriptions of channels and optodes. They win over the recording's own, joined by name."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.readers.contents import Column, Contents, Optodes, correction
from kr.readers.tables import read_table
from kr.readers.units import MILLIMETRES, one_unit, symbol
from kr.values.missing import is_missing
from kr.values.packing import Columns
from kr.values.recording import Event

_MARKERS = ("trial_type", "event_type", "condition", "marker", "value")
_TIMING = ("onset", "duration", "amplitude")


def _rows(table: Columns) -> list[dict[str, Any]]:
    cells = ([None if is_missing(cell) else cell for cell in column.tolist()] for column in table.values())
    return [dict(zip(table, row, strict=True)) for row in zip(*cells, strict=True)]


def _require_columns(table: Columns, path: Path, *names: str, numbers: tuple[str, ...] = ()) -> None:
    """Refuse a table that lacks one of `names`, and make its columns `numbers` numeric, in place."""
    if missing := [name for name in names if name not in table]:
        raise Refusal(f"It needs the column {listing(missing)}, and has: {listing(table)}.", file=str(path))
    for name in (name for name in numbers if name in table and table[name].dtype == object):
        if odd := [cell for cell in table[name] if cell and not cell.replace(".", "", 1).lstrip("-").isdecimal()]:
            unit = " of seconds" if name in ("onset", "duration") else ""
            raise Refusal(f"Column '{name}' takes a number{unit}, and has '{odd[0]}'.", file=str(path))
        table[name] = np.array([cell or "nan" for cell in table[name]], dtype=float)


def read_events(path: Path, marker_column: str | None, repairs: list[str]) -> list[Event]:
    """The events of a table such as BIDS's events.tsv. Onsets are seconds from the first sample."""
    offered = (marker_column,) if marker_column else _MARKERS
    table = read_table(
        path, [name for name in offered if name != "value" or marker_column], (*_TIMING, "value"), empty=True
    )
    _require_columns(table, path, "onset", numbers=_TIMING)
    rows = _rows(table)
    present = [name for name in offered if name in table]
    if not present:
        advice = f"If another column names the trials, {correction('marker_column: NAME')}."
        raise Refusal(f"It has no column '{offered[0]}'. It has: {listing(table)}. {advice}", file=str(path))
    column = next((name for name in present if any(row[name] is not None for row in rows)), present[0])
    if column not in ("trial_type", marker_column):
        repairs.append(f"The event file has no trial_type; its column '{column}' names the trials.")
    if untimed := sum(row["onset"] is None for row in rows):
        repairs.append(f"{untimed} rows of the event file have no onset, and were left out.")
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


def marker_text(value: Any) -> str:
    if value is None:
        return "n/a"
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _numbers(optodes: Optodes, used: set[int]) -> dict[str, int]:
    return {optodes.label(number).casefold(): number for number in sorted(used)}


def _optode_numbers(contents: Contents) -> tuple[dict[str, int], dict[str, int]]:
    columns = [column for column in contents.columns if column]
    sources, detectors = {column.source for column in columns}, {column.detector for column in columns}
    return _numbers(contents.sources, sources), _numbers(contents.detectors, detectors)


def apply_channels(contents: Contents, path: Path) -> None:
    """Take bad channels, actual wavelengths and the unit of haemoglobin from a channels.tsv."""
    words = ("name", "source", "detector", "status", "status_description", "units")
    numeric = ("wavelength_nominal", "wavelength_actual")
    table = read_table(path, words, numeric)
    _require_columns(table, path, "source", "detector", numbers=numeric)
    sources, detectors = _optode_numbers(contents)
    columns, units, joined = set(contents.columns), set(), 0
    for row in _rows(table):
        source, detector = sources.get(str(row["source"]).casefold()), detectors.get(str(row["detector"]).casefold())
        bad = str(row.get("status")).casefold() == "bad"
        if not source or not detector:
            if bad and row["source"]:
                name = f"{row['source']}_{row['detector']}"
                contents.repairs.append(f"channels.tsv marks {name} as bad, and the recording has no such channel.")
            continue
        joined += 1
        units.add(row.get("units") or "")
        if bad:
            reason = row.get("status_description")
            contents.flagged[source, detector] = f"channels.tsv marks it as bad{f': {reason}' if reason else '.'}"
        column = Column(source, detector, row.get("wavelength_nominal") or math.nan)
        if column in columns and row.get("wavelength_actual"):
            contents.actual_wavelengths[column] = row["wavelength_actual"]
    if contents.quantity == "haemoglobin":
        contents.haemoglobin_unit = one_unit(units - {""}) or contents.haemoglobin_unit
    contents.repairs.append(f"{joined} rows of channels.tsv were joined to the recording's channels by their optodes.")


def apply_optodes(contents: Contents, path: Path, coordinates: Path | None) -> None:
    """Positions come from one place: if the sidecar lacks any that is needed, the recording's own stay."""
    layouts = (("x", "y", "z"), ("template_x", "template_y", "template_z"))
    axes = (*layouts[0], *layouts[1])
    table = read_table(path, ("name", "type"), axes)
    _require_columns(table, path, "name", numbers=axes)
    rows = {(str(row.get("type")).casefold()[0], str(row["name"]).casefold()): row for row in _rows(table)}
    for x, y, z in layouts:
        placed = []
        for kind, numbers in zip("sd", _optode_numbers(contents), strict=True):
            places = np.zeros((max(numbers.values(), default=0), 3))
            for label, number in numbers.items():
                row = rows.get((kind, label)) or rows.get(("n", label), {})
                places[number - 1] = np.array([row.get(x), row.get(y), row.get(z) or 0], dtype=float)
            placed.append(places)
        if all(np.isfinite(places).all() for places in placed) and any(places.any() for places in placed):
            unit = _length_unit(coordinates)
            if unit not in MILLIMETRES and contents.sources.positions is not None:
                contents.repairs.append("optodes.tsv has no unit in a coordsystem.json, so the file's positions stay.")
                return
            contents.sources.positions, contents.detectors.positions = placed
            contents.length_unit = unit
            contents.repairs.append("Positions were taken from optodes.tsv, by name, in place of the file's own.")
            return
    contents.repairs.append("optodes.tsv does not place every optode of the recording, so the file's positions stay.")


def _length_unit(path: Path | None) -> str:
    if path is None:
        return ""
    try:
        return symbol(json.loads(path.read_text("utf-8-sig")).get("NIRSCoordinateUnits"))
    except (ValueError, AttributeError) as error:
        raise Refusal(f"This is not a JSON object ({error}).", file=str(path)) from None
