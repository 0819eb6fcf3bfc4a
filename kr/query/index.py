"""Each scope's view as one pyoxigraph default graph, in which every fact stands once.

A small view is loaded into memory. A large one is indexed on disk, and its result tables only as far as queries need
them. What one query has brought into the index stays there for the next.
"""

import json
import os
import shutil
from contextlib import closing, suppress
from pathlib import Path

import pyoxigraph as ox

from kr import digest
from kr.errors import Refusal
from kr.ontology.entailment import entailed_ontology, settle_threats
from kr.query.index_writer import Holdings, Writer, read_state
from kr.query.snapshot import cached
from kr.query.table_parts import Column, rows_named_in
from kr.query.view_graphs import View
from kr.store.log import Store

IN_MEMORY_TRIPLES = 50_000
# So few are indexed in the time that it takes to work out the needs of three queries.
ALL_AT_ONCE_TRIPLES = 150_000
_BAD_INDEX = (OSError, RuntimeError, ValueError, TypeError, AttributeError)


def open_view(store: Store, scope: str, query: str | None = None) -> ox.Store:
    """What a query in this scope sees: all of it or, for one of kr's own queries, enough to answer that."""
    return Reader().open(View.of(store, scope), query)


class Reader:
    """Opens views. The last one serves again while its content and files are the same. No query means all of a view."""

    def __init__(self) -> None:
        self._graph, self._holdings = ox.Store(), Holdings()
        self._state: bytes | None = None  # None for a view in memory
        self._files: list[tuple[str, int]] = []

    def open(self, view: View, query: str | None) -> ox.Store:
        graph = self.ready(view, query)
        return self.built(view, query) if graph is None else graph

    def ready(self, view: View, query: str | None) -> ox.Store | None:
        """The view, unless the index must first be built or added to."""
        if self._state is None and self._holdings.key == view.key:
            return self._graph
        if sum(graph.stored.triples for graph in view.graphs) <= IN_MEMORY_TRIPLES:
            return self._in_memory(view)
        with suppress(*_BAD_INDEX):
            if self._open_latest(view):
                columns, rows = _needs(view, self._holdings, query)
                if not self._holdings.lacking(columns) and not self._holdings.lacking_rows(rows):
                    return self._graph
        return None

    def built(self, view: View, query: str | None) -> ox.Store:
        """The view or, if `remove` or `forget` deletes its files meanwhile, the one that they leave."""
        try:
            return self._indexed(view, query)
        except Refusal:
            present = View.of(view.store, view.scope)
            if present.key == view.key:
                raise
        return self.open(present, query)

    def _indexed(self, view: View, query: str | None) -> ox.Store:
        from filelock import FileLock

        for afresh in (False, True):
            with suppress(*_BAD_INDEX):
                view.folder.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(view.folder.with_suffix(".lock")):
                    if afresh:
                        shutil.rmtree(view.folder, ignore_errors=True)
                    elif (graph := self.ready(view, query)) is not None:  # another process held the lock for this
                        return graph
                    with closing(Writer(view)) as writer:
                        writer.follow()
                        writer.take_in(*_needs(view, writer.holdings, query))
                        writer.publish()
                    if self._open_latest(view):
                        return self._graph
        return self._in_memory(view)  # a full or read-only disk has no room for an index

    def _open_latest(self, view: View) -> bool:
        """Whether the latest checkpoint is of this view."""
        state = read_state(view.folder)
        holdings = self._holdings if state == self._state else Holdings.decode(state)
        if holdings.key != view.key:
            return False
        checkpoint = view.folder / holdings.checkpoint
        files = _files_in(checkpoint)
        if (state, files) != (self._state, self._files):
            self._graph = ox.Store.read_only(str(checkpoint))
            self._holdings, self._state, self._files = holdings, state, files
        return True

    def _in_memory(self, view: View) -> ox.Store:
        def triples() -> bytes:
            blocks = (block for graph in view.graphs for block in graph.triples(view.store))
            return b"".join([entailed_ontology(), view.beside, *blocks])

        graph = ox.Store()
        text = cached(view.folder / "view", view.key, triples) if view.graphs else triples()
        graph.load(text, ox.RdfFormat.N_TRIPLES, lenient=True)
        settle_threats(graph)
        self._graph, self._holdings, self._state = graph, Holdings(view.key), None
        return graph


def _files_in(checkpoint: Path) -> list[tuple[str, int]]:
    with os.scandir(checkpoint) as files:
        return sorted((file.name, file.stat().st_mtime_ns) for file in files)


def _needs(view: View, holdings: Holdings, query: str | None) -> tuple[list[Column], list[str]]:
    """The columns and rows of the partial tables that the index must have for this query."""
    columns = [column for table in holdings.partial.values() for column in table.columns]
    if query is None or holdings.cells_in(holdings.lacking(columns)) <= ALL_AT_ONCE_TRIPLES:
        return columns, []

    def work_out() -> bytes:
        from kr.query.needs import needs_of

        needed, constants = needs_of(query, columns)
        places = [place for place, column in enumerate(columns) if column in needed]
        return digest.canonical([places, sorted(rows_named_in(" ".join(constants).encode()))])

    # A query that is asked again spares the parser. The short name keeps the number of files within 4,096.
    path = view.folder / "needs" / digest.of_bytes(query.encode())[:3]
    places, rows = json.loads(cached(path, digest.of_data([query, columns]), work_out))
    return [columns[place] for place in places], rows
