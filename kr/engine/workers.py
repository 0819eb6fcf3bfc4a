"""Runs jobs side by side, each with one BLAS thread, and shows how far they are."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any, TypeVar

from kr.errors import Refusal

Result = TypeVar("Result")


class Workers:
    """Threads, since numpy releases the interpreter lock and processes would each pay for the imports."""

    def __init__(self, jobs: int | None = None, progress: bool | None = None) -> None:
        if jobs is not None and jobs < 1:
            raise Refusal("The number of jobs must be at least 1.")
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.jobs = jobs or min(cores, 8)
        self.progress = sys.stderr.isatty() if progress is None else progress
        self._limits, self._lock, self._modules = ExitStack(), Lock(), 0

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        self._limits.close()

    def pin_threads(self) -> None:
        """Call after importing a step. Sums then have one order, so the job count cannot change a bit."""
        with self._lock:
            if self._modules != len(sys.modules):
                from threadpoolctl import threadpool_limits

                self._limits.enter_context(threadpool_limits(1))
                self._modules = len(sys.modules)

    @contextmanager
    def _bar(self, label: str, total: int) -> Iterator[Callable[[], None]]:
        if not self.progress:
            yield lambda: None
            return
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(
            *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
        ) as bar:
            task = bar.add_task(label, total=total)
            yield lambda: bar.advance(task)

    def map(self, function: Callable[[Any], Result], items: Sequence[Any], label: str) -> list[Result]:
        """The results in order. Refusals are gathered, so that one attempt names every bad file."""
        pool = ThreadPoolExecutor(self.jobs)
        results, refusals = [], []
        try:
            with self._bar(label, len(items)) as advance:
                for future in [pool.submit(function, item) for item in items]:
                    try:
                        results.append(future.result())
                    except Refusal as refusal:
                        refusals.append(refusal)
                    advance()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if refusals:
            first, *others = refusals
            first.cause += "".join(f"\n{other}" for other in others[:5])
            first.cause += f"\n…and {len(others) - 5} more." if len(others) > 5 else ""
            raise first
        return results
