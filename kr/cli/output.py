"""Prints rows as an aligned table, CSV or JSON. Only the table rounds."""

import json
import math
import re
import sys
from typing import Any

from kr.cli.app import Format
from kr.rows import Rows
from kr.syntax.spreadsheet import write_csv
from kr.values.missing import is_missing

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _for_json(cell: Any) -> Any:
    if isinstance(cell, float) and math.isinf(cell):
        return "Infinity" if cell > 0 else "-Infinity"
    return None if is_missing(cell) else cell


def _for_table(cell: Any) -> str:
    if is_missing(cell):
        return ""
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return _CONTROL.sub(" ", str(cell))


def print_json(data: Any) -> None:
    print(json.dumps(data, ensure_ascii=False, default=str))


def show(rows: Rows, form: Format, hidden: tuple[str, ...] = ()) -> None:
    """`hidden` columns are too long for the table, and appear in the other formats only."""
    if form is Format.json:
        print_json([dict(zip(rows.columns, map(_for_json, row), strict=True)) for row in rows.rows])
    elif form is Format.csv:
        write_csv(sys.stdout, [rows.columns, *rows.rows])
    else:
        columns = []
        for index, name in enumerate(rows.columns):
            if name not in hidden:
                texts = [_for_table(cell) for cell in [name, *(row[index] for row in rows.rows)]]
                numeric = any(type(row[index]) in (int, float) for row in rows.rows)
                width = max(map(len, texts))
                columns.append([text.rjust(width) if numeric else text.ljust(width) for text in texts])
        print("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))
