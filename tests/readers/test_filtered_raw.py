import numpy as np
import pytest

from kr.values.recording import Recording
from tests.anatomy.probes import MOTOR, probe


@pytest.mark.parametrize(("low_hz", "high_hz"), [(0.1, None), (None, 0.5)])
def test_a_saved_raw_says_that_it_was_filtered(project, low_hz, high_hz):
    channels = tuple(probe(MOTOR[:2])[0])
    raw = Recording(np.random.default_rng(0).normal(size=(2, 2, 400)), "optical_density", 4.0, channels).to_mne()
    Recording.from_mne(raw).save("plain.snirf")
    Recording.from_mne(raw.filter(low_hz, high_hz, verbose="error")).save("filtered.snirf")
    assert not project.read("plain.snirf").doubts
    doubt = project.read("filtered.snirf").doubts["field"]
    assert "MNE had filtered it" in doubt.cause
    assert not project.read("filtered.snirf", corrections=doubt.correction).doubts
