"""Cuts the long channels' trials out of a recording."""

from dataclasses import dataclass

import numpy as np

from kr.steps.signal.intake import why_no_trials
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Event, Recording


@dataclass
class Epochs:
    """The whole trials of each condition. `lags` are in samples from the onset, and start at or before it."""

    signal: Recording
    long: np.ndarray
    lags: np.ndarray
    trials: dict[str, list[Event]]

    @property
    def names(self) -> np.ndarray:
        return np.array(self.signal.names, dtype=object)[self.long]

    @property
    def times(self) -> np.ndarray:
        return self.lags / self.signal.sampling_rate

    def of(self, event: Event) -> np.ndarray:
        """Channel × chromophore × lag, less the mean before onset."""
        first = round(event.onset_s * self.signal.sampling_rate) + self.lags[0]
        epoch = self.signal.data[self.long, :, first : first + len(self.lags)]
        epoch -= epoch[..., : max(1, -self.lags[0])].mean(axis=2, keepdims=True)
        return epoch


def cut_epochs(signal: Recording, start_s: float, end_s: float, short_mm: float, outcome: Outcome) -> Epochs | None:
    """The epochs from `start_s` to `end_s` around each trial of interest, or None if there are none.

    Each trial that does not fit is recorded in `outcome` as excluded, and so is the recording if nothing is left.
    """
    long, rate = np.flatnonzero(~signal.is_short(short_mm)), signal.sampling_rate
    first, last = round(start_s * rate), round(end_s * rate)
    trials: dict[str, list[Event]] = {}
    for event in (event for event in signal.events if event.role == "interest"):
        if -first <= round(event.onset_s * rate) < signal.samples - last:
            trials.setdefault(event.condition, []).append(event)
        else:
            keys = {"trial": event.trial, "condition": event.condition}
            outcome.exclusions.append(
                Exclusion("trial", keys, "outside_recording", "Its epoch passes an end of the recording.")
            )
    if trials and long.size:
        return Epochs(signal, long, np.arange(first, last + 1), trials)
    lack = "It has no whole trial left." if signal.conditions else why_no_trials(signal)
    reason = lack if long.size else "It has no long channel left."
    outcome.exclusions.append(Exclusion("recording", {}, "nothing_to_estimate", reason))
    return None
