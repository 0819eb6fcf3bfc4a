"""A result table as columns of RDF values. Its triples are a view, which is written from these when it is asked for.

Loading a table and writing its triples need no NumPy, so an export or a query does not wait for it.
"""

import json
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import isnan
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from kr.errors import Refusal
from kr.ontology.graph import double_literals, native
from kr.terms import IRI, XSD

if TYPE_CHECKING:
    import numpy as np

NO_VALUE = ""
_ROWS_AT_ONCE = 1000
_DOUBLES, _INTEGERS, _CODES = "d", "q", ("B", "H", "I")  # as `array` and NumPy both call them


@dataclass(frozen=True)
class Column:
    """One value of a predicate for each row: integers, doubles in which NaN is no value, or places among `terms`.

    `terms` are distinct, and in N-Triples. Each is some row's, so nothing is left of a row that was taken out.
    """

    predicate: IRI
    cells: array
    terms: list[str] | None = None

    @classmethod
    def of_numbers(cls, predicate: IRI, numbers: "np.ndarray") -> "Column":
        code = _DOUBLES if numbers.dtype.kind == "f" else _INTEGERS
        return cls(predicate, array(code, numbers.astype(code, copy=False).tobytes()))

    @classmethod
    def of_terms(cls, predicate: IRI, terms: Sequence[str], places: "np.ndarray") -> "Column":
        """Row i has `terms[places[i]]`. The terms may repeat, and need not all be used."""
        import numpy as np

        is_used = np.bincount(places, minlength=len(terms)).astype(bool).tolist()
        kept = {term: place for place, term in enumerate(dict.fromkeys(compress(terms, is_used)))}
        code = _CODES[(len(kept) > 2**8) + (len(kept) > 2**16)]
        new_places = np.array([kept.get(term, 0) for term in terms], code)[places]
        return cls(predicate, array(code, new_places.tobytes()), list(kept))

    @classmethod
    def constant(cls, predicate: IRI, term: str, row_count: int) -> "Column":
        return cls(predicate, array(_CODES[0], bytes(row_count)), [term])

    @property
    def is_constant(self) -> bool:
        return self.terms is not None and len(self.terms) == 1

    def as_array(self) -> "np.ndarray":
        import numpy as np

        return np.frombuffer(self.cells, self.cells.typecode)

    def values(self) -> list[Any]:
        """Its terms as Python values, with None for no value."""
        terms = self.terms or []
        literals = "".join(f"<x:> <x:> {term} .\n" for term in terms if term[:1] not in (NO_VALUE, "<"))
        parsed = (native(triple.object) for triple in ox.parse(literals, ox.RdfFormat.N_TRIPLES, lenient=True))
        return [IRI(term[1:-1]) if term[:1] == "<" else next(parsed) if term else None for term in terms]

    def distinct(self) -> tuple[list[Any], "np.ndarray"]:
        """Its distinct values, with None for no value, and the place of each row's among them."""
        import numpy as np

        if self.terms is not None:
            return self.values(), self.as_array()
        numbers, places = np.unique(self.as_array(), return_inverse=True)
        return [None if isnan(number) else number for number in numbers.tolist()], places

    def where(self, test: Callable[[Any], Any]) -> "np.ndarray":
        """Which rows have a value that passes the test. Each distinct value is tested once."""
        import numpy as np

        values, places = self.distinct()
        return np.array([value is not None and bool(test(value)) for value in values], bool)[places]

    def having(self, terms: Collection[str] | None = None) -> "np.ndarray":
        """Which rows have one of these terms or, by default, any value. A number is no term."""
        import numpy as np

        if self.terms is None:
            return ~np.isnan(self.as_array()) & (terms is None)
        matches = [term != NO_VALUE and (terms is None or term in terms) for term in self.terms]
        return np.array(matches, bool)[self.as_array()]

    def taken(self, rows: "np.ndarray") -> "Column":
        if self.terms is None:
            return self.of_numbers(self.predicate, self.as_array()[rows])
        return self.of_terms(self.predicate, self.terms, self.as_array()[rows])

    def writer(self, end: str) -> Callable[[Iterable[Any]], Iterable[str]]:
        """Gives what follows the subject in the line of each of some cells, and nothing for one without a value."""
        start = f" <{self.predicate}> "
        if self.terms is not None:
            statements = [term and f"{start}{term}{end}" for term in self.terms]
            return lambda places: map(statements.__getitem__, places)
        if self.cells.typecode == _INTEGERS:
            return lambda numbers: [f'{start}"{number}"^^<{XSD.integer}>{end}' for number in numbers]
        (missing,) = double_literals([float("nan")], start, end)
        return lambda numbers: ["" if text == missing else text for text in double_literals(numbers, start, end)]


@dataclass(frozen=True)
class RowTable:
    """Row i is `iri`/i. Where a row has several values of a predicate, so many columns have that predicate."""

    iri: IRI
    row_count: int
    columns: list[Column]

    @property
    def predicates(self) -> list[IRI]:
        return list(dict.fromkeys(column.predicate for column in self.columns))

    def columns_of(self, predicates: Collection[str]) -> list[Column]:
        return [column for column in self.columns if column.predicate in predicates]

    def terms(self) -> set[str]:
        """The distinct terms of all columns."""
        return {term for column in self.columns for term in column.terms or ()} - {NO_VALUE}

    def any_of(self, masks: Iterable["np.ndarray"]) -> "np.ndarray":
        import numpy as np

        rows = np.zeros(self.row_count, bool)
        for mask in masks:
            rows |= mask
        return rows

    def having(self, predicate: str, terms: Collection[str] | None = None) -> "np.ndarray":
        """Which rows have one of these terms or, by default, any value."""
        return self.any_of(column.having(terms) for column in self.columns_of([predicate]))

    def count(self) -> int:
        """How many triples there are."""
        return sum(int(column.having().sum()) for column in self.columns)

    def triples(self, rows: "np.ndarray | None" = None, end: str = " .\n") -> Iterator[bytes]:
        """N-Triples of all rows or of a mask's, in blocks of whole rows. With the `end` of a graph's lines, N-Quads."""
        writers = [column.writer(end) for column in self.columns]
        chosen = range(self.row_count) if rows is None else rows.nonzero()[0].tolist()
        for start in range(0, len(chosen) if writers else 0, _ROWS_AT_ONCE):
            numbers = chosen[start : start + _ROWS_AT_ONCE]
            cells = (map(column.cells.__getitem__, numbers) for column in self.columns)
            statements = (write(column_cells) for write, column_cells in zip(writers, cells, strict=True))
            by_row = zip(numbers, zip(*statements, strict=True), strict=True)
            yield "".join([f"<{self.iri}/{number}>".join(["", *filter(None, row)]) for number, row in by_row]).encode()

    def taken(self, rows: "np.ndarray") -> "RowTable":
        """These rows alone, numbered anew, and without the columns in which they have no value."""
        columns = (column.taken(rows) for column in self.columns)
        return RowTable(self.iri, int(rows.sum()), [column for column in columns if column.having().any()])

    def moved(self, old: str, new: str) -> "RowTable":
        """The same, but that the IRI `old`, and each IRI under it, begins with `new` instead."""

        def moved_term(term: str) -> str:
            return f"<{new}{term[len(old) + 1 :]}" if term.startswith((f"<{old}/", f"<{old}>")) else term

        columns = [replace(column, terms=column.terms and [*map(moved_term, column.terms)]) for column in self.columns]
        return replace(self, columns=columns)

    def pack(self) -> bytes:
        """A line of JSON, then the cells of each column that is not constant."""
        layout = [[column.predicate, column.cells.typecode, column.terms] for column in self.columns]
        head = json.dumps([self.row_count, layout], ensure_ascii=False, separators=(",", ":")).encode()
        return b"".join([head, b"\n", *(column.cells for column in self.columns if not column.is_constant)])

    @classmethod
    def unpack(cls, iri: IRI, row_count: int, packed: bytes) -> "RowTable":
        """The table that `pack` gave, which must have so many rows."""
        try:
            return cls(iri, row_count, list(_unpacked_columns(packed, row_count)))
        except (ValueError, TypeError, RecursionError):
            raise Refusal(f"The record is damaged: the rows of <{iri}> cannot be read.") from None


def _unpacked_columns(packed: bytes, row_count: int) -> Iterator[Column]:
    offset = packed.index(b"\n") + 1
    stated_count, layout = json.loads(packed[:offset])
    if stated_count != row_count:
        raise ValueError("another number of rows")
    for predicate, code, terms in layout:
        if code not in ((_DOUBLES, _INTEGERS) if terms is None else _CODES) or "\n" in "".join(terms or ()):
            raise ValueError("no column")
        if terms and len(terms) == 1:
            yield Column.constant(IRI(predicate), terms[0], row_count)
            continue
        cells = array(code)
        cells.frombytes(memoryview(packed)[offset : offset + row_count * cells.itemsize])
        offset += row_count * cells.itemsize
        if len(cells) != row_count or (terms is not None and max(cells) >= len(terms)):
            raise ValueError("cells are missing, or have no term")
        yield Column(IRI(predicate), cells, terms)
    if offset != len(packed):
        raise ValueError("more than its columns")
