"""Gathers the rows of all recordings, and runs the stages that read tables."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from kr import digest
from kr.engine.covariates import refuse_mixed_case
from kr.engine.execution import Context, Execution
from kr.errors import Refusal, located, unknown
from kr.planning.columns import named_columns, resolve_by
from kr.planning.decisions import decision_table
from kr.planning.plan import Source, Stage
from kr.planning.rules import counts_rows
from kr.terms import KR
from kr.values.outcome import Outcome
from kr.values.packing import Columns, frame, length, pack, stacked, unpack
from kr.values.selection import phrase, same, selected, wanted

if TYPE_CHECKING:
    import pandas as pd


def gather(context: Context, parts: list[tuple[dict[str, str], bytes]]) -> Columns:
    """Packed tables, each with its recording's keys, as one table with the study's factors, in the standard order."""
    tables = []
    for keys, packed in parts:
        part = unpack(packed)
        tables.append({name: np.full(length(part), value, dtype=object) for name, value in keys.items()} | part)
    design = context.plan.study.design
    table = context.covariates.join(stacked(tables), design.factors)
    orders = {name: float(column.order) for name, column in context.plan.catalogue.columns.items()}

    def place(name: str) -> float:
        if name in orders:
            return orders[name]
        if name in design.sources:
            return orders["recording"] - 0.5
        return orders["estimate"] - 0.5 if table[name].dtype.kind == "O" else orders["n"] - 0.5

    return {name: table[name] for name in sorted(table, key=place)}


def run_table_stage(context: Context, stage: Stage, tables: dict[Source, Columns]) -> Execution:
    study, step = context.plan.study, stage.step
    if not stage.inputs:
        file = study.tables[stage.id.partition(".")[2]]
        arguments: dict[str, Any] = {"exclude": study.exclude}
        named = {column for rule in study.exclude for column in rule["where"]}
        own = context.covariates.join(context.sources.table(file, study), named)
        # The study's keys and factors decide how the file's cells are typed and spelt.
        files, keys = [each.sha256 for each in (file, *study.covariates)], [each.keys for each in study.recordings]
        key = context.key(stage, arguments, [files, keys, study.design])
        read = partial(context.call, stage, arguments, lambda: {"table": own})
        return context.recall(key, arguments) or context.execute(key, arguments, read)[0]

    columns, design = named_columns(step), study.design
    inputs = {name: context.covariates.join(tables[source], columns) for name, source in stage.inputs.items()}
    (main, table), source = next(iter(inputs.items())), next(iter(stage.inputs.values()))
    if not length(table):
        cause = f"{source.stage.step.name}.{source.output} has no rows, so there is nothing to analyse."
        raise Refusal(cause, at=step.at)
    for column, parameter in columns.items():
        if column not in table:
            raise unknown(f"column of {source.stage.step.name} called", column, table, (*step.at, parameter))
        if table[column].dtype == object and column not in (*design.factors, *design.sources, *design.measured):
            with located(*step.at, parameter):
                refuse_mixed_case(column, table[column])
    arguments = {key: value for key, value in step.parameters.items() if key != "where"} | context.facts(stage, None)
    if "by" in arguments:
        arguments["by"] = resolve_by(step, table, design)
    where = step.parameters.get("where") or {}
    if "decisions" in arguments:
        arguments["decisions"] = decision_table(context.plan.catalogue)
    waived = counts_rows(context.plan, stage)

    def compute() -> Outcome:
        with located(*step.at, "where"):
            rows = _select(frame(table), where)
        notes: dict[str, Any] = {"by": ", ".join(arguments["by"])} if "by" in arguments else {}
        if context.plan.catalogue.is_a(source.stage.kind(source.output), KR.Curves):
            rows = _on_one_clock(rows, design.computed, notes)
        given, unit = arguments, arguments.get("unit_of_analysis")
        if waived and unit in rows and rows.duplicated([unit, *arguments["by"]]).any():
            rows, given = rows.assign(row=np.arange(1, len(rows) + 1)), arguments | {"unit_of_analysis": "row"}
        outcome = context.call(
            stage, given, lambda: {name: rows if name == main else frame(each) for name, each in inputs.items()}
        )
        outcome.notes = notes | outcome.notes
        return outcome

    content = [
        where,
        waived,
        source.stage.kind(source.output),
        {name: digest.of_bytes(pack(each)) for name, each in inputs.items()},
    ]
    key = context.key(stage, arguments, content)
    return context.recall(key, arguments) or context.execute(key, arguments, compute)[0]


def _select(table: "pd.DataFrame", where: dict[str, Any]) -> "pd.DataFrame":
    for column, clause in where.items():
        present = table[column].dropna().unique().tolist()
        for text in wanted(clause):
            if not any(same(value, text) for value in present):
                raise unknown(f"row with {column}", text, present, (column,))
    keep = selected(where, table)
    if not keep.any():
        raise Refusal(f"No row has {phrase(where)}.")
    return table if keep.all() else table[keep].reset_index(drop=True)


def _on_one_clock(curves: "pd.DataFrame", computed: tuple[str, ...], notes: dict[str, Any]) -> "pd.DataFrame":
    """Curves from recordings with different sampling rates share no times, so all take the coarsest one's."""
    if "recording" not in curves or "time" not in curves:
        return curves
    clocks = {tuple(np.unique(times)) for _, times in curves.groupby("recording", sort=False)["time"]}
    if len(clocks) == 1:
        return curves
    clock = np.array(min(clocks, key=lambda each: (len(each), each)))
    notes["interpolated_to_s"] = float(np.diff(clock).mean())
    keys = [name for name in curves if name != "time" and name not in computed]
    members = list(curves.groupby(keys, sort=False, dropna=False).indices.values())
    members.sort(key=lambda rows: rows[0])
    aligned = curves.iloc[np.repeat([rows[0] for rows in members], len(clock))].reset_index(drop=True)
    times = curves["time"].to_numpy()
    for name in (name for name in curves if name in computed and curves[name].dtype.kind == "f"):
        values = curves[name].to_numpy()
        aligned[name] = np.concatenate([np.interp(clock, times[rows], values[rows]) for rows in members])
    return aligned.assign(time=np.tile(clock, len(members)))
