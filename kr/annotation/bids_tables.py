"""Takes covariates from a BIDS folder: participants.tsv, sessions.tsv, scans.tsv and phenotype/.

The study file did not ask for these tables, so one that cannot be used is a flaw and not a refusal.
"""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kr.annotation.bids import is_fetched
from kr.annotation.bids_study import BidsFolder
from kr.annotation.dictionaries import interpret
from kr.annotation.inventory import Inventory
from kr.engine.covariates import key_of
from kr.errors import Refusal, listing
from kr.ontology.lookup import folded
from kr.planning.study import SourceFile
from kr.readers.bids.columns import PERSONAL_ROLES, ColumnReading, owner_of
from kr.readers.bids.metadata import column_meanings
from kr.readers.tables import read_table
from kr.values.missing import is_missing
from kr.values.packing import Columns

_KEYS = ("participant", "session", "filename")
_REQUIRED = {"sessions": ("session", "session_id"), "scans": ("filename", "filename")}
_NO_COVARIATES = ("acq_time", "HED")


@dataclass
class _Table:
    path: Path
    file: SourceFile
    columns: Columns


def take_bids_tables(inventory: Inventory, bids: BidsFolder) -> None:
    """Add the folder's covariates to those that the study file names, which keep their columns' names."""
    study, root = inventory.study, bids.tree.root
    taker = _Taker(inventory, bids)
    people = None
    if "participants" not in study.declared and os.path.lexists(root / "participants.tsv"):
        people = taker.read(root / "participants.tsv", "participants")
    personal = [
        table
        for role in PERSONAL_ROLES
        for path in sorted((*root.glob(f"sub-*/sub-*_{role}.tsv"), *root.glob(f"sub-*/ses-*/sub-*_{role}.tsv")))
        if (table := taker.read(path, role))
    ]
    instruments = [table for path in sorted(root.glob("phenotype/*.tsv")) if (table := taker.read(path, "phenotype"))]
    taker.settle_names(people, personal, instruments)
    for table in filter(None, (people, *personal, *instruments)):
        inventory.tables[table.file] = table.columns
        study.covariates.append(table.file)
        inventory.note_withheld(table.file)
    for message in _participant_flaws(inventory, people.columns, people.path) if people else ():
        bids.sidecars.flaw(message, root / "participants.tsv")


class _Taker:
    def __init__(self, inventory: Inventory, bids: BidsFolder) -> None:
        self.inventory, self.study, self.bids, self.flaw = inventory, inventory.study, bids, bids.sidecars.flaw

    def read(self, path: Path, role: str) -> _Table | None:
        """None if the table cannot be used, has nothing to add, or is named by the study file."""
        try:
            if not is_fetched(path):
                raise Refusal("It is empty, or not fetched yet.")
            written = self.inventory.without_identifying(read_table(path, _KEYS, empty=role != "participants"))
            key, heading = _REQUIRED.get(role, ("participant", "participant_id"))
            if key not in written:
                raise Refusal(f"It has no {heading} column.")
            if not all(written[key]):
                raise Refusal(f"Some rows have no {heading}.")
            others = (cells for name, cells in written.items() if name not in (*_KEYS, *_NO_COVARIATES))
            if role != "participants" and all(is_missing(cell) for cells in others for cell in cells.tolist()):
                return None
            file = self.inventory.file(self.bids.anchor, self.bids.relative(path), role)
            if role in PERSONAL_ROLES:  # under its owner, with whom it is then forgotten
                parts = "participant", owner_of(file.path), "file", file.path, file.sha256[:16]
                file = replace(file, iri=self.study.iri.child(*parts))
            if role == "phenotype" and file.sha256 in (named.sha256 for named in self.inventory.tables):
                return None
            if role != "participants":
                _require_one_row_each(written)
            return self._as_read(path, file, self._readings(path, role, written))
        except Refusal as refusal:
            self.flaw(f"{refusal.cause} It is left out.", path)
            return None

    def _as_read(self, path: Path, file: SourceFile, readings: dict[str, ColumnReading]) -> _Table:
        file = replace(file, readings=tuple(readings[heading] for heading in sorted(readings)))
        columns = self.inventory.sources.table(file, self.study)
        return _Table(path, replace(file, columns=tuple(sorted(columns))), columns)

    def _readings(self, path: Path, role: str, written: Columns) -> dict[str, ColumnReading]:
        sources = (
            self.bids.tree.inherited(path, f"{role}.json") if role in PERSONAL_ROLES else [path.with_suffix(".json")]
        )
        dictionary = {key: entry for source in sources[::-1] for key, entry in self.bids.sidecars.json(source).items()}
        meanings = column_meanings(dictionary)
        if sources and os.path.lexists(sources[0]) and not dictionary and not is_fetched(sources[0]):
            self.flaw("It is empty or not fetched yet, so the units and levels of its table are not known.", sources[0])
        self.inventory.meanings[self.bids.relative(path)] = meanings
        interpretation = interpret(written, meanings, self.study.declared.get("variables", {}))
        for message in interpretation.flaws:
            self.flaw(message, path)
        readings = interpretation.readings
        unread = [name for name in _NO_COVARIATES if name in written and role != "participants"]
        unread += self._mistyped(path, written, [*_KEYS, *self.study.design.factors, *readings, *unread])
        readings |= {heading: ColumnReading(heading, "") for heading in unread}
        reserved = {*self.study.design.sources, *self.study.design.measured} - {"participant", "session"}
        for heading in (name for name in written if name in reserved and role != "participants"):
            readings[heading] = self._qualified(readings.get(heading, ColumnReading(heading, heading)), path, role)
        return readings

    def _mistyped(self, path: Path, written: Columns, settled: list[str]) -> list[str]:
        """The columns of numbers that have a stray word. They are left out, and cost the table no other."""

        def refusal_of(checked: list[str]) -> Refusal | None:
            try:
                read_table(
                    path,
                    [name for name in read_table(path, empty=True) if name not in checked],
                    strict=True,
                    empty=True,
                )
            except Refusal as refusal:
                return refusal
            return None

        texts = [name for name, cells in written.items() if cells.dtype == object and name not in settled]
        if not texts or not refusal_of(texts):
            return []
        refusals = {name: refusal for name in texts if (refusal := refusal_of([name]))}
        for refusal in refusals.values():
            self.flaw(f"{refusal.cause} That column is left out.", path)
        return list(refusals)

    def _qualified(self, reading: ColumnReading, path: Path, role: str) -> ColumnReading:
        """The column under its table's name, as its own is taken."""
        if not reading.name:
            return reading
        name = f"{path.stem if role == 'phenotype' else role}_{reading.name}"
        self.flaw(f"The name of its column '{reading.name}' is taken, so that column is called {name}.", path)
        return replace(reading, name=name)

    def _rename(self, table: _Table, names: set[str]) -> None:
        readings = {reading.heading: reading for reading in table.file.readings}
        for name in sorted(names & set(table.columns) - set(_KEYS) - {"recording"}):
            reading = next((stated for stated in readings.values() if stated.name == name), ColumnReading(name, name))
            readings[reading.heading] = self._qualified(reading, table.path, table.file.role)
        renamed = self._as_read(table.path, table.file, readings)
        table.file, table.columns = renamed.file, renamed.columns

    def settle_names(self, people: _Table | None, personal: list[_Table], instruments: list[_Table]) -> None:
        """Give each name to one table: the study file's, else the sessions', else the scans', else participants.tsv.

        A column that participants.tsv and the sessions agree on stays in both. Two instruments both yield.
        """
        taken = {name for columns in self.inventory.tables.values() for name in columns}
        for role in PERSONAL_ROLES:
            tables = [table for table in personal if table.file.role == role]
            for table in tables:
                self._rename(table, taken)
            taken |= {name for table in tables for name in table.columns}
        if people:
            self._rename(people, {name for table in personal for name in _contradicted(people.columns, table.columns)})
            taken |= set(people.columns)
        uses = Counter(name for table in instruments for name in table.columns)
        for table in instruments:
            self._rename(table, taken | {name for name, count in uses.items() if count > 1})


def _require_one_row_each(written: Columns) -> None:
    keys = [[key_of(name, cell) for cell in written[name].tolist()] for name in _KEYS if name in written]
    if len(set(zip(*keys, strict=True))) < len(keys[0]):
        cause = "It has several rows for one participant, session or file, so it gives no covariates"
        raise Refusal(f"{cause} (name it under `tables` to analyse it).")


def _contradicted(people: Columns, personal: Columns) -> set[str]:
    """The columns in which one person's sessions or scans differ from that person's row."""
    keys = [key_of("participant", name) for name in people["participant"]]
    own = {key_of("participant", name) for name in personal["participant"]}
    return {
        name
        for name in set(people) & set(personal)
        for key, general in zip(keys, people[name].tolist(), strict=True)
        if key in own and not is_missing(general)
        if any(cell != general and not is_missing(cell) for cell in personal[name].tolist())
    }


def _participant_flaws(inventory: Inventory, table: Columns, path: Path) -> list[str]:
    flaws = []
    if path.read_bytes().partition(b"\n")[0].count(b"\t") + 1 < len(table):
        flaws.append(f"Its first line does not part all the column names by tabs. They are read as {listing(table)}.")
    recorded = {key_of("participant", recording.keys["participant"]) for recording in inventory.study.recordings}
    if idle := [name for name in table["participant"] if name and key_of("participant", name) not in recorded]:
        flaws.append(f"It lists {listing(idle)}, who have no recording.")
    age = next((name for name in table if name.casefold() == "age"), "")
    ages = table.get(age, np.array([]))
    known_ages = ages[np.isfinite(ages)] if ages.dtype.kind == "f" else np.array([])
    if known_ages.size:
        if not known_ages.any():
            inventory.placeholders.add(age)
            flaws.append("Every age is 0, which stands for unknown. No age is put in the description.")
        elif known_ages.min() < 0 or known_ages.max() > 120 or (known_ages.min() == 0 and np.median(known_ages) > 5):
            flaws.append(
                f"Ages run from {known_ages.min():g} to {known_ages.max():g} years. Write n/a for an unknown one."
            )
    for name in (name for name, count in Counter(map(folded, table)).items() if count > 1):
        flaws.append(f"The columns {listing(column for column in table if folded(column) == name)} seem to be one.")
    if "included" in table:
        out = [name for name, cell in zip(table["participant"], table["included"], strict=True) if cell in (0, "no")]
        named = {name for rule in inventory.study.exclude for name in rule["where"].get("participant", ())}
        if out and not any("included" in rule["where"] for rule in inventory.study.exclude) and not named >= set(out):
            flaws.append(f"It marks {listing(out)} as not included. kr leaves out only those under `exclude`.")
    return flaws
