"""Where a result came from."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from kr.errors import listing
from kr.rows import Rows
from kr.runs.annotations import Shown
from kr.runs.exclusions import Exclusion, worded
from kr.runs.qualifiers import Qualifiers, qualifiers_of
from kr.runs.recorded import Evidence, RecordedRun, Stage
from kr.runs.results import Result
from kr.runs.tracing import Trace
from kr.runs.warnings import finding_text
from kr.store.annotations.record import Annotation
from kr.store.record import RawFile
from kr.syntax.marks import marks_of
from kr.terms import IRI, KR, RDF


@dataclass(frozen=True)
class Entry:
    """One line of `kr why`."""

    kind: str
    name: str
    detail: str
    iri: IRI


@dataclass
class Contribution:
    """A stage's part in a result: the recordings that it worked on, and what it remarked about them."""

    stage: Stage
    recordings: list[str]
    remarks: list[Entry]

    @property
    def extent(self) -> str:
        if len(self.recordings) > 1:
            return f" on {len(self.recordings)} recordings"
        return "".join(f" on {recording}" for recording in self.recordings)

    @property
    def call(self) -> str:
        """The step as it was called, with what the analyst chose first."""
        settings = sorted(self.stage.parameters.items(), key=lambda pair: (not pair[1].chosen, pair[0]))
        texts = [
            " ".join(filter(None, (f"{key}={setting.value}", setting.unit, None if setting.chosen else "(default)")))
            for key, setting in settings
            if setting.value is not None
        ]
        return f"{self.stage.method}({', '.join(texts)}){self.extent}"


@dataclass
class Lineage:
    """`setting` names the run, the universe and the software. `contributions` begin with the last step."""

    result: Result
    evidence: list[Evidence]
    setting: list[Entry]
    contributions: list[Contribution]
    files: dict[IRI, RawFile]
    digits: int
    annotations: list[Shown]
    is_outdated: bool = False

    def qualifiers(self, evidence: Evidence) -> Qualifiers:
        return qualifiers_of(evidence, self.is_outdated)

    def annotation_entries(self) -> list[Entry]:
        return [
            Entry("annotation", f"{shown.kind} {shown.address}", f"{shown.body} ({shown.signature})", shown.iri)
            for shown in self.annotations
        ]

    def heading(self) -> list[Entry]:
        """The result, the verdicts that rest on it, and its setting."""
        result = self.result
        cells = ", ".join(f"{column}={_shown(cell, self.digits)}" for column, cell in result.cells.items())
        iri = result.iri if result.output.has_results else result.output.iri
        verdicts = [
            Entry("hypothesis", evidence.name, f"{evidence.word} ({self.qualifiers(evidence)})", evidence.iri)
            for evidence in self.evidence
        ]
        return [Entry("result", result.address, cells, iri), *verdicts, *self.setting]

    def rows(self) -> Rows:
        entries = self.heading() + self.annotation_entries()
        for part in self.contributions:
            entries += [Entry("step", part.stage.name, part.call, part.stage.iri), *part.remarks]
        entries += [Entry("file", file.path, f"sha256 {file.sha256}", iri) for iri, file in self.files.items()]
        return Rows(["kind", "name", "detail", "iri"], [list(vars(entry).values()) for entry in entries])


def lineage_of(
    result: Result, annotations: Iterable[Annotation] = (), digits: int = 15, is_outdated: bool = False
) -> Lineage:
    """It has those of the run's `annotations` that bear on the result. Long numbers get so many significant `digits`."""
    stage, run = result.stage, result.stage.run
    makers = [node for node in stage.executions if node.leaf in ("table", result.cells.get("recording"))]
    trace = Trace(run)
    reached = {node for maker in makers for node in trace.backwards(maker, result.cells.get("participant"))}
    contributions = []
    for earlier in reversed(run.stages):
        executions = [execution for execution in earlier.executions if execution in reached]
        if executions:
            recordings = [execution.leaf for execution in executions] if earlier.per_recording else []
            left_out = [
                Entry("excluded", earlier.name, text, earlier.iri) for text in _left_out(earlier, result, reached)
            ]
            contributions.append(Contribution(earlier, recordings, left_out + _remarks(earlier, executions, digits)))
    by_path = sorted(run.record.raw_files.items(), key=lambda pair: pair[1].path)
    files = {iri: file for iri, file in by_path if iri in reached}
    sources = _sources(result, contributions, reached) if annotations else set()
    bearing = [Shown.of(annotation) for annotation in annotations if annotation.target.iri in sources]
    return Lineage(result, result.evidence, _setting(run, stage), contributions, files, digits, bearing, is_outdated)


def _sources(result: Result, contributions: list[Contribution], reached: set[IRI]) -> set[IRI]:
    """The result, its run and study, and the steps, files, people, channels and so on that it rests on or is about."""
    run = result.stage.run
    study, described = run.record.commit.study, run.description
    recordings = {recording for node in reached for recording in run.graph.all(node, KR.recording)}
    people = {person for recording in recordings for person in described.all(recording, KR.participant)}
    if not people and "participant" not in result.cells:  # it pools a table of people
        people = set(described.all(study, KR.hasParticipant))
    named = list(result.cells.items())
    for predictor in result.comparison.term if result.comparison else ():
        named += [(predictor.column, level) for level in predictor.levels]
    parts = {study.child(column.removesuffix("_2"), cell) for column, cell in named}
    parts |= {channel for part in parts for channel in described.all(part, KR.hasChannel)}
    parts |= {study.child("hypothesis", evidence.name) for evidence in result.evidence}
    steps = {part.stage.step for part in contributions}
    return {result.iri, run.iri, study, *reached, *recordings, *people, *parts, *steps}


def _shown(value: Any, digits: int) -> str:
    """A number with few decimals, such as a time or a threshold, is never rounded."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.{15 if round(value, 6) == value else digits}g}"


def _setting(run: RecordedRun, stage: Stage) -> list[Entry]:
    record, commit = run.record, run.record.commit
    about = f"analysis {run.analysis}, study {run.study} (version {commit.version.leaf})"
    entries = [Entry("run", run.id, f"{about}, ended {commit.time:%Y-%m-%d %H:%M %Z}", run.iri)]
    if len(run.all_universes) > 1:
        sharing = [universe for universe in run.all_universes if stage in universe.stages]
        shared = f"{len(sharing)} of the {len(run.all_universes)} universes have this result"
        entries.append(Entry("universe", sharing[0].name, shared, sharing[0].iri))
    versions = listing((f"{package} {version}" for package, version in record.packages.items()), 30)
    platform = str(run.graph.one(record.environment, KR.platform))
    return [*entries, Entry("software", platform, versions, record.environment)]


def _left_out(stage: Stage, result: Result, reached: set[IRI]) -> list[str]:
    """What a stage kept from the result. Nothing leads back to a recording that it dropped whole, yet that counts too."""
    sources = {name: result.cells[name] for name in stage.run.catalogue.columns_with(KR.Source) if name in result.cells}

    def bears_on_result(exclusion: Exclusion) -> bool:
        if stage.per_recording and exclusion.execution in reached:
            return True
        return all(str(exclusion.keys.get(name, cell)) == str(cell) for name, cell in sources.items())

    own = (exclusion for exclusion in stage.run.all_left_out if exclusion.stage == stage.iri)
    return worded(filter(bears_on_result, own))


def _remarks(stage: Stage, executions: list[IRI], digits: int) -> list[Entry]:
    """What these executions mended, warned of and settled, and the rules that the step breaks."""
    run, graph = stage.run, stage.run.graph
    remarks: list[tuple[str, str]] = []
    settled: dict[str, list[Any]] = {}
    for execution in executions:
        recording = graph.one(execution, KR.recording) if stage.is_source else None
        marks = marks_of(run.description, recording) if recording else ()
        remarks += [("mark", f"{execution.leaf}: {mark}") for mark in marks]
        remarks += [(kind, text) for kind in ("warning", "repair") for text in graph.all(execution, KR[kind])]
        for note in graph.all(execution, KR.hasNote):
            settled.setdefault(note.leaf, []).append(graph.one(note, RDF.value))
    for name, values in settled.items():
        texts = [_shown(value, digits) for value in dict.fromkeys(values)]
        remarks.append(("settled", f"{name}: {listing(texts, 3) or 'none'}"))
    remarks += [("finding", finding_text(run, finding)) for finding in graph.subjects(KR.about, stage.step)]
    return [
        Entry(kind, stage.name, text + (f" ({count}×)" if count > 1 else ""), stage.iri)
        for (kind, text), count in Counter(remarks).items()
    ]
