"""Placing as a user meets it: from study files to areas, regions and pooling."""

from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from kr import Project, Refusal
from kr.anatomy import template
from kr.report.drawings.curves import _by_region
from kr.steps.dependence.nodes import Preparation
from kr.values.design import Membership
from kr.values.parts import Event, Montage
from kr.values.recording import Recording
from tests.anatomy.probes import MOTOR, landmarks, probe
from tests.validity.noise import response

HAND_KNOB = np.array([-40, -14, 60])  # in the left precentral gyrus, in MNI space
TRIALS = tuple(Event(onset, 10.0, "tap", condition="tap") for onset in np.arange(20.0, 200, 37))
FIDUCIALS = ["Nz", "Iz", "LPA", "RPA"]


def flat(point):
    return point * [1, 1, 0]


def lab(name, links=MOTOR, move=flat, known=(), people=3, trials=TRIALS, **keys):
    """A study whose channels respond by their nearness to the hand knob. `move` may differ by person."""
    random = np.random.default_rng(list(name.encode()))
    Path(name).mkdir()
    middles = np.array([np.mean([template.site(site) for site in link.split("-")], axis=0) for link in links])
    gains = np.exp(-((np.linalg.norm(middles - template.onto_scalp(HAND_KNOB), axis=1) / 30) ** 2))
    for person in range(people):
        moved = move[person] if isinstance(move, list) else move
        channels = [replace(channel, distance_mm=None) for channel in probe(links, moved)[0]]
        noise = random.normal(0, 0.1, (len(links), 2, 440))
        montage = Montage(landmarks=landmarks(known, moved))
        recording = Recording(noise, "haemoglobin", 2.0, tuple(channels), trials, montage=montage)
        peaks = (gains * random.normal(1, 0.1))[:, None] * [1, -0.3]
        recording.with_data(noise + peaks[..., None] * response(recording, "tap")).save(f"{name}/p{person}.snirf")
    return {"study": name, "recordings": f"{name}/{{participant}}.snirf", "task": "finger tapping"} | keys


def analysis(pooling):
    steps = {"betas": {"use": "glm"}, "pooled": pooling, "people": {"use": "average"}, "group": {"use": "one_sample_t"}}
    return {"analysis": "pooling", "steps": steps}


BY_AREA, BY_REGION = analysis({"use": "area_average"}), analysis({"use": "region_average"})
NAMES = probe(MOTOR)[1]


def test_three_labs_with_different_probes_and_frames_find_one_response(project):
    def both_sides(links):
        return links + [link.translate(str.maketrans("135", "246")) for link in links]

    def voxels(point):
        return Rotation.from_euler("xyz", [1, 2, 3]).apply(point * [-1, 1, 1]) * 0.95 + 128

    first = both_sides(MOTOR[:8])
    second = both_sides(["FCC3h-FCC5h", "FCC3h-CCP3h", "FCC3h-FFC3h", "FCC3h-FCC1h", "CCP5h-CCP3h"])
    third = both_sides(["C1-FC1", "C1-C3", "FC3-C3", "FC3-FC1", "FC3-F3", "CP3-C3"])
    project.run(BY_AREA, lab("named", first, people=5, optodes=probe(first)[1]))
    project.run(BY_AREA, lab("mirrored", second, voxels, FIDUCIALS, people=5))
    project.run(BY_AREA, lab("digitised", third, lambda point: point + 40, [*FIDUCIALS, "Cz"], people=5))

    pooled = {}
    for side in ("left", "right"):
        asked = {"area": "precentral gyrus", "hemisphere": side, "paradigm": "tapping"}
        study = {"study": side, "queries": {"effects": {"question": "area-effects", "bind": asked}}}
        step = {"use": "meta_analysis", "from": "study.effects", "unit_of_analysis": "study"}
        pooled[side] = project.run({"analysis": "meta", "steps": {"meta": step}}, study).results("meta").iloc[0]
    assert pooled["left"].n == pooled["right"].n == 3
    assert pooled["left"].p < 0.05 and pooled["left"].estimate > 0.4
    assert pooled["right"].p > 0.05 and abs(pooled["right"].estimate) < 0.03
    assert set(project.query("studies-by-brain-area", bind={"area": "motor cortex"}).study) == {
        "named",
        "mirrored",
        "digitised",
    }


def test_an_area_and_a_region_are_means_weighted_by_the_channels_shares(project):
    regions = {"knob": {"anatomy": "precentral gyrus", "hemisphere": "left"}}
    study = lab("a", optodes=NAMES, regions=regions)
    run = project.run(BY_AREA, study)
    seen = project.query("channel-areas", bind={"study": "a"}).query(
        "area == 'precentral gyrus' and hemisphere == 'left'"
    )
    rows = run.results("betas").merge(seen.query("share >= 0.2"), on="channel")
    expected = [
        np.average(part.estimate, weights=part.share) for _, part in rows.groupby(["participant", "chromophore"])
    ]
    by_area = run.results("pooled").query("area == 'precentral gyrus' and hemisphere == 'left'")
    assert rows.channel.nunique() > 1 and (rows.x < -20).all()
    assert by_area.estimate.tolist() == pytest.approx(expected, rel=2e-3)
    assert project.run(BY_REGION, study).results("pooled").estimate.tolist() == pytest.approx(expected, rel=2e-3)

    # The placement travels in the export, and moving an optode outdates what was chosen by it.
    assert Project("other").reproduce(run.export("run.zip"), data="a").verdict == "identical"
    project.add(study | {"optodes": NAMES | {"D1": "FFC3h"}})
    assert project.runs().query("analysis == 'pooling'").status.tolist()[-2:] == ["outdated"] * 2


def test_area_effects_answers_or_says_why_not(project):
    project.run(BY_AREA, lab("two", optodes=NAMES, trials=(*TRIALS, Event(190.0, 5.0, "late", condition="late"))))
    regions, conditions = {"r": {"anatomy": "left premotor cortex"}}, {"move": {"marker": "tap"}}
    one = lab("one", optodes=NAMES, regions=regions, conditions=conditions)
    project.run(BY_AREA, one)

    def effects(area, **more):
        return project.query("area-effects", bind={"area": area, "hemisphere": "left"} | more)

    with pytest.warns(UserWarning, match="two is left out, as it has 2 effects there"):
        assert effects("precentral gyrus").study.tolist() == ["one"]
    asked = {"area": "precentral gyrus", "hemisphere": "left"}
    pool = {"study": "pool", "queries": {"effects": {"question": "area-effects", "bind": asked}}}
    assert any("two is left out" in warning for warning in project.add(pool).warnings)
    asked["condition"] = ["tap", "move"]
    step = {"use": "meta_analysis", "from": "study.effects", "unit_of_analysis": "study"}
    assert project.run({"analysis": "meta", "steps": {"meta": step}}, pool).results("meta").n[0] == 2

    with pytest.warns(UserWarning, match="`atlas: brodmann`"):
        assert effects("BA6").empty
    with pytest.warns(UserWarning, match="no single area of an atlas"):
        assert effects("premotor cortex").empty
    in_region = project.run(BY_REGION | {"analysis": "regions"}, one).results("group").query("chromophore == 'hbo'")
    assert effects("premotor cortex").estimate.tolist() == in_region.estimate.tolist()
    assert set(project.query("studies-by-brain-area", bind={"area": "premotor cortex"}).study) == {"one", "two"}


def test_connectivity_and_curves_weight_a_regions_channels():
    members = [Membership("r", "S1_D1", weight=0.75), Membership("r", "S1_D2", weight=0.25)]
    data = np.random.default_rng(0).normal(size=(2, 2, 100))
    signal = Recording(data, "haemoglobin", 2.0, tuple(probe(MOTOR[:2])[0]))
    nodes, _ = Preparation(members, False, False, 15, None).nodes(signal, None)
    assert np.corrcoef(nodes.series[0, 0], 3 * data[0, 0] + data[1, 0])[0, 1] > 0.99
    curves = pd.DataFrame({"participant": "p", "channel": ["S1_D1", "S1_D2"], "time": 0.0, "estimate": [4.0, 8.0]})
    assert _by_region(curves, members, ["channel"])[0].estimate.mean() == 5


def test_people_have_their_own_placements_and_take_them_along_when_forgotten(project):
    def cap_turned_by(degrees):
        def move(point):
            is_fiducial = point[2] < -20
            return point if is_fiducial else Rotation.from_euler("x", degrees, degrees=True).apply(point)

        return move

    study = lab("a", move=[cap_turned_by(0), cap_turned_by(12), cap_turned_by(0), flat], known=FIDUCIALS, people=4)
    run = project.run(BY_AREA, study)
    areas = run.results("pooled").groupby("participant").area.agg(set)
    assert areas.p0 == areas.p2 != areas.p1 and "p3" not in areas
    assert [exclusion.rule for exclusion in run.left_out if exclusion.what == "participant"] == ["unplaced"]
    count = "SELECT DISTINCT ?positions { ?placement kr:optodePositions ?positions }"
    assert len(project.query(count)) == 2
    project.forget("p1")
    assert len(project.query(count)) == 1


@pytest.mark.parametrize(
    ("keys", "level", "message"),
    [
        ({}, "missing", "flat drawing.*optodes"),
        ({"regions": {"r": {"anatomy": "left M1"}}}, "error", "probe is not placed"),
        ({"optodes": NAMES | {"S1": "C33"}}, "error", "no 10-5 position 'C33'"),
        ({"optodes": NAMES | {"S9": "C3"}}, "error", "no optode 'S9'"),
        ({"optodes": NAMES, "regions": {"r": {"anatomy": "left DLPFC"}}}, "error", "does not reach the left dorso"),
        (
            {"optodes": NAMES, "regions": {"r": {"anatomy": "right M1", "channels": ["S1_D1"]}}},
            "error",
            "over the left",
        ),
        (
            {"optodes": NAMES, "regions": {"r": {"anatomy": "left V1", "channels": ["S1_D1"]}}},
            "warning",
            "seems to lie",
        ),
        ({"optodes": NAMES, "participants": "infants.csv"}, "missing", "under 6.*template: adult"),
    ],
)
def test_check_says_what_is_wrong_with_a_placement_or_a_region(project, keys, level, message):
    Path("infants.csv").write_text("participant,age\np0,0.75\n")
    remarks = project.check(study=lab("a", people=1, **keys)).frame().query("level == @level")
    assert (remarks.message + " " + remarks.fix).str.contains(message).any()


def test_a_table_of_names_a_childs_study_that_asks_and_a_right_region_pass(project):
    Path("infants.csv").write_text("participant,age\np0,0.75\n")
    pd.Series(NAMES).rename_axis("Optode").str.lower().to_frame("Position").to_csv("cap.csv")
    regions = {"r": {"anatomy": "left M1", "channels": ["S1_D1", "S1_D2"]}}
    study = lab("a", people=1, optodes="cap.csv", participants="infants.csv", template="adult", regions=regions)
    assert project.add(study).warnings == []
    assert project.query("placements").placed_by.tolist() == ["names"]


def test_an_unplaced_study_cannot_be_averaged_by_area_and_keeps_its_own_hemisphere(project):
    with pytest.raises(Refusal, match=r"not placed.*flat drawing"):
        project.run(BY_AREA, lab("a"))
    Path("lesions.csv").write_text("participant,hemisphere\np0,left\np1,right\np2,left\n")
    study = lab("b", optodes=NAMES, participants="lesions.csv", factors={"hemisphere": {"varies": "between"}})
    assert set(project.run(BY_REGION, study).results("people").hemisphere) == {"left", "right"}
    with pytest.raises(Refusal, match="'hemisphere', and the study has one"):
        project.run(BY_AREA, study)


def test_a_labs_own_atlas_names_areas_and_regions(project):
    voxels = np.ones((20, 24, 20), dtype=np.int16)
    voxels[:, 11:] = 2  # from y = -15 mm forwards
    affine = np.diag([10.0, 10, 10, 1])
    affine[:3, 3] = [-95, -120, -80]
    nibabel.Nifti1Image(voxels, affine).to_filename("halves.nii.gz")
    Path("halves.tsv").write_text("index\tname\n1\tback half\n2\tfront half\n")
    atlas = {"image": "halves.nii.gz", "labels": "halves.tsv"}
    study = lab("a", optodes=NAMES, atlas=atlas, regions={"r": {"anatomy": "left front half"}})
    run = project.run(analysis({"use": "area_average", "atlas": "own"}), study)
    assert set(run.results("group").area) == {"back half", "front half"}
    seen = project.query("channel-areas", bind={"study": "a", "atlas": "own"}).query("share > 0.9")
    assert len(seen) > 3 and ((seen.y > -15) == (seen.area == "front half")).all()

    nibabel.Nifti1Image(voxels, None).to_filename("halves.nii.gz")
    with pytest.raises(Refusal, match="which side is left"):
        project.add(study)


@pytest.mark.parametrize(
    ("name", "least_shares"),
    [
        ("ds005930", {"SensorimotorCortex": 0.5}),
        ("tapping", {"SensorimotorCortex": 0.5}),
        ("fresh-audio", {"TemporalCortex": 0.2}),
        ("on007473", {"OccipitalCortex": 0.2, "TemporalCortex": 0.2}),
    ],
)
def test_published_probes_lie_where_their_studies_say(published, name, least_shares):
    project, _ = published(name)
    channels = project.query("SELECT ?z { ?channel kr:mniZ ?z }")
    assert channels.z.median() > 0
    for area, least_share in least_shares.items():
        seen = project.query(
            "SELECT ?side (SUM(?share) AS ?total) {"
            f" {{ SELECT DISTINCT ?area {{ ?area kr:partOf* kr:{area} }} }}"
            " ?seen kr:area ?area ; kr:inAtlas kr:GyralAtlas ; kr:sensitivityShare ?share ; kr:hemisphere ?side } GROUP BY ?side"
        )
        assert seen.total.sum() / len(channels) > least_share and seen.total.min() / seen.total.max() > 0.5


@pytest.mark.parametrize("name", ["ds004830", "driving"])
def test_a_published_drawing_stays_unplaced(published, name):
    project, _ = published(name)
    assert project.query("placements").unplaced_because.str.contains("flat drawing").all()


def test_the_figures_and_the_prose_put_a_left_response_on_the_left(project):
    links = [*MOTOR[:4], "C4-FC4", "C4-CP4"]
    study = lab("a", links, optodes=probe(links)[1], regions={"knob": {"channels": ["S1_D1"]}})
    by_channel = {key: value for key, value in study.items() if key != "regions"}
    for run in (project.run(BY_AREA, study), project.run(BY_REGION, study), project.run(BY_REGION, by_channel)):
        assert next(iter(run.figures())) == "cortex"
        from_left, from_above, from_right = (
            axes.images[0].get_array() for axes in run.figure("cortex").matplotlib().axes[:3]
        )
        is_orange = [image[..., 0].astype(int) - image[..., 2] > 60 for image in (from_left, from_above, from_right)]
        assert is_orange[0].sum() > 500 and not is_orange[2].any()
        assert np.nonzero(is_orange[1])[1].max() < from_above.shape[1] / 2
    assert "On an adult template, S1_D1 lies mostly over the left precentral gyrus" in run.explain("group/0")
    assert "by the 10-5 names of its optodes" in run.methods() and "Tzourio-Mazoyer" in run.bibtex()
    assert all("<image" in run.figure(name).svg() for name in ("head", "coverage"))
