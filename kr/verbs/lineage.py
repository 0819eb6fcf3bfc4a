"""Where a result came from, and what depends on a file, a participant or a step."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kr import digest
from kr.errors import Refusal, listing, suggest, unknown
from kr.query.scopes import current_runs
from kr.runs.tracing import Trace
from kr.store.record import Record
from kr.terms import DATA, IRI, KR, PROV, RDF, RDFS
from kr.verbs.base import Rows, Verbs

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]


def _shown(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _row(kind: str, name: str, detail: str, iri: str | None) -> Row:
    return {"kind": kind, "name": name, "detail": detail, "iri": iri}


def _verdict(record: Record, evidence: IRI) -> str:
    return str(record.graph.one(evidence, KR.verdict)).rpartition("#")[2].lower()


class Lineage(Verbs):
    def why_rows(self, result: str, run: object = None, universe: str | None = None) -> Rows:
        record, output, row = self._find_result(result.strip().strip("<>"), run, universe)
        graph, trace = record.graph, Trace(record, self.catalogue)
        stage, name = graph.need(output, KR.stage), graph.need(output, KR.name)
        iri = record.rows_graph(output).child(row) if graph.one(output, KR.layout) else output
        cells = {
            key: column[row : row + 1].tolist()[0] for key, column in record.table(output, trace.catalogue).items()
        }
        facts = ", ".join(f"{key}={_shown(cell)}" for key, cell in cells.items() if cell is not None and cell == cell)
        table = record.step_name(stage) + ("" if name == next(iter(record.outputs(stage))) else f".{name}")
        found = [_row("result", f"{table}/{row}", facts, iri)]
        for node in graph.subjects(KR.result, iri):
            found.append(_row("hypothesis", node.leaf, _verdict(record, node), node))
        commit = record.commit
        about = f"analysis {commit.analysis}, study {commit.study.leaf} (version {commit.version.leaf})"
        found.append(_row("run", record.run.leaf, f"{about}, ended {commit.time:%Y-%m-%d %H:%M %Z}", record.run))
        if len(record.universes) > 1:
            own = [each for each in record.universes if stage in graph.all(each, KR.hasStage)]
            shared = f"{len(own)} of the {len(record.universes)} universes have this result"
            found.append(_row("universe", graph.one(own[0], RDFS.label), shared, own[0]))
        versions = listing((f"{package} {version}" for package, version in record.packages.items()), 30)
        found.append(_row("software", str(graph.one(record.environment, KR.platform)), versions, record.environment))

        makers = [node for node in record.executions(stage) if node.leaf in ("table", cells.get("recording"))]
        reached = {each for maker in makers for each in trace.backwards(maker, cells.get("participant"))}
        remarks = _remarks(record, reached)
        for each in reversed(record.stages()):
            if executions := reached.intersection(record.executions(each)):
                found.append(_row("step", record.step_name(each), _call(trace, each, executions), each))
                for (kind, text), count in remarks.get(each, {}).items():
                    found.append(_row(kind, record.step_name(each), text + (f" ({count}×)" if count > 1 else ""), each))
        for node, file in sorted(record.raw_files.items(), key=lambda pair: pair[1].path):
            if node in reached:
                found.append(_row("file", file.path, f"sha256 {file.sha256}", node))
        return Rows.of(found, "kind name detail iri")

    def why(self, result: str, *, run: object = None, universe: str | None = None) -> "pd.DataFrame":
        """A result's lineage, down to the raw files.

        `result` is its IRI, `STEP/ROW`, `STEP.OUTPUT/ROW` or a hypothesis, in `run` and the `universe` of that name.
        """
        return self.why_rows(result, run, universe).frame()

    def _find_result(self, result: str, run: object, universe: str | None) -> tuple[Record, IRI, int]:
        by_iri = result.startswith(f"{DATA}/run/")
        record = self.record(result.removeprefix(f"{DATA}/run/").partition("/")[0] if by_iri else run)
        graph = record.graph
        if record.commit.status != KR.Complete:
            raise Refusal(f"Run {record.run.leaf} failed, so it has no results.")
        universes = {graph.one(each, RDFS.label): each for each in record.universes}
        if universe is not None and universe not in universes:
            raise unknown("universe", universe, universes)
        stages = record.stages(None if by_iri else universes.get(universe, record.universes[0]))
        for node in graph.instances(KR.Evidence):
            if result in (node, node.leaf) and graph.one(graph.one(node, PROV.wasGeneratedBy), KR.stage) in stages:
                if not graph.one(node, KR.result):
                    raise Refusal(f"The verdict on {node.leaf} rests on no result. {graph.one(node, KR.reason, '')}")
                result = graph.one(node, KR.result)
        stem, _, row = result.rpartition("/")
        tables = []
        for stage in stages:
            for position, (name, output) in enumerate(record.outputs(stage).items()):
                tables.append(f"{record.step_name(stage)}.{name}" if position else record.step_name(stage))
                if stem in (record.rows_graph(output), f"{record.step_name(stage)}.{name}", tables[-1]):
                    count = graph.need(output, KR.rowCount)
                    if not (row.isdecimal() and int(row) < count):
                        raise Refusal(f"There is no result '{result}': {tables[-1]} has {count} rows, counted from 0.")
                    return record, output, int(row)
        raise Refusal(
            f"There is no result '{result}'. Give an IRI from a query or from `kr results STEP --iris`, a hypothesis, "
            f"or STEP/ROW with one of: {listing(tables)}."
        )

    def impact_rows(self, thing: str | Path, run: object = None) -> Rows:
        commits, catalogue = self.store.commits(), self.catalogue
        current = {commit.run for commit in current_runs(commits)}
        complete = [each for each in commits if each.run and each.status == KR.Complete]
        records = [self.record(run)] if run else (Record.stored(self.store, each) for each in reversed(complete))
        asked = {str(thing).strip().strip("<>").replace("\\", "/").removeprefix("./")}
        if Path(thing).is_file():
            asked.add(digest.of_file(Path(thing)))
        found, names, known = [], set(), False
        for record in records:
            trace = Trace(record, catalogue)
            things = _things(trace)
            names |= {name for _, name in things if not name.startswith(DATA)}
            for (kind, name), starts in things.items():
                if name in asked:
                    known = True
                    state = (
                        "current"
                        if record.run in current
                        else "reproduction"
                        if record.commit.reproduces
                        else "earlier"
                    )
                    about = {"of": kind, "run": record.run.leaf, "analysis": record.commit.analysis, "state": state}
                    found += [about | each for each in _dependents(trace, starts)]
        if not known:
            hint = suggest(thing, sorted(name for name in names if len(name) != 64))
            raise Refusal(f"No run has a file, participant, recording or step '{thing}'. {hint}")
        distinct = list({tuple(each.items()): each for each in found}.values())
        return Rows.of(distinct, "of run analysis state kind name universe results detail iri")

    def impact(self, thing: str | Path, *, run: object = None) -> "pd.DataFrame":
        """Every step, table and verdict that depends on a raw file, participant, recording or step, in every run."""
        return self.impact_rows(thing, run).frame()


def _call(trace: Trace, stage: IRI, executions: set[IRI]) -> str:
    """The step as it was called, with what the analyst chose first."""
    record, step = trace.record, trace.graph.need(stage, KR.executes)
    settings = sorted(record.parameters(step, trace.catalogue).items(), key=lambda pair: (not pair[1].chosen, pair[0]))
    texts = [
        " ".join(filter(None, (f"{key}={each.value}", each.unit, None if each.chosen else "(default)")))
        for key, each in settings
        if each.value is not None
    ]
    recordings = [each.leaf for each in executions if trace.graph.one(each, KR.recording)]
    on = f" on {len(recordings)} recordings" if len(recordings) > 1 else "".join(f" on {each}" for each in recordings)
    return f"{record.method(step, trace.catalogue)}({', '.join(texts)}){on}"


def _remarks(record: Record, reached: set[IRI]) -> dict[IRI, Counter[tuple[str, str]]]:
    """By stage, what its executions left out, mended, warned of and settled, and the rules that it breaks."""
    graph = record.graph
    found: dict[IRI, Counter[tuple[str, str]]] = {}

    def add(execution: IRI, kind: str, text: str) -> None:
        found.setdefault(graph.one(execution, KR.stage), Counter())[kind, text] += 1

    for node in graph.instances(KR.Exclusion):
        execution = graph.one(node, KR.execution)
        if execution in reached:
            add(execution, "excluded", f"{graph.one(node, KR.excluded)}, by the rule {graph.one(node, KR.rule)}")
    for stage in record.stages():
        executions = [each for each in record.executions(stage) if each in reached]
        settled: dict[str, dict[Any, None]] = {}
        for execution in executions:
            for kind in ("warning", "repair"):
                for text in graph.all(execution, KR[kind]):
                    add(execution, kind, text)
            for note in graph.all(execution, KR.hasNote):
                settled.setdefault(note.leaf, {})[graph.one(note, RDF.value)] = None
        for name, values in settled.items():
            add(executions[0], "settled", f"{name}: {listing(map(_shown, values), 3) or 'none'}")
        for node in graph.subjects(KR.about, graph.one(stage, KR.executes)) if executions else ():
            waiver = graph.one(node, KR.waiver)
            add(executions[0], "finding", f"{graph.one(node, RDFS.label)}" + (f" Waived: {waiver}" if waiver else ""))
    return found


def _things(trace: Trace) -> dict[tuple[str, str], list[IRI]]:
    """Each sort and name by which `impact` can be asked, with the files and executions that it stands for."""
    record, graph, study = trace.record, trace.graph, trace.record.description
    found: dict[tuple[str, str], list[IRI]] = {}

    def add(kind: str, names: list[str], nodes: list[IRI]) -> None:
        for name in dict.fromkeys(names):
            found.setdefault((kind, name), []).extend(nodes)

    for node, file in record.raw_files.items():
        add("file", [node, file.path, file.path.rpartition("/")[2], file.sha256], [node])
    tables = [file for each in study.instances(KR.DataTable) for file in study.all(each, KR.hasFile)]
    # The description does not say whose rows a table has, so each that has people counts.
    with_people = [file for file in tables if "participant" in study.all(file, KR.hasColumn)]
    for node in study.instances(KR.Participant):
        add("participant", [node, node.leaf], with_people)
    for stage in record.stages():
        step = graph.need(stage, KR.executes)
        add(
            "step",
            [step, stage, record.step_name(stage), record.method(step, trace.catalogue)],
            record.executions(stage),
        )
        for execution in record.executions(stage):
            if recording := graph.one(execution, KR.recording):
                person = study.one(recording, KR.participant)
                if person:
                    add("participant", [person, person.leaf], [execution])
                add(
                    "recording",
                    [recording, *([] if person and person.leaf == recording.leaf else [recording.leaf])],
                    [execution],
                )
    return found


def _dependents(trace: Trace, starts: list[IRI]) -> Iterator[Row]:
    record, graph, reached = trace.record, trace.graph, trace.forwards(starts)
    for stage in record.stages():
        every = record.executions(stage)
        if not (own := [each for each in every if each in reached]):
            continue
        name, common = record.step_name(stage), {"universe": record.universe_name(stage)}
        recordings = [each.leaf for each in own if graph.one(each, KR.recording)]
        detail = f"all {len(every)} recordings" if len(recordings) == len(every) > 1 else listing(recordings, 4)
        if not record.outputs(stage):
            yield common | _row("signal" if recordings else "table", name, detail, stage)
        for position, (output, node) in enumerate(record.outputs(stage).items()):
            rows = graph.need(node, KR.rowCount)
            if 0 < len(recordings) < len(every):
                rows = sum(map(set(recordings).__contains__, record.table(node, trace.catalogue).get("recording", ())))
            yield common | _row("table", f"{name}.{output}" if position else name, detail, node) | {"results": rows}
    for node in graph.instances(KR.Evidence):
        if (execution := graph.one(node, PROV.wasGeneratedBy)) in reached:
            stage = graph.need(execution, KR.stage)
            detail = f"{_verdict(record, node)}, by step {record.step_name(stage)}"
            yield {"universe": record.universe_name(stage)} | _row("hypothesis", node.leaf, detail, node)
