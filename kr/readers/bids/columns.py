"""Reads a table of covariates as its data dictionary, and its place in a BIDS folder, say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from kr.errors import Refusal
from kr.readers.bids.names import keys_of, recording_name, split_name
from kr.values.packing import Columns, length

PERSONAL_ROLES = ("sessions", "scans")  # BIDS has one such table for each participant, or for each session
_DAYS_IN_A_YEAR = 365.25
# BIDS allows these units of age and no others.
_IN_A_YEAR = {"year": 1, "month": 12, "week": _DAYS_IN_A_YEAR / 7, "day": _DAYS_IN_A_YEAR}
_IN_A_YEAR |= {"hour": _DAYS_IN_A_YEAR * 24, "minute": _DAYS_IN_A_YEAR * 1440, "second": _DAYS_IN_A_YEAR * 86400}
_SHORT = {"y": "year", "yr": "year", "a": "year", "mo": "month", "wk": "week", "d": "day", "h": "hour"}
_SHORT |= {"mth": "month", "mon": "month", "mnth": "month"}
_PERIOD = re.compile(r"P(?=\d)(?:([\d.]+)Y)?(?:([\d.]+)M)?(?:([\d.]+)W)?(?:([\d.]+)D)?")  # ISO 8601
OLDEST = "89+"  # how BIDS hides a high age


@dataclass(frozen=True)
class ColumnReading:
    """How the column with this `heading` is read: under `name` or, if that is empty, not at all.

    With an `age_unit` it holds ages, which become years and also stay as they were typed.
    A `categorical` one holds codes, which stay text.
    """

    heading: str
    name: str
    age_unit: str = ""
    categorical: bool = False

    @property
    def typed_name(self) -> str:
        """The name under which converted ages also stay as they were typed. Empty if they were years, under this name."""
        if not self.name.endswith(self.heading):
            return self.heading
        return "" if self.age_unit == "year" else f"{self.name}_in_{self.age_unit}s"

    @property
    def is_text(self) -> bool:
        """Whether the table's reader must leave its cells as they are written."""
        return self.categorical or bool(self.age_unit) or not self.name


def age_unit(stated: str) -> str | None:
    """BIDS's name for a unit of age, which is the year if none is stated. None if it is no such unit."""
    word = stated.casefold().removesuffix(" old").removesuffix("s") if stated else "year"
    word = _SHORT.get(word, word)
    return word if word in _IN_A_YEAR else None


def as_read(table: Columns, readings: Sequence[ColumnReading]) -> Columns:
    """The table with its columns renamed, converted or left out."""
    by_heading = {reading.heading: reading for reading in readings}
    columns = {}
    for heading, cells in table.items():
        reading = by_heading.get(heading, ColumnReading(heading, heading))
        if reading.name:
            columns[reading.name] = _in_years(cells, reading) if reading.age_unit else cells
        if reading.name and reading.age_unit and reading.typed_name and reading.typed_name not in columns:
            columns[reading.typed_name] = _as_typed(cells)
    return columns


def years(age: str, unit: str) -> float:
    """A number of `unit`s, a lower bound such as 89+, or a period such as P2Y6M. Anything else is a ValueError."""
    if period := _PERIOD.fullmatch(age):
        parts = zip(period.groups("0"), ("year", "month", "week", "day"), strict=True)
        return sum(float(count) / _IN_A_YEAR[part] for count, part in parts)
    return float(age.removesuffix("+").replace(",", ".")) / _IN_A_YEAR[unit]


def _as_typed(cells: np.ndarray) -> np.ndarray:
    try:
        return np.array([(cell or "nan").replace(",", ".") for cell in cells.tolist()], dtype=float)
    except ValueError:
        return cells


def _in_years(cells: np.ndarray, reading: ColumnReading) -> np.ndarray:
    try:
        return np.array([years(cell or "nan", reading.age_unit) for cell in cells.tolist()], dtype=float)
    except (ValueError, KeyError) as error:
        raise Refusal(f"Column '{reading.heading}' must hold numbers of {reading.age_unit}s ({error}).") from None


def owner_of(path: str) -> str:
    """The participant whose sessions.tsv or scans.tsv this is."""
    return keys_of(split_name(PurePosixPath(path).name)[0])["participant"]


def with_keys(table: Columns, role: str, path: str) -> Columns:
    """A sessions.tsv or scans.tsv with the key columns that its names imply. Scans of other kinds are left out."""
    keyed = {"participant": np.full(length(table), owner_of(path), dtype=object)} | table
    if role != "scans":
        return keyed
    names = [split_name(PurePosixPath(name or "").name) for name in keyed.pop("filename").tolist()]
    keyed["recording"] = np.array([recording_name(entities) for entities, _ in names], dtype=object)
    is_nirs = np.array([suffix.startswith("nirs.") for _, suffix in names], dtype=bool)
    return {name: cells[is_nirs] for name, cells in keyed.items()}
