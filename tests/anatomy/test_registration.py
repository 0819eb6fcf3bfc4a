import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from kr.anatomy import template
from kr.anatomy.registration import UnplacedError, register
from kr.values.parts import Montage
from tests.anatomy.probes import MOTOR, landmarks, main_areas, probe, without_positions

CHANNELS, NAMES = probe(MOTOR)
LEFT_PATCH = MOTOR[:8]


def misses(registration, names=NAMES):
    placed = registration.placement.sources | registration.placement.detectors
    return np.array([np.linalg.norm(position - template.site(names[label])) for label, position in placed.items()])


def test_the_sites_are_those_that_mne_gives():
    theirs = mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"]
    assert len(theirs) > 300
    for name, metres in theirs.items():
        assert template.site(name) == pytest.approx(metres * 1000, abs=1e-3)


@settings(max_examples=20)
@given(
    st.tuples(*[st.floats(-3, 3)] * 3),
    st.tuples(*[st.floats(-300, 300)] * 3),
    st.floats(0.01, 100),
    st.booleans(),
    st.sampled_from([("NAS", "AL", "AR"), ("Nz", "Iz", "LPA", "RPA"), ("Nasion", "LPA", "RPA", "Cz", "Inion")]),
)
def test_no_change_of_frame_changes_a_label_or_a_side(turn, shift, scale, mirrored, known):
    def move(point):
        return Rotation.from_rotvec(turn).apply(point * [-1 if mirrored else 1, 1, 1]) * scale + shift

    plain = register(CHANNELS, Montage(landmarks=landmarks(known)), {})
    moved = register(probe(MOTOR, move)[0], Montage(landmarks=landmarks(known, move)), {})
    labels = [area[:2] for area in main_areas(moved.placement, CHANNELS)]
    assert labels == [area[:2] for area in main_areas(plain.placement, CHANNELS)]
    assert [side for side, _ in labels] == ["left"] * 8 + ["right"] * 2 and misses(moved).max() < 4


@pytest.mark.parametrize(
    ("frame", "size"), [("CapTrak", 1), ("CapTrak", 0.9), ("CTF", 1), ("MNI152NLin2009cAsym", 1), ("ICBM152", 1)]
)
def test_a_known_frame_places_a_probe_without_landmarks(frame, size):
    fiducials = [template.site(name) for name in ("Nz", "LPA", "RPA")]
    to_head = mne.transforms.get_ras_to_neuromag_trans(*fiducials)

    def move(point):
        right, forwards, up = mne.transforms.apply_trans(to_head, point) * size
        return {"CapTrak": np.array([right, forwards, up]), "CTF": np.array([forwards, -right, up])}.get(frame, point)

    registration = register(probe(MOTOR, move)[0], Montage(frame), {})
    assert registration.method == "frame" and misses(registration).max() < 4


def test_names_win_over_positions():
    elsewhere = probe(MOTOR, lambda point: point * [-1, 1, 1])[0]
    for channels in (elsewhere, without_positions(CHANNELS)):
        registration = register(channels, Montage("MNI152Lin", landmarks(["Nz", "LPA", "RPA"])), NAMES)
        assert registration.method == "names" and misses(registration).max() < 0.1


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_drawing_is_wrapped_round_the_scalp_by_three_anchors(mirror):
    grid = {"FC1": (0, 1), "FC3": (1, 1), "FC5": (2, 1), "C1": (0, 0), "C3": (1, 0), "C5": (2, 0), "CP3": (1, -1)}
    drawn = {tuple(template.site(name)): np.array([30.0 * mirror * x, 30 * y, 0]) for name, (x, y) in grid.items()}
    channels, names = probe(LEFT_PATCH, lambda point: drawn[tuple(point)])
    anchors = {label: site for label, site in names.items() if site in ("FC1", "FC5", "CP3")}
    registration = register(channels, Montage("CapTrak"), anchors)
    assert registration.method == "anchors" and misses(registration, names).max() < 7


def flattened(point):
    return point * [1, 1, 0]


MIDLINE = ["Fz-FCz", "Cz-FCz", "Cz-CPz", "Pz-CPz", "Cz-C1", "C3-C1"]
ACROSS = ["C3-C1", "Cz-C1", "Cz-C2", "C4-C2", "C3-FC3"]
STAND_INS = {
    name: tuple(fiducial["r"] * 1000)
    for name, fiducial in zip(("LPA", "Nasion", "RPA"), mne.coreg.get_mni_fiducials("fsaverage"), strict=True)
}


def lowered(point):
    return point * [1, 1, -1] - [0, 0, 45]


def mirrored(point):
    return point * [-1, 1, 1]


@pytest.mark.parametrize(
    ("channels", "montage", "named", "reason"),
    [
        (probe(MOTOR, flattened)[0], Montage("CapTrak"), {}, "flat drawing"),
        (probe(MOTOR, flattened)[0], Montage(), {"S1": "C3", "D1": "FC3", "D3": "C5"}, "three or more of S4, D5"),
        (probe(LEFT_PATCH, flattened)[0], Montage(), {"S1": "C3", "D1": "FC3", "D2": "CP3"}, "not on one line"),
        (probe(LEFT_PATCH, flattened)[0], Montage(), {"S1": "C3", "D1": "FC4", "D3": "C5"}, "miss their sites"),
        # These are on no straight line, but on one line of the scalp.
        (probe(MIDLINE, flattened)[0], Montage(), {"S1": "Fz", "S2": "Cz", "S3": "Pz"}, "not on one line"),
        (probe(ACROSS, flattened)[0], Montage(), {"S1": "C3", "S2": "Cz", "S3": "C4"}, "not on one line"),
        (CHANNELS, Montage(None, landmarks(template.sites())), {"S1": "C4"}, "S1 lies 1.. mm from the site"),
        (CHANNELS, Montage("CapTrak", STAND_INS), {}, "neither three landmarks nor a frame"),
        (CHANNELS, Montage(None, landmarks(["Nz", "LPA", "RPA"], lambda point: point * 1e6)), {}, "under the brain"),
        (without_positions(CHANNELS), Montage(), {"S1": "C3"}, "do not give the position of S2"),
        (CHANNELS, Montage("Other"), {}, "neither three landmarks nor a frame"),
        (probe(MOTOR, lambda point: point / 10)[0], Montage("CapTrak"), {}, "off the scalp"),
        (probe(MOTOR, lowered)[0], Montage("CapTrak"), {}, "under the brain|off the scalp"),
        (CHANNELS, Montage("MNI305"), {"S1": "C4"}, "S1 lies 1.. mm from the site"),
        (CHANNELS, Montage(), NAMES | {"D1": "FC4"}, "S1_D1 would be 1.. mm long"),
        (CHANNELS, Montage(None, landmarks(["Nz", "LPA", "RPA"]) | {"Iz": (0, 0, 100)}), {}, "miss their places"),
        # The frame is said to be right-handed, and the landmarks say that it is not.
        (
            probe(MOTOR, mirrored)[0],
            Montage("CapTrak", landmarks(["Nz", "LPA", "RPA", "Cz"], mirrored)),
            {},
            "in doubt",
        ),
        # A probe in the plane of its landmarks could lie on either side.
        (probe(["FT9-T9", "TP9-T9", "FT9-FTT9h"])[0], Montage(None, landmarks(["Nz", "LPA", "RPA"])), {}, "in doubt"),
    ],
)
def test_it_never_guesses(channels, montage, named, reason):
    with pytest.raises(UnplacedError, match=reason):
        register(channels, montage, named)
