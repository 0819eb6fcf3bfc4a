"""Turns columns of text into numbers, in whichever notation the table uses."""

import re
from collections.abc import Collection, Sequence
from itertools import product

import numpy as np

from kr.errors import Refusal
from kr.values.packing import Columns

Cells = Sequence[str | None]

_MISSING = {
    "".join(letters)
    for word in ("", "n/a", "na", "nan", "#n/a", "n.a.", "<na>")
    for letters in product(*zip(word, word.upper(), strict=True))
}
_NO_NUMBER = {"-", "--", "–", "—", ".", "?", "null", "none", "missing", "#null!", "#div/0!", "#value!", "#num!"}
_SPELLING = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "’": " ", "'": " "})
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_NOTATIONS = {
    mark: re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}


def typed_columns(
    columns: dict[str, Sequence[str]], lines: list[int], text: Collection[str], delimiter: str, strict: bool
) -> Columns:
    """Each column as floats if all its cells are numbers, and otherwise as text. Columns named in `text` stay text.

    `lines` has each row's line in the file, for messages. `strict` refuses a stray word in a column of numbers.
    """
    cells = {name: _present(column) for name, column in columns.items()}
    numeric = {name: column for name, column in cells.items() if name not in text and not _holds_codes(column)}
    simple = {name for name, column in numeric.items() if all(map(_PLAIN.fullmatch, filter(None, column)))}
    numeric = {name: column if name in simple else _normalised(column) for name, column in numeric.items()}
    marks = {name: _decimal_marks(column, name in simple) for name, column in numeric.items()}
    proven = {fitting for fitting in marks.values() if len(fitting) == 1}
    table: Columns = {}
    for name, column in cells.items():
        if marks.get(name):
            mark = marks[name]
            if len(mark) > 1:
                mark = _choose_mark(name, numeric[name], lines, proven, delimiter, strict)
            plain = str.maketrans({" ": "", ".": "", ",": ""} | {mark: "."})
            texts = (
                numeric[name]
                if name in simple and mark == "."
                else [cell and cell.translate(plain) for cell in numeric[name]]
            )
            table[name] = np.array(texts, dtype=float)
        else:
            if strict and name in numeric:
                _refuse_stray(name, numeric[name], lines)
            # One object for each distinct text, which every later pass over the column is quicker for.
            table[name] = np.fromiter(map({}.setdefault, column, column), object, len(column))  # type: ignore[arg-type]
    return table


def _present(column: Sequence[str]) -> Cells:
    return column if _MISSING.isdisjoint(column) else [None if cell in _MISSING else cell for cell in column]


def _holds_codes(column: Cells) -> bool:
    """Identifiers such as 007, and those too long for a number to hold."""
    filled = list(filter(None, column))
    if not all(map(str.isdecimal, filled)):
        return False
    widths = set(map(len, filled))
    if len(widths) != 1:
        return False
    return max(widths) > 15 or (max(widths) > 2 and any(cell[0] == "0" for cell in filled))


def _normalised(column: Cells) -> Cells:
    normalised = [
        None if cell is None or cell.casefold() in _NO_NUMBER else cell.translate(_SPELLING).strip() for cell in column
    ]
    return normalised if any(normalised) else column


def _decimal_marks(column: Cells, simple: bool = False) -> str:
    """The decimal marks with which every cell is a number. A `simple` column is known to fit the point."""
    fits = {
        mark: (simple and mark == ".") or all(map(form.fullmatch, filter(None, column)))
        for mark, form in _NOTATIONS.items()
    }
    return "".join(mark for mark in fits if fits[mark])


def _choose_mark(name: str, column: Cells, lines: list[int], proven: set[str], delimiter: str, strict: bool) -> str:
    """The decimal mark of a column that either would fit, such as one that holds only 1,234 and 7."""
    marked = [(line, cell) for line, cell in zip(lines, column, strict=True) if cell and ("." in cell or "," in cell)]
    if not marked:
        return "."
    usual = proven or {"," if delimiter == ";" else "."}
    # Whoever writes 980 does not pad 1.2 to 1.200. Without that sign, a workbook's numbers and a log's times are exact.
    is_padded = any(cell.endswith("0") for _, cell in marked)
    in_thousands = not proven and (is_padded or (strict and bool(delimiter))) and _dwarfed(column)
    for line, cell in marked:
        if in_thousands or usual != {"." if "." in cell else ","}:
            cause = f"'{cell}' in column '{name}' may be a decimal or a number in thousands."
            fix = f"Use one decimal mark and no separator of thousands. If it is a decimal, write '{cell}0'."
            raise Refusal(f"{cause} {fix}", line=line)
    return min(usual)


def _dwarfed(column: Cells) -> bool:
    """Whether the cells with a mark, read as decimals, would be far smaller than the rest, as 1.200 is beside 980."""
    sizes: dict[bool, list[float]] = {True: [], False: []}
    for cell in filter(None, column):
        sizes["." in cell or "," in cell].append(abs(float(cell.replace(",", ".").replace(" ", ""))))
    return bool(sizes[False]) and float(np.median(sizes[False])) > 10 * float(np.median(sizes[True]))


def _refuse_stray(name: str, column: Cells, lines: list[int]) -> None:
    """A column of numbers with a few other cells would otherwise become a factor with a level for each number."""
    filled = [(line, cell) for line, cell in zip(lines, column, strict=True) if cell]
    strays = min(
        (
            [numbered_cell for numbered_cell in filled if not form.fullmatch(numbered_cell[1])]
            for form in _NOTATIONS.values()
        ),
        key=len,
    )
    numbers = {cell for cell in set(column) if cell and _decimal_marks([cell])}
    if strays and len(numbers) > 2 and sum(cell in numbers for _, cell in filled) >= 0.7 * len(filled):
        line, cell = strays[0]
        cause = f"Column '{name}' holds numbers, but '{cell}' is not one, or has another decimal mark."
        raise Refusal(f"{cause} Correct it, write n/a, or declare the column under `factors`.", line=line)
