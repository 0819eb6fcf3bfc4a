"""Tables as people save them: CSV, TSV or xlsx."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from kr.errors import Refusal, listing
from kr.readers.cells import typed_columns
from kr.readers.grids import Grid, Row, read_grids
from kr.readers.summaries import refuse_summaries
from kr.values.packing import Columns
from kr.values.people import people_column

_ALIASES = {"participant_id": "participant", "session_id": "session"}
_IN_SECONDS = re.compile(r"(?:(?<=^onset)|(?<=^duration))[ _]*[(\[](s|secs?|seconds)[)\]]$")
_TITLE_ROWS = 30


def read_table(
    path: Path,
    text: Collection[str] = (),
    known_columns: Collection[str] = (),
    *,
    strict: bool = False,
    empty: bool = False,
) -> Columns:
    """A table's columns. Those named in `text` stay text; others become numbers if all their cells are numbers.

    A heading that differs only in letter case or spaces from a name in `text` or `known` is read as that name.
    `strict` refuses what would pass for data: a stray word in a column of numbers, a row of means, a row of nobody.
    `empty` allows a table without rows.
    """
    names = {_folded(name): name for name in (*known_columns, *text)} | _ALIASES
    try:
        for by_column in (True, False):
            grid = _choose(read_grids(path, by_column), names)
            start = _header_row(grid.rows, names)
            line, headings = grid.rows[start]
            if not grid.middle or (all(headings) and grid.rows[-1][1] != headings):
                break
        # Joined files repeat their header, and some have a rule of dashes under it.
        body = [row for row in grid.rows[start + 1 :] if row[1] != headings and "".join(row[1]).strip("-–—=")]
        if not body and not empty:
            raise Refusal("A table needs a line of column names and at least one row.")
        headings = [names.get(_folded(name), name) for name in headings]
        columns = _columns((line, headings), body, ragged=not grid.delimiter)
        lines = [line for line, _ in body]
        if grid.middle:
            lines[-1:-1] = range(lines[-1] - len(grid.middle[0]), lines[-1])
            for cells, more in zip(columns.values(), grid.middle, strict=True):
                cells[-1:-1] = more
        table = typed_columns(dict(columns), lines, text, grid.delimiter, strict)
        if strict:
            refuse_summaries(table, columns, lines)
            _refuse_ditto(columns, text, lines)
        return table
    except Refusal as refusal:
        refusal.file = str(path)
        raise


def _folded(name: str) -> str:
    return "_".join(_IN_SECONDS.sub("", name.casefold()).replace("-", " ").split())


def _count_known(row: Row, names: dict[str, str]) -> int:
    return sum(_folded(cell) in names for cell in row[1])


def _filled(row: Row) -> set[int]:
    return {index for index, cell in enumerate(row[1]) if cell}


def _choose(grids: list[Grid], names: dict[str, str]) -> Grid:
    grids = [grid for grid in grids if grid.rows]
    if not grids:
        raise Refusal("It is empty. A table needs a line of column names and at least one row.")
    fitting = [grid for grid in grids if any(_count_known(row, names) for row in grid.rows[:_TITLE_ROWS])] or grids
    if len(fitting) > 1:
        sheets = listing(grid.name for grid in fitting)
        raise Refusal(f"Several sheets could be the table: {sheets}. Hide the others, or save the one by itself.")
    return fitting[0]


def _header_row(rows: list[Row], names: dict[str, str]) -> int:
    """The first row that spans most of the table. Titles above it are narrower, or name fewer known columns."""
    widths = [len(_filled(row)) for row in rows[: _TITLE_ROWS * 2]]
    usual = sorted(widths)[len(widths) * 3 // 4]
    wide = next(index for index, width in enumerate(widths) if width >= min(usual, 3) and width > usual / 2)
    # A title such as "Exported, today" may be as wide as the header, and then only the known names tell them apart.
    known_counts = [_count_known(row, names) for row in rows[:_TITLE_ROWS]]
    offered = [index for index, count in enumerate(known_counts) if index <= wide or usual <= 2 or count > 1]
    return max(offered, key=lambda index: (known_counts[index], index == wide))


def _columns(header: Row, body: list[Row], ragged: bool) -> dict[str, list[str]]:
    line, headings = header
    named = sorted(_filled(header))
    if all(re.fullmatch(r"[-+.,\d]+", headings[index]) for index in named):
        raise Refusal("A table needs a line of column names, and this one holds only numbers.", line=line)
    if repeated := [name for name, count in Counter(headings).items() if name and count > 1]:
        raise Refusal(f"Each column needs a name of its own, and several are '{min(repeated)}'.", line=line)
    for at, cells in body:
        if len(cells) == len(named) == len(headings):
            continue
        # A first column without a name holds the row numbers of R or pandas.
        unnamed = [i for i, cell in enumerate(cells) if cell and i and (i >= len(headings) or not headings[i])]
        if not ragged and (len(cells) <= named[-1] or (unnamed and len(cells) != len(headings))):
            raise Refusal(f"This row has {len(cells)} cells, and the header {len(headings)}.", line=at)
        if unnamed:
            raise Refusal(f"Each column needs a name of its own, and column {unnamed[0] + 1} has none.", line=line)
        cells += [""] * (len(headings) - len(cells))
    return {headings[index]: [cells[index] for _, cells in body] for index in named}


def _refuse_ditto(columns: dict[str, list[str]], keys: Collection[str], lines: list[int]) -> None:
    """Refuse blanks that mean "as above", which is what a CSV file keeps of merged cells."""
    people = people_column(columns)
    for name, cells in columns.items():
        if (name != people and name not in keys) or "" not in cells or not any(cells):
            continue
        starts = [row for row, cell in enumerate(cells) if cell]
        heads_blocks = len(starts) > 1 and starts[0] == 0 and all(cells[row + 1 : row + 2] == [""] for row in starts)
        if name == people or heads_blocks:
            cause = f"This row has no {name}. If it is that of the row above, as when cells were merged, fill it in."
            raise Refusal(f"{cause} If it is not known, write n/a.", line=lines[cells.index("")])
