import gc
import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from kr import Project
from kr.query import isolation, jobs
from tests import support

# The tests of what only a worker process gives a query: limits, and survival of a crash or of a damaged index.
ISOLATED = ("query/test_index", "query/test_queries", "query/test_worker", "server/test_safety", "store/test_damage")

settings.register_profile("kr", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("kr")
threadpool_limits(1)
# For what loads later, and for child processes. A short-lived Java spends half its time on an optimising compiler.
os.environ |= {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}
tqdm.monitor_interval = 0  # or MNE's first progress bar leaves a thread behind
gc.set_threshold(200_000)  # as the command does


def pytest_collection_finish():
    gc.freeze()  # the libraries are loaded, and no collection need look through them again


@pytest.fixture(scope="session", autouse=True)
def _one_job_and_no_fsync():
    """pytest's own workers use every core, and no test cuts the power.

    Tests that give `jobs` still fork, and a command in a process of its own is as a user has it.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "sched_getaffinity", lambda _process: {0}, raising=False)
        patch.setattr(os, "fsync", lambda _handle: None)
        yield


@pytest.fixture(scope="module", autouse=True)
def _queries_in_this_process(request):
    """To fork a process with every library loaded takes twenty times as long as a test's query."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.path.with_suffix("").as_posix().endswith(ISOLATED):
            patch.setattr(isolation, "can_fork", lambda: threading.current_thread() is threading.main_thread())
            patch.setattr(isolation, "_in_fork", jobs._evaluated)
        yield


@pytest.fixture(scope="module", autouse=True)
def _tidy_process():
    """A fork is slower from a large process, and beside another thread a query does not fork at all."""
    yield
    gc.collect()
    gc.freeze()
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        if thread.name != "AnyIO worker thread":  # a stopped site's, which ends by itself
            warnings.warn(f"A test left the thread {thread.name} running.", stacklevel=1)


@pytest.fixture
def dask_threads(monkeypatch):
    """For a test that starts a cluster: Dask would keep a thread for the rest of the session."""
    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr("distributed.utils._offload_executor", pool)
        yield


@pytest.fixture
def cached_signals(monkeypatch):
    """Every signal is cached. Otherwise that depends on how long its step took."""
    monkeypatch.setattr("kr.engine.signals._SAVING_S", float("-inf"))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """No test can meet a real store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KR_STORE", str(tmp_path / "store"))
    monkeypatch.setenv("KR_DEBUG", "1")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "store")


@pytest.fixture(scope="session")
def shared():
    support.need(support.SHARED.is_dir(), "the public test data in ../shared")
    return support.SHARED


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """The file of a small simulated study. Copy its folder before changing anything in it."""
    return support.simulate_study(tmp_path_factory.mktemp("simulated"))


@pytest.fixture(scope="session")
def tapping(shared, tmp_path_factory):
    """A project in which `activation` has run on the real tapping study. Only read from it."""
    project = Project(tmp_path_factory.mktemp("tapping"))
    project.run("activation", shared / "data/tapping/study.yaml")
    return project


@pytest.fixture(scope="session")
def published(shared, tmp_path_factory):
    """For a public study's name, a project to which its first participant was added, and their folder. Only read them."""

    @cache
    def added(name):
        folder = tmp_path_factory.mktemp("published")
        project, root = Project(folder / "store"), support.copy_first_participant(name, folder)
        project.add(root)
        return project, root

    return added
