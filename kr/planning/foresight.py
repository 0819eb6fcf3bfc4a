"""What is certain, before anything is computed, about the rows that a table step will get."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from kr.errors import listing
from kr.planning.columns import compared_factors, resolve_by
from kr.planning.plan import Stage
from kr.planning.study import SourceFile, Study
from kr.syntax.analysis import Step
from kr.terms import KR
from kr.values.packing import Columns, encoded, length
from kr.values.selection import Where, matches, phrase

TableReader = Callable[[SourceFile], Columns]


@dataclass
class Rows:
    """`splits` are the columns that multiply the results; `repeated` tells of a unit with several rows in a cell."""

    variation: dict[str, str]
    scales: dict[str, str]
    splits: list[str] = field(default_factory=list)
    repeated: str | None = None


class Foresight:
    def __init__(self, study: Study, read: TableReader | None) -> None:
        self.study, self.design, self.read = study, study.design, read and cache(read)
        self.of_table, self.of_recordings = cache(self._of_table), cache(self._of_recordings)

    def rows(self, stage: Stage) -> Rows:
        step, upstream = stage.step, stage.upstream
        between = [each.step.type.node for each in upstream if each.inputs and not each.per_recording]
        if KR.TableStep not in step.type.lineage:
            return Rows({}, {})
        if table := upstream[-1].id.partition(".")[2]:
            return self.of_table(step, table, direct=not between)
        estimated = any(KR.ResponseEstimation in each.step.type.lineage for each in upstream)
        return self.of_recordings(step, estimated and set(between) <= {KR.RegionAverage})

    def _declared(self, step: Step) -> Rows:
        by_participant = step.parameters["unit_of_analysis"] == "participant"
        variables = self.study.declared.get("variables", {})
        return Rows(
            {name: each.varies for name, each in self.design.factors.items() if each.varies and by_participant},
            {name: each["scale"] for name, each in variables.items() if each.get("scale")},
        )

    def _of_table(self, step: Step, name: str, direct: bool) -> Rows:
        rows, where = self._declared(step), step.parameters["where"] or {}
        if not self.read:
            return rows
        table = self.read(self.study.tables[name])
        keep = _chosen(table, {c: each for c, each in (where | _levels(step)).items() if c in table})
        for rule in self.study.exclude:
            keep &= ~_chosen(table, {column: each for column, each in rule["where"].items() if column in table} or None)
        table = {column: cells[keep] for column, cells in table.items()}
        by = resolve_by(step, table, self.design)
        rows.splits = [column for column in by if column not in table or len(set(table[column].tolist())) > 1]
        if not direct:
            return rows
        keys = {*self.design.factors, *self.design.sources, *self.design.measured}
        text = [column for column, cells in table.items() if cells.dtype.kind == "O" and column not in keys]
        rows.scales = {column: "nominal" for column in text if _all_words(table[column])} | rows.scales
        unit, factors = step.parameters["unit_of_analysis"], compared_factors(step)
        if {unit, *by, *factors, *where} <= set(table):
            rows.repeated = _repeated(table, [unit, *by, *factors])
            for factor in factors if unit == "participant" and length(table) else ():
                crossed = len(set(_cells(table, [unit, *by, factor]))) > len(set(_cells(table, [unit, *by])))
                if crossed or len(set(table[factor].tolist())) > 1:
                    rows.variation.setdefault(factor, "within" if crossed else "between")
        return rows

    def _of_recordings(self, step: Step, one_per_recording: bool) -> Rows:
        rows, where, design = self._declared(step), step.parameters["where"] or {}, self.design
        table = self.conditions
        keep = _chosen(table, {c: each for c, each in (where | _levels(step)).items() if c in table})
        table = {column: cells[keep] for column, cells in table.items()}
        by = resolve_by(step, dict.fromkeys([*table, "channel", "chromophore"]), design)
        fixed = {column for column, clause in where.items() if isinstance(clause, list) and len(clause) == 1}
        fixed |= {finer for finer, coarser in (("condition", "contrast"), ("channel", "region")) if coarser in fixed}
        fixed |= {column for column, cells in table.items() if len(set(cells.tolist())) < 2}
        rows.splits = ["channel or region" if column == "channel" else column for column in by if column not in fixed]
        keys = [step.parameters["unit_of_analysis"], *by, *compared_factors(step)]
        constant = {name for name, factor in design.factors.items() if factor.varies == "between"}
        known = {*table, *design.measured}
        if one_per_recording and keys[0] in table and set(keys) <= known | constant and set(where) <= known:
            rows.repeated = _repeated(table, [column for column in (*keys, "condition") if column in table])
        return rows

    @cached_property
    def conditions(self) -> Columns:
        """A row for each condition that a recording is sure to hold."""
        rows: list[dict[str, Any]] = []
        for recording in self.study.recordings:
            keys, markers = recording.keys, recording.markers
            rules = ({c: each for c, each in rule["where"].items() if c in keys} for rule in self.study.exclude)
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
    given = step.parameters
    return {given["factor"]: given["levels"]} if given.get("factor") and given.get("levels") else {}


def _all_words(cells: np.ndarray) -> bool:
    """A column of numbers with a stray word is a typing fault, which the step names."""
    return not any(cell and cell.lstrip("+-.")[:1].isdigit() for cell in set(cells.tolist()))


def _chosen(table: Columns, where: Where | None) -> np.ndarray:
    """The rows that `where` selects; none, without one."""
    keep = np.full(length(table), where is not None)
    for column, clause in (where or {}).items():
        values, codes = encoded(table[column])
        keep &= np.array([matches({column: clause}, {column: value}) for value in values], dtype=bool)[codes]
    return keep


def _cells(table: Columns, columns: list[str]) -> list[tuple[Any, ...]]:
    return list(zip(*(table[column].tolist() for column in columns), strict=True))


def _repeated(table: Columns, keys: list[str]) -> str | None:
    keys = list(dict.fromkeys(keys))
    cells = _cells(table, keys)
    cell, count = next((each for each in Counter(cells).items() if each[1] > 1 and None not in each[0]), ((), 0))
    if not count:
        return None
    own = [row for row, each in enumerate(cells) if each == cell]
    differing = [name for name in table if table[name].dtype.kind == "O" and len(set(table[name][own])) > 1]
    words = f"{count} rows for {phrase(dict(zip(keys, cell, strict=True)))}"
    return words + (f", which differ in {listing(differing)}" if differing else "")
