"""Finds the files that a study names, and reads its tables."""

from pathlib import Path
from typing import Any

from kr.annotation.bids_study import take_bids
from kr.annotation.bids_tables import take_bids_tables
from kr.annotation.data_tables import take_data_tables
from kr.annotation.dyad_roles import with_own_names
from kr.annotation.frozen import freeze_answers
from kr.annotation.inventory import Inventory, participants
from kr.annotation.patterns import find, on_disk
from kr.annotation.vocabulary import Terms
from kr.engine.covariates import key_of
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing, located
from kr.ontology.catalogue import Catalogue
from kr.planning.study import RecordingEntry, Study
from kr.readers.formats import files_of
from kr.store.log import Store
from kr.terms import IRI, study_iri
from kr.values.design import Membership
from kr.values.selection import wanted


def find_data(
    declared: dict[str, Any],
    base: Path,
    catalogue: Catalogue,
    sources: Sources,
    workers: Workers,
    store: Store | None = None,
    iri: IRI | None = None,
) -> Inventory:
    """Find and hash a study's files, and read its tables.

    Paths in `declared` are rewritten in place, as they will be recorded. `store` answers its queries. Without `iri`,
    the study has a passing one, made from its name.
    """
    if not declared["study"] or not any(declared.get(key) for key in ("recordings", "bids", "tables", "queries")):
        raise Refusal("A study needs a name, and data: `recordings`, `bids`, `tables` or `queries`.", at=("study",))
    for key in ("recordings", "events", "ignore"):
        if key in declared and "bids" in declared:
            raise Refusal(
                f"A BIDS folder brings its own recordings and events. Give `bids` or `{key}`, not both.",
                at=("study", key),
            )
    study = Study(iri or study_iri(declared["study"]), declared, catalogue)
    inventory = Inventory(study, base, sources, Terms(catalogue.graph, study.iri))
    for index, path in enumerate(declared.get("terms", [])):
        inventory.terms.load(base / on_disk(base, path))
        declared["terms"][index] = Path(path).name
    for factor in declared.get("factors", {}).values():
        if factor.get("role") == "manipulated" and "randomised" in declared:
            factor.setdefault("randomised", declared["randomised"])
    if declared.get("bids"):
        bids = take_bids(inventory, workers)
        _read_tables(inventory)
        take_bids_tables(inventory, bids)
        inventory.flaws += bids.sidecars.flaws()
    else:
        _find_recordings(inventory, workers)
        _read_tables(inventory)
    study.covariates.sort(key=lambda file: file.path)
    inventory.covariates = sources.covariates(study)
    if store:
        freeze_answers(inventory, store)
    _match_key_spellings(inventory)
    _read_regions(inventory)
    inventory.attributes = {recording: inventory.covariates.of_row(recording.keys) for recording in study.recordings}
    return inventory


def _match_key_spellings(inventory: Inventory) -> None:
    """Rewrite the keys in each `where` as the data write them: `01` may mean `sub-01`, and `ses-a` may mean `a`."""
    study = inventory.study
    declared = study.declared
    owners = [*study.exclude, *declared.get("conditions", {}).values(), *declared.get("hypotheses", {}).values()]
    for column in ("participant", "session"):
        used = [recording.keys.get(column) for recording in study.recordings]
        used += [cell for file in study.table_files for cell in inventory.tables[file].get(column, ())]
        spellings: dict[str, list[str]] = {}
        for name in filter(None, dict.fromkeys(used)):
            spellings.setdefault(key_of(column, name), []).append(name)
        for texts in (wanted(owner["where"][column]) for owner in owners if column in owner.get("where", {})):
            texts[:] = [name for text in texts for name in spellings.get(key_of(column, text), [text])]


def _find_recordings(inventory: Inventory, workers: Workers) -> None:
    study = inventory.study
    keyed: dict[str, dict[str, str]] = {}
    probe_files: dict[str, dict[str, tuple[Path, str]]] = {}
    ignored = _ignored_files(inventory)
    for index, pattern in enumerate(study.declared.get("recordings", [])):
        with located("study", "recordings", index):
            folder, study.declared["recordings"][index] = inventory.anchor(pattern)
            matched = find(folder, study.declared["recordings"][index], ignored)
            for path, keys in matched:
                probe = keys.pop("probe", "")
                if "participant" not in keys and len(matched) > 1:
                    raise Refusal("The pattern must say whose each file is: put {participant} in it.")
                keys = {"participant": Path(path).stem} | keys
                name = "/".join(keys.values())
                first = probe_files.setdefault(name, {}).setdefault(probe, (folder, path))
                if first != (folder, path):
                    cause = f"'{first[1]}' and '{path}' are both recording {name}."
                    raise Refusal(f"{cause} Tell them apart with a placeholder, such as {{session}} or {{run}}.")
                keyed[name] = keys | {"recording": name}
    events = _find_events(inventory, keyed)
    keyed = with_own_names(keyed)

    def entry(name: str) -> RecordingEntry:
        files = [inventory.file(*events[name], "events")] if events else []
        for probe, (folder, path) in probe_files[name].items():
            for role, file_path in files_of(folder / path):
                files.append(inventory.file(folder, file_path.relative_to(folder).as_posix(), role, probe))
        return RecordingEntry(
            study.iri.child("recording", name), keyed[name], sorted(files, key=lambda file: file.path)
        )

    study.recordings = workers.map(entry, list(probe_files), "Hashing files")


def _ignored_files(inventory: Inventory) -> set[Path]:
    patterns, ignored = inventory.study.declared.get("ignore", []), set()
    for index, pattern in enumerate(patterns):
        with located("study", "ignore", index):
            folder, patterns[index] = inventory.anchor(pattern)
            ignored |= {folder / path for path, _ in find(folder, patterns[index])}
    return ignored


def _find_events(inventory: Inventory, recordings: dict[str, dict[str, str]]) -> dict[str, tuple[Path, str]]:
    """Each recording's event file: the one that agrees with it on the pattern's placeholders."""
    declared = inventory.study.declared
    if "events" not in declared:
        return {}
    with located("study", "events"):
        folder, declared["events"] = inventory.anchor(declared["events"])
        offered, chosen = find(folder, declared["events"]), {}
        for name, keys in recordings.items():
            fitting = [path for path, file_keys in offered if file_keys.items() <= keys.items()]
            if len(fitting) != 1:
                raise Refusal(
                    f"Recording {name} needs one event file, and {len(fitting)} match. {listing(fitting)}".strip()
                )
            chosen[name] = folder, fitting[0]
    return chosen


def _read_tables(inventory: Inventory) -> None:
    study, declared = inventory.study, inventory.study.declared
    if "participants" in declared:
        study.covariates.append(inventory.covariate_table(declared["participants"], "participants", "participants"))
        declared["participants"] = study.covariates[0].path
    for index, path in enumerate(declared.get("covariates", [])):
        study.covariates.append(inventory.covariate_table(path, "covariates", "covariates", index))
        declared["covariates"][index] = study.covariates[-1].path
    take_data_tables(inventory)


def _read_regions(inventory: Inventory) -> None:
    study = inventory.study
    for name, region in study.declared.get("regions", {}).items():
        at = ("study", "regions", name)
        if "channels" in region and "channels_from" in region:
            raise Refusal("A region needs either `channels` or `channels_from`, not both.", at=at)
        if not {"channels", "channels_from", "anatomy"} & set(region):
            raise Refusal("A region needs `channels`, `channels_from`, or an `anatomy` to choose them by.", at=at)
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
