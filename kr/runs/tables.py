"""A run's results and exclusions as tables."""

from typing import TYPE_CHECKING

from kr.errors import Refusal, listing, unknown
from kr.ontology.catalogue import Catalogue
from kr.rows import Rows
from kr.runs.recorded import RecordedRun, Universe
from kr.runs.results import Output
from kr.terms import KR

if TYPE_CHECKING:
    from kr.values.packing import Columns


def outputs_called(run: RecordedRun, address: str, all_universes: bool = False) -> dict[Universe, Output]:
    """The table `STEP` or `STEP.OUTPUT` in the primary universe, or in each that has it."""
    run.require_results()
    step, _, output = address.partition(".")
    universes = run.all_universes if all_universes else run.all_universes[:1]
    stages = {universe: stage for universe in universes for stage in universe.stages if stage.name == step}
    with_tables = [stage.name for stage in run.primary if stage.outputs]
    if not stages:
        raise unknown(f"step in run {run.id} ({run.analysis}) called", step, with_tables)
    names = list(dict.fromkeys(name for stage in stages.values() for name in stage.outputs))
    if not names:
        raise Refusal(f"{step} gives a signal, not a table. These steps give tables: {listing(with_tables) or 'none'}.")
    if output and output not in names:
        raise unknown(f"table of {step} called", output, names)
    name = output or names[0]
    return {universe: stage.outputs[name] for universe, stage in stages.items() if name in stage.outputs}


def result_columns(
    run: RecordedRun, address: str, all_universes: bool = False, iris: bool = False, outdated: bool = False
) -> "Columns":
    """A copy of the table `STEP` or `STEP.OUTPUT`. `iris` adds each row's IRI, as the column `result`.

    `outdated` marks every row as that.
    """
    import numpy as np

    from kr.values.packing import stacked

    parts = []
    for universe, output in outputs_called(run, address, all_universes).items():
        table = output.columns
        if iris and output.has_results:
            row_iris = [f"{output.rows_iri}/{row}" for row in range(output.row_count)]
            table = table | {"result": np.array(row_iris, dtype=object)}
        if outdated:
            table = table | {"outdated": np.ones(output.row_count, dtype=bool)}
        if all_universes:
            table = {"universe": np.full(output.row_count, universe.name, dtype=object)} | table
        parts.append(table)
    return stacked(parts)


def key_columns(columns: list[str], numeric: list[bool], catalogue: Catalogue) -> list[str]:
    """Those that say what a row is about: text, and numbers such as a time or a trial, but nothing computed."""
    computed = catalogue.columns_with(KR.Figure)
    return [
        name
        for name, is_number in zip(columns, numeric, strict=True)
        if name not in computed and (name in catalogue.columns or not is_number)
    ]


def exclusion_table(run: RecordedRun) -> Rows:
    """What the primary universe left out, with a column for each key that says which thing it was."""
    keys = [name for name in run.catalogue.columns if any(name in exclusion.keys for exclusion in run.left_out)]
    records = [exclusion.keys | vars(exclusion) | {"excluded": exclusion.what} for exclusion in run.left_out]
    return Rows.of(records, ["step", "excluded", *keys, "rule", "reason", "observed", "threshold"])
