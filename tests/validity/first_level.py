"""Scenarios for the first level, on real noise. The tests run them a few times, and benchmarks/calibration.py many.

Each takes `fit`, which turns a recording into the GLM's table of estimates, the noise recordings, and how many times to
go through those. All fits see the same draws.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import butter, correlate, sosfiltfilt
from scipy.stats import mannwhitneyu

from kr.values.recording import Recording
from tests.support import output
from tests.validity.noise import excerpt, response, with_response, with_trials

PEAK_UM = 0.25
_LONG_CHANNELS = 12  # of each recording in each draw, so that all count alike


def glm(**options):
    return lambda recording: output("glm", recording, **options)


def trimmed(recording: Recording) -> Recording:
    """Without the transients with which the tapping recordings begin and end."""
    kept = slice(edge := round(3 * recording.sampling_rate), -edge)
    return replace(recording, data=recording.data[..., kept], aux=recording.aux[..., kept])


def draws(noise, rounds, design, duration_s=None, stretch=0.0) -> Iterator[tuple[Recording, np.random.Generator]]:
    """Excerpts with invented trials. With a `stretch`, the noise runs up to that share faster or slower.

    A strictly periodic design meets each recording at one frequency, however often it is drawn. Stretching the noise
    makes the draws differ, and takes the tapping's own 30 s cycle off the design's frequency.
    """
    for number, recording in enumerate(noise * rounds):
        random, whole = np.random.default_rng(number), trimmed(recording)
        whole = replace(whole, sampling_rate=whole.sampling_rate * random.uniform(1 - stretch, 1 + stretch))
        long = random.permutation(np.array(whole.names)[~whole.is_short(15)])
        part = excerpt(whole.without(set(long[_LONG_CHANNELS:])), duration_s or 0.95 * whole.duration_s, random)
        yield with_trials(part, design, random), random


def with_motion(recording: Recording, random: np.random.Generator) -> Recording:
    """Add two movements a minute: spikes and lasting jumps, whose sizes are 3 µM times a t of 3 degrees of freedom."""
    data, times = recording.data.copy(), recording.times
    for onset in random.uniform(0, times[-1], round(recording.duration_s / 30)):
        spike = np.exp(-np.abs(times - onset) / random.uniform(0.1, 0.6))
        course = spike if random.random() < 0.5 else 0.5 * (times > onset)
        sizes = 3 * random.standard_t(3, len(data)) * (random.random(len(data)) < 0.7)
        data += np.outer(sizes, [1, random.uniform(-0.6, 0.6)])[..., None] * course
    return recording.with_data(data)


def filtered(recording: Recording, high_hz: float | None) -> Recording:
    """As another tool would have saved it: a zero-phase Butterworth band-pass of order 4, from 0.01 Hz."""
    if high_hz is None:
        return recording
    sections = butter(4, [0.01, high_hz], "bandpass", fs=recording.sampling_rate, output="sos")
    return recording.with_data(sosfiltfilt(sections, recording.data))


def hbo(table: pd.DataFrame, column: str = "estimate") -> np.ndarray:
    return table[column][table.chromophore == "hbo"].to_numpy()


def null_table(fit, noise, rounds, design, motion=False, high_hz=None, **how) -> pd.DataFrame:
    """The estimates where there is no response."""
    return pd.concat(
        fit(filtered(with_motion(recording, random) if motion else recording, high_hz))
        for recording, random in draws(noise, rounds, design, **how)
    )


NULLS = {
    "blocks": {"design": "blocks"},
    "events": {"design": "events"},
    "a trial every 10 s": {"design": "every 10 s", "stretch": 0.15},
    "20/20 s": {"design": "20/20 s", "stretch": 0.15},
    "a 90 s recording": {"design": "blocks", "duration_s": 90},
    "heavy motion": {"design": "blocks", "motion": True},
}


def shares_recovered(fit, noise, rounds, design, latency_s=0.0, high_hz=None) -> np.ndarray:
    """For each channel, by how much of its true size a response raises the estimate of HbO."""
    shares = []
    for recording, _ in draws(noise, rounds, design):
        responding = with_response(recording, PEAK_UM, latency_s=latency_s)
        shares.append((hbo(fit(filtered(responding, high_hz))) - hbo(fit(filtered(recording, high_hz)))) / PEAK_UM)
    return np.concatenate(shares)


def roc_area(fit, noise, rounds, design, latency_sd_s=1.5) -> tuple[float, int]:
    """How well HbO's t tells channels with a response from the same without; and how many channels there are."""
    without, within = [], []
    for recording, random in draws(noise, rounds, design):
        latencies = random.normal(0, latency_sd_s, (~recording.is_short(15)).sum())
        without += list(hbo(fit(recording), "statistic"))
        within += list(hbo(fit(with_response(recording, PEAK_UM, latency_s=latencies)), "statistic"))
    return mannwhitneyu(within, without).statistic / len(within) ** 2, len(within)


def scalp_left(fit, noise, rounds, design) -> np.ndarray:
    """For each draw, the share of a task-locked scalp signal that reaches the long channels' mean estimate of HbO.

    The signal has the pattern, over channels and chromophores, of that recording's own scalp signal below 0.1 Hz.
    """
    shares = []
    for recording, _ in draws(noise, rounds, design):
        short, slow = recording.is_short(15), filtered(recording, 0.1).data
        scalp = slow[short, 0].mean(axis=0)
        gains = PEAK_UM * slow @ scalp / (scalp @ scalp)
        flushed = recording.with_data(recording.data + gains[..., None] * response(recording))
        shares.append((hbo(fit(flushed)) - hbo(fit(recording))).mean() / gains[~short, 0].mean())
    return np.array(shares)


def real_scalp_left(options, noise, rounds, design) -> tuple[float, int]:
    """The same share, with nothing added: of 200 schedules, each draw takes the one that the real scalp follows best.

    It is the long channels' mean estimate with short-channel regression over that without. Also gives their number.
    """
    corrected, uncorrected = [], []
    for recording, random in draws(noise, rounds, design):
        scalp = filtered(recording, 0.1).data[recording.is_short(15), 0].mean(axis=0)
        schedules = [with_trials(recording, design, random) for _ in range(200)]
        lone = response(replace(recording, events=(replace(recording.events[0], onset_s=0),)))
        match = correlate(scalp, lone)[len(lone) - 1 :]  # for a trial at each sample
        onsets = [[event.onset_s for event in schedule.events] for schedule in schedules]
        locked = schedules[np.argmax([np.interp(times, recording.times, match).sum() for times in onsets])]
        corrected += list(hbo(glm(**options)(locked)))
        uncorrected += list(hbo(glm(**options, short_channels="none")(locked)))
    return np.mean(corrected) / np.mean(uncorrected), len(corrected)
