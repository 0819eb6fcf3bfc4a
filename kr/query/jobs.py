"""A query as a job for a worker, its limits of time, size and memory, and the reply to it."""

import io
import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from kr.errors import Refusal
from kr.query.sparql import evaluate
from kr.query.syntax import InvalidQuery
from kr.terms import PREFIXES

_MEMORY_BYTES = 2**32


@dataclass(frozen=True)
class Job:
    """A query, the media types in which to answer it, and its limits.

    One that `seeks_examples` makes do with the result rows that are indexed already.
    """

    query: str
    results_type: str
    triples_type: str
    timeout_s: float
    max_bytes: int
    seeks_examples: bool = False

    @property
    def indexed_for(self) -> str:
        """The query whose needs the index must meet."""
        return "ASK {}" if self.seeks_examples else self.query


class Status(StrEnum):
    READY = auto()
    INDEXING = auto()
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

    @property
    def is_answer(self) -> bool:
        return self.status in (Status.RESULTS, Status.TRIPLES)


class _BoundedBuffer(io.BytesIO):
    def __init__(self, max_bytes: int) -> None:
        super().__init__()
        self.max_bytes = max_bytes

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self.max_bytes:
            raise Refusal(f"The answer is larger than the limit of {self.max_bytes / 2**20:.3g} MB. Add a LIMIT.")
        return super().write(data)


def reply_to(view: ox.Store, job: Job) -> Reply:
    with within_limits(job):
        return _evaluated(view, job)


def _evaluated(view: ox.Store, job: Job) -> Reply:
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


@contextmanager
def within_limits(job: Job) -> Iterator[None]:
    """Allow `_MEMORY_BYTES` more, and no core dump. End this process at the time limit, even if its parent is gone."""
    if sys.platform == "win32":
        yield
        return
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    with suppress(OSError, ValueError):
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + _MEMORY_BYTES, hard))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(int(job.timeout_s) + 2)
    yield
    signal.alarm(0)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
