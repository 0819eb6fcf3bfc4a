"""Gathers the rows of all recordings, and runs the stages that read tables."""

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from kr import digest
from kr.engine.covariates import refuse_mixed_case
from kr.engine.execution import Context, Execution
from kr.engine.recorder import Executions
from kr.errors import Refusal, located, unknown
from kr.planning.columns import named_columns, resolve_by
from kr.planning.plan import Source, Stage
from kr.planning.rules import counts_rows
from kr.terms import KR, SKOS
from kr.values.clocks import on_one_clock
from kr.values.comparison import level_text
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.packing import Columns, frame, length, pieces, repeated, stacked
from kr.values.selection import check_range, phrase, same, selected, wanted

if TYPE_CHECKING:
    import pandas as pd


def in_order_of_levels(executions: Executions, design: Design) -> Executions:
    """Recordings come in the order of their paths, where post is before pre. Tables follow the factors' levels."""
    recordings = [recording.keys if recording else {} for recording, _ in executions]
    people = {name: rank for rank, name in enumerate(dict.fromkeys(keys.get("participant") for keys in recordings))}
    ordered = {name: factor.levels for name, factor in design.factors.items() if name in design.sources}

    def place(index: int) -> tuple[list[int], int, list[int]]:
        keys = recordings[index]
        ranks = {name: levels.index(keys[name]) for name, levels in ordered.items() if keys.get(name) in levels}
        groups = [rank for name, rank in ranks.items() if name not in design.occasions]
        return groups, people[keys.get("participant")], list(ranks.values())

    if not any(ordered.values()):
        return executions
    return [executions[index] for index in sorted(range(len(executions)), key=place)]


def gather(context: Context, parts: list[tuple[dict[str, str], Columns]], factors: Collection[str]) -> Columns:
    """Tables, each with its recording's keys, as one table with the study's `factors`, in the standard order."""
    tables = [
        {name: np.broadcast_to(repeated(value, 1), length(part)) for name, value in keys.items()} | part
        for keys, part in parts
    ]
    design = context.plan.study.design
    table = context.covariates.join(stacked(_typed_alike(tables)), factors)
    orders = {name: float(column.order) for name, column in context.plan.catalogue.columns.items()}

    def place(name: str) -> float:
        if name in orders:
            return orders[name]
        if name in design.sources:
            return orders["recording"] - 0.5
        return orders["estimate"] - 0.5 if table[name].dtype.kind == "O" else orders["n"] - 0.5

    return {name: table[name] for name in sorted(table, key=place)}


def _typed_alike(tables: list[Columns]) -> list[Columns]:
    """A column that is text in one recording is text in all, so that the number 1 and the text "1" are one level."""
    texts = {name for table in tables for name, column in table.items() if column.dtype == object}

    def as_text(column: np.ndarray) -> np.ndarray:
        return np.array([None if cell != cell else level_text(cell) for cell in column.tolist()], dtype=object)

    return [
        table | {name: as_text(table[name]) for name in texts & set(table) if table[name].dtype.kind == "f"}
        for table in tables
    ]


def run_table_stage(context: Context, stage: Stage, tables: dict[Source, Columns]) -> Execution:
    """Execute a stage on the tables of earlier ones, or recall it from the cache."""
    if stage.table:
        return _read_study_table(context, stage, study_table=stage.table)
    study, step = context.plan.study, stage.step
    columns, design = named_columns(step, known=study.columns), study.design
    joined = {*columns, *_named_in_facts(context, stage)}
    inputs = {name: context.covariates.join(tables[source], joined) for name, source in stage.inputs.items()}
    (main, table), source = next(iter(inputs.items())), next(iter(stage.inputs.values()))
    _check_input(stage, table, columns, design)

    selection_key, split_key = step.type.parameter(KR.SelectionRole), step.type.parameter(KR.SplitRole)
    where = step.type.setting(KR.SelectionRole, step.parameters, {})
    arguments = {key: value for key, value in step.parameters.items() if key != selection_key}
    arguments |= context.facts(stage, None)
    if split_key:
        arguments[split_key] = resolve_by(step, table, design)
    by = step.type.setting(KR.SplitRole, arguments, [])
    waived = counts_rows(context.plan, stage)

    def compute() -> Outcome:
        with located(*step.at, selection_key or ""):
            rows = _select(frame(table), where)
        notes: dict[str, Any] = {split_key: ", ".join(by)} if split_key else {}
        if context.plan.catalogue.is_a(source.stage.kind(source.output), KR.Curves):
            rows, interval_s = on_one_clock(rows, design.computed)
            if interval_s is not None:
                notes["interpolated_to_s"] = interval_s
        given, unit_key = arguments, step.type.parameter(KR.UnitRole)
        if waived and unit_key and arguments[unit_key] in rows and rows.duplicated([arguments[unit_key], *by]).any():
            rows, given = rows.assign(row=np.arange(1, len(rows) + 1)), arguments | {unit_key: "row"}
        outcome = context.call(
            stage, given, lambda: {name: rows if name == main else frame(other) for name, other in inputs.items()}
        )
        outcome.notes = notes | outcome.notes
        return outcome

    digests = {name: digest.of_bytes(*pieces(given_table)) for name, given_table in inputs.items()}
    key = context.key(stage, arguments, [where, waived, source.stage.kind(source.output), digests])
    return context.recall(key, arguments) or context.execute(key, arguments, compute)[0]


def _read_study_table(context: Context, stage: Stage, study_table: str) -> Execution:
    """The stage that brings in one of the study's own tables, less what the study excludes."""
    study = context.plan.study
    files = study.tables[study_table]
    arguments: dict[str, Any] = {"exclude": study.exclude}
    named = {column for rule in study.exclude for column in rule["where"]}
    table = context.covariates.join(context.sources.joined(files, study), named)
    # The study's keys and factors decide how the file's cells are typed and spelt.
    content = [[source.sha256, source.readings, source.keys] for source in (*files, *study.covariates)]
    key = context.key(stage, arguments, [content, [recording.keys for recording in study.recordings], study.design])
    read = partial(context.call, stage, arguments, lambda: {"table": table})
    return context.recall(key, arguments) or context.execute(key, arguments, read)[0]


def _named_in_facts(context: Context, stage: Stage) -> set[str]:
    """The covariates that a study fact such as the causal graph names, if the step's block asks for them."""
    graph, declared = context.plan.catalogue.graph, context.plan.study.declared
    keys = [graph.need(fact, SKOS.notation) for fact in stage.step.type.inherited(KR.joinsFact)]
    return {name for key in keys for names in declared.get(key, []) for name in names}


def _check_input(stage: Stage, table: Columns, columns: dict[str, str], design: Design) -> None:
    """The main input must have rows, and the `columns`, each of which is given with the parameter that names it."""
    step, source = stage.step, next(iter(stage.inputs.values()))
    if not length(table):
        cause = f"{source.stage.step.name}.{source.output} has no rows, so there is nothing to analyse."
        raise Refusal(cause, at=step.at)
    for column, parameter in columns.items():
        if column not in table:
            raise unknown(f"column of {source.stage.step.name} called", column, table, (*step.at, parameter))
        if table[column].dtype == object and column not in (*design.factors, *design.sources, *design.measured):
            with located(*step.at, parameter):
                refuse_mixed_case(column, table[column])


def _select(table: "pd.DataFrame", where: dict[str, Any]) -> "pd.DataFrame":
    for column, clause in where.items():
        present = table[column].dropna().unique().tolist()
        check_range(column, clause, present, (column,))
        for text in wanted(clause):
            if not any(same(value, text) for value in present):
                raise unknown(f"row with {column}", text, present, (column,))
    keep = selected(where, table)
    if not keep.any():
        raise Refusal(f"No row has {phrase(where)}.")
    return table if keep.all() else table[keep].reset_index(drop=True)
