"""Runs jobs side by side, each with one BLAS thread, and shows how far they are."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from kr.errors import Refusal, StepFailure
from kr.progress import doing
from kr.terms import KR

if TYPE_CHECKING:
    from kr.ontology.catalogue import StepType

Result = TypeVar("Result")
_LARGE_BLOCK_BYTES = 31 << 20


@lru_cache(maxsize=1)
def _thread_pools(_modules: int) -> Any:
    """Those of the loaded libraries. Finding them is slow, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class Workers:
    """Forked processes on Linux, and threads elsewhere: a spawned process would pay for every import again."""

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        if jobs is not None and jobs < 1:
            raise Refusal("The number of jobs must be at least 1.")
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.jobs, self._is_default = jobs or min(cores, 8), jobs is None
        # Imported while forked workers are busy, so that nobody waits for them later.
        self.coming_steps: list[StepType] = []
        self.scheduler = scheduler
        self._limits, self._lock, self._modules = ExitStack(), threading.Lock(), 0

    def __reduce__(self) -> tuple[Any, ...]:
        """On a cluster, each job runs by itself."""
        return Workers, (1,)

    def __enter__(self) -> "Workers":
        # Once glibc has freed a block this large, it keeps such blocks for reuse. Else it gives each signal's memory back
        # to the system, and asking for that again takes a tenth of a run.
        np.empty(_LARGE_BLOCK_BYTES, "u1")
        if self.scheduler:
            from kr.engine.cluster import Cluster

            self._cluster = Cluster(self.scheduler)
            self._limits.callback(self._cluster.client.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._limits.close()

    def prepare(self, steps: Iterable["StepType"]) -> None:
        """Import the steps' functions, and give all libraries that are loaded one thread.

        Sums then have one order, so the job count cannot change a bit. Workers that are forked later inherit both.
        """
        for step in steps:
            _ = step.function  # imports its module
            if step.parameter(KR.CorrectionRole):
                import_module("scipy.stats")  # for the engine's correction of its p-values
        with self._lock:
            if self._modules != len(sys.modules):
                self._limits.enter_context(_thread_pools(len(sys.modules)).limit(limits=1))
                self._modules = len(sys.modules)

    def _start(
        self, function: Callable[[Any], Any], items: Sequence[Any], forking: bool
    ) -> tuple[Executor, list[Future[Any]]]:
        if forking and self.scheduler and items:
            return self._cluster.start(function, items)
        # Three items on two cores end sooner if all start at once, than if the third waits and then works alone.
        jobs = len(items) if self._is_default and len(items) <= 1.5 * self.jobs else min(self.jobs, len(items))
        if forking and jobs > 1 and sys.platform == "linux" and threading.current_thread() is threading.main_thread():
            from concurrent.futures import ProcessPoolExecutor
            from multiprocessing import current_process, get_context

            if not current_process().daemon:
                forks = ProcessPoolExecutor(jobs, get_context("fork"), _adopt, (function, items))
                return forks, [forks.submit(_adopted_job, index) for index in range(len(items))]
        threads = ThreadPoolExecutor(max(1, jobs))
        return threads, [threads.submit(function, item) for item in items]

    def map(
        self,
        function: Callable[[Any], Result],
        items: Sequence[Any],
        label: str,
        forking: bool = False,
    ) -> list[Result]:
        """The results in order. Refusals are gathered, so that one attempt names every bad file.

        With `forking`, the function may run in another process or on a cluster, so only what it returns or writes to disk counts.
        """
        pool, futures = self._start(function, items, forking)
        results, refusals = [], []
        try:
            with doing(label, len(items)) as task:
                if not isinstance(pool, ThreadPoolExecutor):
                    self.prepare(self.coming_steps)
                for future in futures:
                    try:
                        results.append(future.result())
                    except Refusal as refusal:
                        refusals.append(refusal)
                    task.advance()
        except KeyboardInterrupt:
            # Dask's executor cancels its own tasks on a shutdown that does not wait.
            processes = list(getattr(pool, "_processes", {}).values())
            pool.shutdown(wait=False, **({} if self.scheduler and forking else {"cancel_futures": True}))
            for process in processes:
                process.kill()
            raise
        except BrokenExecutor as error:
            raise StepFailure("A worker died, perhaps for lack of memory. Try --jobs 1.") from error
        except Exception:
            for future in futures:
                future.cancel()
            pool.shutdown()
            raise
        pool.shutdown()
        if refusals:
            first, *others = refusals
            first.cause += "".join(f"\n{other}" for other in others[:5])
            first.cause += f"\n…and {len(others) - 5} more." if len(others) > 5 else ""
            raise first
        return results


_adopted: list[Any] = []


def _adopt(function: Callable[[Any], Any], items: Sequence[Any]) -> None:
    """Set up a forked worker. It inherits its work, leaves Ctrl-C to its parent, and never outlives that."""
    from multiprocessing import parent_process

    def follow(parent: Any) -> None:
        parent.join()
        os._exit(1)

    _adopted[:] = function, items
    gc.freeze()  # a search for cycles would copy every page that it shares with its parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, args=[parent_process()], daemon=True).start()


def _adopted_job(index: int) -> Any:
    function, items = _adopted
    return function(items[index])
