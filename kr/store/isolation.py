"""Evaluates a user's query in a child process, as the engine has no time limit and some queries crash it."""

import io
import json
import os
import select
import shutil
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import pyoxigraph as ox

from kr.errors import Refusal
from kr.query.index import open_view
from kr.query.sparql import check_text, evaluate
from kr.store.log import Store
from kr.terms import PREFIXES

TIMEOUT_S = 120.0
MAX_BYTES = 2**29
_MEMORY_BYTES = 2**32
_LONGEST_S = 10**6
_HELD: WeakKeyDictionary[Store, dict[str, ox.Store]] = WeakKeyDictionary()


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


@dataclass(frozen=True)
class Job:
    query: str
    results_type: str
    triples_type: str
    timeout_s: float
    max_bytes: int


def checked_timeout(seconds: float | None) -> float:
    if seconds is not None and not 0 < seconds <= _LONGEST_S:
        raise Refusal(f"The time limit must be above 0 and at most {_LONGEST_S} seconds.")
    return seconds or TIMEOUT_S


def ask(
    store: Store,
    query: str,
    scope: str = "current",
    *,
    results_type: str = "text/tab-separated-values",
    triples_type: str = "application/n-triples",
    timeout_s: float | None = None,
    max_bytes: int = MAX_BYTES,
    run: Callable[[Store, str, Job], bytes] | None = None,
) -> Answer:
    """Safe from any thread. A query that is invalid, too slow, too large or crashes the engine is a Refusal.

    `run` stands in for a new child process.
    """
    check_text(query)
    job = Job(query, results_type, triples_type, checked_timeout(timeout_s), max_bytes)
    # A fork saves starting Python, but would copy the locks of other threads in whatever state they are.
    run = run or (_forked if sys.platform == "linux" and threading.active_count() == 1 else _spawned)
    kind, _, content = run(store, scope, job).partition(b"\n")
    if kind == b"damaged":  # the index checks a block only when a query reads it
        _HELD.pop(store, None)
        shutil.rmtree(store.root / "index" / scope, ignore_errors=True)
        kind, _, content = run(store, scope, job).partition(b"\n")
    if kind in (b"results", b"triples"):
        return Answer(content, triples_type if kind == b"triples" else results_type, kind == b"triples")
    if kind == b"late":
        raise Refusal(f"The query was stopped at the time limit of {job.timeout_s:g} s. Narrow it, or raise the limit.")
    raise Refusal(
        content.decode()
        or "The query engine gave up: the query is nested too deeply, has too long an expression, or needs too much "
        "memory. For a long list of alternatives, use VALUES."
    )


class _Bounded(io.BytesIO):
    def __init__(self, most: int) -> None:
        super().__init__()
        self.most = most

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self.most:
            raise Refusal(f"The answer is larger than the limit of {self.most / 2**20:.3g} MB. Add a LIMIT.")
        return super().write(data)


def _confine(job: Job) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(int(job.timeout_s) + 2)  # ends it even if its parent has been killed
        with suppress(OSError, ValueError):
            held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (held + _MEMORY_BYTES, held + _MEMORY_BYTES))


def reply_to(view: ox.Store, job: Job) -> bytes:
    """In the child: a word, a line break, and the answer or the message."""
    _confine(job)
    output = _Bounded(job.max_bytes)
    try:
        found = evaluate(view, job.query)
        if isinstance(found, ox.QueryTriples):
            ox.serialize(found, output, ox.RdfFormat.from_media_type(job.triples_type), prefixes=PREFIXES)
            return b"triples\n" + output.getvalue()
        found.serialize(output, ox.QueryResultsFormat.from_media_type(job.results_type))
        return b"results\n" + output.getvalue()
    except Refusal as refusal:
        return f"refused\n{refusal}".encode()
    except (OSError, RuntimeError) as error:
        damaged = isinstance(error, OSError) or "corrupt" in str(error).lower()
        return f"{'damaged' if damaged else 'refused'}\nThe query failed: {error}".encode()


def _forked(store: Store, scope: str, job: Job) -> bytes:
    view = open_view(store, scope, _HELD.setdefault(store, {}))
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of libraries' idle native threads
        child = os.fork()
    if not child:
        try:
            os.close(reading)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            for fatal in (signal.SIGSEGV, signal.SIGABRT):
                signal.signal(fatal, signal.SIG_DFL)
            with os.fdopen(writing, "wb", closefd=False) as pipe:
                pipe.write(reply_to(view, job))
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    chunks, deadline, poll, ended = [], time.monotonic() + job.timeout_s, select.poll(), False
    poll.register(reading)
    try:
        while not ended and poll.poll(max(0, deadline - time.monotonic()) * 1000):
            chunks.append(os.read(reading, 2**20))
            ended = not chunks[-1]
    finally:
        os.close(reading)
        if not ended:
            os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
    return b"late" if not ended else b"" if status else b"".join(chunks)


def _spawned(store: Store, scope: str, job: Job) -> bytes:
    import subprocess

    # -P and the explicit path: the child imports this kr, and nothing from the current folder.
    command = [sys.executable, "-P", "-m", __name__]
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path}, bufsize=0, **pipes) as child:
        assert child.stdin and child.stdout
        try:
            child.stdin.write(json.dumps([str(store.root), scope]).encode() + b"\n")
            if (ready := child.stdout.readline()) != b"ready\n":  # building the index is not the query's time
                return ready + child.stdout.read()
            reply = child.communicate(json.dumps(vars(job)).encode(), job.timeout_s)[0]
            return b"" if child.returncode else reply
        except subprocess.TimeoutExpired:
            return b"late"
        finally:
            child.kill()


def _serve() -> None:
    root, scope = json.loads(sys.stdin.buffer.readline())
    try:
        view = open_view(Store(Path(root)), scope)
    except (Refusal, OSError) as error:
        sys.stdout.buffer.write(f"refused\n{error}".encode())
        return
    sys.stdout.buffer.write(b"ready\n")
    sys.stdout.buffer.flush()
    sys.stdout.buffer.write(reply_to(view, Job(**json.loads(sys.stdin.buffer.read()))))


if __name__ == "__main__":
    _serve()
