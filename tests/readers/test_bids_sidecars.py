"""A sidecar is applied to its signal file, or leaves a doubt."""

import json
from pathlib import Path

import numpy as np
import pytest
from bidsschematools.schema import load_schema
from hypothesis import given, settings
from hypothesis import strategies as st

from kr import Refusal
from kr.readers.bids.joining import same_optodes
from kr.readers.fields import fields_of
from kr.readers.recordings import read_recording
from kr.values.recording import Channel, Event, Montage, Recording

SOURCES = {"S1": (0.0, 0.0, 80.0), "S2": (30.0, 30.0, 80.0)}
DETECTORS = {"D1": (30.0, 0.0, 80.0), "D2": (0.0, 30.0, 80.0)}
PAIRS = [(source, detector) for source in (1, 2) for detector in (1, 2)]
IN_MM = {"NIRSCoordinateUnits": "mm"}


@pytest.fixture(scope="module")
def signal(tmp_path_factory):
    """Four channels of 30 mm, for 200 s at 10 Hz."""
    channels = tuple(
        Channel(f"{source}_{detector}", source, detector, (760.0, 850.0), start, end, 30.0)
        for source, start in SOURCES.items()
        for detector, end in DETECTORS.items()
    )
    path, montage = tmp_path_factory.mktemp("signal") / "one.snirf", Montage(landmarks={"Cz": (0.0, 0.0, 90.0)})
    Recording(np.ones((4, 2, 2000)), "intensity", 10.0, channels, (Event(20, 5, "a"),), montage=montage).save(path, "a")
    return path


def read(signal, corrections=None, **sidecars):
    """A sidecar is a dict for JSON, or a list of rows, each a dict."""
    for role, content in sidecars.items():
        if isinstance(content, dict):
            Path(role).write_text(json.dumps(content))
        else:
            lines = [content[0], *(row.values() for row in content)]
            Path(role).write_text("\n".join("\t".join(map(str, line)) for line in lines))
    return read_recording({"signal": [signal]} | {role: [Path(role)] for role in sidecars}, corrections or {})


def channel_rows(source="S{}", detector="D{}", pairs=PAIRS, **columns):
    """The pair 2, 1 is bad."""
    return [
        {"type": "NIRSCWAMPLITUDE", "source": source.format(pair[0]), "detector": detector.format(pair[1])}
        | {"wavelength_nominal": nm, "status": "bad" if pair == (2, 1) else "good"}
        | columns
        for pair in pairs
        for nm in (760, 850)
    ]


def optode_rows(scale=1.0, **changes):
    return [
        {"name": name, "type": "source" if name in SOURCES else "detector"}
        | {axis: scale * value for axis, value in zip("xyz", position, strict=True)}
        | changes.get("every", {})
        | changes.get(name, {})
        for name, position in (SOURCES | DETECTORS).items()
    ]


def test_every_field_of_the_schema_is_accounted_for():
    schema = load_schema().to_dict()
    rules, objects = schema["rules"], schema["objects"]
    tables = rules["tabular_data"]
    general = tables["modality_agnostic"]
    groups = {
        "nirs.json": [
            *rules["sidecars"]["nirs"].values(),
            rules["sidecars"]["derivatives"]["common_derivatives"]["CommonDerivativeFields"],
        ],
        "events.json": rules["sidecars"]["events"].values(),
        "phenotype.json": rules["sidecars"]["phenotype"].values(),
        "coordsystem.json": rules["json"]["nirs"].values(),
        "dataset_description.json": rules["json"]["dataset"].values(),
        "channels.tsv": [tables["nirs"]["nirsChannels"]],
        "optodes.tsv": [tables["nirs"]["nirsOptodes"]],
        "events.tsv": [tables["events"]["Events"]],
        **{f"{name.lower()}.tsv": [general[name]] for name in ("Participants", "Sessions", "Scans", "Phenotype")},
    }
    specified = {
        f"{file}/{objects[kind][key]['name']}"
        for file, group in groups.items()
        for rule in group
        for part, kind in (("fields", "metadata"), ("columns", "columns"))
        for key in rule.get(part, ())
    }
    assert len(specified) > 110 and specified - set(fields_of("bids")) == set()
    assert {field.status for field in fields_of("bids").values()} == {"used", "harmless", "doubt"}


@pytest.mark.parametrize("names", [("S{}", "D{}"), ("{}", "{}"), ("s0{}", "d0{}"), ("Tx{}", "Rx{}")])
def test_a_bad_channel_is_excluded_however_its_optodes_are_named(signal, names):
    recording = read(signal, channels=channel_rows(*names))
    assert list(recording.flagged) == ["S2_D1"] and not recording.doubts


def test_other_names_in_channels_tsv_lead_to_the_rows_of_optodes_tsv(signal):
    rows = [row | {"name": row["name"].replace("S", "Tx").replace("D", "Rx")} for row in optode_rows(1.1)]
    recording = read(signal, channels=channel_rows("Tx{}", "Rx{}"), optodes=rows, coordsystem=IN_MM)
    np.testing.assert_allclose(recording.distances_mm(), 33)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.sets(st.integers(1, 300), min_size=1), st.sampled_from(["{}", "S{:03}", "s{}", "S-{}", "{}.0"]))
def test_a_respelt_optode_joins_to_itself_alone(numbers, form):
    joined = same_optodes([form.format(number) for number in numbers], [f"S{number}" for number in range(1, 301)], "S")
    assert joined == {form.format(number): f"S{number}" for number in numbers}


EVENTS = [{"onset": 20, "duration": 5, "trial_type": "a"}]
CONTRADICTIONS = [
    ("channels.tsv", {"channels": channel_rows("Tx{}", "Rx{}", PAIRS[::-1])}),
    ("channels.tsv", {"channels": channel_rows("Tx{}", "Rx{}", PAIRS[1:])}),
    ("channels.tsv", {"channels": channel_rows(pairs=[*PAIRS[1:], (3, 1)])}),
    ("channels.tsv/type", {"channels": channel_rows(type="NIRSCWOPTICALDENSITY")}),
    ("channels.tsv/wavelength_nominal", {"channels": channel_rows(wavelength_nominal=690)}),
    ("channels.tsv/wavelength_actual", {"channels": channel_rows(wavelength_actual=76)}),
    ("channels.tsv/wavelength_emission_actual", {"channels": channel_rows(wavelength_emission_actual=830)}),
    ("channels.tsv/sampling_frequency", {"channels": channel_rows(sampling_frequency=5)}),
    ("channels.tsv/short_channel", {"channels": channel_rows(short_channel="true")}),
    ("channels.tsv/low_cutoff", {"channels": channel_rows(low_cutoff=0.02)}),
    ("channels.tsv/high_cutoff", {"channels": channel_rows(high_cutoff=0.5)}),
    ("optodes.tsv", {"optodes": [row | {"name": "x" + row["name"]} for row in optode_rows()]}),
    ("nirs.json/SamplingFrequency", {"settings": {"SamplingFrequency": 7.81}}),
    ("nirs.json/SamplingFrequency", {"settings": {"TaskName": "tap"}, "settings_1": {"SamplingFrequency": 5}}),
    ("nirs.json/RecordingDuration", {"settings": {"RecordingDuration": 300}, "events": EVENTS}),
    ("nirs.json/SoftwareFilters", {"settings": {"SoftwareFilters": {"low-pass": {"Hz": 0.1}}}}),
    ("nirs.json/RecordingType", {"settings": {"RecordingType": "epoched"}}),
]


@pytest.mark.parametrize(("field", "sidecars"), CONTRADICTIONS)
def test_a_sidecar_that_contradicts_the_signal_is_a_doubt_that_its_correction_settles(signal, field, sidecars):
    doubt = read(signal, **sidecars).doubts["field"]
    assert doubt.correction == {"ignore_fields": [field]}
    assert not read(signal, doubt.correction, **sidecars).doubts


def test_every_field_that_is_listed_as_a_doubt_raises_one():
    doubted = {name for name, field in fields_of("bids").items() if field.status == "doubt"}
    assert doubted <= {field for field, _ in CONTRADICTIONS}


def test_sidecars_as_mne_bids_writes_them_raise_no_doubt(signal):
    stated = {"SamplingFrequency": 10.04, "SoftwareFilters": "n/a", "RecordingType": "continuous"}
    rows = channel_rows(low_cutoff=0.0, high_cutoff=5.0, sampling_frequency=10.0, short_channel="false")
    sidecars = {"settings": stated | {"RecordingDuration": 199.9}, "settings_1": {"SamplingFrequency": 5}}
    assert not read(signal, channels=rows, events=EVENTS, **sidecars).doubts


@pytest.mark.parametrize(
    ("rows", "distance"),
    [
        (optode_rows(1.1, every={"template_z": 88}, D1={"z": "n/a"}), 33),
        (optode_rows(D1={"z": "n/a"}), 30),
        (optode_rows(1.1, every={"z": "n/a"}), 33),
    ],
)
def test_a_missing_height_is_never_taken_for_zero_beside_others(signal, rows, distance):
    np.testing.assert_allclose(read(signal, optodes=rows, coordsystem=IN_MM).distances_mm(), distance)


@pytest.mark.parametrize("template", [{}, {"template_z": 60}])
def test_an_optode_that_neither_file_can_place_is_a_doubt(signal, template):
    recording = read(signal, optodes=optode_rows(1.1, every=template, D1={"z": "n/a"}), coordsystem=IN_MM)
    assert "no distance for S1_D1, S2_D1" in str(recording.doubts["distance"])


def test_landmarks_go_with_the_positions(signal):
    landmarks = {"AnatomicalLandmarkCoordinates": {"NAS": [0, 0.1, 0]}, "AnatomicalLandmarkCoordinateUnits": "m"}
    frame = {"NIRSCoordinateUnits": "cm", "NIRSCoordinateSystem": "CapTrak"}
    montage = read(signal, optodes=optode_rows(0.11), coordsystem=frame | landmarks).montage
    assert montage.coordinate_system == "CapTrak" and montage.landmarks == {"NAS": pytest.approx((0, 100, 0))}
    elsewhere = frame | landmarks | {"AnatomicalLandmarkCoordinateSystem": "MNI305"}
    assert not read(signal, optodes=optode_rows(0.11), coordsystem=elsewhere).montage.landmarks
    assert read(signal, optodes=optode_rows(0.1), coordsystem=frame).montage.landmarks == {
        "Cz": pytest.approx((0, 0, 90))
    }


def test_events_without_a_type_are_one_condition_unless_a_column_sorts_them(signal):
    rows = [{"onset": onset, "duration": 5, "response_time": onset / 100} for onset in (20, 60, 100, 140, 180)]
    assert [event.marker for event in read(signal, events=rows).events] == ["event"] * 5
    with pytest.raises(Refusal, match="marker_column"):
        read(signal, events=[row | {"hand": "left" if row["onset"] < 99 else "right"} for row in rows])


@pytest.mark.parametrize(("unit", "per_second"), [("samples", 10), ("ms", 1000)])
def test_onsets_in_another_unit_are_converted_or_doubted(signal, unit, per_second):
    rows = [{"onset": onset * per_second, "duration": 5 * per_second, "trial_type": "a"} for onset in (10, 15, 180)]
    assert read(signal, events=rows).doubts["events"].correction == {"onset_unit": unit}
    stated = read(signal, events=rows, event_columns={"onset": {"Units": unit}})
    for recording in (stated, read(signal, {"onset_unit": unit}, events=rows)):
        assert not recording.doubts
        np.testing.assert_allclose([(e.onset_s, e.duration_s) for e in recording.events], [(10, 5), (15, 5), (180, 5)])


def test_samples_may_count_from_one(signal):
    recording = read(signal, {"onset_unit": "samples_from_1"}, events=[{"onset": 201, "trial_type": "a"}])
    assert recording.events[0].onset_s == pytest.approx(20)
