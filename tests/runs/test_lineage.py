"""`why`, `impact`, `diff` and `analysis`."""

from pathlib import Path

import pandas as pd
import pytest

from kr import Project, Refusal
from tests.support import FIRST_LEVEL, analysis, kr, variant

STEPS = FIRST_LEVEL | {
    "hb": {"use": "beer_lambert", "ppf": {"vary": [6, 5.5]}},
    "regions": {
        "vary": {"mean": {"use": "region_average"}, "some": {"use": "region_average", "where": {"session": "a"}}}
    },
    "people": {"use": "average", "where": {"participant": {"not": ["p6"]}}},
    "group": {"use": "one_sample_t", "tests": "all"},
    "curves": {"use": "block_average", "from": "hb"},
}


@pytest.fixture(scope="module")
def varied(simulated, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("store"))
    project.run(analysis(STEPS, folder=tmp_path_factory.mktemp("plan")), simulated)
    return project


def names(table, kind):
    return table[table.kind == kind].name.tolist()


def test_why_reaches_just_the_files_that_a_result_rests_on(varied):
    def signals(result):
        return [name for name in names(varied.why(result), "file") if name.endswith(".snirf")]

    assert signals("betas/0") == signals("curves/0") == ["p1/a.snirf"]
    assert signals("people/0") == ["p1/a.snirf", "p1/b.snirf"]
    assert len(signals("group/0")) == 12
    with pytest.raises(Refusal, match="group has 8 rows"):
        varied.why("group/8")


def test_why_tells_a_hypothesis_in_another_universe(varied):
    table = varied.results("group", all_universes=True, iris=True)
    last = table.iloc[-1]
    assert varied.why(last.result).equals(varied.why("group/7", universe=last.universe))
    told = kr("why", "rise", "--universe", last.universe, "--store", varied.store.root, COLUMNS="500").stdout
    for part in (
        "rise: supported",
        "ppf=5.5",
        "where={participant: {not: [p6]}}",
        "alpha=0.05 (default)",
        "p6/b.snirf",
    ):
        assert part in told


def test_impact_follows_a_file_a_participant_or_a_step(varied, simulated):
    def primary(thing):
        found = varied.impact(thing)
        return found[found.universe.isna()].set_index("name")

    betas = varied.results("betas")
    assert primary("p2/a.snirf").results["betas"] == (betas.recording == "p2/a").sum()
    assert primary(simulated.parent / "p2/a.snirf").equals(primary("p2/a.snirf"))
    assert primary("p2").results["betas"] == (betas.participant == "p2").sum()
    assert list(primary("people").index) == ["people", "group", "rise"]
    assert names(varied.impact("people"), "hypothesis") == ["rise"] * 4
    assert "density" not in primary("participants.tsv").index and "group" in primary("participants.tsv").index
    assert varied.impact("cohort.csv").empty
    with pytest.raises(Refusal, match="Did you mean 'betas'"):
        varied.impact("beta")


def test_the_analysis_written_back_gives_the_same_run(varied, simulated, project):
    Path("back.yaml").write_text(varied.analysis(), "utf-8")
    assert "alpha: 0.05" in varied.analysis() and "alpha" not in varied.analysis(defaults=False)
    run = project.run("back.yaml", simulated)
    assert project.diff(varied.export("run.nq"), run).empty
    pd.testing.assert_frame_equal(*(each.results("group", all_universes=True) for each in (varied, project)))


def test_diff_names_the_study_the_plan_and_the_results(simulated, project):
    step = {"use": "one_sample_t", "from": "study.cohort", "value": "score"}
    first = project.run(analysis({"test": step}), simulated)
    waived = step | {
        "mu": 0.5,
        "by": ["site"],
        "correction": "none",
        "waive": {"uncorrected_tests": "Planned: 3 sites"},
    }
    second = project.run(analysis({"test": waived}), **variant(simulated, "expect: positive", "expect: negative"))
    found = project.diff(first, second).set_index("name").detail
    assert found["hypotheses.rise.expect"] == "positive → negative"
    assert (found["test.mu"], found["test.by"]) == ("0 → 0.5", "(none) → [site]")
    assert found["test"] == "different: tests had 1 rows, and has 3"
    assert "waive: {uncorrected_tests: 'Planned: 3 sites'}" in project.analysis(second)
