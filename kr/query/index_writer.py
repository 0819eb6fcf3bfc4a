"""Changes a scope's index on disk: follows the store, and takes in the parts of result tables that queries need.

There is one writer, under a lock. Readers open immutable checkpoints, as opening a database beside its writer is
undefined.
"""

import json
import os
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from kr import digest
from kr.ontology.entailment import entailed_ontology, settle_threats
from kr.ontology.files import ontology_digest
from kr.progress import doing
from kr.query.snapshot import read_snapshot, write_snapshot
from kr.query.table_parts import Column, as_viewed, can_be_split, columns_of, rows_named_in, table_of, triples_in
from kr.query.view_graphs import View, ViewGraph
from kr.store.row_table import RowTable

_KEEP_CHECKPOINTS_S = 600
_BATCH_BYTES = 2**24  # the loader needs about six times this in memory
_BULK_BYTES = 2**20  # a bulk load is three times faster, but leaves files of its own, however few its triples
# These may repeat each other's facts. A run's IRIs are its own.
_SHARED_ROLES = ("description", "names", "registration")


@dataclass
class PartialTable:
    """A result table of which the index has only the `held` columns, and `rows` whole."""

    row_count: int
    columns: list[Column]
    held: list[Column] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)


@dataclass
class Holdings:
    """What the `checkpoint` holds of the view with this `key`: all of `graphs` but for the `partial` tables.

    `named` are the result rows that any of it has named. Those of partial tables are held.
    """

    key: str = ""
    checkpoint: str = ""
    graphs: list[dict[str, Any]] = field(default_factory=list)
    beside: str = ""
    partial: dict[str, PartialTable] = field(default_factory=dict)
    named: list[str] = field(default_factory=list)

    @classmethod
    def decode(cls, state: bytes) -> "Holdings":
        holdings = cls(**json.loads(state or b"{}"))
        for iri, fields in holdings.partial.items():
            table = holdings.partial[iri] = PartialTable(**fields)  # type: ignore[arg-type]
            table.columns, table.held = [*map(Column._make, table.columns)], [*map(Column._make, table.held)]
        return holdings

    def lacking(self, columns: Iterable[Column]) -> list[Column]:
        return [column for column in columns if column not in self.partial[column.table].held]

    def lacking_rows(self, rows: Iterable[str]) -> list[str]:
        return [row for row in rows if table_of(row) in self.partial and row not in self.partial[table_of(row)].rows]

    def cells_in(self, columns: Iterable[Column]) -> int:
        return sum(self.partial[column.table].row_count for column in columns)


def read_state(folder: Path) -> bytes:
    """The encoded holdings of the latest checkpoint. Empty if there is none for this ontology."""
    return read_snapshot(folder / "state.json", ontology_digest()) or b""


class Writer:
    """The caller holds the lock. If a writer does not get as far as `publish`, the next one starts afresh."""

    def __init__(self, view: View) -> None:
        self._view, self._unfinished = view, view.folder / "unfinished"
        self._tables: dict[str, ViewGraph] = {graph.stored.iri: graph for graph in filter(can_be_split, view.graphs)}
        for iri, count in Counter(graph.stored.iri for graph in view.graphs).items():
            if count > 1:  # a merge can bring a run twice
                self._tables.pop(iri, None)
        is_whole = (view.folder / "writer").is_dir() and not self._unfinished.exists()
        self.holdings = Holdings.decode(read_state(view.folder) if is_whole else b"")
        self._indexed = {*map(ViewGraph.from_plain, self.holdings.graphs)}
        if not self._is_worth_keeping(self._indexed):
            shutil.rmtree(view.folder / "writer", ignore_errors=True)
            self.holdings, self._indexed = Holdings(), set()
        view.folder.mkdir(parents=True, exist_ok=True)
        self._unfinished.touch()
        self._index = ox.Store(str(view.folder / "writer"))

    def _is_worth_keeping(self, indexed: set[ViewGraph]) -> bool:
        """Deleting a triple takes its text, and far longer than loading it."""
        partial = self.holdings.partial

        def held(graphs: set[ViewGraph]) -> int:
            stored = [graph.stored for graph in graphs]
            whole = sum(graph.triples for graph in stored if graph.iri not in partial)
            return whole + sum(
                self.holdings.cells_in(partial[graph.iri].held) for graph in stored if graph.iri in partial
            )

        gone = indexed.difference(self._view.graphs)
        is_readable = all(self._view.store.path_of(graph.stored).exists() for graph in gone)
        kept = {graph.stored.iri for graph in indexed - gone if graph.stored.role not in _SHARED_ROLES}
        is_twinned = any(graph.stored.iri in kept for graph in indexed.symmetric_difference(self._view.graphs))
        return bool(indexed) and is_readable and not is_twinned and held(gone) <= held(indexed) / 3

    def follow(self) -> None:
        """Take out what has left the view, and put in what is new, but for its result tables."""
        view, holdings, indexed = self._view, self.holdings, self._indexed
        if holdings.key == view.key:
            return
        new = [graph for graph in view.graphs if graph not in indexed]
        if indexed:
            self._replace_shared(indexed)
            for graph in indexed.difference(view.graphs):
                if graph.stored.role not in _SHARED_ROLES:
                    self._delete(self._held_triples(graph))
                    holdings.partial.pop(graph.stored.iri, None)
            new = [graph for graph in new if graph.stored.role not in _SHARED_ROLES]
        named = {*holdings.named, *rows_named_in(view.beside)}

        def triples() -> Iterator[bytes]:
            yield b"" if indexed else entailed_ontology() + view.beside
            for graph in new:
                if graph.stored.iri in self._tables:
                    table = self._table(graph)
                    holdings.partial[table.iri] = PartialTable(table.row_count, [*dict.fromkeys(columns_of(table))])
                    named.update(rows_named_in(" ".join(table.terms()).encode()))
                    continue
                for block in graph.triples(view.store):
                    named.update(row for row in rows_named_in(block) if table_of(row) != graph.stored.iri)
                    yield block

        self._load(triples(), sum(graph.stored.triples for graph in new if graph.stored.iri not in self._tables))
        settle_threats(self._index)
        holdings.key, holdings.beside, holdings.named = view.key, view.beside.decode(), sorted(named)
        holdings.graphs = json.loads(digest.canonical(view.graphs))

    def _replace_shared(self, indexed: set[ViewGraph]) -> None:
        def lines(graphs: Iterable[ViewGraph], beside: bytes) -> set[bytes]:
            shared = (graph for graph in graphs if graph.stored.role in _SHARED_ROLES)
            blocks = (block for graph in shared for block in graph.triples(self._view.store))
            return set(b"".join([beside, *blocks]).splitlines(keepends=True))

        before, after = lines(indexed, self.holdings.beside.encode()), lines(self._view.graphs, self._view.beside)
        if before - after:
            self._delete([b"".join(before - after - set(entailed_ontology().splitlines(keepends=True)))])
        added = b"".join(after - before)
        self._load([added])
        self.holdings.named += rows_named_in(added)

    def _held_triples(self, graph: ViewGraph) -> Iterator[bytes]:
        partial = self.holdings.partial.get(graph.stored.iri)
        if partial:
            return triples_in(self._table(graph), partial.held, partial.rows)
        return graph.triples(self._view.store)

    def _table(self, graph: ViewGraph) -> RowTable:
        return as_viewed(graph, self._view.store.table(graph.stored))

    def take_in(self, columns: Iterable[Column], rows: Iterable[str]) -> None:
        """Add these parts of the partial tables, and the rows that the rest of the view names."""
        holdings, columns = self.holdings, self.holdings.lacking(columns)
        wanted: dict[str, tuple[list[Column], list[str]]] = defaultdict(lambda: ([], []))
        for column in columns:
            wanted[column.table][0].append(column)
        for row in holdings.lacking_rows({*rows, *holdings.named}):
            wanted[table_of(row)][1].append(row)
        by_table = (triples_in(self._table(self._tables[iri]), *parts) for iri, parts in wanted.items())
        self._load(chain.from_iterable(by_table), holdings.cells_in(columns))
        for iri, (new_columns, new_rows) in wanted.items():
            table = holdings.partial[iri]
            table.held += new_columns
            table.rows += new_rows
            if not holdings.lacking(table.columns):
                del holdings.partial[iri]

    def _delete(self, blocks: Iterable[bytes]) -> None:
        for batch in _batches(blocks):
            self._index.update(f"DELETE DATA {{ {batch.decode()} }}")

    def _load(self, blocks: Iterable[bytes], triple_count: int | None = None) -> None:
        with doing("Indexing triples", triple_count) as task:
            for batch in _batches(blocks):
                load = self._index.bulk_load if len(batch) > _BULK_BYTES else self._index.load
                load(batch, ox.RdfFormat.N_TRIPLES, lenient=True)
                task.advance(batch.count(b"\n"))

    def publish(self) -> None:
        folder, holdings = self._view.folder, self.holdings
        if holdings.checkpoint:
            with suppress(OSError):  # its readers have from now on to finish
                os.utime(folder / holdings.checkpoint)
        holdings.checkpoint = os.urandom(16).hex()
        for old in folder.glob("?" * len(holdings.checkpoint) + "*"):
            if time.time() - old.stat().st_mtime > _KEEP_CHECKPOINTS_S:
                shutil.rmtree(old, ignore_errors=True)
        self._index.flush()
        self._index.backup(str(folder / holdings.checkpoint))
        write_snapshot(folder / "state.json", ontology_digest(), digest.canonical(holdings))
        self._unfinished.unlink()

    def close(self) -> None:
        """Before the lock is given up, whoever still refers to this writer."""
        del self._index


def _batches(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """No block is split, as a blank node is one only within a load."""
    batch = bytearray()
    for block in blocks:
        batch += block
        if len(batch) >= _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    if batch:
        yield bytes(batch)
