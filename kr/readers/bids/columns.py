"""Reads a table of covariates as its data dictionary, and its place in a BIDS folder, say."""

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
OLDEST = "89+"  # how BIDS hides a high age


@dataclass(frozen=True)
class ColumnReading:
    """How the column with this `heading` is read: under `name` or, if that is empty, not at all.

    With an `age_unit` it holds ages, which become years. A `categorical` one holds codes, which stay text.
    """

    heading: str
    name: str
    age_unit: str = ""
    categorical: bool = False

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
    return columns


def _in_years(cells: np.ndarray, reading: ColumnReading) -> np.ndarray:
    texts = [cell.removesuffix("+") if cell == OLDEST else (cell or "nan").replace(",", ".") for cell in cells.tolist()]
    try:
        return np.array(texts, dtype=float) / _IN_A_YEAR[reading.age_unit]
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
