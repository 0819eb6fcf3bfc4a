"""What a study file points to: its recordings and its tables."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kr.annotation.dictionaries import age_heading, interpret
from kr.annotation.patterns import anchored
from kr.annotation.sidecars import Acquisition
from kr.annotation.vocabulary import Terms
from kr.engine.covariates import Covariates, key_of
from kr.engine.sources import Sources
from kr.errors import Refusal, listing, located, suggest
from kr.planning.study import RecordingEntry, SourceFile, Study
from kr.readers.bids.metadata import ColumnMeaning, Dataset, column_meanings, read_json
from kr.readers.tables import read_table
from kr.terms import IRI
from kr.values.packing import Columns
from kr.values.people import code_of, identifying_columns, people_column, people_in_table
from kr.values.recording import Event, Recording


@dataclass
class Inventory:
    """`outlines` has each recording that the study does not exclude, without its samples' values.

    `placeholders` are the participants' columns whose values only stand in for unknown ones. `meanings` has the
    data dictionary of each table of covariates, by the table's path, and `dataset` is a BIDS folder's description.
    """

    study: Study
    base: Path
    sources: Sources
    terms: Terms
    folders: list[Path] = field(default_factory=list)
    tables: dict[SourceFile, Columns] = field(default_factory=dict)
    region_files: dict[str, SourceFile] = field(default_factory=dict)
    outlines: dict[RecordingEntry, Recording] = field(default_factory=dict)
    trials: dict[RecordingEntry, list[Event]] = field(default_factory=dict)
    attributes: dict[RecordingEntry, dict[str, Any]] = field(default_factory=dict)
    acquisitions: dict[str, Acquisition] = field(default_factory=dict)
    dataset: Dataset | None = None
    meanings: dict[str, dict[str, ColumnMeaning]] = field(default_factory=dict)
    placeholders: set[str] = field(default_factory=set)
    read_results: dict[SourceFile, list[IRI]] = field(default_factory=dict)
    flaws: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    covariates: Covariates = field(init=False)

    def anchor(self, pattern: str) -> tuple[Path, str]:
        folder, within = anchored(self.base, pattern)
        if folder not in self.folders:
            self.folders.append(folder)
        return folder, within

    def file(self, folder: Path, path: str, role: str, probe: str = "") -> SourceFile:
        full = folder / path
        if not full.is_file():
            raise Refusal(
                f"There is no file '{path}' in {folder}. {suggest(full.name, (p.name for p in full.parent.glob('*')))}"
            )
        sha256, size = self.sources.identify(full)
        iri = self.study.iri.child("file", f"{role}:{probe}" if probe else role, path, sha256[:16])
        return SourceFile(iri, path, sha256, size, role, probe)

    def table(self, path: str, role: str, *at: str | int) -> SourceFile:
        with located("study", *at):
            file = self.file(*self.anchor(path), role)
        return self.read(file)

    def covariate_table(self, path: str, role: str, *at: str | int) -> SourceFile:
        """A table with its ages in years, read as its data dictionary says if it is a TSV file with one beside it."""
        with located("study", *at):
            folder, within = self.anchor(path)
            file = self.file(folder, within, role)
        dictionary = (folder / within).with_suffix(".json")
        if within.endswith(".tsv") and dictionary.is_file():
            self.meanings[file.path] = column_meanings(read_json(dictionary))
        written = self.without_identifying(read_table(folder / within, ["participant"]))
        if any(age_heading(other.columns) for other in self.study.covariates) and not age_heading(written):
            written = {name: cells for name, cells in written.items() if not name.casefold().startswith("age")}
        variables = self.study.declared.get("variables", {})
        interpretation = interpret(written, self.meanings.get(file.path, {}), variables)
        self.flaws += [f"{file.path}: {message}" for message in interpretation.flaws]
        file = replace(file, readings=tuple(reading for _, reading in sorted(interpretation.readings.items())))
        return self.read(file)

    def without_identifying(self, written: Columns) -> Columns:
        """A table as it was written, less the columns that no flaw may quote."""
        texts = {name: cells if cells.dtype == object else () for name, cells in written.items()}
        identifying = identifying_columns({"participant": ()} | texts, self.study.design.factors)
        return {name: cells for name, cells in written.items() if name not in identifying}

    def note_withheld(self, file: SourceFile) -> None:
        if withheld := self.sources.withheld[file.sha256]:
            self.flaws.append(
                f"{file.path}: These columns identify people, so kr left them out: {listing(withheld)}. "
                "If one does not, rename it."
            )

    def read(self, file: SourceFile) -> SourceFile:
        columns = self.sources.table(file, self.study)
        self.note_withheld(file)
        file = replace(file, columns=tuple(sorted(columns)))
        self.tables[file] = columns
        return file


def participants(inventory: Inventory) -> dict[str, str]:
    """Everyone whom a recording or a table names. Maps each one's key for joins to the first spelling of their name."""
    study = inventory.study
    names = [recording.keys["participant"] for recording in study.recordings]
    # In BIDS a participant is a folder: a row of participants.tsv without one is reported as a flaw.
    for file in (*study.table_files, *(() if "bids" in study.declared else study.covariates)):
        table = inventory.tables[file]
        if column := people_column(table, study.design.factors):
            names += filter(None, map(code_of, table[column].tolist()))
    design, named = study.design, set(names)
    for table in (inventory.tables[file] for file in study.table_files):
        if not people_column(table, design.factors):
            names += people_in_table(table, named, {*design.factors, *design.sources, *design.measured})
    by_key: dict[str, str] = {}
    for name in dict.fromkeys(names):
        by_key.setdefault(key_of("participant", name), name)
    return by_key
