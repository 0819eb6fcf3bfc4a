"""CSV and TSV tables."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from kr.errors import Refusal
from kr.values.packing import Columns

_MISSING = {"", "n/a", "na", "nan", "#n/a"}
_ALIASES = {"participant_id": "participant", "session_id": "session"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def read_table(path: Path, text: Collection[str] = (), known: Collection[str] = ()) -> Columns:
    """A table's columns. Those named in `text` stay text; others become numbers if all their cells are numbers.

    A heading that differs only in letter case from a name in `text` or `known` is read as that name.
    """
    try:
        content = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal("This is not UTF-8 text. Save it as CSV UTF-8.", file=str(path)) from None
    first = content.lstrip().partition("\n")[0]
    reader = csv.reader(io.StringIO(content), delimiter=max(",\t;", key=first.count))
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if any(cell.strip() for cell in row)]
    if len(rows) < 2:
        raise Refusal("A table needs a line of column names and at least one row.", file=str(path))
    names = {name.casefold(): name for name in (*known, *text)} | _ALIASES
    header = [names.get(name.casefold(), name) for name in rows[0][1]]
    if len(set(header)) < len(header) or not all(header):
        raise Refusal("Each column needs a name of its own.", file=str(path), line=rows[0][0])
    for line, row in rows[1:]:
        if len(row) != len(header):
            raise Refusal(f"This row has {len(row)} cells, and the header {len(header)}.", file=str(path), line=line)
    cells = zip(*(row for _, row in rows[1:]), strict=True)
    return {name: _typed(column, name in text) for name, column in zip(header, cells, strict=True)}


def _typed(column: tuple[str, ...], as_text: bool) -> np.ndarray:
    cells = [None if cell.casefold() in _MISSING else cell for cell in column]
    if as_text or not all(cell is None or _NUMBER.fullmatch(cell) for cell in cells):
        return np.array(cells, dtype=object)
    return np.array([np.nan if cell is None else float(cell) for cell in cells])
