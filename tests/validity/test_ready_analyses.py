"""Whole runs of the ready analyses on real noise. Condition a raises HbO by 1 µM in one region; b does nothing."""

import numpy as np
import pytest

import kr
from tests.validity.noise import with_response
from tests.validity.people import person, with_scalp_response, write_study

HYPOTHESES = {
    name: {"where": {"region": region, "condition": condition, "chromophore": "hbo"}, "expect": "positive"}
    for name, region, condition in [("true", "active", "a"), ("false", "active", "b")]
}


@pytest.fixture(scope="module")
def ready(tmp_path_factory):
    """Runs a ready analysis on eight people, whose scalp also answers to a."""
    folder, random = tmp_path_factory.mktemp("ready"), np.random.default_rng(0)
    people = [person(random, (15.0, (25.0, 35.0)), long=6, short=6) for _ in range(8)]
    people = [with_response(with_scalp_response(signal, 0.5), [1, 1, 0, 0, 0, 0]) for signal in people]
    long = np.array(people[0].names)[~people[0].is_short(15)].tolist()
    regions = {"active": {"channels": long[:2]}, "quiet": {"channels": long[2:]}}
    study = write_study(folder, people, regions=regions, hypotheses=HYPOTHESES)
    project = kr.Project(folder / "store")
    return lambda name, **options: project.run(name, study, jobs=1, **options)


def findings(table):
    return set(
        table.query("p_adjusted < 0.05")[["region", "condition", "chromophore"]].itertuples(index=False, name=None)
    )


@pytest.mark.parametrize("name", ["activation", "block-average", "scalp-check"])
def test_the_response_is_found_and_no_other_in_hbo(ready, name):
    group = ready(name).results("group")
    assert {finding for finding in findings(group) if finding[2] == "hbo"} == {("active", "a", "hbo")}
    assert group.estimate.max() == pytest.approx(1 if name != "block-average" else 0.88, abs=0.2)


@pytest.mark.parametrize("name", ["block-average", "activation"])
def test_the_scalps_response_leaves_none_in_hbr(ready, name):
    found = findings(ready(name).results("group"))
    assert {finding for finding in found if finding[2] == "hbr"} == {("active", "a", "hbr")}


def test_scalp_check_finds_the_scalps_own_response_and_none_to_b(ready):
    found = findings(ready("scalp-check").results("scalp_group"))
    assert ("quiet", "a", "hbo") in found and not any(condition == "b" for _, condition, _ in found)


def test_homer2_averages_cortex_and_scalp_as_they_are(ready):
    run = ready("homer2")
    people = run.results("people").query("chromophore == 'hbo' and 8 < time < 15")
    means = people.groupby(["condition", "channel"]).estimate.mean()
    assert (means["a"] > 1).sum() == 2 and means["a"].min() > 0.15 and means["b"].abs().max() < 0.3


def test_decoding_tells_the_conditions_apart(ready):
    result = ready("decoding").results("decoded").iloc[0]
    assert result.estimate > 0.85 and result.p < 0.05


def test_quality_gives_a_response_no_say_in_which_channels_are_good(ready):
    index = ready("quality").results("coupled.quality").groupby("channel").estimate.median()
    assert len(index) == 12 and index.between(-1, 1).all() and index.median() > 0.5


def test_the_multiverse_supports_the_true_hypothesis_alone(ready):
    run = ready("multiverse", sample=10)
    true, false = run.multiverse("true"), run.multiverse("false")
    assert set(true["global"]) == {"none", "removed"}
    assert (true.verdict == "supported").all()
    assert false.verdict[0] != "supported" and (false.verdict == "supported").mean() < 0.5
