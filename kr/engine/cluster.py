"""Runs jobs on a Dask cluster. Its workers must see the raw files and the store under the same paths."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Any

from kr.engine.environment import environment
from kr.errors import Refusal, listing


def _identity() -> dict[str, str]:
    installed = environment()
    return {
        "kr's code": installed.code,
        "the ontology": installed.ontology,
        "the platform": installed.platform,
    } | installed.packages


def _confirm(ours: dict[str, str], theirs: dict[str, str]) -> None:
    if differing := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
        raise Refusal(
            f"A worker of the cluster differs from this machine in {listing(differing)}. Install the same there."
        )


class _Work:
    """Sent to each worker once. Dask would take a list or a tuple apart."""

    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.function, self.items, self.identity = function, items, _identity()

    def itself(self) -> "_Work":
        return self

    def do(self, index: int) -> Any:
        _confirm(self.identity, _identity())  # a worker may have joined since the start
        return self.function(self.items[index])


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise Refusal("--scheduler needs Dask. Install kr with its extra: pip install '.[dask]'") from None
        try:
            self.client = Client(address, timeout=15, set_as_default=False)
        except (OSError, ValueError) as error:
            raise Refusal(f"No Dask scheduler answers at {address}: {error}") from None
        try:
            for theirs in self.client.run(_identity, on_error="return").values():
                _confirm(_identity(), theirs if isinstance(theirs, dict) else {})
        except Refusal:
            self.client.close()
            raise

    def start(self, function: Callable[[Any], Any], items: Sequence[Any]) -> tuple[Executor, list[Future[Any]]]:
        # A task, not scattered data, so that the scheduler can make it again when a worker dies.
        work = self.client.submit(_Work.itself, _Work(function, items), pure=False)
        executor = self.client.get_executor(pure=False)
        return executor, [executor.submit(_Work.do, work, index) for index in range(len(items))]
