"""Motion detection and correction, against the methods written out sample by sample."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline

from kr import Recording
from kr.steps.signal.artefacts import Detector
from kr.values.recording import Channel, Event
from tests.support import call, labelled

RATE = 4
# A change of more than 1 within one sample is motion, and has no margin.
JUMPS = {"threshold": 1e6, "max_change": 1, "motion_s": 0.25, "margin_s": 0}


def density(data, events=()):
    channels = tuple(Channel(f"c{number}", "s", "d", (760, 850), distance_mm=30) for number in range(len(data)))
    return labelled(Recording(data, "optical_density", RATE, channels, tuple(events)))


def faint_noise(channels, samples=200):
    return np.random.default_rng(0).normal(0, 0.01, (channels, 2, samples))


def moving_by_hand(channel, threshold, relative_to, max_change, reach, margin):
    moving = np.zeros(channel.shape[1], dtype=bool)
    for series in channel:
        changes = np.array(
            [np.abs(series[at + 1 : at + 1 + reach] - series[at]).max() for at in range(len(series) - 1)]
        )
        usual = (
            np.diff(series).std(ddof=1) if relative_to == "sd" else np.median(changes) or changes[changes > 0].mean()
        )
        for at in np.flatnonzero(changes > min(threshold * usual, max_change or np.inf)):
            moving[max(0, at + 1 - margin) : at + 2 + margin] = True
    return moving


@pytest.mark.parametrize(
    ("motion_s", "reach", "margin_s", "margin"), [(0.1, 1, 0, 0), (0.625, 3, 0.3, 1), (1.75, 7, 0.5, 2)]
)
@pytest.mark.parametrize(("relative_to", "max_change"), [("sd", None), ("median", None), ("sd", 3)])
def test_motion_is_a_change_that_is_too_large_for_its_time(motion_s, reach, margin_s, margin, relative_to, max_change):
    data = np.random.default_rng(0).standard_t(3, (30, 2, 40)).cumsum(axis=2)
    data[0] = np.repeat([0, 1, 0, 9, 8, 9], [5, 5, 10, 10, 5, 5])  # so coarse that it mostly holds its value
    expected = [moving_by_hand(channel, 2.5, relative_to, max_change, reach, margin) for channel in data]
    np.testing.assert_array_equal(
        Detector(2.5, relative_to, max_change, motion_s, margin_s).moving(data, RATE), expected
    )


@pytest.mark.parametrize(
    ("sample", "rejected"), [(0, []), (1, [1]), (14, [1]), (15, []), (71, []), (72, [2]), (92, [2]), (93, [])]
)
def test_a_trial_is_rejected_for_motion_from_the_start_to_the_end_of_its_window(sample, rejected):
    data = faint_noise(2)
    data[0, 0, sample:] += 5
    signal = density(
        data, [Event(0.5, 1, "a"), Event(20, 1, "a"), Event(20, 1, "b", role="nuisance"), Event(-9, 1, "a")]
    )
    outcome = call("reject_trials", signal, start_s=-2, end_s=3, channel_share=0.5, **JUMPS)
    assert [(exclusion.keys["trial"], exclusion.observed) for exclusion in outcome.exclusions] == [
        (trial, 0.5) for trial in rejected
    ]


@pytest.mark.parametrize(("share", "reached"), [(0, 0.8), (0.25, 0.8), (0.3, 0.6), (0.75, 0.4), (1, None)])
def test_a_trials_range_is_that_which_the_share_of_channels_reaches(share, reached):
    data = np.zeros((4, 2, 200))
    data[:, 1, 82] = [0.4, 0.8, 0.3, 0.6]
    outcome = call("reject_trials", density(data, [Event(20, 1, "a")]), max_range=0.3, channel_share=share, **JUMPS)
    assert [exclusion.observed for exclusion in outcome.exclusions] == ([reached] if reached else [])


def shaken(channels):
    """Noise with motion in samples 50 to 61 and 120 to 127, which leaves a shift."""
    data, random = faint_noise(channels), np.random.default_rng(1)
    for start, stop in [(50, 62), (120, 128)]:
        jumps = random.uniform(2, 4, (channels, 2, 1)) + random.uniform(0, 1, (channels, 2, stop - start))
        data[..., start:] += np.pad(jumps.cumsum(axis=2), [(0, 0), (0, 0), (0, 200 - stop)], "edge")
    return data


def test_spline_takes_its_fit_out_of_each_artefact_and_joins_the_pieces_by_their_nearest_seconds():
    data = shaken(1)
    pieces = np.split(data[0, 1], [50, 62, 120, 128])
    for index in (1, 3):
        times = np.arange(len(pieces[index])) / RATE
        pieces[index] = pieces[index] - make_smoothing_spline(times, pieces[index], lam=0.1 / 0.9)(times)
    for before, after in pairwise(range(5)):
        pieces[after] = pieces[after] - pieces[after][:RATE].mean() + pieces[before][-RATE:].mean()
    expected = np.concatenate(pieces)
    outcome = call("spline", density(data), smoothing=0.9, **JUMPS)
    np.testing.assert_allclose(outcome.outputs["signal"].data[0, 1], expected - expected.mean() + data[0, 1].mean())
    assert outcome.notes["share_in_motion"] == 20 / 200


@pytest.mark.parametrize(("channels", "variance"), [(3, 0.9), (3, 0.999), (15, 0.995)])
def test_targeted_pca_takes_out_the_leading_components_of_the_artefacts(channels, variance):
    data = shaken(channels)
    series = data.reshape(-1, 200)
    pieces = np.hstack([piece - piece.mean(axis=1, keepdims=True) for piece in (series[:, 50:62], series[:, 120:128])])
    _, sizes, courses = np.linalg.svd(pieces / np.linalg.norm(pieces, axis=1, keepdims=True), full_matrices=False)
    courses = courses[: 1 + np.argmax(np.cumsum(sizes**2) >= variance * np.sum(sizes**2))]
    removed = np.zeros_like(series)
    for shared, start, stop in zip(np.hsplit(pieces @ courses.T @ courses, [12]), (50, 120), (62, 128), strict=True):
        shared = shared - shared[:, :RATE].mean(axis=1, keepdims=True)
        removed[:, start:stop] += shared
        removed[:, stop:] += shared[:, -RATE:].mean(axis=1, keepdims=True)
    outcome = call("targeted_pca", density(data), variance=variance, passes=1, channel_share=1, **JUMPS)
    expected = series - removed + removed.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(outcome.outputs["signal"].series, expected, atol=1e-9)
    assert outcome.notes["share_in_motion"] == 20 / 200
