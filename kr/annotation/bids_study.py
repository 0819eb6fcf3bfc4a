"""Fills a study's inventory with the recordings of a BIDS folder."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from kr.annotation.bids import DESCRIPTION, Scan, Tree, is_fetched
from kr.annotation.credit import take_credit
from kr.annotation.inventory import Inventory
from kr.annotation.outlining import Outliner
from kr.annotation.sidecars import Sidecars
from kr.engine.workers import Workers
from kr.errors import Refusal, listing, located
from kr.planning.study import RecordingEntry
from kr.readers.bids.metadata import Dataset, text_of


@dataclass
class BidsFolder:
    """The paths that are recorded count from `anchor`."""

    anchor: Path
    tree: Tree
    sidecars: Sidecars

    def relative(self, path: Path) -> str:
        return "/".join(path.parts[len(self.anchor.parts) :])


def take_bids(inventory: Inventory, workers: Workers) -> BidsFolder:
    """Add the recordings of the study's BIDS folder to its inventory. The folder's `sidecars` have its flaws."""
    study = inventory.study
    with located("study", "bids"):
        bids = _open_folder(inventory)
        scans = bids.tree.scans()
        if twice := [name for name, count in Counter(scan.name for scan in scans).items() if count > 1]:
            raise Refusal(f"Several files are recording {listing(twice)}.")
    sidecars = bids.sidecars
    for scan in scans:
        scan.metadata = sidecars.usable_metadata(scan)
    study.recordings = workers.map(lambda scan: _entry(inventory, bids, scan), scans, "Hashing files")
    outliner = Outliner(sidecars, study.corrections)
    for scan, recording in zip(scans, study.recordings, strict=True):
        inventory.acquisitions[recording.name] = sidecars.acquisition(scan)
        if "device" not in study.declared and text_of(sidecars.merged(scan, "settings"), "Manufacturer") == "SNIRF":
            cause = "The Manufacturer is 'SNIRF', which is a file format. Name the `device` in a study file."
            sidecars.flaw(cause, scan.metadata.get("settings", scan.signal))
        if recording.absent:
            path = bids.anchor / recording.absent
            fetchable = os.path.lexists(path)
            cause = "It is not fetched yet (`datalad get` fetches it)" if fetchable else "The signal file is absent"
            sidecars.flaw(f"{cause}, so the recording is described from its sidecars and cannot be analysed.", path)
            inventory.outlines[recording] = outliner.outline(scan)
    return bids


def _open_folder(inventory: Inventory) -> BidsFolder:
    declared = inventory.study.declared
    anchor, within = inventory.anchor(f"{declared['bids'].rstrip('/') or '.'}/{DESCRIPTION}")
    declared["bids"] = str(PurePosixPath(within).parent)
    root, sidecars = anchor / declared["bids"], Sidecars({})
    if not root.is_dir():
        raise Refusal(f"There is no folder {root}.")
    if not is_fetched(root / DESCRIPTION):
        sidecars.flaw("BIDS requires it, but it is not there.", root / DESCRIPTION)
    inventory.dataset = Dataset.of(sidecars.json(root / DESCRIPTION, DESCRIPTION))
    if inventory.dataset.name:
        declared.setdefault("title", inventory.dataset.name)
    take_credit(declared, inventory.dataset)
    return BidsFolder(anchor, Tree(root), sidecars)


def _entry(inventory: Inventory, bids: BidsFolder, scan: Scan) -> RecordingEntry:
    """A signal without its sidecars would be read with other events or positions, so it counts as absent too."""
    files, absent = [], None
    for role, path in ({"signal": scan.signal} | scan.sidecars | scan.metadata).items():
        if is_fetched(path):
            files.append(inventory.file(bids.anchor, bids.relative(path), role))
            bids.sidecars.digests[path] = files[-1].sha256
        else:
            absent = absent or bids.relative(path)
    files.sort(key=lambda file: file.path)
    return RecordingEntry(inventory.study.iri.child("recording", scan.name), scan.keys, files, absent=absent)
