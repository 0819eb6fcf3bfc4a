"""The simulator has the traits of real recordings that defeat a careless analysis."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import welch
from scipy.stats import kurtosis

from kr.simulation.physiology import Scenario, response_timing, simulate
from tests.support import haemoglobin, output
from tests.validity.noise import response

PLAIN = Scenario(long_channels=4, duration_s=300, sampling_rate=5)


def power(signal, low_hz, high_hz):
    """Each channel's HbO power in a band."""
    frequencies, density = welch(signal.data[:, 0], signal.sampling_rate)
    return density[:, (frequencies > low_hz) & (frequencies < high_hz)].sum(axis=1)


def test_each_person_has_their_own_latency_and_width():
    varied = replace(PLAIN, effects={"1": 1.0}, latency_sd_s=1.5, width_sd=0.2)
    latencies, widths = np.transpose([response_timing(varied, seed) for seed in range(300)])
    assert (latencies.std(), np.log(widths).std()) == pytest.approx((1.5, 0.2), rel=0.15)
    for seed in range(3):
        responding, resting = haemoglobin(simulate(varied, seed)), haemoglobin(simulate(PLAIN, seed))
        added, expected = (responding.data - resting.data)[0, 0], response(resting, "1", latencies[seed], widths[seed])
        np.testing.assert_allclose(added - added.mean(), expected - expected.mean(), atol=0.01)


def test_the_pulse_does_not_set_the_short_channels_weight():
    unlike = replace(PLAIN, slow_scalp_gain=0.5, pulse_gain=1.5, scalp_effects={"1": 1.0})
    changed, plain = (haemoglobin(simulate(scenario, 0)) for scenario in (unlike, PLAIN))
    gains = np.sqrt(power(changed, 0.9, 1.4) / power(plain, 0.9, 1.4))
    np.testing.assert_allclose(gains, [1.5] * 4 + [1] * 2, rtol=0.05)
    people = [haemoglobin(simulate(unlike, seed)) for seed in range(12)]

    def left(**options):
        return np.mean([output("glm", person, **options).estimate[::2] for person in people])

    assert left(short_channels="none") == pytest.approx(0.5, abs=0.1)
    assert abs(left()) < 0.05 < abs(left(band="full", noise="ar"))


def test_motion_can_be_heavy_tailed():
    def tails(motion_df):
        moving = replace(PLAIN, duration_s=1500, motions_per_minute=10, motion_df=motion_df)
        return kurtosis(np.diff(np.log(simulate(moving, 0).data)), axis=None)

    assert tails(2) > 3 * tails(None)


def test_a_file_can_have_been_filtered():
    plain, filtered = (haemoglobin(simulate(replace(PLAIN, filter_hz=band), 0)) for band in (None, (0.01, 0.2)))
    assert (power(filtered, 0.9, 1.4) < 1e-6 * power(plain, 0.9, 1.4)).all()
    np.testing.assert_allclose(power(filtered, 0.05, 0.12), power(plain, 0.05, 0.12), rtol=0.15)
