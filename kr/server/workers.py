"""The site's query workers. They stay alive, so that a query pays for neither an interpreter nor an index."""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass

from kr.errors import Refusal
from kr.query.jobs import Job, Reply, Status
from kr.query.worker import RETIRE_AFTER_S, Worker
from kr.store.log import Store

MAX_WORKERS = 16


class Unanswered(Refusal):
    """A valid query that the server would not, or could not, see through."""

    def __init__(self, cause: str, status: int) -> None:
        super().__init__(cause)
        self.status = status


@dataclass(frozen=True)
class _View:
    """What a worker has open: a scope of the store in one state."""

    scope: str
    state: Hashable


class Workers:
    """Each works on one query at a time, so a query that hangs or crashes takes no other with it."""

    def __init__(self) -> None:
        self._views: dict[Worker, _View] = {}
        self._idle: list[Worker] = []
        self._lock, self._places = threading.Lock(), threading.Semaphore(MAX_WORKERS)

    def run(self, state: Hashable, store: Store, scope: str, job: Job) -> Reply:
        """For `isolation.ask`. `state` changes whenever the store does."""
        if not self._places.acquire(timeout=job.timeout_s):
            raise Unanswered(f"The server is busy with {MAX_WORKERS} other queries. Try again shortly.", 503)
        try:
            reply = self._answer(self._take(store, _View(scope, state)), job)
        finally:
            self._places.release()
        if reply.status == Status.NO_VIEW:
            raise Unanswered(reply.content.decode(), 500)
        if reply.status == Status.TIMED_OUT:
            advice = "Narrow it, or start `kr serve` with a longer --timeout."
            raise Unanswered(f"The query was stopped at the time limit of {job.timeout_s:g} s. {advice}", 503)
        return reply

    def _answer(self, worker: Worker, job: Job) -> Reply:
        reusable = False
        try:
            worker.wait_until_ready()
            started = time.monotonic()
            reply = worker.answer(job)
            quick = time.monotonic() - started < min(RETIRE_AFTER_S, job.timeout_s)
            reusable = quick and reply.status in (Status.RESULTS, Status.TRIPLES, Status.REFUSED, Status.INVALID)
            return reply
        finally:
            with self._lock:
                if reusable:
                    self._idle.append(worker)
                else:
                    self._retire(worker)

    def _take(self, store: Store, view: _View) -> Worker:
        """An idle worker that has this view open, or else a new one."""
        with self._lock:
            for worker in list(self._idle):
                if self._views[worker].state != view.state or not worker.alive:
                    self._idle.remove(worker)
                    self._retire(worker)
            for worker in reversed(self._idle):
                if self._views[worker] == view:
                    self._idle.remove(worker)
                    return worker
            if len(self._views) >= MAX_WORKERS and self._idle:
                self._retire(self._idle.pop(0))
            worker = Worker.spawned(store, view.scope)
            self._views[worker] = view
            return worker

    def _retire(self, worker: Worker) -> None:
        del self._views[worker]
        worker.close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._retire(self._idle.pop())
            for busy in self._views:
                busy.kill()  # the thread that waits for it does the rest
