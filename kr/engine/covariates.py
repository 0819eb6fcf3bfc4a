"""Joins a study's factors and covariates to rows, by the values of their key columns and never by position."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np

from kr.errors import Refusal, listing
from kr.values.design import Design
from kr.values.missing import is_missing
from kr.values.packing import Columns, encoded, length, type_of
from kr.values.selection import phrase

_BIDS_PREFIXES = {"participant": "sub-", "session": "ses-"}


def key_of(column: str, value: Any) -> Any:
    """`sub-01` in a table and `01` from the pattern `sub-{participant}` are one person."""
    return value.removeprefix(_BIDS_PREFIXES.get(column, "")) if isinstance(value, str) else value


def respelt(column: str, cells: np.ndarray, proper: Collection[str | None]) -> np.ndarray:
    """The cells in their `proper` spelling, where only one fits: a spreadsheet turns 007 into 7 and sub-01 into Sub-01."""

    def loose(name: str) -> str:
        bare = key_of(column, normalize("NFC", name).casefold())
        number = re.fullmatch(r"(\d{1,18})(\.0)?", bare)
        return str(int(number[1])) if number else bare

    if not any(proper) or type_of(cells) != "text":
        return cells
    names, written = set(filter(None, proper)), set(filter(None, cells.tolist()))
    exact = {key_of(column, name) for name in names}
    rivals, written_alike = Counter(map(loose, names)), Counter(map(loose, written))
    # Control and control are one level, but 7 and 007 in one table are two people.
    fitting = {loose(name): name for name in names if rivals[loose(name)] == 1}
    changes = {
        cell: fitting[loose(cell)]
        for cell in written
        if key_of(column, cell) not in exact
        and loose(cell) in fitting
        and (written_alike[loose(cell)] == 1 or cell.casefold() == fitting[loose(cell)].casefold())
    }
    return np.array([changes.get(cell, cell) for cell in cells], dtype=object) if changes else cells


def as_meant(label: str) -> str:
    """A label without the slips of typing: letter case, a full stop after it, full-width letters."""
    return normalize("NFKC", label).casefold().removesuffix(".")


def refuse_mixed_case(factor: str, cells: np.ndarray, file: str | None = None) -> None:
    """Refuse a factor whose levels differ only in how they were typed."""
    spellings: dict[str, str] = {}
    for cell in dict.fromkeys(filter(None, cells.tolist())):
        first = spellings.setdefault(as_meant(str(cell)), cell)
        if first != cell:
            cause = f"Column '{factor}' has both '{first}' and '{cell}'."
            advice = "List its `levels` under the study's `factors`, to say whether they are one."
            raise Refusal(f"{cause} {advice}", file=file)


def _keys(table: Columns, columns: tuple[str, ...]) -> list[tuple[Any, ...]]:
    return list(zip(*([key_of(name, cell) for cell in table[name].tolist()] for name in columns), strict=True))


def _distinct_keys(table: Columns, columns: tuple[str, ...]) -> tuple[list[tuple[Any, ...]], np.ndarray]:
    """Each combination once, and each row's index among them. Curves have millions of rows, and few keys."""
    first_rows, places = np.zeros(0, dtype=int), np.zeros(length(table), dtype=int)
    for name in columns:
        cells, codes = encoded(table[name])
        _, first_rows, places = np.unique(places * len(cells) + codes, return_index=True, return_inverse=True)
    return _keys({name: table[name][first_rows] for name in columns}, columns), places


@dataclass
class Lookup:
    """One source: the row of `values` that each combination of `keys` has."""

    name: str
    keys: tuple[str, ...]
    rows: dict[tuple[Any, ...], int]
    values: Columns

    def fetch(self, table: Columns, column: str) -> np.ndarray:
        """The value of `column` for each row of `table`; missing where this source lacks the row's keys."""
        cells = self.values[column]
        padded = np.append(cells, np.array([None], dtype=object) if type_of(cells) == "text" else np.nan)
        keys, places = _distinct_keys(table, self.keys)
        return padded[[self.rows.get(key, -1) for key in keys]][places]

    def contradict(self, name: str, table: Columns) -> None:
        """Refuse another source that gives a different value for the same keys."""
        for column in (column for column in self.values if column in table and set(self.keys) <= set(table)):
            for row, (ours, theirs) in enumerate(zip(self.fetch(table, column), table[column], strict=True)):
                if ours != theirs and not is_missing(ours) and not is_missing(theirs):
                    who = phrase({key: table[key][row] for key in self.keys})
                    raise Refusal(f"The {column} of {who} is {ours} in {self.name}, but {theirs} in {name}.")


def _lookup(name: str, table: Columns, design: Design) -> Lookup:
    keys = tuple(column for column in table if column in (*design.sources, *design.measured))
    if not keys:
        raise Refusal(f"It has no key column, such as participant, to join on. It has: {listing(table)}.", file=name)
    if len(set(_keys(table, keys))) < length(table):
        within = [
            c for c, factor in design.factors.items() if factor.varies == "within" or c in design.condition_factors
        ]
        keys += tuple(column for column in table if column in within)
    rows = {key: row for row, key in enumerate(_keys(table, keys))}
    lookup = Lookup(name, keys, rows, {column: cells for column, cells in table.items() if column not in keys})
    lookup.contradict("another of its rows", table)
    return lookup


class Covariates:
    """A study's tables of covariates, and the factors that follow from its conditions, ready to be joined to rows."""

    def __init__(self, design: Design, tables: dict[str, Columns]) -> None:
        self.lookups = [_lookup(name, table, design) for name, table in tables.items()]
        if factors := design.condition_factors:
            levels = {
                f: np.array([condition.get(f) for condition in design.conditions.values()], dtype=object)
                for f in factors
            }
            rows = {(name,): row for row, name in enumerate(design.conditions)}
            self.lookups.insert(0, Lookup("the conditions", ("condition",), rows, levels))

    def join(self, table: Columns, wanted: Collection[str] | None = None) -> Columns:
        """The table with those `wanted` columns that it lacks and has the keys for; by default, all of them."""
        joined = dict(table)
        for lookup in self.lookups:
            for column in lookup.values if set(lookup.keys) <= set(joined) else ():
                if column not in table and (wanted is None or column in wanted):
                    cells = lookup.fetch(joined, column)
                    if column in joined:  # several files may each cover some of the participants
                        known = np.array([not is_missing(cell) for cell in cells], dtype=bool)
                        cells = np.where(known, cells, joined[column])
                    joined[column] = cells
        return joined

    def of_row(self, keys: dict[str, str]) -> dict[str, Any]:
        """The keys, with all that is known from them."""
        row: dict[str, Any] = dict(keys)
        for lookup in (lookup for lookup in self.lookups if set(lookup.keys) <= set(row)):
            index = lookup.rows.get(tuple(key_of(name, row[name]) for name in lookup.keys))
            for column, cells in lookup.values.items():
                unknown = None if type_of(cells) == "text" else np.nan
                cell = unknown if index is None else cells.item(index)
                if column not in row or (column not in keys and not is_missing(cell)):
                    row[column] = cell
        return row
