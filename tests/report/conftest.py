import pytest

from kr import Project
from tests.support import FIRST_LEVEL, analysis

STEPS = {
    "density": {"use": "optical_density"},
    "coupled": {"use": "scalp_coupling"},
    **FIRST_LEVEL,
    "channels": {"use": "one_sample_t", "where": {"session": "a"}},
    "regions": {"use": "region_average", "from": "betas"},
    "people": {"use": "average"},
    "group": {"use": "one_sample_t", "tests": "all"},
    "curves": {"use": "block_average", "from": "hb"},
}


@pytest.fixture(scope="package")
def analysed(simulated, tmp_path_factory):
    """A project with one run on the simulated study. Only read from it."""
    folder = tmp_path_factory.mktemp("report")
    project = Project(folder / "store")
    project.run(analysis(STEPS, folder=folder), simulated, jobs=1)
    return project
