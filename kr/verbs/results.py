"""Listing runs, and reading their tables."""

from typing import TYPE_CHECKING

from kr.errors import Refusal, listing, unknown
from kr.query.scopes import current_runs
from kr.store.record import Record
from kr.terms import IRI, KR, RDFS
from kr.verbs.base import Rows, Verbs

if TYPE_CHECKING:
    import pandas as pd

    from kr.values.packing import Columns


class Results(Verbs):
    def run_rows(self) -> Rows:
        commits = self.store.commits()
        current = {commit.digest for commit in current_runs(commits)}
        runs = [
            {
                "run": commit.run.leaf,
                "analysis": commit.analysis,
                "study": commit.study.leaf,
                "ended": commit.time.isoformat(timespec="seconds"),
                "status": "failed" if commit.status != KR.Complete else "outdated" if commit.outdated else "complete",
                "current": commit.digest in current,
                "reproduces": commit.reproduces and commit.reproduces.leaf,
            }
            for commit in commits
            if commit.run
        ]
        return Rows.of(runs, "run analysis study ended status current reproduces")

    def runs(self) -> "pd.DataFrame":
        """Every run, oldest first. `current` marks those that a plain query sees."""
        return self.run_rows().frame()

    def result_columns(
        self, step: str, run: object = None, all_universes: bool = False, iris: bool = False
    ) -> "Columns":
        import numpy as np

        from kr.values.packing import length, stacked

        record = self.record(run)
        if record.commit.status != KR.Complete:
            raise Refusal(f"Run {record.run.leaf} failed: {record.graph.one(record.run, KR.failure)}")
        name, _, output = step.partition(".")
        universes = record.universes if all_universes else record.universes[:1]
        stages = {each: stage for each in universes for stage in record.stages(each) if record.step_name(stage) == name}
        if not stages:
            names = [record.step_name(stage) for stage in record.stages(universes[0]) if record.outputs(stage)]
            raise unknown(f"step in run {record.run.leaf} ({record.commit.analysis}) called", name, names)
        outputs = _outputs(record, list(dict.fromkeys(stages.values())), name, output)
        tables = {stage: record.table(node, self.catalogue) for stage, node in outputs.items()}
        parts = []
        for universe, stage in stages.items():
            if (table := tables.get(stage)) is None:
                continue
            if iris and record.graph.one(outputs[stage], KR.layout):
                stem = record.rows_graph(outputs[stage])
                table = table | {"result": np.array([f"{stem}/{row}" for row in range(length(table))], dtype=object)}
            if all_universes:
                table = {
                    "universe": np.full(length(table), record.graph.one(universe, RDFS.label), dtype=object)
                } | table
            parts.append(table)
        return stacked(parts)

    def results(
        self, step: str, *, run: object = None, all_universes: bool = False, iris: bool = False
    ) -> "pd.DataFrame":
        """The table of `STEP` or `STEP.OUTPUT`. `iris` adds each row's IRI, for `why`."""
        from kr.values.packing import frame

        return frame(self.result_columns(step, run, all_universes, iris))

    def exclusion_rows(self, run: object = None) -> Rows:
        from kr.store.rows import cell_of

        record = self.record(run)
        graph, own = (
            record.graph,
            set(record.graph.all(record.universes[0], KR.hasExecution)) if record.universes else set(),
        )
        properties = {name: column.property for name, column in self.catalogue.columns.items()}
        found = [
            {"step": record.step_name(graph.one(graph.one(node, KR.execution), KR.stage))}
            | {name: cell_of(graph.one(node, term), self.catalogue) for name, term in properties.items()}
            | {name: graph.one(node, KR[name]) for name in ("excluded", "rule", "reason", "observed", "threshold")}
            for node in graph.instances(KR.Exclusion)
            if graph.one(node, KR.execution) in own
        ]
        keys = " ".join(name for name in properties if any(row[name] is not None for row in found))
        return Rows.of(found, f"step excluded {keys} rule reason observed threshold")

    def exclusions(self, *, run: object = None) -> "pd.DataFrame":
        """Everything that a run left out, with the rule and the value."""
        return self.exclusion_rows(run).frame()


def _outputs(record: Record, stages: list[IRI], step: str, output: str) -> dict[IRI, IRI]:
    offered = {stage: record.outputs(stage) for stage in stages}
    names = list(dict.fromkeys(name for each in offered.values() for name in each))
    if not names:
        with_tables = listing(
            record.step_name(stage) for stage in record.stages(record.universes[0]) if record.outputs(stage)
        )
        raise Refusal(f"{step} gives a signal, not a table. These steps give tables: {with_tables or 'none'}.")
    if output and output not in names:
        raise unknown(f"table of {step} called", output, names)
    return {stage: each[output or names[0]] for stage, each in offered.items() if (output or names[0]) in each}
