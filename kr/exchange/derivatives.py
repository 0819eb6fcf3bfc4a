"""A run's processed signals and tables as a BIDS derivative."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

from kr.engine.covariates import key_of
from kr.engine.execution import Context
from kr.engine.per_recording import RecordingJob
from kr.engine.settings import recorded_plan
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing
from kr.exchange.rdf_files import write_export
from kr.ontology.catalogue import Catalogue
from kr.planning.checks import make_plan
from kr.planning.plan import Source, Stage
from kr.planning.study import RecordingEntry, read_study
from kr.readers.snirf_writer import write_snirf
from kr.reproduction.locate import locate, needed_files
from kr.store.record import Record
from kr.syntax.spreadsheet import write_csv
from kr.terms import KR
from kr.values.missing import is_missing
from kr.values.recording import CHROMOPHORES, Recording

_ENTITIES = {"participant": "sub", "session": "ses", "task": "task", "acquisition": "acq", "run": "run"}
_TYPES = {"intensity": ("NIRSCWAMPLITUDE", "arbitrary"), "optical_density": ("NIRSCWOPTICALDENSITY", "unitless")}


def _label(text: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", text) or "x"


def _stem(recording: RecordingEntry, study: str) -> Path:
    """A recording's BIDS path, without its suffix. Keys for which BIDS has no place join the acquisition's label."""
    keys = {"task": study} | {key: key_of(key, value) for key, value in recording.keys.items() if key != "recording"}
    if others := [value for key, value in keys.items() if key not in _ENTITIES or key == "acquisition"]:
        keys["acquisition"] = "".join(others)
    parts = [f"{short}-{_label(keys[key])}" for key, short in _ENTITIES.items() if key in keys]
    return Path(*(part for part in parts if part[:3] in ("sub", "ses")), "nirs", "_".join(parts))


def _write_table(path: Path, header: list[str], rows: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, [header, *(["n/a" if is_missing(cell) else cell for cell in row] for row in rows)], "\t")


def _write_json(path: Path, data: dict[str, Any]) -> None:
    path.write_text(json.dumps(data, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _write_signal(signal: Recording, stem: Path, participant: str, task: str) -> None:
    write_snirf(signal, Path(f"{stem}_nirs.snirf"), participant)
    channels = []
    components: list[tuple[Any, ...]]
    for channel in signal.channels:
        if signal.quantity == "haemoglobin":
            components = [(name, f"NIRSCW{name.upper()}", None, "M") for name in CHROMOPHORES]
        else:
            kind, unit = _TYPES[signal.quantity]
            components = [(f"{wavelength:g}", kind, wavelength, unit) for wavelength in channel.wavelengths]
        channels += [
            [f"{channel.name} {name}", kind, channel.source, channel.detector, *rest]
            for name, kind, *rest in components
        ]
    _write_table(
        Path(f"{stem}_channels.tsv"), ["name", "type", "source", "detector", "wavelength_nominal", "units"], channels
    )
    events = ([event.onset_s, event.duration_s, event.condition, event.marker] for event in signal.events)
    _write_table(Path(f"{stem}_events.tsv"), ["onset", "duration", "trial_type", "value"], events)
    counts = {
        f"NIRS{end.title()}OptodeCount": len({getattr(channel, end) for channel in signal.channels})
        for end in ("source", "detector")
    }
    about = {"TaskName": task, "SamplingFrequency": signal.sampling_rate, "NIRSChannelCount": len(channels)}
    _write_json(Path(f"{stem}_nirs.json"), about | counts)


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
    covariates = sources.covariates(study)
    context, wanted = Context(plan, sources, covariates, workers), _last_signals(plan.universes[0].stages, catalogue)
    stems = {recording: _stem(recording, study.declared["study"]) for recording in study.recordings if wanted}
    if len({str(stem).casefold() for stem in stems.values()}) < len(stems):
        raise Refusal(
            "Two recordings would get the same BIDS name, as their keys differ only in punctuation or letter case."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        root = Path(scratch, "derivative")
        root.mkdir()

        def write(recording: RecordingEntry) -> None:
            job = RecordingJob(context, recording)
            for source in wanted:
                if processed := job.signal(source):
                    reached, name, signal = processed
                    entity = record.run.child("stage", reached.stage.id, "on", recording.name, reached.output)
                    if name != record.graph.one(entity, KR.digest):
                        raise Refusal(
                            f"Step {reached.stage.id} no longer gives the recorded signal for {recording.name}. Run again."
                        )
                    stem = root / f"{stems[recording]}_desc-{_label(source.stage.id)}"
                    _write_signal(
                        signal, stem, recording.keys["participant"], recording.keys.get("task", study.declared["study"])
                    )

        workers.map(write, list(stems), "Writing", forking=True)
        for position, stage in enumerate(record.stages(record.universes[0])):
            for name, output in record.outputs(stage).items():
                table = record.table(output, catalogue)
                rows = zip(*(cells.tolist() for cells in table.values()), strict=True)
                _write_table(
                    root / "tables" / f"{position:02}_{_label(stage.leaf)}_{_label(name)}.tsv", list(table), rows
                )
        write_export(record, root / "code" / "provenance.trig")
        version = record.graph.one(record.run.child("environment", "fnirs-kr"), KR.version, "unknown")
        maker = {"Name": "kr", "Version": version, "Description": f"Run {record.run.leaf} of {record.commit.analysis}"}
        about = {
            "Name": study.declared.get("title", study.declared["study"]),
            "BIDSVersion": "1.10.0",
            "DatasetType": "derivative",
        }
        _write_json(root / "dataset_description.json", about | {"GeneratedBy": [maker]})
        (root / ".bidsignore").write_text("tables/\n")
        if folder.exists():
            folder.rmdir()
        root.rename(folder)
