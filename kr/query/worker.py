"""A child process that answers queries on one view. The query engine has no time limit, and some queries crash it.

The child says `ready` once its view is open, and then gives one reply to each job until its input ends.
"""

import io
import json
import os
import signal
import sys
import threading
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pyoxigraph as ox

from kr.errors import Refusal
from kr.query.index import open_view
from kr.query.sparql import evaluate
from kr.query.syntax import InvalidQuery
from kr.store.log import Store
from kr.terms import PREFIXES

if TYPE_CHECKING:
    from subprocess import Popen

_MEMORY_BYTES = 2**32


@dataclass(frozen=True)
class Job:
    """A query, the media types in which to answer it, and its limits."""

    query: str
    results_type: str
    triples_type: str
    timeout_s: float
    max_bytes: int


class Status(StrEnum):
    READY = auto()
    RESULTS = auto()  # of SELECT or ASK
    TRIPLES = auto()  # of CONSTRUCT or DESCRIBE
    REFUSED = auto()
    INVALID = auto()  # the content is JSON: the message, and where the fault starts and ends
    NO_VIEW = auto()
    DAMAGED_INDEX = auto()
    TIMED_OUT = auto()
    CRASHED = auto()


@dataclass(frozen=True)
class Reply:
    """`content` is the serialised answer, or a message."""

    status: Status
    content: bytes = b""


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
        """READY, or NO_VIEW with the reason. Building an index may take long, and is not a query's time."""
        if self._greeting is None:
            silence = Reply(Status.NO_VIEW, b"The store's index could not be opened.")
            self._greeting = _receive_reply(self._replies) or silence
        return self._greeting

    def answer(self, job: Job) -> Reply:
        greeting = self.wait_until_ready()
        if greeting.status != Status.READY:
            return greeting
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self.kill()

        timer, reply = threading.Timer(job.timeout_s, expire), None
        timer.start()
        try:
            with suppress(OSError):
                _send(self._jobs, json.dumps(asdict(job)).encode())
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
                _serve(view, os.fdopen(child_input, "rb"), os.fdopen(child_output, "wb"))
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


class _BoundedBuffer(io.BytesIO):
    def __init__(self, max_bytes: int) -> None:
        super().__init__()
        self.max_bytes = max_bytes

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self.max_bytes:
            raise Refusal(f"The answer is larger than the limit of {self.max_bytes / 2**20:.3g} MB. Add a LIMIT.")
        return super().write(data)


def _reply_to(view: ox.Store, job: Job) -> Reply:
    output = _BoundedBuffer(job.max_bytes)
    try:
        answer = evaluate(view, job.query)
        if isinstance(answer, ox.QueryTriples):
            ox.serialize(answer, output, ox.RdfFormat.from_media_type(job.triples_type), prefixes=PREFIXES)
            return Reply(Status.TRIPLES, output.getvalue())
        answer.serialize(output, ox.QueryResultsFormat.from_media_type(job.results_type))
        return Reply(Status.RESULTS, output.getvalue())
    except InvalidQuery as fault:
        return Reply(Status.INVALID, json.dumps([str(fault), fault.start, fault.end]).encode())
    except Refusal as refusal:
        return Reply(Status.REFUSED, str(refusal).encode())
    except (OSError, RuntimeError) as error:
        damaged = isinstance(error, OSError) or "corrupt" in str(error).lower()
        return Reply(Status.DAMAGED_INDEX if damaged else Status.REFUSED, f"The query failed: {error}".encode())


def _limit_memory() -> None:
    """Allow `_MEMORY_BYTES` beyond what the open view takes, and no core dump."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError, ValueError):
            in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (in_use + _MEMORY_BYTES, in_use + _MEMORY_BYTES))


def _set_alarm(seconds: int) -> None:
    """End this process after that time, even if its parent has been killed. 0 calls it off."""
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)


def _serve(view: ox.Store, jobs: IO[bytes], replies: IO[bytes]) -> None:
    _limit_memory()
    _send_reply(replies, Reply(Status.READY))
    while message := _receive(jobs):
        job = Job(**json.loads(message))
        _set_alarm(int(job.timeout_s) + 2)
        _send_reply(replies, _reply_to(view, job))
        _set_alarm(0)


def _main(root: str, scope: str) -> None:
    try:
        view = open_view(Store(Path(root)), scope)
    except (Refusal, OSError) as error:
        _send_reply(sys.stdout.buffer, Reply(Status.NO_VIEW, str(error).encode()))
    else:
        _serve(view, sys.stdin.buffer, sys.stdout.buffer)


if __name__ == "__main__":
    _main(*sys.argv[1:])
