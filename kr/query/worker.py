"""A child process that answers queries on one view. The query engine has no time limit, and some queries crash it.

The child says `ready` once it has started, and then gives one reply to each job until its input ends. If the index
lacks what a job needs, it first says `indexing`, and `ready` again when that is done.
"""

import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING

import pyoxigraph as ox

from kr.errors import Refusal
from kr.progress import doing
from kr.query.index import Reader
from kr.query.jobs import Job, Reply, Status, reply_to, within_limits
from kr.query.view_graphs import View
from kr.store.log import Store

if TYPE_CHECKING:
    from subprocess import Popen

# A worker that took longer over a query is not kept: the memory is given back only when its process ends.
RETIRE_AFTER_S = 2


class Worker:
    """Answers one job at a time. It stays alive between jobs, until `close`, a crash or a time limit."""

    def __init__(self, process: "Popen[bytes] | _Fork") -> None:
        assert process.stdin and process.stdout
        self._process, self._jobs, self._replies = process, process.stdin, process.stdout
        self._greeting: Reply | None = None

    @classmethod
    def forked(cls, view: ox.Store) -> "Worker":
        """A worker that inherits an open view, and pays for no start of Python. See `can_fork`."""
        return cls(_Fork(view))

    @classmethod
    def spawned(cls, store: Store, scope: str) -> "Worker":
        """A worker in a new interpreter, which opens the view itself."""
        from subprocess import DEVNULL, PIPE, Popen

        # -P and the explicit path: the child imports this kr, and nothing from the current folder.
        command = [sys.executable, "-P", "-m", __name__, str(store.root), scope]
        path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
        return cls(Popen(command, env=os.environ | {"PYTHONPATH": path}, stdin=PIPE, stdout=PIPE, stderr=DEVNULL))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> Reply:
        """READY, or NO_VIEW with the reason. Opening a view may take long, and is not a query's time."""
        if self._greeting is None:
            silence = Reply(Status.NO_VIEW, b"The store's index could not be opened.")
            self._greeting = _receive_reply(self._replies) or silence
        return self._greeting

    def answer(self, job: Job) -> Reply:
        greeting = self.wait_until_ready()
        if greeting.status != Status.READY:
            return greeting
        with suppress(OSError):
            _send(self._jobs, json.dumps(asdict(job)).encode())
        reply = self._reply_within(job.timeout_s)
        if reply.status != Status.INDEXING:
            return reply
        self._greeting = None
        with doing("Indexing"):
            greeting = self.wait_until_ready()
        return self._reply_within(job.timeout_s) if greeting.status == Status.READY else greeting

    def _reply_within(self, seconds: float) -> Reply:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self.kill()

        timer, reply = threading.Timer(seconds, expire), None
        timer.start()
        try:
            with suppress(OSError):
                reply = _receive_reply(self._replies)
        finally:
            timer.cancel()
            timer.join()
        return reply or Reply(Status.TIMED_OUT if expired.is_set() else Status.CRASHED)

    def kill(self) -> None:
        """Safe from another thread than the one that waits for an answer."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for pipe in (self._jobs, self._replies):
            with suppress(OSError):
                pipe.close()


def can_fork() -> bool:
    """A fork would copy the locks of other threads in whatever state they are."""
    return sys.platform == "linux" and threading.active_count() == 1


class _Fork:
    """A forked child that serves `view`, with as much of Popen's interface as a Worker uses."""

    def __init__(self, view: ox.Store) -> None:
        child_input, parent_output = os.pipe()
        parent_input, child_output = os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of libraries' idle native threads
            self._pid = os.fork()
        if self._pid == 0:
            try:
                os.close(parent_input)
                os.close(parent_output)
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                for fatal in (signal.SIGSEGV, signal.SIGABRT):
                    signal.signal(fatal, signal.SIG_DFL)
                _serve(lambda job: reply_to(view, job), os.fdopen(child_input, "rb"), os.fdopen(child_output, "wb"))
            finally:
                os._exit(0)
        os.close(child_input)
        os.close(child_output)
        self.stdin, self.stdout = os.fdopen(parent_output, "wb"), os.fdopen(parent_input, "rb")
        self._exit_status: int | None = None

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int | None:
        return self._reap(0)

    def kill(self) -> None:
        if self._exit_status is None:
            os.kill(self._pid, signal.SIGKILL)

    def _reap(self, options: int) -> int | None:
        if self._exit_status is None:
            ended, status = os.waitpid(self._pid, options)
            self._exit_status = status if ended else None
        return self._exit_status


def _send(pipe: IO[bytes], *messages: bytes) -> None:
    for message in messages:
        pipe.write(len(message).to_bytes(8))
        pipe.write(message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes | None:
    """None if the other side ended before the message did."""
    header = pipe.read(8)
    if len(header) < 8:
        return None
    size = int.from_bytes(header)
    message = pipe.read(size)
    return message if len(message) == size else None


def _send_reply(pipe: IO[bytes], reply: Reply) -> None:
    _send(pipe, reply.status.encode(), reply.content)


def _receive_reply(pipe: IO[bytes]) -> Reply | None:
    status, content = _receive(pipe), _receive(pipe)
    return None if status is None or content is None else Reply(Status(status.decode()), content)


def _serve(answer: Callable[[Job], Reply], jobs: IO[bytes], replies: IO[bytes]) -> None:
    _send_reply(replies, Reply(Status.READY))
    while message := _receive(jobs):
        _send_reply(replies, answer(Job(**json.loads(message))))


def _main(root: str, scope: str) -> None:
    store, reader, replies = Store(Path(root)), Reader(), sys.stdout.buffer
    view: View

    def answer(job: Job) -> Reply:
        nonlocal view
        with within_limits(job):
            graph = reader.ready(view, job.indexed_for)
        if graph is None:
            trial = reply_to(ox.Store(), job)
            if not trial.is_answer:  # no index is built for a query that is invalid
                return trial
            _send_reply(replies, Reply(Status.INDEXING))
            view = View.of(store, scope)  # the index is not to go back to an earlier state of the store
            graph = reader.built(view, job.indexed_for)
            _send_reply(replies, Reply(Status.READY))
        return reply_to(graph, job)

    try:
        view = View.of(store, scope)
        reader.ready(view, None)
        _serve(answer, sys.stdin.buffer, replies)
    except (Refusal, OSError) as error:
        _send_reply(replies, Reply(Status.NO_VIEW, str(error).encode()))


if __name__ == "__main__":
    _main(*sys.argv[1:])
