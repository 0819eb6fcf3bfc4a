"""What depends on a file, a participant, a recording or a step."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kr import digest
from kr.errors import Refusal, listing, suggest
from kr.ontology.catalogue import Catalogue
from kr.query.outdated import Currency
from kr.query.scopes import current_runs
from kr.rows import Rows
from kr.runs.addresses import bare
from kr.runs.recorded import RecordedRun, Stage
from kr.runs.tracing import Trace
from kr.store.log import Store
from kr.store.record import Record, find_run
from kr.terms import DATA, IRI, KR

_SHA256_LENGTH = 64


@dataclass(frozen=True)
class Dependent:
    """A signal, table or verdict. `results` counts the rows of a table that are affected."""

    kind: str
    name: str
    universe: str | None
    detail: str
    iri: IRI
    results: int | None = None


def impact(store: Store, catalogue: Catalogue, thing: str | Path, run_name: object = None) -> Rows:
    """All that depends on `thing`, in the named run or else in every complete one, latest first."""
    currency = Currency(store)
    commits = currency.commits
    current = {commit.run for commit in current_runs(commits)}
    complete = [commit for commit in reversed(commits) if commit.run and commit.status == KR.Complete]
    records = [find_run(store, str(run_name))] if run_name else (Record.stored(store, commit) for commit in complete)
    asked = {bare(str(thing)).replace("\\", "/").removeprefix("./")}
    if Path(thing).is_file():
        asked.add(digest.of_file(Path(thing)))
    rows, names = {}, set()
    for record in records:
        run = RecordedRun(record, catalogue)
        trace = Trace(run)
        state = "reproduction" if record.commit.reproduces else "earlier"
        if run.iri in current:
            state = "outdated" if currency.reason(record.commit) else "current"
        about = {"run": run.id, "analysis": run.analysis, "state": state}
        for (sort, name), starts in _things(run).items():
            names.add(name)
            for dependent in _dependents(run, trace.forwards(starts)) if name in asked else ():
                rows[run.id, sort, dependent] = {"of": sort} | about | vars(dependent)
    if not asked & names:
        typable = sorted(name for name in names if len(name) != _SHA256_LENGTH and not name.startswith(DATA))
        raise Refusal(f"No run has a file, participant, recording or step '{thing}'. {suggest(thing, typable)}")
    return Rows.of(rows.values(), "of run analysis state kind name universe results detail iri")


def _things(run: RecordedRun) -> dict[tuple[str, str], list[IRI]]:
    """Each sort and name by which `impact` can be asked, with the files and executions that it stands for."""
    study = run.description
    things: dict[tuple[str, str], list[IRI]] = {}

    def add(sort: str, names: list[str], nodes: list[IRI]) -> None:
        for name in dict.fromkeys(names):
            things.setdefault((sort, name), []).extend(nodes)

    for iri, file in run.record.raw_files.items():
        add("file", [iri, file.path, file.path.rpartition("/")[2], file.sha256], [iri])
    table_files = [file for table in study.instances(KR.DataTable) for file in study.all(table, KR.hasFile)]
    # The description does not say whose rows a table has, so each that has people counts.
    with_people = [file for file in table_files if "participant" in study.all(file, KR.hasColumn)]
    for person in study.instances(KR.Participant):
        add("participant", [person, person.leaf], with_people)
    for stage in run.stages:
        add("step", [stage.step, stage.iri, stage.name, stage.method], stage.executions)
        for execution in stage.executions if stage.per_recording else ():
            recording = run.graph.need(execution, KR.recording)
            owner = study.one(recording, KR.participant)
            if owner:
                add("participant", [owner, owner.leaf], [execution])
            named_as_owner = owner and owner.leaf == recording.leaf
            add("recording", [recording] if named_as_owner else [recording, recording.leaf], [execution])
    return things


def _dependents(run: RecordedRun, reached: set[IRI]) -> Iterator[Dependent]:
    for stage in run.stages:
        executions = [execution for execution in stage.executions if execution in reached]
        if executions:
            yield from _products(stage, [execution.leaf for execution in executions] if stage.per_recording else [])
    for evidence in run.evidence:
        if evidence.execution in reached:
            detail = f"{evidence.word}, by step {evidence.stage.name}"
            yield Dependent("hypothesis", evidence.name, evidence.stage.universe_name, detail, evidence.iri)


def _products(stage: Stage, recordings: list[str]) -> Iterator[Dependent]:
    """What a stage made of these recordings, or of its table if there are none."""
    total, affected = len(stage.executions), set(recordings)
    detail = f"all {total} recordings" if len(recordings) == total > 1 else listing(recordings, 4)
    if not stage.outputs:
        yield Dependent("signal" if recordings else "table", stage.name, stage.universe_name, detail, stage.iri)
    for output in stage.outputs.values():
        count = output.row_count
        if 0 < len(recordings) < total:
            count = sum(recording in affected for recording in output.columns.get("recording", ()))
        yield Dependent("table", output.address, stage.universe_name, detail, output.iri, count)
