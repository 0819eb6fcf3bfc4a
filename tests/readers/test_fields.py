"""Nothing in a file that changes the numbers is ignored."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kr import Project
from kr.errors import Refusal
from kr.readers.fields import FOLDER, Field, fields_of, look_up
from kr.readers.formats import FORMATS, recordings_in
from kr.readers.recordings import read_file, read_recording
from kr.readers.units import millimetres_in, seconds_in
from kr.steps.signal.beer_lambert import beer_lambert
from kr.steps.signal.intake import label_recording, why_no_trials
from kr.steps.signal.optical_density import optical_density
from tests.readers import devices
from tests.readers.devices import ONSETS, TIMES
from tests.store.fixtures.make import write_recordings
from tests.store.test_formats import unpack


def read(path, **corrections):
    return read_file(path, corrections)


def settled(path, topic, **corrections):
    """The recording under the correction that its doubt proposes."""
    recording = read(path, **corrections, **read(path, **corrections).doubts[topic].correction)
    assert topic not in recording.doubts
    return recording


def onsets(recording):
    return [event.onset_s for event in recording.events]


def rise(recording, condition):
    """The mean change of HbO, in µM, from each trial's onset to 8 s after it, weighted as a model would."""
    signal = label_recording(recording, attributes={}, conditions={}, exclude=[]).outputs["signal"]
    if signal.quantity == "intensity":
        signal = optical_density(signal, max_invalid=0.05).outputs["signal"]
        signal = beer_lambert(signal, **BEER_LAMBERT).outputs["signal"]
    trials = [event for event in signal.events if event.condition == condition]
    at = np.array([event.onset_s for event in trials])
    changes = np.interp(at + 8, signal.times, signal.data[0, 0]) - np.interp(at - 5, signal.times, signal.data[0, 0])
    return pytest.approx(np.mean(changes * [event.amplitude for event in trials]), abs=0.02)


BEER_LAMBERT = {"ppf": 6.0, "extinction": "prahl", "covariates": {}}


def test_each_format_has_a_list_with_a_status_and_a_reason_for_each_field():
    assert set(FORMATS) <= {path.stem for path in FOLDER.glob("*.tsv")}
    for form in FORMATS:
        assert len(fields_of(form)) == len((FOLDER / f"{form}.tsv").read_text("utf-8").splitlines()) - 1
        assert all(field.status in ("used", "harmless", "doubt") and field.note for field in fields_of(form).values())


def test_the_list_for_snirf_has_every_field_of_the_formats_own_library():
    import snirf

    groups = {"probe": "Probe", "data": "DataElement", "stim": "StimElement", "aux": "AuxElement"}
    groups |= {"measurementList": "MeasurementListElement", "metaDataTags": "MetaDataTags"}
    for group, kind in groups.items():
        members = {
            name
            for base in getattr(snirf, kind).__mro__[:2]
            for name, member in vars(base).items()
            if isinstance(member, property)
        }
        names = members - {"filename", "location"}
        assert names and not [name for name in names if f"{group}/{name}" not in fields_of("snirf")]
    assert look_up("snirf", "metaDataTags/Anything").status == "harmless"


def test_the_lists_know_every_field_of_the_real_files(shared):
    paths = [path for folder in ("formats", "tapping/subj1") for path in recordings_in(shared / "data" / folder)]
    recordings = {path.name: read(path) for path in paths if path.name != "minimum_example.snirf"}
    assert len(recordings) > 30
    assert not {name: repair for name, one in recordings.items() for repair in one.repairs if "not know" in repair}
    assert not {name: one.doubts for name, one in recordings.items() if {"field", "events"} & set(one.doubts)}
    assert recordings["lumomat-1-1-0.snirf"].montage.landmarks["Inion"] == pytest.approx(
        (88.79, 12.36, 21.81), abs=0.01
    )
    from_mne = recordings["20220217_nirx_15_3_recording.snirf"].montage
    assert from_mne.coordinate_system == "CapTrak" and from_mne.landmarks["LPA"][0] == pytest.approx(-82.49, abs=0.01)
    assert [event.marker for event in recordings["small_labnirs.txt"].events] == ["1", "2", "0"]


def test_a_doubted_field_stops_a_run_and_an_unknown_one_is_named():
    path = devices.snirf({"probe/wavelengthsEmission": [830.0], "probe/tilt": 3})
    with pytest.raises(Refusal, match=re.escape("`corrections: {ignore_fields: [probe/wavelengthsEmission]}`")):
        rise(read(path), "tap")
    assert rise(settled(path, "field"), "tap") == 1 and "probe/tilt" in read(path).repairs[0]
    assert not read(devices.snirf({"probe/wavelengthsEmission": [0.0]})).doubts
    assert "field" in read(devices.shimadzu(1, settings=["Smoothed Type\tSavitzky-Golay"])).doubts


def test_shimadzu_tasks_are_the_markers():
    signed = devices.hbo(ONSETS[::2]) - devices.hbo(ONSETS[1::2])
    recording = read(devices.shimadzu([1, 2, 1, 2, 1], signed), distance_mm=30)
    assert [event.marker for event in recording.events] == list("12121")
    assert rise(recording, "1") == 1 and rise(recording, "2") == -1
    assert {event.marker for event in read(devices.shimadzu(0)).events} == {"1"}


def test_hitachi_marks_that_open_and_close_a_block():
    path = devices.hitachi([10, 15], mode="STIM", excepted=2)
    recording = settled(path, "events", distance_mm=30)
    assert [(event.onset_s, event.duration_s) for event in recording.events] == [(10, 5)] and rise(recording, "1") == 1
    assert list(recording.flagged) == ["S2_D1"]  # the second channel of the 3x5 holder
    assert onsets(read(path, paired_marks="trials")) == [10, 15]


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_hitachi_with_other_separators(separator):
    clean, other = read(devices.hitachi()), read(devices.hitachi(separator=separator))
    assert len(other.channels) == 22 and np.array_equal(other.data, clean.data) and other.events == clean.events


def test_cobi_manual_markers_are_on_the_computers_clock():
    devices.text("run_C.mrk", [f"{onset + 100:.3f}\t7\t0\tkey" for onset in ONSETS])
    assert onsets(read(devices.cobi("run.nir"))) == ONSETS


def test_cobi_modern_has_a_counter_and_perhaps_short_channels():
    header = ["COBI Studio Modern Marker File", "Start Code:\t1"]
    devices.text("run_Mark1.mrk", [*header, *(f"{onset:.3f}\t7\t0" for onset in ONSETS)])
    recording = read(devices.cobi("run_Dev1_P1.nir", counter=True), distance_mm=30)
    assert len(recording.channels) == 16 and onsets(recording) == ONSETS
    with_short = read(devices.cobi("run_Dev1_P1.nir", channels=18, counter=True), distance_mm=25)
    assert with_short.distances_mm().tolist() == [25] * 16 + [10] * 2


def test_nirx_short_detectors_that_probe_info_lacks():
    recording = read(devices.nirx())
    expected = {"S1_D1": 30, "S1_D2": 30, "S1_D3": 8, "S2_D1": 30, "S2_D2": 30, "S2_D4": 8}
    assert dict(zip(recording.names, recording.distances_mm(), strict=True)) == pytest.approx(expected)
    assert recording.data[:, 0, 0] == pytest.approx([1, 2, 3, 5, 6, 8])
    assert recording.montage.sites == {"S1": "C3", "S2": "FC1"} and recording.montage.coordinate_system == "ICBM152"


def test_triggers_in_aux():
    noise = np.random.default_rng(0).normal(size=(len(TIMES), 3))
    aux = noise * [0.01, 1, 0.01] + np.column_stack([np.sin(TIMES), 0 * TIMES, 5 * devices.marks()])
    path = devices.homer(s=np.zeros((len(TIMES), 1)), aux=aux)
    assert "trigger_aux: [aux3]" in why_no_trials(read(path))
    assert onsets(settled(path, "triggers")) == ONSETS and rise(settled(path, "triggers"), "aux3") == 1
    coded = devices.homer(s=np.zeros((len(TIMES), 1)), aux=devices.marks(codes=[1, 2, 1, 2, 3])[:, None])
    assert [event.marker for event in settled(coded, "events", trigger_aux=["aux1"]).events] == list("12123")


@pytest.mark.parametrize(
    ("unit", "per_micromolar"),
    [("M*mm", 180e-6), ("mM·cm", 18e-3), ("mMol*mm", 0.18), ("µM cm", 18), ("mol/L*m", 0.18e-6)],
)
def test_haemoglobin_times_a_length_asks_for_the_path(unit, per_micromolar):
    path = devices.snirf(unit=unit, values=np.outer(devices.hbo(), [1, -0.3]) * per_micromolar)
    assert read(path).doubts["unit"].correction == {"path_length_mm": 180}
    assert rise(settled(path, "unit"), "tap") == 1


def test_channels_of_different_lengths_have_different_paths():
    values, nearer = np.outer(devices.hbo(), [1, -0.3]) * 48e-6, [[8.0, 0, 0], [0, 30, 0]]
    assert rise(settled(devices.snirf({"probe/detectorPos3D": nearer}, "M*mm", values), "unit"), "tap") == 1


@pytest.mark.parametrize(
    ("unit", "per_micromolar"),
    [("Mole", 1e-6), ("micromolar", 1), ("µmol/L", 1), ("mmol L-1", 1e-3), ("mol/m^3", 1e-3), ("uMol", 1)],
)
def test_concentrations(unit, per_micromolar):
    recording = read(devices.snirf(unit=unit, values=np.outer(devices.hbo(), [1, -0.3]) * per_micromolar))
    assert not recording.doubts and rise(recording, "tap") == 1


def test_lengths_and_times():
    places = {"probe/sourcePos3D": devices.SOURCES * 1000, "probe/detectorPos3D": devices.DETECTORS * 1000}
    assert read(devices.snirf(places | {"metaDataTags/LengthUnit": "um"})).distances_mm() == pytest.approx([30] * 4)
    assert [millimetres_in(unit) for unit in ("MM", "Metres", "inch", "s", "pixel", "9**9**9")] == [
        1,
        1000,
        25.4,
        *[None] * 3,
    ]
    assert [seconds_in(unit) for unit in ("Seconds", "msec", "us", "min", "unknown")] == [1, 1e-3, 1e-6, 60, None]


def test_plain_units_do_not_load_the_library():
    devices.snirf({"metaDataTags/TimeUnit": "unknown"}, "M", np.outer(devices.hbo(), [1e-6, -3e-7]))
    program = (
        "from kr.readers.recordings import *; import sys; read_file(Path('a.snirf'), {}); print('pint' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


@pytest.mark.parametrize("nothing", [0.0, [0.0], [[0.0, 0, 0]], np.empty((0, 3))])
def test_a_condition_without_trials(nothing):
    assert onsets(read(devices.snirf({"stim2/name": "rest", "stim2/data": nothing}))) == ONSETS


def test_a_negative_amplitude_may_be_a_rejected_trial():
    path = devices.snirf({"stim1/data": [[onset, 5, -1 if onset == 60 else 1] for onset in ONSETS]})
    recording = settled(path, "events")
    assert [event.onset_s for event in recording.events if event.rejected] == [60] and rise(recording, "tap") == 1
    assert read(path, negative_amplitudes="kept").events[1].amplitude == -1
    table = devices.text("events.tsv", ["onset\tduration\ttrial_type", "20\t5\ttap"])
    assert not read_recording({"signal": [path], "events": [table]}, {}).doubts
    assert not read(devices.snirf({"stim1/data": [[20, 5, -1], [60, 5, 0.4]]})).doubts


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (ONSETS, ONSETS),
        ([ONSETS], ONSETS),
        ([[onset] for onset in ONSETS], ONSETS),
        ([ONSETS, [5] * 5], ONSETS),
        ([ONSETS, [5] * 5, [2] * 5], ONSETS),
        ([ONSETS, [5] * 5, [1, 2, 3, 2, 1]], ONSETS),
        ([ONSETS[:3], [5] * 3, [2] * 3], ONSETS[:3]),
        ([20, 5, 1], [20]),
        ([0, 5, 1], [0]),
        ([[2, 5, 7], [20, 5, 7], [40, 5, 7]], [2, 20, 40]),
        (ONSETS[:3], None),
        ([20, 5, 60, 5, 100, 5], None),
    ],
)
def test_shapes_of_events_give_the_onsets_or_a_doubt(stored, expected):
    recording = read(devices.snirf({"stim1/data": np.array(stored, dtype=float)}))
    assert (None if "events" in recording.doubts else onsets(recording)) == expected


def test_local_indices_are_refused_only_with_several_modules():
    assert len(read(devices.snirf({"probe/useLocalIndex": 1})).channels) == 4
    with pytest.raises(Refusal, match="useLocalIndex"):
        read(devices.snirf({"probe/useLocalIndex": 1, "data1/measurementLists/moduleIndex": [1] * 4 + [2] * 4}))


def test_landmarks_go_by_their_index_and_reach_no_step():
    places = {"probe/landmarkPos3D": [[1, 2, 3, 2], [4, 5, 6, 0], [7, 8, 9, 1]], "probe/landmarkLabels": ["Nz", "LPA"]}
    recording = read(devices.snirf(places | {"probe/coordinateSystem": "CapTrak"}), length_unit="cm")
    assert recording.montage.landmarks == {"LPA": (10, 20, 30), "Nz": (70, 80, 90)}
    assert recording.from_header(recording.header(), recording.data, recording.aux).montage == recording.montage
    plain = read(devices.snirf(), length_unit="cm")
    entered = [label_recording(one, attributes={}, conditions={}, exclude=[]) for one in (recording, plain)]
    assert entered[0].outputs["signal"].header() == entered[1].outputs["signal"].header()
    labelled = {"Landmarks": {"pos": [[1.0, 2, 3], [4, 5, 6]], "labels": np.array(["nz", "iz"], dtype=object)}}
    assert read(devices.homer(labelled)).montage.landmarks == {"nz": (1, 2, 3), "iz": (4, 5, 6)}


def test_a_draft_proposes_the_correction_of_a_doubt(project):
    Path("p1").mkdir()
    devices.snirf({"stim1/data": [[20, 5, -1], [60, 5, 1]], "metaDataTags/LengthUnit": "cm"}, name="p1/a.snirf")
    project.init(".")
    assert "# corrections: {length_unit: mm, negative_amplitudes: rejected}" in Path("study.yaml").read_text()


def test_a_run_of_format_1_is_repeated_with_the_guess_that_is_now_a_doubt(monkeypatch):
    unpack(1)
    Path("data").mkdir()
    write_recordings(Path("data"), 3)
    monkeypatch.setitem(fields_of("snirf"), "probe/wavelengths", Field("probe/wavelengths", "doubt", "for once"))
    assert "field" in read(recordings_in(Path("data"))[0]).doubts
    assert Project("store").reproduce(data="data", jobs=1)


def test_saturation_flags_mark_bad_channels():
    path = devices.snirf({"metaDataTags/saturationFlags": [0, 0, 0, 1, 0, 0, 0, 0]})
    assert list(read(path).flagged) == ["S1_D2"] and not read(path, ignore_fields=["*/saturationFlags"]).flagged
