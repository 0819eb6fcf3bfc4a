"""A store's annotations: a file for each, which never changes, and a mark for each that was retracted or forgotten."""

import os
import shutil
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from kr import digest
from kr.errors import Refusal, StoreDamage
from kr.store import atomic
from kr.store.annotations.placing import Placer
from kr.store.annotations.record import Annotation
from kr.store.commit import Commit
from kr.store.erasure.tombstone import Tombstone
from kr.store.folder import StoreFolder
from kr.store.migrations import migrate

_decoded = lru_cache(maxsize=4096)(Annotation.decode)


def retractions(store: StoreFolder) -> set[str]:
    """The full ids of the annotations that no merge, import or push may bring back."""
    return {path.name for path in (store.root / "retractions").glob("?" * 32)}


def state_of(store: StoreFolder) -> set[str]:
    """Names that change whenever the annotations or the vocabularies do."""
    return store.names("annotations") | store.names("vocabularies") | retractions(store)


def _files(store: StoreFolder) -> dict[Path, Annotation]:
    """A damaged one is left out with a warning, as a lost commit is."""
    annotations = {}
    for path in store.listed("annotations"):
        try:
            annotations[path] = _decoded(store.read(path))
        except Refusal:
            if path.exists():  # else another process has just retracted it
                warnings.warn("An annotation has been altered, and is left out. See `kr verify`.", StoreDamage, 2)
    return annotations


def stored_annotations(store: StoreFolder) -> list[Annotation]:
    """As they were written, oldest first. A merge can bring one twice, once as an import."""
    retracted = retractions(store)
    by_iri = {annotation.iri: annotation for annotation in _files(store).values()}
    kept = (annotation for iri, annotation in by_iri.items() if iri.leaf not in retracted)
    return sorted(kept, key=lambda annotation: (annotation.created, annotation.iri))


def write_annotations(store: StoreFolder, annotations: list[Annotation]) -> None:
    with store.locked():
        migrate(store.root)  # 0.1.0 would leave them behind when it forgets someone
        for content in (annotation.encode() for annotation in annotations):
            atomic.write(store.root / "annotations" / digest.of_bytes(content), content)
        atomic.settle(store.root / "annotations")


def retract(store: StoreFolder, ids: Iterable[str]) -> None:
    """The mark comes first, so whoever opens the store next finishes the work. Each step can be repeated."""
    for name in set(ids) - retractions(store):
        atomic.write(store.root / "retractions" / name, b"")
        atomic.settle(store.root / "retractions")
    retracted = retractions(store)
    due = [path for path, annotation in _files(store).items() if annotation.iri.leaf in retracted]
    if due:
        shutil.rmtree(store.root / "index", ignore_errors=True)
    for path in due:
        path.unlink(missing_ok=True)


def delete_with_runs(store: StoreFolder, removed: list[Commit], kept: list[Commit]) -> None:
    """Those on removed runs, and on studies that went with them. No mark stays, as an import may bring the run again."""
    runs = {commit.run for commit in removed} - {commit.run for commit in kept} - {None}
    studies = {commit.study for commit in removed} - {commit.study for commit in kept}
    for path, annotation in _files(store).items():
        # A lost commit, which may yet be restored, could be of that study.
        if annotation.target.run in runs or (annotation.target.study in studies and not store.losses):
            path.unlink(missing_ok=True)


def is_forgotten(annotation: Annotation, placer: Placer, tombstones: Iterable[Tombstone]) -> bool:
    """Whether it is about a forgotten person, or names one, or is on a result that went with one."""
    target = annotation.target
    commit = placer.commit_of(target)
    study = commit.study if commit else target.study
    for tombstone in tombstones:
        if any(tombstone.is_person(study, person.name, person.samples) for person in annotation.people):
            return True
    with suppress(Refusal):  # a damaged table says nothing of its rows
        return bool(commit and target.kind == "result" and not placer.row_now(target, commit))
    return False


def sweep(store: StoreFolder, commits: list[Commit], tombstones: Callable[[], dict[str, Tombstone]]) -> None:
    """Delete those that were retracted or whose people were forgotten, here or in a store that was merged in."""
    names, causes = store.names("annotations"), store.names("tombstones") | retractions(store)
    if not names or not causes or not os.access(store.root, os.W_OK):
        return
    mark = store.root / "local" / "annotations-swept"
    state = digest.of_data([sorted(names | causes), [commit.digest for commit in commits]]).encode()
    with suppress(OSError):
        if mark.read_bytes() == state:
            return
    placer, stones = Placer(store, commits), list(tombstones().values())
    annotations = _files(store).values() if stones else ()
    retract(store, [annotation.iri.leaf for annotation in annotations if is_forgotten(annotation, placer, stones)])
    with suppress(OSError):
        atomic.write(mark, state, durable=False)
