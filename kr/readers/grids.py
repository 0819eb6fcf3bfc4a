"""A CSV, TSV or xlsx file as rows of text."""

import csv
import io
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice, repeat
from pathlib import Path
from typing import Any
from unicodedata import normalize

from kr.errors import Refusal
from kr.readers.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS, check_limit

Row = tuple[int, list[str]]
_BLANK = " \t\r\n\u00a0\u202f\u200b\ufeff"

_HEAD_ROWS = 100
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


@dataclass
class Grid:
    """The rows that are not empty, each with its line. A sheet has a name and no delimiter.

    In a long and regular file, `middle` holds by column the rows between the last of `rows` and the one before it.
    """

    rows: list[Row]
    delimiter: str = ""
    name: str = ""
    middle: list[list[str]] = field(default_factory=list)


def read_grids(path: Path, by_column: bool) -> list[Grid]:
    """One grid for a text file, and one for each visible sheet of a workbook. Accents are composed (NFC)."""
    check_limit(MAX_TABLE_BYTES, path.stat().st_size, "bytes")
    content = path.read_bytes()
    if content.startswith(b"PK\x03\x04"):
        return _sheets(content)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise Refusal("This is an old or password-protected Excel file. Save it as .xlsx or as CSV UTF-8.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Refusal("This is not UTF-8 text. Save it as CSV UTF-8.")
    return [_delimited(normalize("NFC", text.rstrip("\x1a")), by_column)]


def _split(text: str, delimiter: str, most: int | None = None) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    try:
        for row in islice(reader, most):
            cells = [cell.strip(_BLANK) for cell in row]
            if any(cells):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise Refusal(f"This row cannot be read; a quote may be left open ({error}).", line=line) from None
    return rows


def _regular(text: str, delimiter: str) -> Grid | None:
    """A fast path for a long file with no quotes, blanks or ragged rows: it is split by column. None for any other."""
    text = text.replace("\r\n", "\n").removesuffix("\n")
    if any(character in text for character in {*_BLANK, '"'} - {"\n", delimiter}):
        return None
    lines = text.split("\n")
    head, middle, gaps = lines[:_HEAD_ROWS], lines[_HEAD_ROWS:-1], lines[-1].count(delimiter)
    if not middle or not gaps or set(map(str.count, lines, repeat(delimiter))) != {gaps}:
        return None
    if not set(head).isdisjoint(middle) or not all(map(str.strip, lines, repeat(f"-–—={delimiter}"))):
        return None
    cells = delimiter.join(middle).split(delimiter)
    rows = [*_split("\n".join(head), delimiter), (len(lines), lines[-1].split(delimiter))]
    return Grid(rows, delimiter, middle=[cells[index :: gaps + 1] for index in range(gaps + 1)])


def _delimited(text: str, by_column: bool) -> Grid:
    def fit(delimiter: str) -> int:
        """How many rows have the commonest width. Decimal commas split every row but the header."""
        widths = Counter(len(cells) for _, cells in _split(text[:100_000], delimiter, 200) if len(cells) > 1)
        return max(widths.values(), default=0)

    text = re.sub(r'\A"?sep=."?(?=[\r\n])', "", text)
    delimiter = max("\t;,|", key=fit)
    if by_column and (grid := _regular(text, delimiter)):
        return grid
    rows = _split(text, delimiter)
    if text.count('"') % 2:
        for line, cells in rows:
            if "\n" in "".join(cells):
                raise Refusal("A quote is left open here, and would swallow the rows below it.", line=line)
    if rows and delimiter == "\t":
        header = rows[0][1]
        widths = {len(cells) for _, cells in rows}
        typed_by_hand = widths == {1} or (len(header) > 1 and ("  " in "".join(header) or len(widths) > 1))
        words = [(line, " ".join(cells).split()) for line, cells in rows] if typed_by_hand else []
        if len({len(cells) for _, cells in words}) == 1:
            rows = words
    return Grid(rows, delimiter)


def _sheets(content: bytes) -> list[Grid]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_limit(MAX_TABLE_BYTES, sum(member.file_size for member in archive.infolist()), "bytes when unpacked")
        with warnings.catch_warnings(action="ignore"):
            values, formulas = (load_workbook(io.BytesIO(content), True, data_only=flag) for flag in (True, False))
            visible = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
            return [Grid(_rows(sheet, formulas[sheet.title]), name=sheet.title) for sheet in visible]
    except Refusal:
        raise
    except Exception as error:  # openpyxl raises all manner of errors on a damaged file
        raise Refusal(f"It cannot be read as an .xlsx workbook ({error}). Save it as .xlsx or CSV UTF-8.") from error


def _rows(values: Any, formulas: Any) -> list[Row]:
    values.reset_dimensions()  # a sheet's own claim is often wrong
    formulas.reset_dimensions()
    rows, count = [], 0
    for line, (row, typed) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        count += len(row) + 1
        check_limit(MAX_TABLE_CELLS, count, "cells or more")
        for cell, source in zip(row, typed, strict=True):
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                cause = f"The formula in {source.coordinate} has no saved value. Open the workbook and save it again."
                raise Refusal(cause, line=line)
        cells = [_shown(cell) for cell in row]
        if any(cells):
            rows.append((line, cells))
    _spread_merged(values, rows)
    return rows


def _spread_merged(sheet: Any, rows: list[Row]) -> None:
    """Give a merged cell's value to each cell that it covers. A title or a note, which starts its row, is not widened."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:  # a sheet that is streamed does not list its merged cells
        areas = _MERGED.findall(source.read())
    lines, count = [line for line, _ in rows], 0
    for left, top, right, bottom in sorted(range_boundaries(area.decode()) for area in areas):
        covered = rows[bisect_left(lines, top) : bisect_right(lines, bottom)]
        first = covered[0][1] if covered and covered[0][0] == top else []
        if value := "".join(first[left - 1 : left]):
            last = right if any(first[: left - 1]) else left
            count += len(covered) * (last - left + 1)
            check_limit(MAX_TABLE_CELLS, count, "cells or more")
            for _, cells in covered:
                cells += [""] * (last - len(cells))
                cells[left - 1 : last] = [value] * (last - left + 1)


def _shown(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float) and float(value).is_integer():
        padded = re.fullmatch("0+", cell.number_format)  # how a spreadsheet shows 7 as 007
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return "" if value is None else normalize("NFC", str(value)).strip(_BLANK).removesuffix(" 00:00:00")
