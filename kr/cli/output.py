"""Prints rows as an aligned table, CSV or JSON. Only the table rounds."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable
from itertools import chain
from types import NoneType
from typing import TYPE_CHECKING, Any

from kr.cli.app import Format
from kr.rows import Rows
from kr.syntax.spreadsheet import csv_field, write_csv
from kr.values.missing import is_missing

if TYPE_CHECKING:
    from kr.values.packing import Columns

Blocks = Iterable[list[list[Any]]]  # each has some rows, as a list of cells for each column
_ROWS_AT_ONCE = 20_000
_ROUNDED, _WHOLE_FROM = "%.4g", 1e4
_json = json.JSONEncoder(ensure_ascii=False, default=str).encode
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _for_json(cell: Any) -> str:
    if isinstance(cell, float) and math.isinf(cell):
        return _json("Infinity" if cell > 0 else "-Infinity")
    return "null" if is_missing(cell) else _json(cell)


def _for_table(cell: Any) -> str:
    if is_missing(cell):
        return ""
    if isinstance(cell, float):
        return f"{cell:.0f}" if _WHOLE_FROM <= abs(cell) < 1e9 else _ROUNDED % cell
    return _CONTROL.sub(" ", str(cell))


def print_json(data: Any) -> None:
    print(_json(data))


def show(rows: Rows, form: Format, hidden: tuple[str, ...] = ()) -> None:
    """`hidden` columns are too long for the table, and appear in the other formats only."""
    shown = [index for index, name in enumerate(rows.columns) if form is not Format.table or name not in hidden]
    starts = range(0, len(rows.rows), _ROWS_AT_ONCE)
    blocks = ([[row[index] for row in rows.rows[at : at + _ROWS_AT_ONCE]] for index in shown] for at in starts)
    _PRINTERS[form]([rows.columns[index] for index in shown], blocks)


def show_columns(columns: "Columns", form: Format) -> None:
    """As `show`, for a table that may be too large to hold as Python's numbers and texts."""
    starts = range(0, len(next(iter(columns.values()), ())), _ROWS_AT_ONCE)
    blocks = ([cells[at : at + _ROWS_AT_ONCE].tolist() for cells in columns.values()] for at in starts)
    _PRINTERS[form](list(columns), blocks)


def _spelt(cells: list[Any], spell: Callable[[Any], str], plain: str = "%r", below: float = math.inf) -> list[str]:
    """What `spell` makes of each cell. It is not asked twice, nor of a float `below` a size, which is just `plain`."""
    kinds = set(map(type, cells)) - {NoneType}
    if kinds == {float}:
        return [plain % cell if cell is not None and abs(cell) < below else spell(cell) for cell in cells]
    if kinds in ({str}, {int}, {bool}):
        texts = {cell: spell(cell) for cell in set(cells)}
        return list(map(texts.__getitem__, cells))
    return list(map(spell, cells))


def _print_table(names: list[str], blocks: Blocks) -> None:
    widths, is_numeric = [0] * len(names), [False] * len(names)
    waiting = []  # for the widths to be known; a block's column is one text, which takes a tenth of the memory
    for block in chain([[[name] for name in names]], blocks):
        columns = [_spelt(cells, _for_table, _ROUNDED, _WHOLE_FROM) for cells in block]
        for index, (cells, texts) in enumerate(zip(block, columns, strict=True)):
            widths[index] = max(widths[index], max(map(len, texts)))
            is_numeric[index] = is_numeric[index] or not {int, float}.isdisjoint(map(type, cells))
        waiting.append(["\n".join(texts) for texts in columns])
    line = "  ".join(f"%{width if right else -width}s" for width, right in zip(widths, is_numeric, strict=True))
    for joined in waiting:
        rows = zip(*(column.split("\n") for column in joined), strict=True)
        print("\n".join([(line % row).rstrip() for row in rows]))


def _print_csv(names: list[str], blocks: Blocks) -> None:
    write_csv(sys.stdout, [names])
    for block in blocks:
        rows = zip(*(_spelt(cells, csv_field) for cells in block), strict=True)
        print("\n".join([",".join(row) or '""' for row in rows]))  # readers skip an empty line


def _print_records(names: list[str], blocks: Blocks) -> None:
    record = "{" + ", ".join(f"{_json(name).replace('%', '%%')}: %s" for name in names) + "}"
    print(end="[")
    for index, block in enumerate(blocks):
        rows = zip(*(_spelt(cells, _for_json) for cells in block), strict=True)
        print(", " * bool(index), ", ".join([record % row for row in rows]), sep="", end="")
    print("]")


_PRINTERS = {Format.table: _print_table, Format.csv: _print_csv, Format.json: _print_records}
