from pathlib import Path

import mne
import numpy as np
import pytest
from scipy.io import loadmat

from kr import Refusal
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from tests.support import haemoglobin, read


def test_what_the_simulator_writes_is_read_back():
    written = simulate(Scenario({"a": 1, "b": 0}, duration_s=100), 0)
    write_snirf(written, Path("one.snirf"), "x")
    found = read("one.snirf")
    np.testing.assert_array_equal(found.data[[found.names.index(name) for name in written.names]], written.data)
    assert set(found.channels) == set(written.channels) and found.events == written.events
    assert found.sampling_rate == pytest.approx(7.8)


@pytest.mark.parametrize(
    "name", ["NIRx/NIRSport2/1.0.3/2021-05-05_001", "MNE-NIRS/20220217/20220217_nirx_15_3_recording"]
)
def test_snirf_agrees_with_mne(shared, name):
    path = shared / f"data/formats/snirf/{name}.snirf"
    ours, theirs = read(path), mne.io.read_raw_snirf(path, preload=True, verbose="error")
    theirs.reorder_channels([f"{channel.name} {each:.0f}" for channel in ours.channels for each in channel.wavelengths])
    np.testing.assert_array_equal(ours.series, theirs.get_data())
    np.testing.assert_allclose([event.onset_s for event in ours.events], theirs.annotations.onset)
    np.testing.assert_allclose(
        ours.distances_mm(), 1000 * mne.preprocessing.nirs.source_detector_distances(theirs.info)[::2]
    )


def test_homer_columns_and_onsets_follow_the_measurement_list(shared):
    path = shared / "data/tapping/subj1/Fingertapping_08192013.nirs"
    recording, file = read(path), loadmat(path, simplify_cells=True)
    for column, (source, detector, _, wavelength) in enumerate(file["SD"]["MeasList"]):
        np.testing.assert_array_equal(
            recording.data[recording.names.index(f"S{source}_D{detector}"), wavelength - 1], file["d"][:, column]
        )
    assert [round(event.onset_s * recording.sampling_rate) for event in recording.events] == np.flatnonzero(
        file["s"]
    ).tolist()
    assert recording.is_short(15).sum() == 15


def test_centimetres_labelled_mm_stop_beer_lambert_until_corrected(shared):
    path = shared / "data/formats/homer/neuro_run01.nirs"
    with pytest.raises(Refusal, match="length_unit: cm"):
        haemoglobin(read(path))
    assert haemoglobin(read(path, length_unit="cm")).distances_mm().min() == pytest.approx(20)
