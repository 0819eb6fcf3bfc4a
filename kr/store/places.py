"""Where this copy of a store last saw each study's file. Git ignores these notes, and no export has them."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from kr import digest
from kr.store import atomic
from kr.store.commit import Commit
from kr.store.log import Store
from kr.terms import IRI


@dataclass(frozen=True)
class Place:
    """`path` is the study file or BIDS folder, and None for a mapping. The study's own paths start at `data`."""

    path: Path | None
    data: Path


@dataclass(frozen=True)
class Sighting:
    """`version` is the version, or the registration, that the file at `place` then gave."""

    place: Place
    version: IRI


def relative_to_store(store: Store, path: Path) -> str:
    """So that a project's folder can move, with its store in it."""
    return os.path.relpath(path, store.root.resolve()) if path.drive == store.root.drive else str(path)


def note_place(store: Store, commit: Commit, place: Place) -> None:
    """A file holds one study at a time, so this replaces the note of any study that was there before."""
    path, data = place.path and relative_to_store(store, place.path), relative_to_store(store, place.data)
    note = {"time": datetime.now(UTC).isoformat(), "version": commit.as_stored.version, "path": path, "data": data}
    name = digest.of_data(path or [data, commit.study])
    atomic.write(store.root / "local" / "places" / name, digest.canonical(note), durable=False)


def last_seen(store: Store) -> dict[IRI, Sighting]:
    """By study. A damaged note counts as none."""
    by_version = {commit.as_stored.version: commit for commit in store.commits()}
    sightings = []
    for file in store.listed("local/places"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            note = json.loads(file.read_bytes())
            path = (store.root / note["path"]).resolve() if note["path"] else None
            place = Place(path, (store.root / note["data"]).resolve())
            sightings.append((str(note["time"]), by_version[note["version"]], place))
    sightings.sort(key=lambda sighting: sighting[0])
    return {commit.study: Sighting(place, commit.version) for _, commit, place in sightings}
