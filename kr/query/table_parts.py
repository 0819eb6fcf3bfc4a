"""Result tables as the index takes them in: a column or a row at a time."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import compress
from os.path import commonprefix
from typing import NamedTuple

from kr.ontology.entailment import with_superclasses
from kr.query.view_graphs import ViewGraph
from kr.store import row_table
from kr.store.row_table import RowTable
from kr.terms import DATA, IRI, RDF

_ROW = re.compile(rb"<(%s/run/[^/>]+/rows/[^>]+/\d{1,12})>" % re.escape(DATA).encode())


class Column(NamedTuple):
    """What the index knows of a table's column without its cells.

    `predicate` is in N-Triples, and so is `start`, with which each object begins: for a constant, that is all of it.
    If it `is_full`, each row is known to have a value.
    """

    table: str
    predicate: str
    start: str
    is_full: bool


def rows_named_in(text: bytes) -> set[str]:
    return {row.decode() for row in set(_ROW.findall(text))}


def table_of(row: str) -> str:
    return row.rpartition("/")[0]


def can_be_split(graph: ViewGraph) -> bool:
    """Not the rows of format 1, which are stored as text."""
    return graph.stored.rows is not None and bool(rows_named_in(f"<{graph.stored.iri}/0>".encode()))


def as_viewed(graph: ViewGraph, table: RowTable) -> RowTable:
    """The table with the triples that the view makes of it, and a column for each class."""
    return replace(table, columns=[viewed for column in table.columns for viewed in _viewed(graph, column)])


def _viewed(graph: ViewGraph, column: row_table.Column) -> list[row_table.Column]:
    """A view changes a table's triples each by itself, so it is enough to put one of each term through it."""
    if column.terms is None:
        return [column]
    samples = "".join(f"<{place}> <{column.predicate}> {term} .\n" for place, term in enumerate(column.terms) if term)
    made: dict[tuple[IRI, str | None], list[str]] = {}
    for line in with_superclasses(graph.shown(samples.encode())).decode().split(" .\n")[:-1]:
        place, written, term = line.split(" ", 2)
        predicate = IRI(written[1:-1])
        key = predicate, term if predicate == RDF.type else None
        if key not in made:
            made[key] = [row_table.NO_VALUE] * len(column.terms)
        made[key][int(place[1:-1])] = term
    return [row_table.Column(predicate, column.cells, terms) for (predicate, _), terms in made.items()]


def columns_of(table: RowTable) -> list[Column]:
    """In the table's order. Those that are alike go into the index together."""

    def outline(terms: list[str] | None) -> tuple[str, bool]:
        if terms is None:
            return '"', False
        return commonprefix([_surely_spelt(term) for term in terms if term]), all(terms)  # noqa: RUF071

    return [Column(table.iri, f"<{column.predicate}>", *outline(column.terms)) for column in table.columns]


def _surely_spelt(term: str) -> str:
    """As much of its start as every spelling of the term has."""
    return term.partition("\\")[0] if term.endswith('"') or term.startswith("<") else term[0]


def triples_in(table: RowTable, columns: Collection[Column], rows: Collection[str]) -> Iterator[bytes]:
    """Those in any of these columns or rows."""
    present = columns_of(table)
    if not set(columns) <= set(present):
        raise ValueError("The index was made of other columns.")
    chosen = compress(table.columns, (column in columns for column in present))
    yield from replace(table, columns=list(chosen)).triples()
    if rows:
        import numpy as np

        yield from table.triples(rows=np.isin(np.arange(table.row_count), [int(IRI(row).leaf) for row in rows]))
