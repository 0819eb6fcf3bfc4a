"""Child processes that keep a view open, so that a query pays for neither an interpreter nor an index."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import IO

from kr.errors import Refusal
from kr.query.index import open_view
from kr.store.isolation import Job, reply_to
from kr.store.log import Store

MOST = 16
# The memory that a heavy query took is given back only when its process ends.
_RETIRE_AFTER_S = 2


class Unanswered(Refusal):
    """A valid query that the server would not, or could not, see through."""

    def __init__(self, cause: str, status: int) -> None:
        super().__init__(cause)
        self.status = status


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    """Nothing, if the other side has ended."""
    size = int.from_bytes(pipe.read(8))
    message = pipe.read(size)
    return message if len(message) == size else b""


class _Worker:
    def __init__(self, store: Store, scope: str, state: Hashable) -> None:
        self.scope, self.state, self.opened = scope, state, False
        # -P and the explicit path: the child imports this kr, and nothing from the current folder.
        path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(store.root), scope],
            env=os.environ | {"PYTHONPATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def answer(self, job: Job) -> tuple[bytes, bool]:
        """The reply, and whether this worker is fit for another job."""
        assert self.process.stdin and self.process.stdout
        if not self.opened and (word := _receive(self.process.stdout)) != b"ready":  # indexing is not the query's time
            raise Unanswered(word.decode() or "The store's index could not be opened.", 500)
        self.opened, start = True, time.monotonic()
        limit = threading.Timer(job.timeout_s, self.process.kill)
        limit.start()
        try:
            _send(self.process.stdin, json.dumps(vars(job)).encode())
            reply = _receive(self.process.stdout)
        except OSError:
            reply = b""
        finally:
            limit.cancel()
        taken = time.monotonic() - start
        if not reply and taken >= job.timeout_s:
            advice = "Narrow it, or start `kr serve` with a longer --timeout."
            raise Unanswered(f"The query was stopped at the time limit of {job.timeout_s:g} s. {advice}", 503)
        return reply, bool(reply) and not reply.startswith(b"damaged") and taken < min(_RETIRE_AFTER_S, job.timeout_s)

    def end(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


class Workers:
    """Each works on one query at a time, so a query that hangs or crashes takes no other with it."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._all: set[_Worker] = set()
        self._lock, self._places = threading.Lock(), threading.Semaphore(MOST)

    def run(self, state: Hashable, store: Store, scope: str, job: Job) -> bytes:
        """For `isolation.ask`. `state` changes whenever the store does."""
        if not self._places.acquire(timeout=job.timeout_s):
            raise Unanswered(f"The server is busy with {MOST} other queries. Try again shortly.", 503)
        try:
            worker, fit = self._take(state, store, scope), False
            try:
                reply, fit = worker.answer(job)
                return reply
            finally:
                with self._lock:
                    self._idle.append(worker) if fit else self._end(worker)
        finally:
            self._places.release()

    def _take(self, state: Hashable, store: Store, scope: str) -> _Worker:
        with self._lock:
            for stale in [each for each in self._idle if each.state != state or each.process.poll() is not None]:
                self._idle.remove(stale)
                self._end(stale)
            if fitting := [each for each in self._idle if each.scope == scope]:
                self._idle.remove(fitting[-1])
                return fitting[-1]
            if len(self._all) >= MOST and self._idle:
                self._end(self._idle.pop(0))
            self._all.add(worker := _Worker(store, scope, state))
            return worker

    def _end(self, worker: _Worker) -> None:
        self._all.discard(worker)
        worker.end()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._end(self._idle.pop())
            for busy in self._all:
                busy.process.kill()  # the thread that waits for it does the rest


def _work(root: str, scope: str) -> None:
    try:
        view = open_view(Store(Path(root)), scope)
    except (Refusal, OSError) as error:
        return _send(sys.stdout.buffer, str(error).encode())
    _send(sys.stdout.buffer, b"ready")
    while message := _receive(sys.stdin.buffer):
        _send(sys.stdout.buffer, reply_to(view, Job(**json.loads(message))))
        if sys.platform != "win32":
            signal.alarm(0)  # each job sets one


if __name__ == "__main__":
    _work(*sys.argv[1:])
