"""The raw files that `--with-data` may send: unchanged, naming nobody, and without the rows of forgotten people."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kr import digest
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing
from kr.planning.study import SourceFile, Study
from kr.readers.identity import identifying_fields
from kr.readers.tables import read_table
from kr.reproduction.locate import locate, remembered
from kr.store.cache import Cache
from kr.store.erasure.tombstone import Tombstone
from kr.store.log import Store
from kr.store.record import RawFile, Record
from kr.syntax.spreadsheet import write_csv
from kr.values.packing import Columns, length
from kr.values.people import code_of, identifying_columns, is_distinct, possible_people_column


@dataclass
class RawData:
    """`paths` says where each of the `files` lies, by its hash."""

    files: list[RawFile]
    paths: dict[str, Path]


def shareable(
    record: Record,
    study: Study,
    needed: list[SourceFile],
    folders: list[Path],
    store: Store,
    workers: Workers,
    scratch: Path,
    allow_identifying: bool,
) -> RawData:
    """Find the `needed` files. A table that has a forgotten participant is copied into `scratch` without them."""
    sources, known = Sources(Cache(None)), remembered(store, record.commit.study)
    changed = locate(needed, folders or known, sources, workers, follow_links=bool(known))
    tombstones = [tombstone for tombstone in store.tombstones().values() if tombstone.is_of(record.commit)]
    # kr asks its user to delete the person's rows, so that edit cannot be held against a run from before it.
    forgotten_since = any(tombstone.time > record.commit.time for tombstone in tombstones)
    if refused := [file.path for file in changed if not (file.columns and forgotten_since)]:
        raise Refusal(f"Raw files have changed since the run: {listing(refused)}.")
    data, personal = RawData([], {}), []
    declared = (*study.design.sources, *study.design.measured, *study.design.factors)
    for file in (changed.get(file, file) for file in needed):
        sent, path = RawFile(file.path, file.sha256, file.size), sources.paths[file.sha256]
        if file.columns and file.frozen is None:
            table = read_table(path, declared)
            fields = identifying_columns(table, declared)
            if (kept := _without_forgotten(table, tombstones, study)) is not table:
                sent, path = _rewritten(file, kept, scratch)
        else:
            fields = [] if allow_identifying else identifying_fields(path)
        if fields and not allow_identifying:
            personal.append(f"{file.path} ({listing(fields)})")
        data.files.append(sent)
        data.paths[sent.sha256] = path
    if personal:
        raise Refusal(
            f"Headers or columns of these files identify people: {listing(personal, 5)}. Nothing was written. "
            "Clear those fields and run again or, if you may share them, add --allow-identifying."
        )
    return data


def _without_forgotten(table: Columns, tombstones: list[Tombstone], study: Study) -> Columns:
    """Without the rows that have their code in the column of people, or their name as a cell of any other."""
    design = study.design
    people = possible_people_column(table, design.factors)
    present = {recording.keys["participant"] for recording in study.recordings}

    def is_forgotten(code: str, column: str) -> bool:
        if column == people:
            return any(tombstone.knows_loosely(code) for tombstone in tombstones)
        return is_distinct(code) and any(tombstone.knows(code) for tombstone in tombstones)

    keep = np.ones(length(table), dtype=bool)
    for name, cells in table.items() if tombstones else ():
        if name == people or (cells.dtype == object and name not in (*design.factors, *design.measured)):
            codes = [code_of(cell) for cell in cells.tolist()]
            gone = {code for code in set(codes) - present if code and is_forgotten(code, name)}
            keep &= np.array([code not in gone for code in codes], dtype=bool)
    return table if keep.all() else {name: cells[keep] for name, cells in table.items()}


def _rewritten(file: SourceFile, table: Columns, scratch: Path) -> tuple[RawFile, Path]:
    """The table as text. A workbook becomes a CSV file, as its other sheets may have the person too."""
    is_text = file.path.lower().endswith((".csv", ".tsv", ".txt"))
    path = scratch / file.sha256
    with path.open("w", encoding="utf-8", newline="") as text:
        rows = zip(*(cells.tolist() for cells in table.values()), strict=True)
        write_csv(text, [table, *rows], "\t" if file.path.lower().endswith(".tsv") else ",")
    return RawFile(file.path if is_text else f"{file.path}.csv", digest.of_file(path), path.stat().st_size), path
