"""Fills a study's inventory from a BIDS folder, and notes the folder's flaws."""

import os
from collections import Counter
from pathlib import Path, PurePosixPath

import numpy as np

from kr.annotation.bids import DESCRIPTION, Scan, find_scans, is_fetched
from kr.annotation.inventory import Inventory
from kr.annotation.sidecars import Sidecars, text_of
from kr.engine.covariates import key_of
from kr.engine.workers import Workers
from kr.errors import Refusal, listing, located
from kr.ontology.lookup import folded
from kr.planning.study import RecordingEntry, SourceFile

_PARTICIPANTS = "participants.tsv"


def take_bids(inventory: Inventory, workers: Workers) -> None:
    """Add the recordings and participants of the study's BIDS folder to its inventory."""
    study = inventory.study
    declared, sidecars = study.declared, Sidecars(study.corrections)
    with located("study", "bids"):
        folder, within = inventory.anchor(f"{declared['bids'].rstrip('/') or '.'}/{DESCRIPTION}")
        declared["bids"] = str(PurePosixPath(within).parent)
        root = folder / declared["bids"]
        if not root.is_dir():
            raise Refusal(f"There is no folder {root}.")
        scans = find_scans(root)
        names = Counter("/".join(scan.keys.values()) for scan in scans)
        if twice := [name for name, count in names.items() if count > 1]:
            raise Refusal(f"Several files are recording {listing(twice)}.")
    if not is_fetched(root / DESCRIPTION):
        sidecars.flaw("BIDS requires it, but it is not there.", root / DESCRIPTION)
    if title := text_of(sidecars.settings(root / DESCRIPTION), "Name"):
        declared.setdefault("title", title)

    def entry(scan: Scan) -> RecordingEntry:
        name, paths = "/".join(scan.keys.values()), {"signal": scan.signal} | scan.sidecars
        relative = {role: path.relative_to(folder).as_posix() for role, path in paths.items()}
        files = [inventory.file(folder, relative[role], role) for role, path in paths.items() if is_fetched(path)]
        # A signal without its sidecars would be read with other events or positions, so it counts as absent too.
        absent = next((relative[role] for role, path in paths.items() if not is_fetched(path)), None)
        files.sort(key=lambda file: file.path)
        return RecordingEntry(study.iri.child("recording", name), scan.keys | {"recording": name}, files, absent=absent)

    study.recordings = workers.map(entry, scans, "Hashing")
    for scan, recording in zip(scans, study.recordings, strict=True):
        inventory.acquisitions[recording.name] = sidecars.acquisition(scan)
        if "device" not in declared and text_of(sidecars.settings(*scan.settings), "Manufacturer") == "SNIRF":
            cause = "The Manufacturer is 'SNIRF', which is a file format. Name the `device` in a study file."
            sidecars.flaw(cause, scan.settings[-1])
        if recording.absent:
            path = folder / recording.absent
            fetchable = os.path.lexists(path)
            cause = "It is not fetched yet (`datalad get` fetches it)" if fetchable else "The signal file is absent"
            sidecars.flaw(f"{cause}, so the recording is described from its sidecars and cannot be analysed.", path)
            if outline := sidecars.outline(scan):
                inventory.outlines[recording] = outline
    if "participants" not in declared and os.path.lexists(root / _PARTICIPANTS):
        _take_participants(inventory, sidecars, folder, root / _PARTICIPANTS)
    inventory.flaws += [f"{listing(files, 1)}: {message}" for message, files in sidecars.flaws.items()]


def _take_participants(inventory: Inventory, sidecars: Sidecars, folder: Path, path: Path) -> None:
    """The study file did not ask for this table, so one that cannot be used is a flaw and not a refusal."""
    try:
        if not is_fetched(path):
            raise Refusal("It is empty, or not fetched yet.")
        file = inventory.table(path.relative_to(folder).as_posix(), "participants", "bids", folder=folder)
        if "participant" not in file.columns:
            raise Refusal("It has no participant_id column.")
        if not all(inventory.tables[file]["participant"]):
            raise Refusal("Some rows have no participant_id.")
    except Refusal as refusal:
        sidecars.flaw(f"{refusal.cause} It is left out.", path)
        return
    inventory.study.covariates.append(file)
    for message in _participant_flaws(inventory, file, path):
        sidecars.flaw(message, path)


def _participant_flaws(inventory: Inventory, file: SourceFile, path: Path) -> list[str]:
    table, flaws = inventory.tables[file], []
    if path.read_bytes().partition(b"\n")[0].count(b"\t") + 1 < len(table):
        flaws.append(f"Its first line does not part all the column names by tabs. They are read as {listing(table)}.")
    recorded = {key_of("participant", recording.keys["participant"]) for recording in inventory.study.recordings}
    if idle := [name for name in table["participant"] if name and key_of("participant", name) not in recorded]:
        flaws.append(f"It lists {listing(idle)}, who have no recording.")
    age = next((name for name in table if name.casefold() == "age"), "")
    ages = table.get(age, np.array([]))
    known_ages = ages[np.isfinite(ages)] if ages.dtype.kind == "f" else np.array([])
    if known_ages.size:
        if not known_ages.any():
            inventory.placeholders.add(age)
            flaws.append("Every age is 0, which stands for unknown. No age is put in the description.")
        elif known_ages.min() < 0 or known_ages.max() > 120 or (known_ages.min() == 0 and np.median(known_ages) > 5):
            flaws.append(
                f"Ages run from {known_ages.min():g} to {known_ages.max():g} years. Write n/a for an unknown one."
            )
    for name in (name for name, count in Counter(map(folded, table)).items() if count > 1):
        flaws.append(f"The columns {listing(column for column in table if folded(column) == name)} seem to be one.")
    if "included" in table:
        out = [name for name, cell in zip(table["participant"], table["included"], strict=True) if cell in (0, "no")]
        named = {name for rule in inventory.study.exclude for name in rule["where"].get("participant", ())}
        if out and not any("included" in rule["where"] for rule in inventory.study.exclude) and not named >= set(out):
            flaws.append(f"It marks {listing(out)} as not included. kr leaves out only those under `exclude`.")
    return flaws
