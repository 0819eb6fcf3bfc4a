"""Tables as bytes: a line of JSON, then each column's little-endian array. Equal tables give equal bytes."""

import json
from collections import defaultdict
from collections.abc import Sized
from itertools import count
from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np

from kr import digest

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, np.ndarray]
DTYPES: dict[str, Any] = {"double": "<f8", "integer": "<i8", "boolean": "?", "text": object}


def type_of(column: np.ndarray) -> str:
    return {"f": "double", "i": "integer", "u": "integer", "b": "boolean"}.get(column.dtype.kind, "text")


def columns_of(table: "pd.DataFrame | Columns") -> Columns:
    """Each column as doubles, integers, booleans, or text in which None is missing."""
    columns = {}
    for name in table:
        column = np.asarray(table[name])
        if type_of(column) == "text" and not set(map(type, cells := column.tolist())) <= {str, type(None)}:
            column = np.array([None if cell is None or cell != cell else str(cell) for cell in cells], dtype=object)
        elif type_of(column) == "double":
            column = np.where(np.isnan(column), np.nan, column)  # NaNs differ in their bits, which RDF cannot keep
        columns[str(name)] = column.astype(DTYPES[type_of(column)])
    return columns


def length(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def repeated(cell: Any, rows: int) -> np.ndarray:
    """A column that has one text throughout. np.full would make a copy of the text for each row."""
    column = np.empty(rows, dtype=object)
    column.fill(cell)
    return column


def row_cells(columns: Columns, row: int) -> dict[str, Any]:
    """One row's cells as plain Python values, without the empty ones."""
    cells = {name: column[row : row + 1].tolist()[0] for name, column in columns.items()}
    return {
        name: cell for name, cell in cells.items() if cell is not None and not (isinstance(cell, float) and isnan(cell))
    }


def encoded(column: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """A column's distinct cells, and the index of each row's cell among them."""
    cells = column.tolist()
    if cells and isinstance(cells[0], str) and cells[0] is cells[-1] and cells.count(cells[0]) == len(cells):
        return cells[:1], np.zeros(len(cells), "u1")  # as a recording's name is, and ten times quicker to see
    places: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, cells), np.uint32, len(cells))
    return list(places), codes.astype(_code_type(places), copy=False)


def _code_type(words: Sized) -> str:
    return "u1" if len(words) <= 256 else "<u4"


def pieces(columns: Columns) -> list[Any]:
    """What `pack` joins. The numbers are not copied."""
    layout, arrays = [], []
    for name, column in columns.items():
        words, array = encoded(column) if type_of(column) == "text" else (None, column)
        layout.append([name, type_of(column), words])
        arrays.append(np.ascontiguousarray(array))
    return [digest.canonical([length(columns), layout]), b"\n", *arrays]


def pack(columns: Columns) -> bytes:
    return b"".join(pieces(columns))


def unpack(packed: bytes) -> Columns:
    offset = packed.index(b"\n") + 1
    rows, layout = json.loads(packed[:offset])
    columns = {}
    for name, kind, words in layout:
        array = np.frombuffer(packed, _code_type(words) if kind == "text" else DTYPES[kind], rows, offset)
        offset += array.nbytes
        columns[name] = np.array(words, dtype=object)[array] if kind == "text" else array
    return columns


def stacked(parts: list[Columns]) -> Columns:
    """The rows of all `parts`. A column that a part lacks is missing there."""
    parts = [part for part in parts if length(part)] or parts
    examples = {name: column for part in parts for name, column in part.items()}

    def cells(part: Columns, name: str) -> np.ndarray:
        if name in part:
            return part[name]
        return np.full(length(part), None if type_of(examples[name]) == "text" else np.nan)

    return {name: np.concatenate([cells(part, name) for part in parts]) for name in examples}


def frame(columns: Columns) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)
