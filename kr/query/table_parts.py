"""Result tables as the index takes them in: a column or a row at a time."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from os.path import commonprefix
from typing import NamedTuple

from kr.ontology.entailment import with_superclasses
from kr.query.view_graphs import ViewGraph
from kr.store.row_table import RowTable
from kr.terms import DATA, RDF

_ROW = re.compile(rb"<(%s/run/[^/>]+/rows/[^>]+/\d{1,12})>" % re.escape(DATA).encode())
_NUMBER = '"0"^^<number>'


class Column(NamedTuple):
    """The triples with one predicate, or of one class, that a view makes of a table's stored predicate `source`.

    `predicate` is in N-Triples, and so is `start`, with which each object begins: for a constant, that is all of it.
    """

    table: str
    source: str
    predicate: str
    start: str


def rows_named_in(text: bytes) -> set[str]:
    return {row.decode() for row in set(_ROW.findall(text))}


def table_of(row: str) -> str:
    return row.rpartition("/")[0]


def can_be_split(graph: ViewGraph) -> bool:
    """Not the rows of format 1, which are stored as text."""
    return graph.stored.rows is not None and bool(rows_named_in(f"<{graph.stored.iri}/0>".encode()))


def columns_of(graph: ViewGraph, table: RowTable) -> tuple[list[Column], set[str]]:
    """The table's columns, and the rows that its cells name. Both are read from a row that has every value."""
    columns, named = [], set()
    for source in table.predicates:
        has_numbers = any(column.terms is None for column in table.columns_of([source]))
        terms = table.terms(source) | ({_NUMBER} if has_numbers else set())
        sample = with_superclasses(graph.shown("".join(f"<row> <{source}> {term} .\n" for term in terms).encode()))
        named |= rows_named_in(sample)
        objects = defaultdict(list)
        for line in sample.decode().split(" .\n")[:-1]:
            _, predicate, term = line.split(" ", 2)
            of_class = term if predicate == f"<{RDF.type}>" else None
            objects[predicate, of_class].append(_surely_spelt(term))
        for (predicate, _), starts in objects.items():
            columns.append(Column(table.iri, source, predicate, commonprefix(starts)))  # noqa: RUF071
    return columns, named


def _surely_spelt(term: str) -> str:
    """As much of its start as every spelling of the term has."""
    return term.partition("\\")[0] if term.endswith('"') or term.startswith("<") else term[0]


def column_triples(graph: ViewGraph, table: RowTable, columns: Collection[Column]) -> Iterator[bytes]:
    for column in columns:
        wanted = re.compile(rb"^\S+ %s.*\n" % re.escape(f"{column.predicate} {column.start}".encode()), re.MULTILINE)
        for block in map(graph.shown, table.triples([column.source])):
            yield b"".join(wanted.findall(with_superclasses(block) if column.source == RDF.type else block))


def row_triples(graph: ViewGraph, table: RowTable, rows: Collection[str]) -> Iterator[bytes]:
    if rows:
        import numpy as np

        is_chosen = np.isin(np.arange(table.row_count), [int(row.rpartition("/")[2]) for row in rows])
        yield from (with_superclasses(graph.shown(block)) for block in table.triples(rows=is_chosen))
