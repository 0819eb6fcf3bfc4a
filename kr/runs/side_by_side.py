"""The tables that two runs share, with each row beside the row that is about the same thing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kr.errors import Refusal, unknown
from kr.rows import Rows
from kr.runs.recorded import RecordedRun
from kr.runs.results import Output
from kr.runs.tables import key_columns
from kr.terms import KR
from kr.values.missing import is_missing

SIDES = ("A", "B")
_MAIN_VALUES = ("estimate", "p_adjusted", "bayes_factor", "n")
RowPair = tuple[int | None, int | None]


@dataclass(eq=False)
class SideBySide:
    """The table of one name in the primary universe of each run."""

    name: str
    outputs: tuple[Output, Output]

    @cached_property
    def _cells(self) -> list[dict[str, list[Any]]]:
        return [
            {name: [None if is_missing(cell) else cell for cell in cells.tolist()] for name, cells in columns.items()}
            for columns in (output.columns for output in self.outputs)
        ]

    @cached_property
    def _keys(self) -> list[list[str]]:
        """Of each table."""
        keys = []
        for output in self.outputs:
            catalogue, split_by = output.stage.run.catalogue, output.stage.role(KR.SplitRole, ())
            numeric = [cells.dtype.kind in "fiub" and name not in split_by for name, cells in output.columns.items()]
            outcomes = catalogue.columns_with(KR.Key) if output.is_a(KR.MembershipTable) else ()
            keys.append(
                [name for name in key_columns(list(output.columns), numeric, catalogue) if name not in outcomes]
            )
        return keys

    @cached_property
    def keys(self) -> list[str]:
        """Those of both tables, and those that tell the rows of one apart: the other's are then about other things."""
        varying = {
            name
            for keys, cells in zip(self._keys, self._cells, strict=True)
            for name in keys
            if len(set(cells[name])) > 1
        }
        shared = set(self._keys[0]) & set(self._keys[1])
        return [name for name in dict.fromkeys([*self._keys[0], *self._keys[1]]) if name in shared | varying]

    @cached_property
    def values(self) -> list[str]:
        return [name for name in {**self._cells[0], **self._cells[1]} if name not in self.keys]

    @cached_property
    def main_values(self) -> list[str]:
        """As many as fit beside each other. The unit is among them if the runs' units differ."""
        main = [name for name in _MAIN_VALUES if name in self.values] or self.values[:3]
        units = [set(cells.get("unit", ())) for cells in self._cells]
        return main + (["unit"] if units[0] != units[1] and "unit" in self.values and "unit" not in main else [])

    def _cell(self, side: int, column: str, row: int | None) -> Any:
        return None if row is None or column not in self._cells[side] else self._cells[side][column][row]

    @cached_property
    def _matched(self) -> dict[tuple[Any, ...], list[int | None]]:
        """By keys. Rows of one table that have the same keys are matched in their order."""
        matched: dict[tuple[Any, ...], list[int | None]] = {}
        for side, output in enumerate(self.outputs):
            seen: Counter[tuple[Any, ...]] = Counter()
            for row in range(output.row_count):
                keys = tuple(self._cell(side, name, row) for name in self.keys)
                seen[keys] += 1
                matched.setdefault((*keys, seen[keys]), [None, None])[side] = row
        return matched

    @cached_property
    def pairs(self) -> list[RowPair]:
        """Each row's number in either table, or None where that table lacks it."""
        return [(first, second) for first, second in self._matched.values()]

    @property
    def is_comparable(self) -> bool:
        """Whether any row is in both."""
        return any(None not in pair for pair in self.pairs)

    @cached_property
    def differing(self) -> list[RowPair]:
        return [
            (first, second)
            for first, second in self.pairs
            if None in (first, second)
            or any(self._cell(0, name, first) != self._cell(1, name, second) for name in self.values)
        ]

    def rows(self, pairs: list[RowPair], values: list[str]) -> Rows:
        """The keys, then each of `values` in A and in B. `difference` is B's estimate less A's, if in one unit."""
        has_estimate = "estimate" in values
        columns = [*self.keys, *(f"{name}_{side}" for name in values for side in SIDES), *["difference"] * has_estimate]
        rows = []
        for pair in pairs:
            present = 0 if pair[0] is not None else 1
            row = [self._cell(present, name, pair[present]) for name in self.keys]
            row += [self._cell(side, name, pair[side]) for name in values for side in (0, 1)]
            rows.append([*row, self._difference(pair)] if has_estimate else row)
        return Rows(columns, rows)

    def _difference(self, pair: RowPair) -> float | None:
        first, second = (self._cell(side, "estimate", pair[side]) for side in (0, 1))
        is_one_unit = self._cell(0, "unit", pair[0]) == self._cell(1, "unit", pair[1])
        return second - first if is_one_unit and isinstance(first, float) and isinstance(second, float) else None

    def whole(self) -> Rows:
        return self.rows(self.pairs, self.values)


def _tables(run: RecordedRun) -> Iterator[Output]:
    for stage in () if run.failure else reversed(run.primary):
        yield from () if stage.is_source else stage.outputs.values()


def shared_tables(first: RecordedRun, second: RecordedRun) -> list[SideBySide]:
    """The last step's first."""
    by_name = {output.full_address: output for output in _tables(first)}
    return [
        SideBySide(output.address, (by_name[output.full_address], output))
        for output in _tables(second)
        if output.full_address in by_name
    ]


def final_tables(tables: list[SideBySide]) -> list[SideBySide]:
    """The main tables that none of the others is computed from: what the analyses conclude."""
    main = [table for table in tables if table.outputs[1] is table.outputs[1].stage.main]
    earlier = {stage for table in main for stage in table.outputs[1].stage.chain[1:]}
    return [table for table in main if table.outputs[1].stage not in earlier]


def table_called(tables: list[SideBySide], name: str) -> SideBySide:
    if not tables:
        raise Refusal("The two runs have no table of the same name.")
    for table in tables:
        if name in (table.name, table.outputs[1].full_address):
            return table
    raise unknown("table of both runs called", name, [table.name for table in tables])
