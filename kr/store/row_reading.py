"""Rows that are N-Quads text, as format 1 and exports have them, as a table. The text is never held whole."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, repeat

import numpy as np

from kr.errors import Refusal
from kr.ontology.graph import double_literals
from kr.store.row_table import NO_VALUE, Column, RowTable
from kr.terms import IRI, XSD

_DOUBLE = f'"^^<{XSD.double}>'.encode()
_NO_ROW = -1


class _Statements:
    """Those of one predicate: the row of each, and its object. Doubles are held as numbers until another term comes."""

    def __init__(self, predicate: IRI) -> None:
        self.predicate = predicate
        self.rows: list[np.ndarray] = []
        self.objects: list[np.ndarray] = []
        self.places: dict[bytes, int] = defaultdict(count(1).__next__)

    def add(self, rows: np.ndarray, objects: list[bytes]) -> None:
        numbers = None if self.places else _doubles(objects)
        if numbers is None and not self.places:
            self.objects = [self._placed(map(str.encode, double_literals(part.tolist()))) for part in self.objects]
        self.rows.append(rows)
        self.objects.append(self._placed(objects) if numbers is None else numbers)

    def _placed(self, objects: Iterable[bytes]) -> np.ndarray:
        return np.fromiter(map(self.places.__getitem__, objects), np.uint32)

    def column_count(self) -> int:
        """The most values that any row has."""
        return int(np.unique(np.concatenate(self.rows), return_counts=True)[1].max())

    def columns(self, row_count: int) -> Iterator[Column]:
        rows, objects = np.concatenate(self.rows), np.concatenate(self.objects)
        terms = [NO_VALUE, *map(bytes.decode, self.places)]
        while len(rows):
            _, first = np.unique(rows, return_index=True)
            cells = np.full(row_count, 0 if self.places else np.nan, objects.dtype)
            cells[rows[first]] = objects[first]
            if self.places:
                yield Column.of_terms(self.predicate, terms, cells)
            else:
                yield Column.of_numbers(self.predicate, cells)
            rows, objects = np.delete(rows, first), np.delete(objects, first)


def _doubles(objects: list[bytes]) -> np.ndarray | None:
    """None unless each is a double other than NaN, which among numbers would be no value."""
    if not all(map(bytes.endswith, objects, repeat(_DOUBLE))):
        return None
    try:
        numbers = np.array([float(written[1 : -len(_DOUBLE)]) for written in objects])
    except ValueError:
        return None
    return None if np.isnan(numbers).any() else numbers


def read_rows(iri: IRI, blocks: Iterable[bytes], end: str) -> RowTable:
    """The table `iri`, from blocks of whole lines that each have this `end`. Lines about anything else are left out."""
    row_iri = re.compile(re.escape(f"<{iri}/".encode()) + rb"(0|[1-9]\d{0,8})>")
    by_predicate: dict[bytes, _Statements] = {}
    line_count = row_count = 0
    for block in filter(None, blocks):
        lines = block.split(end.encode())[:-1]
        subjects, predicates, objects = zip(*map(bytes.split, lines, repeat(b" "), repeat(2)), strict=True)
        numbers = {name: int(row[1]) if (row := row_iri.fullmatch(name)) else _NO_ROW for name in set(subjects)}
        rows = np.fromiter(map(numbers.__getitem__, subjects), np.int32)
        places: dict[bytes, int] = defaultdict(count().__next__)
        predicate_places = np.fromiter(map(places.__getitem__, predicates), np.int32)
        in_order = np.argsort(predicate_places, kind="stable")
        groups = np.split(in_order, np.bincount(predicate_places).cumsum()[:-1])
        for predicate, group in zip(places, groups, strict=True):
            if len(of_rows := group[rows[group] != _NO_ROW]):
                statements = by_predicate.setdefault(predicate, _Statements(IRI(predicate[1:-1].decode())))
                statements.add(rows[of_rows], [*map(objects.__getitem__, of_rows.tolist())])
        line_count, row_count = line_count + len(lines), max(row_count, int(rows.max()) + 1)
    require_dense(iri, row_count * sum(statements.column_count() for statements in by_predicate.values()), line_count)
    columns: list[Column] = []
    for predicate in list(by_predicate):
        columns += by_predicate.pop(predicate).columns(row_count)
    return RowTable(iri, row_count, columns)


def require_dense(iri: IRI, cell_count: int, triple_count: int) -> None:
    """A few lines of an edited export must not fill the memory with empty cells."""
    if cell_count > 10**6 + 100 * triple_count:
        raise Refusal(f"The record is damaged: <{iri}> claims far more cells than it has.")
