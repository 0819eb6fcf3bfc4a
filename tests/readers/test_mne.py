"""From MNE and back: Raw, FIF and saved SNIRF."""

from dataclasses import replace
from pathlib import Path

import h5py
import mne
import numpy as np
import pytest

from kr import Recording
from kr.errors import Refusal
from kr.readers.formats import recordings_in
from kr.readers.identity import identifying_fields
from kr.readers.recordings import read_file
from kr.values.recording import BadSpan, Event
from tests.readers import devices


@pytest.fixture
def raw():
    """Made by MNE's own reader, and cropped, so that its first sample is not at 0."""
    tags = {f"metaDataTags/{tag}": "unknown" for tag in ("SubjectID", "MeasurementDate", "MeasurementTime")}
    read_file(devices.snirf(tags), {}).save("start.snirf")
    raw = mne.io.read_raw_snirf("start.snirf", preload=True, verbose="error")
    raw.info["bads"] = ["S1_D2 760", "S1_D2 850"]
    raw.annotations.append([40, 70], [4, 2], ["BAD_sneeze", "bad_lift"], ch_names=[[], ["S2_D1 760", "S2_D1 850"]])
    return raw.crop(10)


def assert_kept(recording, raw):
    assert list(recording.flagged) == ["S1_D2"]
    assert recording.bad_spans == (BadSpan(30, 34, "BAD_sneeze"), BadSpan(60, 62, "bad_lift", channel="S2_D1"))
    assert recording.events == tuple(Event(onset - 10, 5, "tap") for onset in devices.ONSETS)
    assert recording.distances_mm() == pytest.approx([30] * 4) and not recording.doubts
    np.testing.assert_allclose(recording.series, raw.get_data(), rtol=1e-6)


def test_a_raw_that_is_saved_keeps_its_bad_channels_bad_spans_and_events(raw):
    Recording.from_mne(raw).save("p1.snirf")
    recording = read_file(Path("p1.snirf"), {})
    assert_kept(recording, raw)
    assert_kept(Recording.from_mne(recording.to_mne()), raw)
    assert "BAD_sneeze" in mne.io.read_raw_snirf("p1.snirf", verbose="error").annotations.description


@pytest.mark.parametrize("name", ["p1_raw.fif", "p1_raw.fif.gz"])
def test_fif_is_told_by_its_content(raw, name):
    Path("saved").mkdir()
    raw.info["subject_info"] = {"last_name": "Quillfeather", "sex": 1}
    raw.save(f"saved/{name}", verbose="error")
    assert recordings_in(Path("saved")) == [Path("saved", name)]
    recording = read_file(Path("saved", name).rename("nameless"), {})
    assert_kept(recording, raw)
    assert not recording.repairs and identifying_fields(Path("nameless")) == ["last_name"]


def test_fif_of_filtered_haemoglobin_is_doubted(raw):
    from mne.preprocessing.nirs import beer_lambert_law, optical_density

    haemoglobin = beer_lambert_law(optical_density(raw, verbose="error"), ppf=6).filter(None, 0.4, verbose="error")
    haemoglobin.save("hb_raw.fif", verbose="error")
    recording = read_file(Path("hb_raw.fif"), {})
    assert recording.doubts["field"].correction == {"ignore_fields": ["lowpass"]}
    assert np.ptp(recording.data[0, 0]) == pytest.approx(1, abs=0.02)


def test_epochs_are_refused(raw):
    epochs = mne.make_fixed_length_epochs(raw, 20, preload=True, verbose="error")
    with pytest.raises(Refusal, match=r"continuous.*Epochs"):
        Recording.from_mne(epochs)
    epochs.save("p1-epo.fif", verbose="error")
    with pytest.raises(Refusal, match="no continuous data"):
        read_file(Path("p1-epo.fif"), {})


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_that_is_open_in_this_process(mode):
    with h5py.File(devices.snirf(), mode) as file:
        assert len(read_file(Path("a.snirf"), {}).channels) == 4
        assert file["nirs/stim1/name"][()] == b"tap"


def test_a_saved_file_keeps_a_corrected_distance_and_rejected_trials():
    for path in (devices.snirf(), devices.shimadzu(1)):
        recording = read_file(path, {"distance_mm": 35.0})
        events = (Event(20.0, 5.0, "a", rejected=True), Event(60.0, 0.0, "a", instant=True))
        replace(recording, events=events).save("out.snirf")
        again = read_file(Path("out.snirf"), {})
        assert set(again.distances_mm()) == {35} and again.events == events
    distances = mne.preprocessing.nirs.source_detector_distances(
        read_file(Path("a.snirf"), {"distance_mm": 35}).to_mne().info
    )
    assert distances == pytest.approx([0.035] * 8)
