"""SNIRF that kr writes, and MNE's Raw."""

import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import mne
import numpy as np
import pytest

from kr import Recording
from kr.readers.snirf_writer import write_snirf
from tests.readers.dialects import write
from tests.support import haemoglobin, need, output, read


@pytest.fixture
def stages():
    light = read(write()).without({"S2_D2"})
    return [light, output("optical_density", light), haemoglobin(light)]


def assert_same(found, written):
    assert (found.names, found.quantity) == (written.names, written.quantity)
    np.testing.assert_allclose(found.data, written.data, rtol=1e-12)
    np.testing.assert_allclose(found.distances_mm(), written.distances_mm())
    np.testing.assert_allclose([e.onset_s for e in found.events], [e.onset_s for e in written.events], atol=1e-6)
    assert [event.marker for event in found.events] == [event.marker for event in written.events]


def test_each_quantity_comes_back_through_snirf_and_through_mne(stages):
    for written in stages:
        write_snirf(written, Path("out.snirf"), "p1")
        assert_same(read("out.snirf"), written)
        np.testing.assert_array_equal(read("out.snirf").aux, written.aux)
        assert_same(Recording.from_mne(mne.io.read_raw_snirf("out.snirf", verbose="error")), written)
        assert_same(Recording.from_mne(written.to_mne()), written)


def test_mne_can_process_a_converted_recording(stages):
    raw = replace(stages[0], aux_names=(), aux=np.empty((0, 0))).to_mne()
    theirs = mne.preprocessing.nirs.beer_lambert_law(mne.preprocessing.nirs.optical_density(raw), ppf=6)
    np.testing.assert_allclose(Recording.from_mne(theirs).data, stages[2].data, rtol=1e-3, atol=1e-6)


def test_the_snirf_validator_passes_each_quantity(stages):
    need(find_spec("snirf"), "the snirf package")
    for index, written in enumerate(stages):
        write_snirf(written, Path(f"{index}.snirf"), "p1")
    # In a process of its own, as importing it opens a log file and changes the logging.
    check = "import snirf; print([snirf.validateSnirf(f'{index}.snirf').is_valid() for index in range(3)])"
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert done.stdout.strip() == "[True, True, True]", done.stderr
