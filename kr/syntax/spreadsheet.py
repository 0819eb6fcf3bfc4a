"""Rows as CSV that keeps every digit, and whose text a spreadsheet will not run."""

import csv
import io
from collections.abc import Iterable
from typing import Any, TextIO

from kr.values.formulas import guarded
from kr.values.missing import is_missing


def _cell(cell: Any) -> Any:
    if isinstance(cell, str):
        cell = guarded(cell)
    return "" if is_missing(cell) else cell


def write_csv(file: TextIO, rows: Iterable[Iterable[Any]], delimiter: str = ",") -> None:
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([_cell(cell) for cell in row] for row in rows)


def csv_field(cell: Any) -> str:
    """One cell, as `write_csv` has it between two commas."""
    if is_missing(cell):
        return ""
    line = io.StringIO()
    write_csv(line, [[cell, ""]])
    return line.getvalue().removesuffix(",\n")
