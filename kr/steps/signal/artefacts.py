"""Finds motion artefacts, as changes that are too large for their time, and rejects the trials that they hit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d

from kr.steps.signal.batches import in_batches
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Recording


@dataclass(frozen=True)
class Detector:
    """The parameters of kr:MotionDetection."""

    threshold: float
    relative_to: str
    max_change: float | None
    motion_s: float
    margin_s: float

    def moving(self, data: np.ndarray, rate: float) -> np.ndarray:
        """Channel × time: whether any of the channel's components is in or near an artefact."""
        return in_batches(lambda batch: self._moving(batch, rate), data)

    def _moving(self, data: np.ndarray, rate: float) -> np.ndarray:
        # The highest and lowest of the samples that follow each one, found by doubling the reach.
        high, low, reach, window = data[..., 1:].copy(), data[..., 1:].copy(), 1, _samples(self.motion_s, rate) or 1
        while step := min(reach, window - reach):
            high[..., :-step] = np.maximum(high[..., :-step], high[..., step:])
            low[..., :-step] = np.minimum(low[..., :-step], low[..., step:])
            reach += step
        change = np.maximum(high - data[..., :-1], data[..., :-1] - low)
        if self.relative_to == "sd":
            usual = np.diff(data).std(axis=2, ddof=1)
        else:
            middle = change.shape[2] // 2
            usual = np.partition(change, middle)[..., middle]
            # A coarsely quantised series mostly does not change at all.
            usual = np.where(usual > 0, usual, change.sum(axis=2) / np.count_nonzero(change, axis=2).clip(1))
        limit = np.minimum(self.threshold * usual, self.max_change or np.inf)
        hit = np.pad((change > limit[..., None]).any(axis=1), [(0, 0), (1, 0)])
        return maximum_filter1d(hit, 2 * _samples(self.margin_s, rate) + 1)


def _samples(seconds: float, rate: float) -> int:
    """Halves round up, as in Homer."""
    return int(seconds * rate + 0.5 + 1e-6)


def stretches(mask: np.ndarray) -> list[list[int]]:
    """The start and stop of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def level(piece: np.ndarray, rate: float) -> np.ndarray:
    """The mean of each row's first second. Over less than a heartbeat, each joint would add a step of the pulse's size."""
    opening = piece[:, : max(1, round(rate))]
    return opening.sum(axis=1, keepdims=True) / opening.shape[1]


def corrected(signal: Recording, data: np.ndarray, share: float) -> Outcome:
    """The outcome of a correction that changed this share of the samples."""
    outcome = Outcome({"signal": signal.with_data(data)}, notes={"share_in_motion": share})
    if share > 0.5:
        outcome.warnings.append(
            f"{share:.0%} of it counts as motion, so responses are corrected away too. Raise threshold."
        )
    return outcome


def reject_trials(
    signal: Recording,
    *,
    start_s: float,
    end_s: float,
    max_range: float | None,
    channel_share: float,
    threshold: float,
    relative_to: str,
    max_change: float | None,
    motion_s: float,
    margin_s: float,
) -> Outcome:
    rate = signal.sampling_rate
    moving = Detector(threshold, relative_to, max_change, motion_s, margin_s).moving(signal.data, rate)
    outcome, events = Outcome({}), []
    for event in signal.events:
        onset = round(event.onset_s * rate)
        window = slice(max(0, onset + round(start_s * rate)), max(0, onset + round(end_s * rate) + 1))
        failures: list[tuple[Any, ...]] = []
        if event.role == "interest" and moving[:, window].size:
            share = float(moving[:, window].any(axis=1).mean())
            if share and share >= channel_share:
                failures.append(("motion", f"{share:.0%} of the channels show motion in it.", share, channel_share))
            if max_range is not None:
                ranges = np.sort(np.ptp(signal.data[..., window], axis=2).max(axis=1))
                reached = float(ranges[-max(1, int(np.ceil(channel_share * len(ranges) - 1e-9)))])
                if reached > max_range:
                    failures.append(("range", "The signal's range in it is too large.", reached, max_range))
        outcome.exclusions += [
            Exclusion("trial", {"trial": event.trial, "condition": event.condition}, *failure) for failure in failures
        ]
        events.append(event.excluded() if failures else event)
    outcome.outputs["signal"] = replace(signal, events=tuple(events))
    return outcome
