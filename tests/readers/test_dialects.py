"""SNIRF as it is written in the wild: what is repaired, what is doubted, and what is refused."""

from functools import cache
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kr import Refusal
from kr.steps.signal.intake import label_recording
from tests.readers.dialects import RECORDING, Dialect, write
from tests.support import call, haemoglobin, output, read

LISTS = "data1/measurementLists"
FLAGS = [name for name, default in vars(Dialect()).items() if default is False]


def estimates(recording):
    table = output("glm", haemoglobin(recording), noise="ols")
    return table.set_index(["channel", "condition", "chromophore"]).estimate.sort_index()


def taken_in(recording):
    return label_recording(recording, attributes={}, conditions={}, exclude=[])


@cache
def expected():
    return estimates(RECORDING)


@given(
    st.builds(
        Dialect,
        length_unit=st.sampled_from(["mm", "cm", "m"]),
        time_unit=st.sampled_from(["s", "ms", "unknown"]),
        origin_s=st.sampled_from([0, 0.2, -7.5, 86400.25]),
        order=st.permutations(range(24)),
        root=st.sampled_from(["nirs", "nirs1"]),
        scalars=st.sampled_from(["scalar", "vector", "matrix"]),
        **{name: st.booleans() for name in FLAGS},
    )
)
def test_every_dialect_gives_the_same_estimates(dialect):
    recording = read(write(dialect))
    assert not recording.doubts
    assert estimates(recording).index.equals(expected().index)
    np.testing.assert_allclose(estimates(recording), expected(), rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(recording.aux[0], recording.times, atol=1e-6)


def test_a_gap_is_described_then_stops_the_run_until_it_is_bridged(project):
    kept = np.r_[:300, 310:600]
    path = write(changes={"data1/time": RECORDING.times[kept], "data1/dataTimeSeries": RECORDING.series.T[kept]})
    assert "time_gaps: interpolate" in project.inspect(path)["doubts"][0]
    with pytest.raises(Refusal, match=r"jumps by 2\.2 s at 59\.8 s"):
        taken_in(read(path))
    bridged = read(path, time_gaps="interpolate")
    assert not bridged.doubts and bridged.sampling_rate == pytest.approx(5)
    np.testing.assert_allclose(bridged.data[..., kept], read(write()).data[..., kept])


def test_one_lost_sample_is_a_gap_and_rounded_times_are_not():
    kept = np.r_[:300, 301:600]
    lost = {"data1/time": RECORDING.times[kept], "data1/dataTimeSeries": RECORDING.series.T[kept]}
    assert "time" in read(write(changes=lost)).doubts
    rounded = read(write(changes={"data1/time": np.round(np.arange(600) * 0.128, 1)}))
    assert not rounded.doubts and not rounded.repairs and rounded.sampling_rate == pytest.approx(7.8125, rel=1e-3)


def test_milliseconds_called_seconds_are_doubted():
    path = write(Dialect(time_unit="ms"), changes={"metaDataTags/TimeUnit": "s"})
    assert "time_unit: ms" in str(read(path).doubts["time"])
    assert read(path, time_unit="ms").sampling_rate == pytest.approx(5)


def test_one_of_several_blocks_must_be_chosen():
    with h5py.File(path := write(), "a") as file:
        file.copy("nirs/data1", "nirs/data2")
        file["nirs/data2/dataTimeSeries"][:] *= 2 * np.ones(24)
    with pytest.raises(Refusal, match="data_block: 1"):
        taken_in(read(path))
    np.testing.assert_array_equal(read(path, data_block=2).data, 2 * read(path, data_block=1).data)


def test_haemoglobin_needs_a_unit_and_its_missing_samples_spoil_nothing_else():
    values = np.random.default_rng(0).normal(size=(600, 24)) * 1e-6
    values[5, 0] = values[:, 2] = np.nan
    labels = {f"{LISTS}/dataType": [99999] * 24, f"{LISTS}/dataTypeLabel": [b"HbO", b"HbR"] * 12}
    changes = labels | {"data1/dataTimeSeries": values, f"{LISTS}/wavelengthIndex": None}
    with pytest.raises(Refusal, match="haemoglobin_unit: M}"):
        taken_in(read(write(Dialect(lists=True), changes=changes)))
    assert "unit" in read(write(Dialect(lists=True), changes=changes | {f"{LISTS}/dataUnit": "uM"})).doubts
    outcome = taken_in(read(write(Dialect(lists=True), changes=changes | {f"{LISTS}/dataUnit": "mol/L"})))
    assert [each.keys["channel"] for each in outcome.exclusions] == [RECORDING.names[1]]
    assert np.isfinite(outcome.outputs["signal"].data).all()
    np.testing.assert_allclose(outcome.outputs["signal"].data[0, 1], values[:, 1] * 1e6)


@pytest.mark.parametrize(("first", "second", "share"), [(101, 102, 1), (201, 201, 3)])
def test_frequency_and_time_domain_give_their_intensity(first, second, share):
    with h5py.File(write(Dialect(lists=True))) as file:
        changes = {f"{LISTS}/{name}": np.tile(cells, 2) for name, cells in file[f"nirs/{LISTS}"].items()}
    changes[f"{LISTS}/dataType"] = np.repeat([second, first], 24)
    changes["data1/dataTimeSeries"] = np.hstack([2 * RECORDING.series.T, RECORDING.series.T])
    found = read(write(Dialect(lists=True), changes=changes))
    np.testing.assert_allclose(found.data, share * read(write()).data)


def test_saturation_flags_become_missing_samples():
    flags = np.zeros((600, 24), int)
    flags[7, 1] = 1
    found = read(write(changes={"aux2/name": "saturationFlags", "aux2/dataTimeSeries": flags}))
    assert np.argwhere(np.isnan(found.data)).tolist() == [[0, 1, 7]] and found.aux_names == ("ramp",)


def test_a_fast_aux_signal_does_not_alias():
    times = np.arange(12000) / 100
    found = read(write(changes={"aux1/time": times, "aux1/dataTimeSeries": np.cos(2 * np.pi * 5 * times)}))
    assert np.abs(found.aux[0, 1:]).max() < 0.01


def test_an_unplaced_optode_can_be_left_out():
    with h5py.File(path := write(), "a") as file:
        file["nirs/probe/detectorPos3D"][1] = np.nan
    assert "unplaced_channels: exclude" in str(read(path).doubts["distance"])
    assert len(taken_in(read(path, unplaced_channels="exclude")).outputs["signal"].distances_mm()) == 11


@pytest.mark.parametrize("name", ["data1/dataTimeSeries", "data1/measurementList3/sourceIndex", "stim1/data"])
@pytest.mark.parametrize("way", ["link", "virtual", "storage"])
def test_nothing_outside_the_file_is_read(name, way):
    write(path="other.snirf")
    with h5py.File(write(), "a") as file:
        values = np.atleast_1d(file[name := f"nirs/{name}"][()])
        del file[name]
        if way == "link":
            file[name] = h5py.ExternalLink("other.snirf", name)
        elif way == "virtual":
            layout = h5py.VirtualLayout(values.shape, values.dtype)
            layout[:] = h5py.VirtualSource("other.snirf", name, values.shape)
            file.create_virtual_dataset(name, layout)
        else:
            file.create_dataset(name, data=values, external=[("other.bin", 0, values.nbytes)])
    with pytest.raises(Refusal, match="points to another file"):
        read("one.snirf")


@pytest.mark.parametrize("name", ["data1/dataTimeSeries", "data1/time", "aux1/dataTimeSeries", "probe/sourcePos3D"])
def test_a_file_that_claims_terabytes_is_refused(name):
    with h5py.File(write(changes={name: None}), "a") as file:
        file.create_dataset(f"nirs/{name}", (10**11, 24), "f8", chunks=(100, 24))
    with pytest.raises(Refusal, match="limit"):
        read("one.snirf")


def test_a_truncated_file_is_refused():
    Path("cut.snirf").write_bytes(write().read_bytes()[:9000])
    with pytest.raises(Refusal, match="truncated"):
        read("cut.snirf")


def test_a_trial_that_is_listed_twice_counts_once():
    rows = [[e.onset_s, e.duration_s, 1] for e in RECORDING.events if e.marker == "a"]
    twice = read(write(changes={"stim1/data": np.repeat(rows, 2, axis=0)}))
    assert twice.events == read(write()).events
    assert f"{len(rows)} events repeat" in twice.repairs[-1]


def test_millimetres_labelled_cm_are_doubted_although_short_channels_stay_under_100_mm():
    recording = read(write(changes={"metaDataTags/LengthUnit": "cm"}))
    assert min(channel.distance_mm for channel in recording.channels) < 100
    assert "length_unit: mm" in str(recording.doubts["distance"])


def test_times_in_minutes_are_read():
    changes = {"metaDataTags/TimeUnit": "min", "data1/time": RECORDING.times / 60}
    assert read(write(changes=changes)).sampling_rate == pytest.approx(RECORDING.sampling_rate)


def test_onsets_in_another_unit_are_named_as_the_cause():
    outcome = taken_in(read(write(changes={"stim1/data": [[2e4, 5, 1]], "stim2/data": [[5e4, 5, 1]]})))
    assert "must be in seconds" in outcome.warnings[0]
    signal = output("beer_lambert", output("optical_density", outcome.outputs["signal"]))
    for step in ("glm", "block_average"):
        assert "must be in seconds" in call(step, signal).exclusions[0].reason
