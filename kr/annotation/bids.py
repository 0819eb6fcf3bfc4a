"""Finds the recordings of a BIDS folder, each with the sidecars that it inherits."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kr.errors import Refusal
from kr.readers.bids.metadata import inherited_role
from kr.readers.bids.names import Entities, keys_of, recording_name, split_name
from kr.values.design import natural

DESCRIPTION = "dataset_description.json"
_TABLES = {"events": "events.tsv", "channels": "channels.tsv", "optodes": "optodes.tsv"}
_METADATA = {"settings": "nirs.json", "event_columns": "events.json", "coordsystem": "coordsystem.json"}
_SIGNS_OF_A_RECORDING = ("nirs.snirf", "nirs.json", "channels.tsv")
_POINTERS = (b"/annex/objects/", b"version https://git-lfs")
_POINTER_BYTES = 1024


def is_bids(folder: Path) -> bool:
    return os.path.lexists(folder / DESCRIPTION) or any(folder.glob("sub-*/**/nirs/sub-*_nirs.*"))


def is_fetched(path: Path) -> bool:
    """False for a missing or empty file, a dangling DataLad link, and a git-annex or Git LFS pointer."""
    if not path.is_file():
        return False
    size = path.stat().st_size
    return size > _POINTER_BYTES or (size > 0 and not path.read_bytes().startswith(_POINTERS))


@dataclass
class Scan:
    """One recording, with its files by role. It cannot be read without its `sidecars`, and can without its `metadata`."""

    entities: Entities
    signal: Path
    sidecars: dict[str, Path] = field(default_factory=dict)
    metadata: dict[str, Path] = field(default_factory=dict)
    companions: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return recording_name(self.entities)

    @property
    def keys(self) -> dict[str, str]:
        return keys_of(self.entities) | {"recording": self.name}


class Tree:
    """A BIDS folder, each of whose folders is listed once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.listed = cache(self._list)

    @staticmethod
    def _list(folder: Path) -> dict[str, list[tuple[Entities, Path]]]:
        """A folder's entries by their suffix."""
        by_suffix: dict[str, list[tuple[Entities, Path]]] = {}
        for name in sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith(".")):
            entities, suffix = split_name(name)
            by_suffix.setdefault(suffix, []).append((entities, folder / name))
        return by_suffix

    def inherited(self, path: Path, suffix: str) -> list[Path]:
        """The files with this suffix that apply to `path`, the nearest first. They may have a `space` of their own."""
        own = split_name(path.name)[0]
        fitting = []
        for height, folder in enumerate(path.parents[: len(path.parts) - len(self.root.parts)]):
            for entities, candidate in self.listed(folder).get(suffix, ()):
                required = {entity: value for entity, value in entities.items() if entity != "space"}
                if required.items() <= own.items():
                    fitting.append((-height, len(required), candidate))
        return [candidate for *_, candidate in sorted(fitting, reverse=True)]

    def scans(self) -> list[Scan]:
        """Every recording, in natural order, each with the sidecars that it inherits."""
        scans = []
        for folder in sorted((*self.root.glob("sub-*/nirs"), *self.root.glob("sub-*/ses-*/nirs")), key=natural):
            companions = sorted(path.name for path in folder.parent.iterdir() if path.is_dir())
            for scan in _scans_in(self.listed(folder)):
                self._attach_sidecars(scan)
                scan.companions = companions
                scans.append(scan)
        if not scans:
            raise Refusal(f"{self.root} has no fNIRS recording: BIDS keeps them in sub-*/nirs or sub-*/ses-*/nirs.")
        return scans

    def _attach_sidecars(self, scan: Scan) -> None:
        for role, suffix in _TABLES.items():
            if paths := self.inherited(scan.signal, suffix):
                scan.sidecars[role] = paths[0]
        for role, suffix in _METADATA.items():
            paths = self.inherited(scan.signal, suffix)
            if role == "coordsystem" and paths:
                space = _space(scan.sidecars.get("optodes", paths[0]))
                paths = [path for path in paths if _space(path) in (space, None)] or paths[:1]
                scan.sidecars[role] = paths[0]
            for distance, path in enumerate(paths):
                scan.metadata[inherited_role(role, distance)] = path


def _space(path: Path) -> str | None:
    return split_name(path.name)[0].get("space")


def _scans_in(files: dict[str, list[tuple[Entities, Path]]]) -> list[Scan]:
    """The recordings of one folder. A sidecar shows that one exists even if its signal is absent, unless that sidecar
    is only there for more specific files to inherit.
    """
    named = {
        path.name.rpartition("_")[0]: (entities, path.parent)
        for suffix in _SIGNS_OF_A_RECORDING
        for entities, path in files.get(suffix, ())
        if "sub" in entities and ("task" in entities or suffix == "nirs.snirf")
    }
    scans = []
    for stem in sorted(named, key=natural):
        entities, folder = named[stem]
        signal = folder / f"{stem}_nirs.snirf"
        if os.path.lexists(signal) or not any(entities.items() < other.items() for other, _ in named.values()):
            scans.append(Scan(entities, signal))
    return scans
