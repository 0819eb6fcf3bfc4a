"""Reads a table back from its rows' N-Quads, a block at a time, so that a large one is never whole as text."""

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import native
from kr.store.rows import cell_of
from kr.terms import IRI, RDF, XSD

if TYPE_CHECKING:
    from kr.values.packing import Columns

_DOUBLE = f'"^^<{XSD.double}>'.encode()
_ROW_NUMBER_BYTES = 24


def objects_of(block: bytes, graph: IRI, predicate: str) -> tuple[list[int], list[bytes]]:
    """The numbers of the rows that have `predicate` in a block of whole lines, and its objects as they are written."""
    # Splitting at a fixed text is many times faster than parsing each line. If a user's text holds it too, what
    # stands before it is not a row's IRI at the start of a line.
    pieces = block.split(f"> <{predicate}> ".encode())
    stem, ending = f"<{graph}/".encode(), len(f" <{graph}> .".encode())
    reach = len(stem) + _ROW_NUMBER_BYTES
    subjects = [piece[-reach:].rpartition(b"\n")[2] for piece in pieces[:-1]]
    numbers = [subject.removeprefix(stem) for subject in subjects]
    are_whole = all(len(subject) < reach and subject.startswith(stem) for subject in subjects)
    if not are_whole or not all(map(bytes.isdigit, numbers)):
        return _objects_by_line(block, graph, predicate)
    return list(map(int, numbers)), [piece[: piece.index(b"\n") - ending] for piece in pieces[1:]]


def _objects_by_line(block: bytes, graph: IRI, predicate: str) -> tuple[list[int], list[bytes]]:
    start, middle, end = (re.escape(text.encode()) for text in (f"<{graph}/", f"> <{predicate}> ", f" <{graph}> ."))
    lines = re.findall(b"(?m)^" + start + rb"(\d+)" + middle + b"(.*)" + end + b"$", block)
    return [int(number) for number, _ in lines], [written for _, written in lines]


def values_of(objects: list[bytes]) -> dict[bytes, Any]:
    """Each distinct object as a Python value."""
    distinct = list(set(objects))
    triples = b"".join(b"<x:> <x:> %s .\n" % written for written in distinct)
    parsed = ox.parse(triples, ox.RdfFormat.N_TRIPLES, lenient=True)
    return dict(zip(distinct, (native(triple.object) for triple in parsed), strict=True))


def _cells(objects: list[bytes], kind: str, catalogue: Catalogue) -> list[Any]:
    if kind == "double" and all(written.endswith(_DOUBLE) for written in objects):
        return [float(written[1 : -len(_DOUBLE)]) for written in objects]
    values = values_of(objects)
    if kind == "text":
        values = {written: cell_of(value, catalogue) for written, value in values.items()}
    return [values[written] for written in objects]


def read_rows(graph: IRI, blocks: Iterable[bytes], layout: str, rows: int, catalogue: Catalogue) -> "Columns":
    """The table that `write_rows` wrote. `layout` is the output's JSON list of each column's name, property and type."""
    import numpy as np

    from kr.values.packing import DTYPES

    stated, present, lines = json.loads(layout), set(), 0
    parts: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in stated]
    for block in blocks:
        present.update(objects_of(block, graph, RDF.type)[0])
        lines += block.count(b"\n")
        for (name, term, kind), column_parts in zip(stated, parts, strict=True):
            numbers, objects = objects_of(block, graph, term)
            try:
                cells = np.array(_cells(objects, kind, catalogue), dtype=DTYPES[kind])
            except (TypeError, ValueError, SyntaxError):
                raise _not_all(kind, name, graph) from None
            if numbers:
                column_parts.append((np.array(numbers), cells))
    if rows != len(present):
        raise Refusal(f"The record is damaged: <{graph}> should have {rows} rows, and has {len(present)}.")
    if rows * len(stated) > 10**6 + 100 * lines:
        raise Refusal(f"The record is damaged: <{graph}> claims far more cells than it has.")
    columns = {}
    for (name, _, kind), column_parts in zip(stated, parts, strict=True):
        if kind == "integer" and sum(len(numbers) for numbers, _ in column_parts) < rows:
            raise _not_all(kind, name, graph)
        column = columns[name] = np.full(rows, {"double": np.nan, "text": None}.get(kind, 0), dtype=DTYPES[kind])
        while column_parts:
            row_numbers, cells = column_parts.pop()
            column[row_numbers] = cells
    return columns


def _not_all(kind: str, column: str, graph: IRI) -> Refusal:
    return Refusal(f"The record is damaged: column '{column}' of <{graph}> is not all {kind}.")
