"""Where a result came from."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from kr.errors import Refusal, listing
from kr.store.record import Record
from kr.terms import DATA, IRI, KR, PROV
from kr.verbs.base import Rows, Verbs

if TYPE_CHECKING:
    import pandas as pd


def _shown(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


class Lineage(Verbs):
    def why_rows(self, result: str) -> Rows:
        from kr.syntax.analysis import read_plan

        record, output, row = self._find_result(result.strip().strip("<>"))
        graph, table = record.graph, record.table(output, self.catalogue)
        iri, stage = record.rows_graph(output).child(row), graph.need(output, KR.stage)
        cells = {name: column.tolist()[row] for name, column in table.items()}
        facts = ", ".join(f"{name}={_shown(cell)}" for name, cell in cells.items() if cell is not None and cell == cell)
        found = [{"kind": "result", "name": f"{record.step_name(stage)}/{row}", "detail": facts, "iri": iri}]
        about = f"analysis {record.commit.analysis}, study {record.commit.study.leaf} (version {record.commit.version.leaf})"
        found.append({"kind": "run", "name": record.run.leaf, "detail": about, "iri": record.run})

        executions = [node for node in record.executions(stage) if node.leaf in ("table", cells.get("recording"))]
        files: dict[IRI, None] = {}
        seen = set(executions)
        for execution in executions:
            for used in graph.all(execution, PROV.used):
                if (maker := graph.one(used, PROV.wasGeneratedBy)) is None:
                    files[used] = None
                elif maker not in seen:
                    seen.add(maker)
                    executions.append(maker)
        steps = {step.iri: step for step in read_plan(graph, graph.need(record.run, KR.plan), self.catalogue).steps}
        excluded = [
            (graph.one(node, KR.execution), graph.one(node, KR.excluded)) for node in graph.instances(KR.Exclusion)
        ]
        for each in reversed(record.stages()):
            if own := seen.intersection(record.executions(each)):
                step = steps.get(graph.need(each, KR.executes))
                settings = [
                    f"{key}={_shown(value)}" + ("" if key in step.chosen else " (default)")
                    for key, value in (step.parameters.items() if step else ())
                    if step and value is not None
                ]
                counts = Counter(what for execution, what in excluded if execution in own)
                detail = f"{step.type.name if step else 'read'}({', '.join(settings)})"
                detail += f" on {len(own)} recordings" if len(own) > 1 else ""
                detail += (
                    f"; excluded: {listing(f'{count} {what}' for what, count in counts.items())}" if counts else ""
                )
                found.append({"kind": "step", "name": record.step_name(each), "detail": detail, "iri": each})
        for file in sorted(files):
            source = graph if file in graph.facts else record.description
            found.append(
                {
                    "kind": "file",
                    "name": source.need(file, KR.path),
                    "detail": f"sha256 {source.need(file, KR.sha256)}",
                    "iri": file,
                }
            )
        return Rows.of(found, "kind name detail iri")

    def why(self, result: str) -> "pd.DataFrame":
        """A result's lineage, down to the raw files. `result` is its IRI, or `STEP/ROW` in the latest run."""
        return self.why_rows(result).frame()

    def _find_result(self, result: str) -> tuple[Record, IRI, int]:
        stem, _, row = result.rpartition("/")
        record = self.record(
            result.removeprefix(f"{DATA}/run/").partition("/")[0] if result.startswith(f"{DATA}/run/") else None
        )
        for stage in record.stages():
            for position, (name, output) in enumerate(record.outputs(stage).items()):
                names = (record.rows_graph(output), f"{stage.leaf}.{name}", None if position else stage.leaf)
                if (
                    stem in names
                    and record.graph.one(output, KR.layout)
                    and row.isdecimal()
                    and int(row) < record.graph.need(output, KR.rowCount)
                ):
                    return record, output, int(row)
        raise Refusal(
            f"There is no result '{result}'. Give an IRI from a query or from `kr results STEP --iris`, or STEP/ROW."
        )
