import pytest

from kr import Project
from tests.server.client import Client
from tests.support import FIRST_LEVEL, analysis

STEPS = FIRST_LEVEL | {
    "regions": {"use": "region_average"},
    "people": {"use": "average"},
    "group": {"use": "one_sample_t", "tests": "all"},
}


@pytest.fixture(scope="session")
def analysed(simulated, tmp_path_factory):
    """A project with two runs of one analysis, the second with two universes. Only read from it."""
    folder = tmp_path_factory.mktemp("served")
    project = Project(folder / "store")
    project.run(analysis(STEPS, folder=folder), simulated, jobs=1)
    project.run(
        analysis(STEPS | {"hb": {"use": "beer_lambert", "ppf": {"vary": [6, 5]}}}, folder=folder), simulated, jobs=1
    )
    return project


@pytest.fixture(scope="module")  # its threads would keep later tests' queries from forking
def site(analysed):
    with analysed.serve(port=0) as server:
        yield Client(server.url)
