from pathlib import Path

import numpy as np
import pytest

from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from tests.support import analysis, call, haemoglobin, output

CHAIN = {"betas": {"use": "glm", "noise": "ar"}, "regions": {"use": "region_average"}, "group": {"use": "one_sample_t"}}


def explained(project, short_channels="none", **truth):
    for seed in range(6):
        scenario = Scenario(long_channels=2, duration_s=240, sampling_rate=4, **truth)
        write_snirf(simulate(scenario, seed), Path(f"p{seed}.snirf"), f"p{seed}")
    Path("study.yaml").write_text(
        'study: s\nrecordings: "{participant}.snirf"\nconditions: {task: {marker: "1", duration_s: 10}}\n'
        "regions: {all: {channels: [S1_D1, S2_D2]}}\nhypotheses: {h: {where: {chromophore: hbo}, expect: different}}\n"
    )
    steps = {
        "od": {"use": "optical_density"},
        "hb": {"use": "beer_lambert"},
        "curves": {"use": "block_average"},
    } | CHAIN
    steps["betas"] = CHAIN["betas"] | {"from": "hb", "short_channels": short_channels}
    steps["group"] = CHAIN["group"] | {"tests": "all"}
    steps["scalp"] = {"use": "scalp_signal", "from": "hb"}
    project.run(analysis(steps | {f"scalp_{name}": step for name, step in CHAIN.items()}), "study.yaml")
    return project.explain("h")


def test_an_effect_of_the_scalp_alone_is_flagged(project):
    text = explained(project, {"vary": ["none", "mean"]}, scalp_effects={"1": 1.5})
    for phrase in (
        "They show the same effect",
        "HbR goes the same way",
        "were not regressed out",
        "probably comes from the scalp",
    ):
        assert phrase in text


@pytest.mark.parametrize(
    ("effect", "phrases"),
    [
        (1.0, ["not detected there", "pattern of a cortical response", "size is plausible", "which is plausible"]),
        (-9.0, ["inverse response", "size is suspect"]),
    ],
)
def test_a_response_of_the_brain_is_judged_by_its_size_and_sign(project, effect, phrases):
    text = explained(project, "mean", effects={"1": effect})
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_the_scalp_signal_is_the_short_channels_in_the_place_of_the_long():
    signal = haemoglobin(simulate(Scenario(long_channels=4, duration_s=60), 0))
    mean, nearest = (output("scalp_signal", signal, method=method) for method in ("mean", "nearest"))
    assert mean.names == signal.names[:4]
    np.testing.assert_allclose(mean.data, [(signal.data[4] + signal.data[5]) / 2] * 4)
    np.testing.assert_array_equal(nearest.data[[0, 3]], signal.data[4:])
    assert [each.what for each in call("scalp_signal", mean).exclusions] == ["recording"]
