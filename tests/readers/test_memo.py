import h5py
import numpy as np
import pytest

from kr.errors import Refusal
from kr.readers import hdf5
from kr.readers.recordings import read_recording
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate


@pytest.fixture
def probes(tmp_path):
    """Two files with different measurement lists, as the probes of one recording."""
    files = {}
    for probe, channels in (("left", 3), ("right", 5)):
        files[probe] = {"signal": tmp_path / f"{probe}.snirf"}
        write_snirf(simulate(Scenario(long_channels=channels, duration_s=60), 1), files[probe]["signal"], "a")
    return files


def test_a_second_reading_parses_no_measurement_list_and_gives_the_same_recording(probes, monkeypatch):
    memos = {}
    first = read_recording({}, {}, memos, probes)
    monkeypatch.delattr(hdf5, "integers")
    second = read_recording({}, {}, memos, probes)
    assert second.header() == first.header()
    np.testing.assert_array_equal(second.data, first.data)


def test_a_link_to_another_file_is_refused_at_each_reading(probes):
    with h5py.File(probes["right"]["signal"], "r+") as file:
        file["nirs/more"] = h5py.ExternalLink("left.snirf", "/nirs")
    memos = {}
    for _ in range(2):
        with pytest.raises(Refusal, match="points to another file"):
            read_recording({}, {}, memos, probes)
