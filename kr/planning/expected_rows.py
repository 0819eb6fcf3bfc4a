"""What is certain, before anything is computed, about the rows that a table step will get."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from kr.errors import listing
from kr.planning.columns import compared_factors, named_columns, resolve_by
from kr.planning.plan import Stage
from kr.planning.study import SourceFile, Study
from kr.syntax.analysis import Step
from kr.terms import KR
from kr.values.packing import Columns, encoded, length
from kr.values.selection import Where, excludes_span, matches, phrase

TableReader = Callable[[tuple[SourceFile, ...]], Columns]


@dataclass
class Rows:
    """`splits` are the columns that multiply the results; `repeated` tells of a unit with several rows in a cell."""

    variation: dict[str, str]
    scales: dict[str, str]
    splits: list[str] = field(default_factory=list)
    repeated: str | None = None


class ExpectedRows:
    def __init__(self, study: Study, read: TableReader | None) -> None:
        self.study, self.design, self.read = study, study.design, read and cache(read)
        self.of_table, self.of_recordings = cache(self._of_table), cache(self._of_recordings)

    def rows(self, stage: Stage) -> Rows:
        step, upstream = stage.step, stage.upstream
        between = [earlier.step.type for earlier in upstream if earlier.inputs and not earlier.per_recording]
        if KR.TableStep not in step.type.lineage:
            return Rows({}, {})
        if table := upstream[-1].table:
            return self.of_table(step, table, direct=not between)
        estimated = any(KR.ResponseEstimation in earlier.step.type.lineage for earlier in upstream)
        keeps_recordings = all(kind.inherited(KR.keepsRecordingsApart) for kind in between)
        return self.of_recordings(step, estimated and keeps_recordings)

    def _declared(self, step: Step) -> Rows:
        by_participant = _unit(step) == "participant"
        variables = self.study.declared.get("variables", {})
        return Rows(
            {name: factor.varies for name, factor in self.design.factors.items() if factor.varies and by_participant},
            {name: variable["scale"] for name, variable in variables.items() if variable.get("scale")},
        )

    def _of_table(self, step: Step, name: str, direct: bool) -> Rows:
        rows, where = self._declared(step), step.type.setting(KR.SelectionRole, step.parameters, {})
        if not self.read:
            return rows
        table = self.read(tuple(self.study.tables[name]))
        keep = _chosen(table, {c: clause for c, clause in (where | _levels(step)).items() if c in table})
        for rule in (rule for rule in self.study.exclude if not excludes_span(rule)):
            keep &= ~_chosen(
                table, {column: clause for column, clause in rule["where"].items() if column in table} or None
            )
        table = {column: cells[keep] for column, cells in table.items()}
        by, cells = resolve_by(step, table, self.design), _Cells(table)
        rows.splits = [column for column in by if column not in table or cells.count([column]) > 1]
        if not direct:
            return rows
        text = [
            column for column in named_columns(step, known=table) if column in table and table[column].dtype.kind == "O"
        ]
        rows.scales = {column: "nominal" for column in text if _all_words(cells.encoded(column)[0])} | rows.scales
        unit, factors = _unit(step), compared_factors(step)
        if {unit, *by, *factors, *where} <= set(table):
            rows.repeated = cells.repeated([unit, *by, *factors])
            for factor in factors if unit == "participant" else ():
                if factor not in rows.variation and cells.count([factor]) > 1:
                    crossed = cells.count([unit, *by, factor]) > cells.count([unit, *by])
                    rows.variation[factor] = "within" if crossed else "between"
        return rows

    def _of_recordings(self, step: Step, one_per_recording: bool) -> Rows:
        rows, where, design = (
            self._declared(step),
            step.type.setting(KR.SelectionRole, step.parameters, {}),
            self.design,
        )
        table = self.conditions
        keep = _chosen(table, {c: clause for c, clause in (where | _levels(step)).items() if c in table})
        table = {column: cells[keep] for column, cells in table.items()}
        by = resolve_by(step, dict.fromkeys([*table, "channel", "chromophore"]), design)
        fixed = {column for column, clause in where.items() if isinstance(clause, list) and len(clause) == 1}
        fixed |= {finer for finer, coarser in (("condition", "contrast"), ("channel", "region")) if coarser in fixed}
        fixed |= {column for column, cells in table.items() if len(set(cells.tolist())) < 2}
        rows.splits = ["channel or region" if column == "channel" else column for column in by if column not in fixed]
        keys = [_unit(step), *by, *compared_factors(step)]
        constant = {name for name, factor in design.factors.items() if factor.varies == "between"}
        known = {*table, *design.measured}
        if one_per_recording and keys[0] in table and set(keys) <= known | constant and set(where) <= known:
            rows.repeated = _Cells(table).repeated([column for column in (*keys, "condition") if column in table])
        return rows

    @cached_property
    def conditions(self) -> Columns:
        """A row for each condition that a recording is sure to hold."""
        rows: list[dict[str, Any]] = []
        for recording in self.study.recordings:
            keys, markers = recording.keys, recording.markers
            rules = ({c: clause for c, clause in rule["where"].items() if c in keys} for rule in self.study.exclude)
            if any(where and matches(where, keys) for where in rules):
                continue
            names = [] if self.study.conditions else list(markers)
            for name in self.design.conditions:
                condition = self.study.conditions[name]
                where = condition["where"] or {}
                if set(condition["marker"]) & set(markers) and set(where) <= set(keys) and matches(where, keys):
                    names.append(name)
            rows += [keys | {"condition": name} | self.design.conditions.get(name, {}) for name in names]
        columns = dict.fromkeys(["condition", *(column for row in rows for column in row)])
        return {column: np.array([row.get(column) for row in rows], dtype=object) for column in columns}


def _levels(step: Step) -> Where:
    factors, levels = compared_factors(step), step.type.setting(KR.LevelsRole, step.parameters)
    return {factors[0]: levels} if factors and levels else {}


def _unit(step: Step) -> str:
    return step.type.setting(KR.UnitRole, step.parameters)


def _all_words(cells: list[str | None]) -> bool:
    """A column of numbers with a stray word is a typing fault, which the step names."""
    return not any(cell and cell.lstrip("+-.")[:1].isdigit() for cell in cells)


def _chosen(table: Columns, where: Where | None) -> np.ndarray:
    """The rows that `where` selects; none, without one."""
    keep = np.full(length(table), where is not None)
    for column, clause in (where or {}).items():
        values, codes = encoded(table[column])
        keep &= np.array([matches({column: clause}, {column: value}) for value in values], dtype=bool)[codes]
    return keep


class _Cells:
    """The combinations of values that a table's rows have. A row that lacks a value is in none."""

    def __init__(self, table: Columns) -> None:
        self.table = table
        self.encoded = cache(lambda column: encoded(table[column]))

    def _distinct(self, columns: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's combination, or -1, and the size of each."""
        cells, whole = np.zeros(length(self.table), dtype=int), np.ones(length(self.table), dtype=bool)
        for column in columns:
            values, codes = self.encoded(column)
            whole &= np.array([value is not None and value == value for value in values], dtype=bool)[codes]
            cells = cells * len(values) + codes
            if cells.max(initial=0) > len(cells):
                cells = np.unique(cells, return_inverse=True)[1]
        return np.where(whole, cells, -1), np.bincount(cells[whole])

    def count(self, columns: list[str]) -> int:
        return int(np.count_nonzero(self._distinct(columns)[1]))

    def repeated(self, columns: list[str]) -> str | None:
        (cells, sizes), table = self._distinct(columns), self.table
        if sizes.max(initial=0) < 2:
            return None
        members = np.flatnonzero(cells == np.argmax(sizes > 1))
        differing = [name for name in table if table[name].dtype.kind == "O" and len(set(table[name][members])) > 1]
        words = f"{len(members)} rows for {phrase({column: table[column][members[0]] for column in columns})}"
        return words + (f", which differ in {listing(differing)}" if differing else "")
