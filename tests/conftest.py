import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from kr import Project
from tests import support

settings.register_profile("kr", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("kr")
threadpool_limits(1)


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
