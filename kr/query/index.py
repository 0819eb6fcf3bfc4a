"""Each scope's view as one pyoxigraph default graph, in which every fact stands once.

A small view is loaded into memory. A large one is kept on disk: a writer catches up under a lock, and readers open
immutable checkpoints of it, as opening a database beside its writer is undefined.
"""

import json
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyoxigraph as ox

from kr import digest
from kr.ontology.entailment import entailed_ontology, settle_threats, with_superclasses
from kr.ontology.files import ontology_digest
from kr.query.annotations import beside_commits
from kr.query.snapshot import cached_triples
from kr.query.view_graphs import ViewGraph, view_graphs
from kr.store import atomic
from kr.store.log import Store

IN_MEMORY_TRIPLES = 50_000
_KEEP_CHECKPOINTS_S = 600
_SHARED_ROLES = (
    "description",
    "names",
    "registration",
)  # these may repeat each other's facts; a run's IRIs are its own


def _triples(store: Store, graphs: Iterable[ViewGraph]) -> bytes:
    return with_superclasses(b"".join(graph.triples(store) for graph in graphs))


def open_view(store: Store, scope: str, open_views: dict[str, ox.Store] | None = None) -> ox.Store:
    """What a query in this scope sees.

    `open_views` keeps the last view that was opened, which serves again while its content and files are the same.
    """
    graphs, open_views = view_graphs(store, scope), {} if open_views is None else open_views
    beside = beside_commits(store)
    key = digest.of_data([ontology_digest(), graphs, digest.of_bytes(beside)])[:32]
    checkpoint = store.root / "index" / scope / key
    view = open_views.get(_state(checkpoint))
    if view is None:
        open_views.clear()
        view = _view(store, scope, graphs, beside, key)
        open_views[_state(checkpoint)] = view
    return view


def _state(checkpoint: Path) -> str:
    with suppress(OSError), os.scandir(checkpoint) as files:
        return f"{checkpoint} {sorted((file.name, file.stat().st_mtime_ns) for file in files)}"
    return str(checkpoint)


def _view(store: Store, scope: str, graphs: list[ViewGraph], beside: bytes, key: str) -> ox.Store:
    folder = store.root / "index" / scope
    if sum(graph.stored.triples for graph in graphs) > IN_MEMORY_TRIPLES:
        for rebuild in (False, True):
            with suppress(OSError, RuntimeError, ValueError, TypeError, AttributeError):
                return _open(store, graphs, beside, folder / key, rebuild)

    def triples() -> bytes:
        return entailed_ontology() + beside + _triples(store, graphs)

    view = ox.Store()  # also where a full or read-only disk has no room for an index
    view.load(
        cached_triples(folder / "view", key, triples) if graphs else triples(), ox.RdfFormat.N_TRIPLES, lenient=True
    )
    settle_threats(view)
    return view


def _open(store: Store, graphs: list[ViewGraph], beside: bytes, checkpoint: Path, rebuild: bool) -> ox.Store:
    if rebuild or not checkpoint.is_dir():
        from filelock import FileLock

        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(checkpoint.parent.with_suffix(".lock")):
            if rebuild:
                shutil.rmtree(checkpoint.parent, ignore_errors=True)
            if not checkpoint.is_dir():
                _publish(_caught_up(store, graphs, beside, checkpoint.parent), checkpoint)
    return ox.Store.read_only(str(checkpoint))


def _caught_up(store: Store, graphs: list[ViewGraph], beside: bytes, folder: Path) -> ox.Store:
    """The writer, holding `graphs`. Its state file is away while it changes, so a killed update ends in a rebuild."""
    state_path = folder / "state.json"
    state = json.loads(state_path.read_bytes()) if state_path.exists() else {}
    state_path.unlink(missing_ok=True)
    indexed, wanted = {ViewGraph.from_plain(fields) for fields in state.get("graphs", [])}, set(graphs)
    changed = sum(graph.stored.triples for graph in indexed ^ wanted)
    readable = all(store.path_of(graph.stored).exists() for graph in indexed)
    if (
        state.get("ontology") != ontology_digest()
        or not readable
        or changed > sum(g.stored.triples for g in wanted) / 2
    ):
        shutil.rmtree(folder / "writer", ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        writer = ox.Store(str(folder / "writer"))
        everything = _Stream([entailed_ontology(), beside], (_triples(store, [graph]) for graph in graphs))
        writer.bulk_load(everything, ox.RdfFormat.N_TRIPLES, lenient=True)  # type: ignore[arg-type]
    else:
        writer = ox.Store(str(folder / "writer"))
        before, after = (
            set(_triples(store, (g for g in version if g.stored.role in _SHARED_ROLES)).splitlines(keepends=True))
            for version in (indexed, wanted)
        )
        before |= set(state.get("beside", "").encode().splitlines(keepends=True))
        after |= set(beside.splitlines(keepends=True))
        if before - after:
            after |= before & set(entailed_ontology().splitlines(keepends=True))
        gone, new = (
            _triples(store, (g for g in changes if g.stored.role not in _SHARED_ROLES))
            for changes in (indexed - wanted, wanted - indexed)
        )
        writer.update(f"DELETE DATA {{ {(gone + b''.join(before - after)).decode()} }}")
        writer.load(new + b"".join(after - before), ox.RdfFormat.N_TRIPLES, lenient=True)
    settle_threats(writer)
    writer.flush()
    atomic.write(
        state_path,
        digest.canonical({"ontology": ontology_digest(), "graphs": graphs, "beside": beside.decode()}),
    )
    return writer


class _Stream:
    """Chunks of bytes as one readable file, so that a rebuild never holds the whole view as text."""

    def __init__(self, *sources: Iterable[bytes]) -> None:
        self._chunks, self._rest = (chunk for source in sources for chunk in source if chunk), memoryview(b"")

    def read(self, size: int) -> bytes:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        taken, self._rest = self._rest[:size], self._rest[size:]
        return bytes(taken)


def _publish(writer: ox.Store, checkpoint: Path) -> None:
    fresh = checkpoint.with_name("fresh")
    shutil.rmtree(fresh, ignore_errors=True)
    writer.backup(str(fresh))
    for old in checkpoint.parent.glob("?" * len(checkpoint.name)):
        if time.time() - old.stat().st_mtime > _KEEP_CHECKPOINTS_S:
            shutil.rmtree(old, ignore_errors=True)
    fresh.rename(checkpoint)
