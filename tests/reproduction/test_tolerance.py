from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kr.engine.signals import fingerprint, fingerprint_gaps
from kr.reproduction.compare import cell_gaps
from kr.simulation.physiology import Scenario, simulate
from tests.support import haemoglobin, output

RAW = simulate(Scenario(long_channels=6, duration_s=240, sampling_rate=5, motions_per_minute=1), 0)


def beyond(first, second, tolerance=1e-10):
    return [part for part, gap in fingerprint_gaps(fingerprint(first), fingerprint(second)).items() if gap > tolerance]


def rounded(signal, seed):
    return signal.with_data(
        signal.data * (1 + np.random.default_rng(seed).integers(-2, 3, signal.data.shape) * 2.0**-52)
    )


@given(st.integers(0, RAW.data.size - 1))
def test_one_sample_is_told_from_rounding_in_all_of_them(index):
    data = RAW.data.copy()
    data.flat[index] *= 1.0001
    assert beyond(RAW, RAW.with_data(data)) == ["samples"]
    assert beyond(RAW, rounded(RAW, index)) == []


@pytest.mark.parametrize("seed", range(3))
def test_rounding_stays_within_tolerance_through_iterative_steps(seed):
    signals = [output("tddr", haemoglobin(each)) for each in (RAW, rounded(RAW, seed))]
    assert not np.array_equal(*(each.data for each in signals)) and beyond(*signals, 1e-7) == []
    first, second = (output("glm", each, noise="ar_irls") for each in signals)
    for name in first.select_dtypes(float):
        assert cell_gaps(name, first[name].to_numpy(), second[name].to_numpy()).max() < 1e-6


def test_a_changed_event_channel_or_clock_is_seen_though_no_sample_changed():
    event, channel = RAW.events[0], RAW.channels[0]
    for change in ({"onset_s": event.onset_s + 0.001}, {"marker": "x"}, {"role": "nuisance"}, {"duration_s": 1.5}):
        assert beyond(RAW, replace(RAW, events=(replace(event, **change), *RAW.events[1:]))) == ["events"]
    for change in ({"name": "x"}, {"distance_mm": channel.distance_mm + 0.01}):
        assert beyond(RAW, replace(RAW, channels=(replace(channel, **change), *RAW.channels[1:]))) == ["channels"]
    assert beyond(RAW, replace(RAW, events=())) == ["events"]
    assert beyond(RAW, replace(RAW, sampling_rate=5.001)) == ["clock"]
    assert beyond(RAW.with_data(RAW.data * 0), RAW.with_data(RAW.data * np.nan)) == ["samples"]


@pytest.mark.parametrize(
    ("name", "first", "second", "close"),
    [
        ("p", [0.9, 1e-20], [0.9, 1e-12], False),
        ("p", [0.9, 1e-200], [0.9, 1.00001e-200], True),
        ("p", [0.0], [1e-310], True),
        ("p", [0.04999], [0.05001], False),
        ("estimate", [1000.0, 0.01, 0.02], [1000.0, 0.0101, 0.02], False),
        ("estimate", [1.0, 2.0, 1e-17], [1.0, 2.0, -3e-17], True),
        ("estimate", [1.0, np.nan], [1.0, 0.0], False),
        ("statistic", [np.inf, np.nan], [np.inf, np.nan], True),
        ("statistic", [np.inf], [-np.inf], False),
        ("n", [10**9], [10**9 + 1], False),
    ],
)
def test_cells(name, first, second, close):
    assert (cell_gaps(name, np.array(first), np.array(second)).max() <= 1e-6) == close
