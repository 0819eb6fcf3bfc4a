import numpy as np
import pytest
from scipy.io import loadmat

from tests.support import ROOT, read

REJECTION = (
    "  still: {use: reject_trials, relative_to: sd, threshold: 10, max_change: 2, start_s: -5, channel_share: 0}\n"
)


@pytest.mark.parametrize("stored", ["lpf_0_30", "ma_std_10_00"])
def test_homer2_gives_homers_own_participant_averages(shared, project, tmp_path, stored):
    folder, plan = shared / "data/tapping", "homer2"
    if stored == "ma_std_10_00":
        text = (ROOT / "analyses/homer2.yaml").read_text().replace("high_hz: 0.3", "high_hz: 0.5")
        (plan := tmp_path / "rejecting.yaml").write_text(text.replace("  filtered:", REJECTION + "  filtered:"))
    project.run(plan, folder / "study.yaml", jobs=1)
    people = project.results("people")
    for subject in loadmat(folder / f"homer2/groupResults_homer2_{stored}.mat", simplify_cells=True)["group"]["subjs"]:
        pairs = loadmat(next((folder / subject["name"]).glob("*.nirs")), simplify_cells=True)["SD"]["MeasList"]
        names = [f"S{int(source)}_D{int(detector)}" for source, detector, _, colour in pairs if colour == 1]
        own = people[people.participant == subject["name"]]
        ours = own.pivot(index="time", columns=["chromophore", "channel"], values="estimate")
        theirs = 1e6 * subject["procResult"]["dcAvg"][:, :2]
        gap = np.abs(np.stack([ours["hbo"][names], ours["hbr"][names]], axis=1) - theirs).max() / np.abs(theirs).max()
        assert gap < 2e-4
        assert set(own.n) == set(subject["procResult"]["nTrials"])


def test_block_average_finds_the_simulated_response(simulated, project):
    project.run("block-average", simulated, jobs=1)
    found = project.results("group").query("chromophore == 'hbo'").set_index(["region", "condition"])
    assert found.estimate["left_motor", "right"] == pytest.approx(0.6, abs=0.25)
    assert abs(found.estimate["left_motor", "left"]) < 0.25


def test_quality_measures_every_channel_by_every_rule(shared, project):
    project.run("quality", shared / "data/tapping/study.yaml", jobs=1)
    channels = len(read(shared / "data/tapping/subj1/Fingertapping_08192013.nirs").channels)
    for step in ("noise", "variation", "coupled", "windowed", "pulse"):
        assert set(project.results(f"{step}.quality").groupby(["recording", "term"]).size()) == {channels}
    low = project.results("windowed.quality").query("term == 'coupled_share' and estimate < 0.7")
    assert 0 < len(low) == (project.exclusions().rule == "windowed_coupling").sum()
