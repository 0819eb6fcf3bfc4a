"""Asks a user's query of a store, in a worker process and within limits of time, size and memory."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, finalize

import pyoxigraph as ox

from kr.errors import Refusal
from kr.query.index import Reader
from kr.query.jobs import Job, Reply, Status
from kr.query.sparql import check_text
from kr.query.syntax import InvalidQuery
from kr.query.view_graphs import View
from kr.query.worker import RETIRE_AFTER_S, Worker, can_fork
from kr.store.log import Store

TIMEOUT_S = 120.0
MAX_BYTES = 2**29
_LONGEST_S = 10**6
_READERS: WeakKeyDictionary[Store, Reader] = WeakKeyDictionary()
_KEPT: "WeakKeyDictionary[Store, _KeptWorker]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Answer:
    """The result of a query, serialised. `triples` is true for CONSTRUCT and DESCRIBE."""

    content: bytes
    media_type: str
    triples: bool

    def parsed(self) -> Any:
        """pyoxigraph's solutions or boolean, or an iterator of quads."""
        if self.triples:
            return ox.parse(self.content, ox.RdfFormat.from_media_type(self.media_type), lenient=True)
        return ox.parse_query_results(self.content, ox.QueryResultsFormat.from_media_type(self.media_type))


def checked_timeout(seconds: float | None) -> float:
    """The time limit in seconds, or the default for None. One out of range is refused."""
    if seconds is not None and not 0 < seconds <= _LONGEST_S:
        raise Refusal(f"The time limit must be above 0 and at most {_LONGEST_S} seconds.")
    return seconds or TIMEOUT_S


class _KeptWorker:
    """A spawned worker with the view that it has open. It ends when nothing refers to it."""

    def __init__(self, view: View) -> None:
        self.worker, self._open = Worker.spawned(view.store, view.scope), (view.scope, view.key, os.getpid())
        self.close = finalize(self, self.worker.close)

    def serves(self, view: View) -> bool:
        return self._open == (view.scope, view.key, os.getpid()) and self.worker.alive


def _in_spawned(view: View, job: Job) -> Reply:
    """The worker stays for the next query, as in a notebook. Not on Windows, where none could delete its files."""
    kept = _KEPT.pop(view.store, None)
    if kept is None or not kept.serves(view):
        kept = _KeptWorker(view)
    started = time.monotonic()
    with ExitStack() as ending:
        ending.callback(kept.close)
        reply = kept.worker.answer(job)
        if reply.is_answer and time.monotonic() - started < RETIRE_AFTER_S and sys.platform != "win32":
            _KEPT[view.store] = kept
            ending.pop_all()
    return reply


def _in_worker(store: Store, scope: str, job: Job) -> Reply:
    view = View.of(store, scope)
    if not can_fork():
        return _in_spawned(view, job)
    reader = _READERS.setdefault(store, Reader())
    graph = reader.ready(view, job.indexed_for)
    if graph is None:
        trial = _in_fork(ox.Store(), job)
        if not trial.is_answer:  # no index is built for a query that is invalid
            return trial
        graph = reader.built(view, job.indexed_for)
    return _in_fork(graph, job)


def _in_fork(graph: ox.Store, job: Job) -> Reply:
    with closing(Worker.forked(graph)) as worker:
        return worker.answer(job)


def _may_be_the_index(store: Store, scope: str, job: Job) -> bool:
    """False if the view is not on disk, or if the query crashes the engine with no data at all."""
    if not (store.root / "index" / scope / "writer").is_dir():
        return False
    return not can_fork() or _in_fork(ox.Store(), job).status != Status.CRASHED


def ask(
    store: Store,
    query: str,
    scope: str = "current",
    *,
    results_type: str = "text/tab-separated-values",
    triples_type: str = "application/n-triples",
    timeout_s: float | None = None,
    max_bytes: int = MAX_BYTES,
    run: Callable[[Store, str, Job], Reply] = _in_worker,
) -> Answer:
    """The serialised answer. A query that is invalid, too slow, too large or crashes the engine is a Refusal.

    It is safe to call from any thread. `run` hands the job to a worker; the site gives one that keeps its workers.
    """
    check_text(query)
    job = Job(query, results_type, triples_type, checked_timeout(timeout_s), max_bytes)
    reply = run(store, scope, job)
    # The index checks a block only when a query reads it, and the engine may crash at a bad one.
    if reply.status == Status.DAMAGED_INDEX or (
        reply.status == Status.CRASHED and _may_be_the_index(store, scope, job)
    ):
        _READERS.pop(store, None)
        shutil.rmtree(store.root / "index" / scope, ignore_errors=True)
        reply = run(store, scope, job)
    if reply.status == Status.RESULTS:
        return Answer(reply.content, results_type, triples=False)
    if reply.status == Status.TRIPLES:
        return Answer(reply.content, triples_type, triples=True)
    if reply.status == Status.INVALID:
        raise InvalidQuery(*json.loads(reply.content))
    if reply.status == Status.TIMED_OUT:
        raise Refusal(f"The query was stopped at the time limit of {job.timeout_s:g} s. Narrow it, or raise the limit.")
    if reply.status == Status.CRASHED:
        raise Refusal(
            "The query engine gave up: the query is nested too deeply, has too long an expression, or needs too much "
            "memory. For a long list of alternatives, use VALUES."
        )
    raise Refusal(reply.content.decode())
