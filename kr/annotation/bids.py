"""Finds the recordings of a BIDS folder, each with the sidecars that it inherits."""

import json
import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from kr.errors import Refusal
from kr.values.design import natural

DESCRIPTION = "dataset_description.json"
SIDECARS = {
    "events": "events.tsv",
    "channels": "channels.tsv",
    "optodes": "optodes.tsv",
    "coordsystem": "coordsystem.json",
}
_COLUMNS = {"sub": "participant", "ses": "session", "acq": "acquisition"}
_SIGNS_OF_A_RECORDING = ("nirs.snirf", "nirs.json", "channels.tsv")
_POINTERS = (b"/annex/objects/", b"version https://git-lfs")
_POINTER_BYTES = 1024

Entities = dict[str, str]


def is_bids(folder: Path) -> bool:
    return os.path.lexists(folder / DESCRIPTION) or any(folder.glob("sub-*/**/nirs/sub-*_nirs.*"))


def is_fetched(path: Path) -> bool:
    """False for a missing or empty file, a dangling DataLad link, and a git-annex or Git LFS pointer."""
    if not path.is_file():
        return False
    size = path.stat().st_size
    return size > _POINTER_BYTES or (size > 0 and not path.read_bytes().startswith(_POINTERS))


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise Refusal(f"This is not valid JSON: {error}", file=str(path)) from None
    if not isinstance(content, dict):
        raise Refusal("It must hold a JSON object.", file=str(path))
    return content


@dataclass
class Scan:
    """One recording. `settings` are its _nirs.json files, the most general first."""

    entities: Entities
    signal: Path
    sidecars: dict[str, Path] = field(default_factory=dict)
    settings: list[Path] = field(default_factory=list)
    companions: list[str] = field(default_factory=list)

    @property
    def keys(self) -> dict[str, str]:
        """A participant keeps the prefix, as in participants.tsv."""
        keys = {_COLUMNS.get(entity, entity): value for entity, value in self.entities.items()}
        return keys | {"participant": f"sub-{keys['participant']}"}


def _split(name: str) -> tuple[Entities, str]:
    *pairs, suffix = name.split("_")
    return {entity: value for entity, _, value in (pair.partition("-") for pair in pairs)}, suffix


def find_scans(root: Path) -> list[Scan]:
    """Every recording of the BIDS folder at `root`, in natural order, each with the sidecars that it inherits."""

    @cache
    def listed(folder: Path) -> list[tuple[Entities, str, Path]]:
        return [(*_split(path.name), path) for path in sorted(folder.iterdir()) if not path.name.startswith(".")]

    def inherited(scan: Scan, suffix: str) -> list[Path]:
        """From the most general to the most specific. Positions may be given in a `space` of their own."""
        folders = [folder for folder in reversed(scan.signal.parents) if folder.is_relative_to(root)]
        fitting = []
        for depth, folder in enumerate(folders):
            for entities, ending, path in listed(folder):
                if ending == suffix:
                    required = {entity: value for entity, value in entities.items() if entity != "space"}
                    if required.items() <= scan.entities.items():
                        fitting.append((depth, len(required), path))
        return [path for *_, path in sorted(fitting)]

    scans = []
    for folder in sorted((*root.glob("sub-*/nirs"), *root.glob("sub-*/ses-*/nirs")), key=natural):
        for scan in _scans_in(listed(folder)):
            candidates = {role: inherited(scan, suffix) for role, suffix in SIDECARS.items()}
            scan.sidecars = {role: paths[-1] for role, paths in candidates.items() if paths}
            scan.settings = inherited(scan, "nirs.json")
            scan.companions = [path.name for _, _, path in listed(folder.parent) if path.is_dir()]
            scans.append(scan)
    if not scans:
        raise Refusal(f"{root} has no fNIRS recording: BIDS keeps them in sub-*/nirs or sub-*/ses-*/nirs.")
    return scans


def _scans_in(files: list[tuple[Entities, str, Path]]) -> list[Scan]:
    """The recordings of one folder. A sidecar shows that one exists even if its signal is absent, unless that sidecar
    is only there for more specific files to inherit.
    """
    named = {
        path.name.rpartition("_")[0]: (entities, path.parent)
        for entities, suffix, path in files
        if suffix in _SIGNS_OF_A_RECORDING and "sub" in entities and ("task" in entities or suffix == "nirs.snirf")
    }
    scans = []
    for stem in sorted(named, key=natural):
        entities, folder = named[stem]
        signal = folder / f"{stem}_nirs.snirf"
        if os.path.lexists(signal) or not any(entities.items() < other.items() for other, _ in named.values()):
            scans.append(Scan(entities, signal))
    return scans
