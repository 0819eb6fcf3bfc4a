"""Rows that are text, as format 1 and exports have them, as tables. The text is never held whole."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import compress, count, islice, repeat

import numpy as np

from kr.errors import Refusal
from kr.ontology.graph import double_literals
from kr.store.row_table import NO_VALUE, Column, RowTable
from kr.terms import DATA, IRI, RDF, XSD

_DOUBLE = f'"^^<{XSD.double}>'.encode()
_STATEMENT_BYTES, _COLUMN_BYTES = 40, 1000  # about what each takes of the memory, while its table is being made
_TYPE = f"<{RDF.type}>".encode()
_ROW = re.compile(rb"<(%s/run/[^/]+/(?:alt/)?rows/[^/]+/[^/]+)/(0|[1-9]\d{0,8})>" % re.escape(DATA.encode()))


class _Statements:
    """Those of one predicate: the row of each, and its object. Doubles are held as numbers until another term comes."""

    def __init__(self, predicate: IRI) -> None:
        self.predicate = predicate
        self.rows: list[np.ndarray] = []
        self.objects: list[np.ndarray] = []
        self.places: dict[bytes, int] = defaultdict(count(1).__next__)
        self.size = _COLUMN_BYTES + len(predicate)

    def add(self, rows: np.ndarray, objects: list[bytes]) -> None:
        numbers = None if self.places else _doubles(objects)
        if numbers is None and not self.places:
            self.objects = [self._placed(map(str.encode, double_literals(part.tolist()))) for part in self.objects]
        self.rows.append(rows)
        self.size += len(rows) * _STATEMENT_BYTES
        self.objects.append(self._placed(objects) if numbers is None else numbers)

    def _placed(self, objects: Iterable[bytes]) -> np.ndarray:
        known = len(self.places)
        places = np.fromiter(map(self.places.__getitem__, objects), np.uint32)
        self.size += sum(map(len, islice(reversed(self.places), len(self.places) - known)))
        return places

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
            is_left = cells[rows] != objects
            rows, objects = rows[is_left], objects[is_left]


def _doubles(objects: list[bytes]) -> np.ndarray | None:
    """None unless each is a double other than NaN, which among numbers would be no value."""
    if not all(map(bytes.endswith, objects, repeat(_DOUBLE))):
        return None
    try:
        numbers = np.array([float(written[1 : -len(_DOUBLE)]) for written in objects])
    except ValueError:
        return None
    return None if np.isnan(numbers).any() else numbers


class RowReader:
    """Gathers rows from N-Triples, or from lines with another `end`. That a row is of a class in `entailed` is dropped."""

    def __init__(self, end: str = " .\n", entailed: Collection[IRI] = ()) -> None:
        self.end, self.entailed = end.encode(), {f"<{kind}>".encode() for kind in entailed}
        self._tables: dict[bytes, dict[bytes, _Statements]] = {}

    @property
    def size(self) -> int:
        """In bytes, with each distinct term of a column counted once."""
        return sum(len(name) + statements.size for name, table in self._tables.items() for statements in table.values())

    def take(self, block: bytes) -> bytes:
        """Take the rows out of some whole lines, and return the other lines."""
        if b"/rows/" not in block:
            return block
        lines = block.split(self.end)[:-1]
        subjects, predicates, objects = zip(*map(bytes.split, lines, repeat(b" "), repeat(2)), strict=True)
        names, subject_places = _distinct(subjects)
        rows = [_ROW.fullmatch(name) for name in names]
        numbers = np.array([int(row[2]) if row else -1 for row in rows], np.int32)[subject_places]
        tables, table_places = _distinct(row[1] if row else b"" for row in rows)
        terms, term_places = _distinct(predicates)
        for key, group in _groups(table_places[subject_places] * len(terms) + term_places):
            table, predicate = tables[key // len(terms)], terms[key % len(terms)]
            if predicate == _TYPE:
                group = group[[objects[line] not in self.entailed for line in group.tolist()]]
            if table and len(group):
                by_predicate = self._tables.setdefault(table, {})
                statements = by_predicate.setdefault(predicate, _Statements(IRI(predicate[1:-1].decode())))
                statements.add(numbers[group], [*map(objects.__getitem__, group.tolist())])
        return self.end.join([*compress(lines, (numbers < 0).tolist()), b""])

    def tables(self) -> list[RowTable]:
        """All that was taken, after which the reader is empty."""
        return [_table(IRI(name.decode()), [*self._tables.pop(name).values()]) for name in list(self._tables)]


def _distinct(texts: Iterable[bytes]) -> tuple[list[bytes], np.ndarray]:
    """Each text once, and the place of each among those."""
    places: dict[bytes, int] = defaultdict(count().__next__)
    by_text = np.fromiter(map(places.__getitem__, texts), np.int64)
    return list(places), by_text


def _groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct key, with the places that have it."""
    in_order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[in_order], return_index=True)
    return zip(distinct.tolist(), np.split(in_order, starts[1:]), strict=True)


def _table(iri: IRI, by_predicate: list[_Statements]) -> RowTable:
    parts = [rows for statements in by_predicate for rows in statements.rows]
    row_count = max(int(rows.max()) for rows in parts) + 1
    require_dense(iri, row_count * sum(statements.column_count() for statements in by_predicate), sum(map(len, parts)))
    return RowTable(iri, row_count, [column for statements in by_predicate for column in statements.columns(row_count)])


def read_rows(iri: IRI, blocks: Iterable[bytes], end: str) -> RowTable:
    """The table `iri`, from its graph's blocks of whole lines, which each have this `end`."""
    reader = RowReader(end)
    for block in blocks:
        reader.take(block)
    return next((table for table in reader.tables() if table.iri == iri), RowTable(iri, 0, []))


def require_dense(iri: IRI, cell_count: int, triple_count: int) -> None:
    """A few lines of an edited export must not fill the memory with empty cells."""
    if cell_count > 10**6 + 100 * triple_count:
        raise Refusal(f"The record is damaged: <{iri}> claims far more cells than it has.")
