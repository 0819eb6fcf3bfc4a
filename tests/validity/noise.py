"""Real recordings as noise, with invented trials and a known response.

The recordings' own events are dropped, so whatever they evoked is part of the noise. Choose methods and constants on
DEVELOPMENT, and report on HELD_OUT.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.stats import gamma

from kr.values.recording import Event, Recording
from tests.support import SHARED, need, output, read

# data/noise: 12 long channels at 7.8 Hz, 156 to 387 s. data/tapping: 36 long and 15 short channels at 5 Hz, 391 s.
DEVELOPMENT = (
    "noise/subject3_day1",
    "noise/subject3_day3",
    "noise/subject4_day2",
    "tapping/subj1/Fingertapping_08192013",
    "tapping/subj2/20130904_FingerTapping",
    "tapping/subj3/FingerTapping_09302013",
)
HELD_OUT = (
    "noise/subject3_day2",
    "noise/subject3_day4",
    "noise/subject4_day3",
    "noise/subject4_day4",
    "tapping/subj1/Fingertapping_08212013",
    "tapping/subj2/20130905_FingerTapping",
    "tapping/subj3/FingerTapping_20131009",
)
HBR_PER_HBO = -1 / 3
# A trial's duration, and the least and most rest after it, in seconds.
DESIGNS = {
    "blocks": (15.0, (15.0, 30.0)),
    "events": (1.0, (3.0, 12.0)),
    "every 10 s": (2.0, (8.0, 8.0)),
    "20/20 s": (20.0, (20.0, 20.0)),
}


@cache
def real_noise(name: str) -> Recording:
    """The haemoglobin of the channels that pass MNE's coupling index, without events. Its data are shared, so read-only."""
    need(SHARED.is_dir(), "the public test data in ../shared")
    density = output("optical_density", read(SHARED / "data" / f"{name}.nirs"))
    recording = replace(output("beer_lambert", output("scalp_coupling", density, glitches="counted")), events=())
    recording.data.flags.writeable = False
    return recording


def recordings(names=HELD_OUT, *, short_channels: bool | None = None) -> list[Recording]:
    """All of `names`, or only those with (True) or without (False) short channels."""
    loaded = [real_noise(name) for name in names]
    return [recording for recording in loaded if short_channels in (None, bool(recording.is_short(15).any()))]


def excerpt(recording: Recording, duration_s: float, random: np.random.Generator) -> Recording:
    """A stretch that starts anywhere. Take it before inventing trials."""
    samples = min(recording.samples, round(duration_s * recording.sampling_rate))
    kept = slice(start := random.integers(recording.samples - samples + 1), start + samples)
    return replace(recording, data=recording.data[..., kept], aux=recording.aux[..., kept])


def with_trials(recording: Recording, design, random: np.random.Generator, conditions=("a",)) -> Recording:
    """Invent trials. `design` is a key of DESIGNS, or such a value. Conditions come in shuffled rounds."""
    duration_s, rest_s = DESIGNS.get(design, design)
    onset, waiting, events = 5 + random.uniform(0, min(duration_s + rest_s[1], recording.duration_s / 4)), [], []
    while onset + duration_s + 10 < recording.duration_s:
        waiting = waiting or random.permutation(conditions).tolist()
        condition = waiting.pop()
        events.append(Event(onset, duration_s, condition, trial=len(events) + 1, condition=condition))
        onset += duration_s + random.uniform(*rest_s)
    return replace(recording, events=tuple(events))


def response(recording: Recording, condition: str = "a", latency_s: float = 0.0, width: float = 1.0) -> np.ndarray:
    """The course of a response in which a lone trial peaks at 1, computed without kr's own.

    It is SPM's, `latency_s` late, and stretched in time by `width`.
    """
    trials = [event for event in recording.events if event.condition == condition]
    lags = np.arange(0, trials[0].duration_s + 32 * width, 0.05)
    lone = _lone_trial(trials[0].duration_s, width, len(lags))
    return sum(np.interp(recording.times - event.onset_s - latency_s, lags, lone, 0, 0) for event in trials)


@cache
def _lone_trial(duration_s: float, width: float, count: int) -> np.ndarray:
    lags = 0.05 * np.arange(count)
    started, ended = (
        gamma.cdf(since / width, 6) - gamma.cdf(since / width, 16) / 6 for since in (lags, lags - max(duration_s, 0.01))
    )
    return (started - ended) / (started - ended).max()


def with_response(recording: Recording, peak_um, condition: str = "a", latency_s=0.0, width=1.0) -> Recording:
    """Add a cortical response to the long channels: `peak_um` of HbO, and a third as much fall in HbR.

    `peak_um`, `latency_s` and `width` are each one number, or one for each long channel.
    """
    long = np.flatnonzero(~recording.is_short(15))
    data, course = recording.data.copy(), cache(lambda *shape: response(recording, condition, *shape))
    for channel, peak, *shape in zip(*np.broadcast_arrays(long, peak_um, latency_s, width), strict=True):
        data[channel] += peak * np.array([[1], [HBR_PER_HBO]]) * course(*shape)
    return recording.with_data(data)
