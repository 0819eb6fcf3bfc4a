"""A run's processed signals and tables as a BIDS derivative."""

import re
import tempfile
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from kr.engine.covariates import key_of
from kr.engine.execution import Context
from kr.engine.per_recording import RecordingJob
from kr.engine.settings import recorded_plan
from kr.engine.signals import outline
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing
from kr.exchange.bids_sidecars import Probe, write_json, write_optodes, write_rows, write_signal, write_table
from kr.exchange.rdf_files import write_export
from kr.ontology.catalogue import Catalogue
from kr.planning.checks import make_plan
from kr.planning.plan import Source, Stage
from kr.planning.study import RecordingEntry, Study, read_study
from kr.reproduction.locate import locate, needed_files
from kr.store.record import Record
from kr.store.rows import Vocabulary, cell_of
from kr.terms import KR

_ENTITIES = {"participant": "sub", "session": "ses", "task": "task", "acquisition": "acq", "run": "run"}
_README = """# {title}

The processed signals and the tables of run {run} of the analysis {analysis}, written by kr.

- `sub-*/`: each recording's last signal, with its channels, events and optodes.
- `tables/`: every table of the run, numbered in the order of its steps.
- `code/provenance.trig`: the whole record, from which `kr reproduce` repeats the run.
"""


def _label(text: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", text) or "x"


@dataclass(frozen=True)
class _Name:
    """A signal's BIDS entities, in their order."""

    entities: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, recording: RecordingEntry, study: str, step: str) -> "_Name":
        """BIDS has no `desc` for fNIRS, nor a place for other keys. They and the `step` join the acquisition's label."""
        keys = {"task": study} | {
            key: key_of(key, value) for key, value in recording.keys.items() if key != "recording"
        }
        labels = {key: _label(value) for key, value in keys.items()}
        if number := re.fullmatch(r"(?:run)?(\d+)", labels.get("run", ""), re.IGNORECASE):
            labels["run"] = number[1]
        spare = [key for key in labels if key not in _ENTITIES or key == "acquisition" or (key == "run" and not number)]
        if acquisition := "".join(labels.pop(key) for key in spare) + (step and _label(step)):
            labels["acquisition"] = acquisition
        return cls(tuple((short, labels[key]) for key, short in _ENTITIES.items() if key in labels))

    def path(self, *kept: str) -> Path:
        """Without a suffix. With `kept`, the name has only those entities."""
        folders = [f"{entity}-{label}" for entity, label in self.entities if entity in ("sub", "ses")]
        parts = [f"{entity}-{label}" for entity, label in self.entities if not kept or entity in kept]
        return Path(*folders, "nirs", "_".join(parts))

    @property
    def participant(self) -> str:
        return f"sub-{self.entities[0][1]}"


def _last_signals(stages: list[Stage], catalogue: Catalogue) -> list[Source]:
    """The signals that no later step turns into another signal."""
    signals = [
        Source(stage, name) for stage in stages for name in stage.kinds if catalogue.is_a(stage.kind(name), KR.Signal)
    ]
    carried_on = {source for signal in signals for source in signal.stage.inputs.values()}
    return [signal for signal in signals if signal not in carried_on]


def write_derivatives(
    record: Record,
    folder: Path,
    data: list[Path],
    sources: Sources,
    catalogue: Catalogue,
    workers: Workers,
    follow_links: bool,
) -> None:
    """Write a run's last signals and its tables to a new folder, which appears whole or not at all.

    Signals come from the cache or are computed again from the raw files in `data`, and must match the record.
    """
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise Refusal("It exists and is not an empty folder. Name a new one.", file=str(folder))
    if record.commit.status != KR.Complete or record.commit.outdated:
        raise Refusal(f"Run {record.run.leaf} failed or is outdated. Run the analysis again.")
    study = read_study(record.description, record.commit.study, catalogue)
    if changed := locate(needed_files(record, study), data, sources, workers, follow_links):
        raise Refusal(f"Raw files have changed since the run: {listing(file.path for file in changed)}.")
    plan = make_plan(recorded_plan(record, catalogue), study, enforce=False)
    context = Context(plan, sources, sources.covariates(study), workers)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        root = Path(scratch, "derivative")
        root.mkdir()
        people = _write_signals(record, context, root)
        _write_participants(record, study, people, root)
        _write_tables(record, catalogue, root)
        _write_description(record, study, root)
        if folder.exists():
            folder.rmdir()
        root.rename(folder)


def _write_signals(record: Record, context: Context, root: Path) -> dict[str, str]:
    """Returns the study's name of each participant who has a signal, by their BIDS name."""
    study, sources = context.plan.study, context.sources
    wanted = _last_signals(context.plan.universes[0].stages, context.plan.catalogue)
    names = {
        (recording, source): _Name.of(recording, study.declared["study"], source.stage.id if len(wanted) > 1 else "")
        for recording in study.recordings
        for source in wanted
    }
    if len({str(name.path()).casefold() for name in names.values()}) < len(names):
        raise Refusal(
            "Two recordings would get the same BIDS name, as their keys differ only in punctuation or letter case."
        )

    def write(recording: RecordingEntry) -> list[tuple[_Name, str, Probe]]:
        job, written = RecordingJob(context, recording), []
        for source in wanted:
            if processed := job.signal(source):
                reached, digest, signal = processed
                entity = record.run.child("stage", reached.stage.id, "on", recording.name, reached.output)
                if digest != record.graph.one(entity, KR.digest):
                    raise Refusal(
                        f"Step {reached.stage.id} no longer gives the recorded signal for {recording.name}. Run again."
                    )
                files, name = recording.files, names[recording, source]
                raw = outline(
                    sources.cached_header(files, study.corrections) or sources.header(files, study.corrections)
                )
                about = {
                    "TaskName": recording.keys.get("task", study.declared["study"]),
                    "Description": f"The signal that step {source.stage.id} gave.",
                }
                probe = write_signal(replace(signal, montage=raw.montage), root / name.path(), name.participant, about)
                written.append((name, recording.keys["participant"], probe))
        return written

    parts = context.workers.map(write, study.recordings if wanted else [], "Writing signals", forking=True)
    signals = [signal for part in parts for signal in part]
    _write_probes({name: probe for name, _, probe in signals}, root)
    return {name.participant: person for name, person, _ in signals}


def _write_probes(probes: dict[_Name, Probe], root: Path) -> None:
    """BIDS has one table of optodes for a session, or for an acquisition in it. Probes that differ within that get none."""
    sessions: dict[Path, list[_Name]] = {}
    for name in probes:
        sessions.setdefault(name.path("sub", "ses"), []).append(name)
    for names in sessions.values():
        for entities in (("sub", "ses"), ("sub", "ses", "acq")):
            groups: dict[Path, list[Probe]] = {}
            for name in names:
                groups.setdefault(name.path(*entities), []).append(probes[name])
            if all(one.agrees_with(other) for group in groups.values() for one, other in combinations(group, 2)):
                for stem, group in groups.items():
                    write_optodes(root / stem, group)
                break


def _write_participants(record: Record, study: Study, people: dict[str, str], root: Path) -> None:
    """The table has what the record says of each person, and so no column that an export leaves out."""
    if not people:
        return
    graph, catalogue = record.description, study.catalogue
    vocabulary = Vocabulary.of(graph, study.iri, catalogue)
    nodes = {key_of("participant", node.leaf): node for node in graph.all(study.iri, KR.hasParticipant)}
    columns = sorted({name for file in study.covariates for name in file.columns} - {"participant", "HED"})
    rows = []
    for bids_name, person in people.items():
        stated = {name: graph.one(nodes[key_of("participant", person)], vocabulary.property(name)) for name in columns}
        cells = {name: cell_of(value, catalogue) for name, value in stated.items() if value is not None}
        rows.append({"participant_id": bids_name} | cells)
    dictionary = {
        name: {"Description": "As in the study's tables."} | ({"Units": "year"} if name == "age" else {})
        for name in write_rows(root / "participants.tsv", rows)[1:]
    }
    write_json(root / "participants.json", {"participant_id": {"Description": "The participant."}} | dictionary)


def _write_tables(record: Record, catalogue: Catalogue, root: Path) -> None:
    for position, stage in enumerate(record.stages(record.universes[0])):
        for name, output in record.outputs(stage).items():
            table = record.table(output, catalogue)
            rows = zip(*(cells.tolist() for cells in table.values()), strict=True)
            write_table(root / "tables" / f"{position:02}_{_label(stage.leaf)}_{_label(name)}.tsv", list(table), rows)
    (root / ".bidsignore").write_text("tables\n")


def _write_description(record: Record, study: Study, root: Path) -> None:
    write_export(record, root / "code" / "provenance.trig")
    title, run, analysis = study.declared.get("title", study.declared["study"]), record.run.leaf, record.commit.analysis
    version = record.graph.one(record.run.child("environment", "fnirs-kr"), KR.version, "unknown")
    maker = {"Name": "kr", "Version": version, "Description": f"Run {run} of {analysis}"}
    about = {"Name": title, "BIDSVersion": "1.10.0", "DatasetType": "derivative", "GeneratedBy": [maker]}
    write_json(root / "dataset_description.json", about)
    (root / "README.md").write_text(_README.format(title=title, run=run, analysis=analysis), "utf-8")
