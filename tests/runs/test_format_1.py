import tarfile
from pathlib import Path

import pytest

from kr import Project
from kr.values.comparison import Comparison, Held, Predictor

BANDS = ("18 - 30", "Leeds, UK", "old")


@pytest.fixture
def run():
    """Made by 0.1.0 on a table with a factor `band` of the levels BANDS, an undeclared `sex`, `age` and `score`."""
    with tarfile.open(Path(__file__).with_name("tested-format-1.tar.xz")) as archive:
        archive.extractall(filter="data")
    return Project("tested").get_run()


def comparisons(run, step, output=None):
    (stage,) = (stage for stage in run.primary if stage.name == step)
    return [result.comparison for result in (stage.outputs[output] if output else stage.main).results()]


def test_the_rows_of_a_format_1_run_know_what_they_compare(run):
    assert comparisons(run, "mean") == [Comparison("score", null=1, looks=1)]
    assert comparisons(run, "welch") == [Comparison("score", (Predictor("band", ("old", "18 - 30")),))]
    assert comparisons(run, "several") == [Comparison("score", (Predictor("band", BANDS),), signed_by=None)]
    assert comparisons(run, "r") == [Comparison("score", (Predictor("age"),))]
    assert comparisons(run, "chosen")[0].term == comparisons(run, "counts")[0].term == (Predictor("sex", ("m", "f")),)

    pairs = comparisons(run, "anova", "pairwise")
    assert pairs[0] == Comparison("score", (Predictor("band", ("Leeds, UK", "18 - 30")),), held=(Held("sex"),))
    assert pairs[-1] == Comparison("score", (Predictor("sex", ("m", "f")),), held=(Held("band", "old"),))
    assert comparisons(run, "anova")[2].columns == ("band", "sex")

    intercept, leeds, _, age, r_squared, *_ = comparisons(run, "additive")
    assert leeds == Comparison("score", (Predictor("band", ("Leeds, UK", "18 - 30")),), adjusted_for=("age",))
    assert (intercept.term, age.term, r_squared) == ((), (Predictor("age"),), None)
    assert [comparison.is_average for comparison in comparisons(run, "crossed")[1:4]] == [False, False, True]


def test_a_format_1_run_is_explained_by_its_levels(run):
    assert "18 - 30" in run.explain("welch") and "30 against" not in run.explain("anova")
