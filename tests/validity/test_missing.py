"""No bias from what is missing: durations, short channels, a region's channels, and the band of the pulse."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

from kr.errors import Refusal
from kr.values.design import Design, Membership
from kr.values.recording import BadSpan
from tests.support import analysis, call, output
from tests.validity.noise import response, with_response
from tests.validity.people import as_density, one_montage, person, with_scalp_response, write_study

DESIGN = Design(sources=("participant",), measured=("channel", "region", "condition"), computed=("estimate", "n"))
FIRST_LEVEL = {"density": {"use": "optical_density"}, "hb": {"use": "beer_lambert"}}


def errors(checked):
    return " ".join(remark.message for remark in checked.remarks if remark.level == "error")


def test_blocks_without_a_duration_are_refused_until_the_study_gives_it(project, tmp_path):
    random = np.random.default_rng(0)
    people = [with_response(person(random, "20/20 s", long=2), 1.0) for _ in range(4)]
    untimed = [replace(p, events=tuple(replace(event, duration_s=0.0) for event in p.events)) for p in people]
    study = write_study(tmp_path, untimed)
    with pytest.raises(Refusal, match=r"no duration for trials of: a.*b.*duration_s"):
        project.run("activation", study)
    project.run("homer2", study, jobs=1)

    conditions = {"a": {"marker": "a", "duration_s": 20}, "b": {"marker": "b", "duration_s": 0}}
    project.run("activation", write_study(tmp_path, untimed, conditions=conditions), jobs=1)
    found = project.results("group").query("condition == 'a' and chromophore == 'hbo'")
    assert found.estimate.mean() == pytest.approx(1, abs=0.2)


def test_the_draft_leaves_a_missing_duration_to_the_user(project, tmp_path):
    signal = person(np.random.default_rng(0), "blocks", long=1)
    events = tuple(replace(event, duration_s=0.0) if event.marker == "a" else event for event in signal.events)
    write_study(tmp_path / "raw", [replace(signal, events=events)]).unlink()
    project.init(tmp_path / "raw")
    draft = tmp_path / "raw/study.yaml"
    assert "no duration for trials of: a." in errors(project.check("activation", draft))
    draft.write_text(draft.read_text().replace("# duration_s: ", "duration_s: 15"))
    assert not errors(project.check("activation", draft))


def test_a_group_test_is_refused_if_only_some_people_have_a_short_channel(project, tmp_path):
    random = np.random.default_rng(1)
    people = [with_scalp_response(person(random, "blocks", long=1, short=2), 1.0) for _ in range(8)]
    short = np.array(people[0].names)[people[0].is_short(15)].tolist()
    lost = [{"where": {"participant": ["p06", "p07"], "channel": short}, "reason": "hair"}]
    groups = ["control"] * 4 + ["patient"] * 4

    def run(exclude=lost, short_channels="auto", **test):
        steps = FIRST_LEVEL | {"betas": {"use": "glm", "short_channels": short_channels}, "people": {"use": "average"}}
        steps["group"] = test or {"use": "two_sample_t", "factor": "group", "levels": ["patient", "control"]}
        return project.run(
            analysis(steps, folder=tmp_path), write_study(tmp_path, people, groups, exclude=exclude), jobs=1
        )

    with pytest.raises(
        Refusal, match=r"2 of 8 recordings \(p06.*p07\).*exclude them.*`short_channels: none` in step betas"
    ):
        run()
    run(short_channels="none")
    run(exclude=[*lost, {"where": {"recording": ["p06", "p07"]}, "reason": "no short channel"}])
    run(use="one_sample_t", where={"group": "control"})
    warnings = run(short_channels={"vary": ["none", "auto"]}).warnings
    assert any("Some universes give no verdict" in warning for warning in warnings)


def region_values(table, channels, **parameters):
    facts = {"design": DESIGN, "regions": [Membership("motor", channel) for channel in channels]}
    return output("region_average", table, facts, by=["participant", "condition"], **parameters)


def test_a_regions_value_is_the_fit_of_person_plus_channel():
    import statsmodels.formula.api as smf

    random = np.random.default_rng(2)
    index = pd.MultiIndex.from_product(
        [list("pqrstu"), list("ab"), list("wxyz")], names=["participant", "condition", "channel"]
    )
    whole = pd.DataFrame({"estimate": random.normal(size=len(index))}, index).reset_index()
    table = whole.drop([0, 1, 4, 11, 22, 47])
    found = region_values(table, "wxyz").set_index(["condition", "participant"])
    for condition, rows in table.groupby("condition"):
        grid = whole[whole.condition == condition]
        fitted = smf.ols("estimate ~ participant + channel", rows).fit().predict(grid).groupby(grid.participant).mean()
        np.testing.assert_allclose(found.estimate[condition][fitted.index], fitted, atol=1e-12)
    assert found.coverage["a", "p"] == 0.5 and found.coverage["a", "s"] == 1


def test_losing_a_regions_strongest_channel_makes_no_group_difference():
    random = np.random.default_rng(3)
    people = [person(random, "blocks") for _ in range(24)]
    noise = np.array(
        [output("glm", p).query("chromophore == 'hbo'").estimate.to_numpy().reshape(4, 2).T for p in people]
    )
    noise, studies = noise.reshape(-1, 4), 400
    drawn = noise[random.integers(len(noise), size=(studies, 24))]
    values = drawn + np.array([1.5, 0.3, 0.2, 0.1]) * random.normal(1, 0.2, (studies, 24, 1))
    values[:, 18:, 0] = np.nan  # 6 of the 12 patients
    study, participant, channel = np.indices(values.shape).reshape(3, -1)
    table = pd.DataFrame(
        {
            "condition": study,
            "participant": participant,
            "channel": np.array(list("wxyz"))[channel],
            "estimate": values.ravel(),
        }
    ).dropna()
    false = {}
    for method in ("fit", "ignore"):
        means = region_values(table, "wxyz", missing_channels=method).estimate.to_numpy().reshape(studies, 24)
        false[method] = int((ttest_ind(means[:, :12], means[:, 12:], axis=1, equal_var=False).pvalue < 0.05).sum())
    print(false, "of", studies)
    assert false["fit"] <= min(0.075 * studies, false["ignore"] / 1.5)


def test_the_global_component_takes_a_shared_response_and_leaves_a_focal_one():
    random = np.random.default_rng(4)
    left = []
    for _ in range(6):
        signal = person(random, "blocks", long=24, short=6)
        scalp, focal = with_scalp_response(signal, 1.0), with_response(signal, np.eye(24)[5] * 0.5)
        short = np.array(signal.names)[signal.is_short(15)].tolist()
        before = [recording.without(short) for recording in (signal, scalp, focal)]
        course = response(signal) - response(signal).mean()
        after = [output("global_component", recording).data[:, 0] @ course / (course @ course) for recording in before]
        added = (before[1].data - before[0].data)[:, 0] @ course / (course @ course)
        left.append([np.abs(after[1] - after[0]).mean() / added.mean(), (after[2] - after[0])[5] / 0.5])
    shared, kept = np.mean(left, axis=0)
    print(f"shared {shared:.2f}, focal {kept:.2f}")
    assert shared < 0.2 and kept > 0.8


@pytest.mark.parametrize("step", ["scalp_coupling", "windowed_coupling", "peak_power"])
def test_an_infants_good_channels_are_kept_and_a_dead_one_is_not(step):
    """Real slow noise, a pulse of 2.3 to 2.9 Hz in three of four channels, and the noise of a dim detector."""
    random = np.random.default_rng(5)
    for adult in map(as_density, one_montage(4, 0)):
        assert call(step, adult).notes == {"low_hz": 0.7, "high_hz": 1.5}
        times = np.arange(adult.samples) / adult.sampling_rate
        beat = np.sin(2 * np.pi * np.cumsum(random.uniform(2.4, 2.8) + 0.1 * np.sin(times / 9)) / adult.sampling_rate)
        slow = output("low_pass", adult, high_hz=0.4).data
        data = slow + 0.002 * beat * np.array([1, 1, 1, 0])[:, None, None] + random.normal(0, 0.002, slow.shape)
        infant = adult.with_data(data)
        assert output(step, infant).names == infant.names[:3]
        assert output(step, infant, high_hz=1.5).names != infant.names[:3]


@pytest.mark.parametrize(
    ("features", "test", "refused"),
    [
        ({}, {"use": "one_sample_t"}, "latency"),
        ({"measures": "peak", "peak": "expected"}, {"use": "wilcoxon"}, "peak"),
        ({"measures": "peak"}, {"use": "one_sample_t"}, None),
        ({}, {"use": "one_sample_t", "where": {"term": ["mean", "area"]}}, None),
        ({"measures": "latency"}, {"use": "one_sample_t", "mu": 6}, None),
        ({"peak": "expected"}, {"use": "paired_t", "factor": "condition", "levels": ["a", "b"]}, None),
    ],
)
def test_a_measure_that_noise_moves_off_zero_is_not_tested_against_it(project, tmp_path, features, test, refused):
    study = write_study(tmp_path, [person(np.random.default_rng(6), "blocks", long=1)])
    steps = FIRST_LEVEL | {"curves": {"use": "block_average"}, "features": {"use": "response_features"} | features}
    plan = analysis(steps | {"group": test}, folder=tmp_path)
    said = errors(project.check(plan, study))
    assert f"the {refused} that step features gives is not 0" in said if refused else not said


@pytest.mark.parametrize("step", ["scalp_coupling", "windowed_coupling", "peak_power", "signal_to_noise"])
def test_an_artefact_in_a_bad_span_has_no_say_in_a_channels_quality(step):
    density = replace(as_density(one_montage(4, 0)[0]), bad_spans=(BadSpan(40, 65, "A sneeze."),))
    signal = density.with_data(np.exp(-density.data), "intensity") if step == "signal_to_noise" else density
    shaken = signal.with_data(signal.data + ~signal.usable()[:, None] * np.sin(6 * signal.times))
    found, clean = (call(step, recording).outputs["quality"].estimate for recording in (shaken, signal))
    np.testing.assert_allclose(found, clean)
    assert np.isfinite(found).all()
