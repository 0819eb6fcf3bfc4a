"""Rows as CSV that keeps every digit, and whose text a spreadsheet will not run."""

import csv
import re
from collections.abc import Iterable
from typing import Any, TextIO

from kr.values.missing import is_missing

_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\w.]*$))")  # also one that looks guarded, so that this can be undone


def _cell(cell: Any) -> Any:
    if isinstance(cell, str) and _FORMULA.match(cell):
        return f"'{cell}"
    return "" if is_missing(cell) else cell


def unguarded(cell: str) -> str:
    """The text that `write_csv` was given, without the apostrophe that keeps a spreadsheet from running it."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def write_csv(file: TextIO, rows: Iterable[Iterable[Any]], delimiter: str = ",") -> None:
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([_cell(cell) for cell in row] for row in rows)
