"""Gathers what a study file points to: its recordings and its tables."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kr.annotation.patterns import anchored, find
from kr.annotation.vocabulary import Terms
from kr.engine.covariates import Covariates, key_of
from kr.engine.signals import outline
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing, located, suggest
from kr.ontology.catalogue import Catalogue
from kr.planning.study import RecordingEntry, SourceFile, Study
from kr.readers.formats import files_of
from kr.steps.intake import whole_exclusions
from kr.terms import study_iri
from kr.values.design import Membership
from kr.values.packing import Columns
from kr.values.recording import Recording


@dataclass
class Acquisition:
    """What a recording's sidecars say about how it was made."""

    manufacturer: str = ""
    model: str = ""
    modality: str = ""
    companions: tuple[str, ...] = ()


@dataclass
class Inventory:
    """`outlines` has each recording that the study does not exclude, without its samples' values.

    `placeholders` are the participants' columns whose values only stand in for unknown ones.
    """

    study: Study
    base: Path
    sources: Sources
    terms: Terms
    folders: list[Path] = field(default_factory=list)
    tables: dict[SourceFile, Columns] = field(default_factory=dict)
    region_files: dict[str, SourceFile] = field(default_factory=dict)
    outlines: dict[RecordingEntry, Recording] = field(default_factory=dict)
    attributes: dict[RecordingEntry, dict[str, Any]] = field(default_factory=dict)
    acquisitions: dict[str, Acquisition] = field(default_factory=dict)
    placeholders: set[str] = field(default_factory=set)
    covariates: Covariates = field(init=False)

    def anchor(self, pattern: str) -> tuple[Path, str]:
        folder, within = anchored(self.base, pattern)
        self.folders += [] if folder in self.folders else [folder]
        return folder, within

    def file(self, folder: Path, path: str, role: str) -> SourceFile:
        if not (full := folder / path).is_file():
            raise Refusal(
                f"There is no file '{path}' in {folder}. {suggest(full.name, (p.name for p in full.parent.glob('*')))}"
            )
        sha256, size = self.sources.identify(full)
        return SourceFile(self.study.iri.child("file", role, path, sha256[:16]), path, sha256, size, role)

    def table(self, path: str, role: str, *at: str | int) -> SourceFile:
        with located("study", *at):
            file = self.file(*self.anchor(path), role)
        columns = self.sources.table(file, self.study)
        self.tables[file := replace(file, columns=tuple(sorted(columns)))] = columns
        return file


def take_inventory(
    declared: dict[str, Any], base: Path, catalogue: Catalogue, sources: Sources, workers: Workers
) -> Inventory:
    """Paths in `declared` are rewritten as they are recorded."""
    if not declared["study"] or not (declared.get("recordings") or declared.get("tables")):
        raise Refusal("A study needs a name, and data: `recordings` or `tables`.", at=("study",))
    study = Study(study_iri(declared["study"]), declared, catalogue)
    inventory = Inventory(study, base, sources, Terms(catalogue.graph, study.iri))
    for index, path in enumerate(declared.get("terms", [])):
        inventory.terms.load(base / path)
        declared["terms"][index] = Path(path).name
    for factor in declared.get("factors", {}).values():
        if factor.get("role") == "manipulated" and "randomised" in declared:
            factor.setdefault("randomised", declared["randomised"])
    _find_recordings(inventory, workers)
    _read_tables(inventory)
    _read_regions(inventory)
    inventory.attributes = {each: inventory.covariates.of_row(each.keys) for each in study.recordings}
    kept = [each for each in study.recordings if not whole_exclusions(inventory.attributes[each], study.exclude)]

    def read(recording: RecordingEntry) -> dict[str, Any]:
        try:
            return sources.header(recording.files, study.corrections)
        except Refusal as refusal:
            refusal.cause += (
                f' To go on without it, add to `exclude`: {{where: {{recording: "{recording.name}"}}, reason: …}}.'
            )
            raise

    headers = {each: sources.cached_header(each.files, study.corrections) for each in kept}
    unread = [each for each in kept if not headers[each]]
    headers.update(zip(unread, workers.map(read, unread, "Reading", forking=True), strict=True))
    inventory.outlines = {each: outline(header) for each, header in headers.items() if header}
    return inventory


def _find_recordings(inventory: Inventory, workers: Workers) -> None:
    study = inventory.study
    keyed: dict[str, dict[str, str]] = {}
    found: dict[str, dict[str | None, tuple[Path, str]]] = {}
    for index, pattern in enumerate(study.declared.get("recordings", [])):
        with located("study", "recordings", index):
            folder, study.declared["recordings"][index] = inventory.anchor(pattern)
            matched = find(folder, study.declared["recordings"][index])
            for path, keys in matched:
                probe = keys.pop("probe", None)
                if "participant" not in keys and len(matched) > 1:
                    raise Refusal("The pattern must say whose each file is: put {participant} in it.")
                keys = {"participant": Path(path).stem} | keys
                name = "/".join(keys.values())
                if (first := found.setdefault(name, {}).setdefault(probe, (folder, path))) != (folder, path):
                    cause = f"'{first[1]}' and '{path}' are both recording {name}."
                    raise Refusal(f"{cause} Tell them apart with a placeholder, such as {{session}} or {{run}}.")
                keyed[name] = keys | {"recording": name}
    events = _find_events(inventory, keyed)

    def entry(name: str) -> RecordingEntry:
        files = [inventory.file(*events[name], "events")] if events else []
        for probe, (folder, path) in found[name].items():
            for role, each in files_of(folder / path):
                files.append(
                    inventory.file(folder, each.relative_to(folder).as_posix(), f"{role}:{probe}" if probe else role)
                )
        return RecordingEntry(
            study.iri.child("recording", name), keyed[name], sorted(files, key=lambda file: file.path)
        )

    study.recordings = workers.map(entry, list(found), "Hashing")


def _find_events(inventory: Inventory, recordings: dict[str, dict[str, str]]) -> dict[str, tuple[Path, str]]:
    """Each recording's event file: the one that agrees with it on the pattern's placeholders."""
    declared = inventory.study.declared
    if "events" not in declared:
        return {}
    with located("study", "events"):
        folder, declared["events"] = inventory.anchor(declared["events"])
        offered, chosen = find(folder, declared["events"]), {}
        for name, keys in recordings.items():
            fitting = [path for path, own in offered if own.items() <= keys.items()]
            if len(fitting) != 1:
                raise Refusal(
                    f"Recording {name} needs one event file, and {len(fitting)} match. {listing(fitting)}".strip()
                )
            chosen[name] = folder, fitting[0]
    return chosen


def _read_tables(inventory: Inventory) -> None:
    study, declared = inventory.study, inventory.study.declared
    if "participants" in declared:
        study.covariates.append(inventory.table(declared["participants"], "participants", "participants"))
        declared["participants"] = study.covariates[0].path
    for index, path in enumerate(declared.get("covariates", [])):
        study.covariates.append(inventory.table(path, "covariates", "covariates", index))
        declared["covariates"][index] = study.covariates[-1].path
    for name, path in declared.get("tables", {}).items():
        study.tables[name] = inventory.table(path, "table", "tables", name)
        declared["tables"][name] = study.tables[name].path
    study.covariates.sort(key=lambda file: file.path)
    inventory.covariates = Covariates(study.design, {file.path: inventory.tables[file] for file in study.covariates})


def _read_regions(inventory: Inventory) -> None:
    study = inventory.study
    for name, region in study.declared.get("regions", {}).items():
        at = ("study", "regions", name)
        if ("channels" in region) == ("channels_from" in region):
            raise Refusal("A region needs either `channels` or `channels_from`.", at=at)
        members = [Membership(name, channel) for channel in region.get("channels", [])]
        if "channels_from" in region:
            file = inventory.region_files[name] = inventory.table(
                region["channels_from"], "regions", *at[1:], "channels_from"
            )
            region["channels_from"], table = file.path, inventory.tables[file]
            if not {"participant", "channel"} <= set(table):
                raise Refusal(f"{file.path} needs the columns participant and channel, and may have region.", at=at)
            people = participants(inventory)
            rows = zip(
                table.get("region", [name] * len(table["channel"])), table["channel"], table["participant"], strict=True
            )
            members = [
                Membership(name, channel, people.get(key_of("participant", person), person))
                for region_name, channel, person in rows
                if region_name == name and channel and person
            ]
            if not members:
                raise Refusal(f"{file.path} has no row for this region.", at=at)
        study.regions += dict.fromkeys(members)


def participants(inventory: Inventory) -> dict[str, str]:
    """Everyone whom a recording or a table names: by join key, the name that they go by."""
    study = inventory.study
    names = [each.keys["participant"] for each in study.recordings]
    for file in (*study.tables.values(), *study.covariates):
        names += [name for name in inventory.tables[file].get("participant", ()) if name]
    found: dict[str, str] = {}
    for name in names:
        found.setdefault(key_of("participant", name), name)
    return found
