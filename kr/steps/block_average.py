"""The mean response to each condition, in µM."""

import numpy as np

from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import stacked
from kr.values.recording import CHROMOPHORES, MICROMOLAR, Recording


def block_average(signal: Recording, *, start_s: float, end_s: float, short_mm: float) -> Outcome:
    long = ~signal.is_short(short_mm)
    data, names = signal.data[long], np.array(signal.names, dtype=object)[long]
    lags = np.arange(round(start_s * signal.sampling_rate), round(end_s * signal.sampling_rate) + 1)
    outcome = Outcome({})
    onsets: dict[str, list[int]] = {}
    for event in (event for event in signal.events if event.role == "interest"):
        onset = round(event.onset_s * signal.sampling_rate)
        if onset + lags[0] >= 0 and onset + lags[-1] < signal.samples:
            onsets.setdefault(event.condition, []).append(onset)
        else:
            keys = {"trial": event.trial, "condition": event.condition}
            outcome.exclusions.append(
                Exclusion("trial", keys, "outside_recording", "Its epoch passes an end of the recording.")
            )
    if not onsets or not long.any():
        reason = "It has no whole trial to average." if long.any() else "It has no long channel left."
        outcome.exclusions.append(Exclusion("recording", {}, "nothing_to_estimate", reason))
        return outcome
    curves = []
    for condition, starts in onsets.items():
        epochs = data[:, :, np.add.outer(starts, lags)]
        epochs -= epochs[..., : max(1, -lags[0])].mean(axis=3, keepdims=True)
        mean = epochs.mean(axis=2)
        error = epochs.std(axis=2, ddof=1) / np.sqrt(len(starts)) if len(starts) > 1 else np.full_like(mean, np.nan)
        channel, chromophore, lag = np.indices(mean.shape).reshape(3, -1)
        curves.append(
            {
                "channel": names[channel],
                "condition": np.full(mean.size, condition, dtype=object),
                "chromophore": np.array(CHROMOPHORES, dtype=object)[chromophore],
                "time": lags[lag] / signal.sampling_rate,
                "estimate": mean.ravel(),
                "standard_error": error.ravel(),
                "n": np.full(mean.size, len(starts)),
                "unit": np.full(mean.size, MICROMOLAR, dtype=object),
            }
        )
    outcome.outputs["curves"] = stacked(curves)
    return outcome
