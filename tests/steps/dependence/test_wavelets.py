"""Wavelet coherence against pycwt, and edges for each condition."""

from dataclasses import replace

import numpy as np
import pycwt
import pytest

from kr import Refusal
from kr.steps.dependence import wavelets
from kr.values.recording import Event
from tests.steps.dependence.test_dependence import RATE, recording, sluggish
from tests.support import call, labelled, output


def by_pycwt(first, second, rate, low_hz, high_hz, window=True):
    """The mean outside pycwt's own cone of influence."""
    morlet = pycwt.Morlet(6)
    morlet.deltaj0 = 13 / 24  # a boxcar of 13 scales; pycwt's default has 14, and so is not centred
    smallest, count = 1 / high_hz / morlet.flambda() / np.sqrt(2), int(12 * np.log2(high_hz / low_hz) + 1e-9) + 12
    coherence, _, cone, frequencies, _ = pycwt.wct(
        first, second, 1 / rate, 1 / 12, smallest, count, False, wavelet=morlet
    )
    counted = ((1 / frequencies[:, None] <= cone) & window)[6:-6]
    return np.mean([row[kept].mean() for row, kept in zip(coherence[6:-6], counted, strict=True) if kept.any()])


@pytest.mark.parametrize(("samples", "low_hz", "high_hz"), [(1200, 0.01, 0.08), (300, 0.01, 0.08), (700, 0.05, 0.2)])
def test_all_pairs_agree_with_pycwt(samples, low_hz, high_hz):
    series = sluggish(0, 4, samples)
    series[2:] += [[2], [0.5]] * np.roll(series[:2], 3, axis=1)
    scales = wavelets.band_scales(1.28, low_hz, high_hz)
    counted = wavelets.trusted(np.ones(samples, dtype=bool), scales)
    expected = [[by_pycwt(first, second, 1.28, low_hz, high_hz) for second in series[2:]] for first in series[:2]]
    np.testing.assert_allclose(
        wavelets.wavelet_coherence(series[:2], scales, counted)(series[2:]), expected, atol=0.003
    )


def test_each_conditions_edge_agrees_with_pycwt_on_the_recordings_own_samples():
    series = sluggish(1, 2, 3000)
    series[1, 500:1400] += 2 * series[0, 500:1400]
    series -= np.linspace(series[:, 0], series[:, -1], 3000, axis=1)
    signal = labelled(replace(recording(series), events=(Event(100, 180, "together"), Event(330, 180, "alone"))))
    edges = output("connectivity", signal, method="wavelet_coherence", remove_task=False).query("chromophore == 'hbo'")
    windows = [(signal.times >= event.onset_s) & (signal.times < event.onset_s + 180) for event in signal.events]
    assert edges.condition.tolist() == ["together", "alone"]
    np.testing.assert_allclose(
        edges.estimate, [by_pycwt(*series, RATE, 0.01, 0.08, part) for part in windows], atol=0.01
    )


def test_a_gap_has_its_own_cone():
    usable = np.arange(400) != 200
    scales = wavelets.band_scales(1, 0.05, 0.1)
    halves = [wavelets.trusted(np.ones(length, dtype=bool), scales) for length in (200, 199)]
    np.testing.assert_array_equal(wavelets.trusted(usable, scales), np.insert(np.hstack(halves), 200, False, axis=1))


def test_a_correlation_for_each_condition_uses_its_trials_alone_and_a_brief_condition_is_excluded():
    series = sluggish(2, 2, 1500)
    events = (Event(0, 100, "a"), Event(100, 1, "brief"), Event(200, 50, "a"))
    given = {"per_condition": True, "band": "full", "prewhiten": False, "remove_task": False}
    outcome = call("connectivity", labelled(replace(recording(series), events=events)), **given)
    expected = np.corrcoef(series[:, np.r_[0:500, 1000:1250]])[0, 1]
    assert outcome.outputs["edges"].estimate[0] == pytest.approx(expected)
    assert [exclusion.keys for exclusion in outcome.exclusions] == [{"condition": "brief"}]
    with pytest.raises(Refusal, match="None of its trials lasts"):
        call("connectivity", labelled(replace(recording(series), events=(Event(9, 0, "go"),))), **given)
