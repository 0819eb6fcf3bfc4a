"""Finds motion artefacts, as changes that are too large for their time, and rejects the trials that they hit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from kr.steps.signal.bad_spans import usable_parts
from kr.steps.signal.batches import in_batches
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Event, Recording


@dataclass(frozen=True)
class Detector:
    """Finds motion as Homer does, with the parameters of kr:MotionDetection.

    A change within `motion_s` is motion if it passes `threshold` times the series' usual change, or `max_change` in the
    signal's unit. `margin_s` on each side of it counts too.
    """

    threshold: float
    relative_to: str
    max_change: float | None
    motion_s: float
    margin_s: float

    def moving(self, data: np.ndarray, rate: float) -> np.ndarray:
        """Channel × time: whether any of the channel's components is in or near an artefact."""
        return in_batches(lambda batch: self._moving(batch, rate), data)

    def _moving(self, data: np.ndarray, rate: float) -> np.ndarray:
        change = _largest_change(data, window=_samples(self.motion_s, rate) or 1)
        if self.relative_to == "sd":
            usual = np.diff(data).std(axis=2, ddof=1)
        else:
            middle = change.shape[2] // 2
            usual = np.partition(change, middle)[..., middle]
            # A coarsely quantised series mostly does not change at all.
            usual = np.where(usual > 0, usual, change.sum(axis=2) / np.count_nonzero(change, axis=2).clip(1))
        limit = np.minimum(self.threshold * usual, self.max_change or np.inf)
        exceeded = np.pad((change > limit[..., None]).any(axis=1), [(0, 0), (1, 0)])
        return maximum_filter1d(exceeded, 2 * _samples(self.margin_s, rate) + 1)


def _largest_change(data: np.ndarray, window: int) -> np.ndarray:
    """For each sample but the last, its largest distance from any of the `window` samples that follow it."""
    high, low = data[..., 1:].copy(), data[..., 1:].copy()
    reach = 1
    while reach < window:  # each pass doubles the stretch that `high` and `low` cover
        shift = min(reach, window - reach)
        high[..., :-shift] = np.maximum(high[..., :-shift], high[..., shift:])
        low[..., :-shift] = np.minimum(low[..., :-shift], low[..., shift:])
        reach += shift
    return np.maximum(high - data[..., :-1], data[..., :-1] - low)


def _samples(seconds: float, rate: float) -> int:
    """A duration in whole samples. Halves round up, as in Homer."""
    return int(seconds * rate + 0.5 + 1e-6)


def stretches(mask: np.ndarray) -> list[list[int]]:
    """The start and stop of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def opening_level(piece: np.ndarray, rate: float) -> np.ndarray:
    """The mean of each row's first second. Over less than a heartbeat, each joint would add a step of the pulse's size."""
    opening = piece[:, : max(1, round(rate))]
    return opening.sum(axis=1, keepdims=True) / opening.shape[1]


def correction_outcome(signal: Recording, data: np.ndarray, share: float) -> Outcome:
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
    """Exclude the trials in which at least `channel_share` of the channels show motion, or pass `max_range`.

    Takes optical density or haemoglobin in µM; `max_range` is in the same unit. A trial is judged from `start_s` to
    `end_s` after its onset. The output `signal` has the same samples, and the excluded trials as nuisance events.
    """
    rate = signal.sampling_rate
    moving = _moving_outside_bad_spans(signal, Detector(threshold, relative_to, max_change, motion_s, margin_s))
    exclusions, events = [], []
    for event in signal.events:
        onset = round(event.onset_s * rate)
        window = slice(max(0, onset + round(start_s * rate)), max(0, onset + round(end_s * rate) + 1))
        failures = []
        if event.role == "interest" and moving[:, window].size:
            failures = _failed_criteria(event, signal.data[..., window], moving[:, window], channel_share, max_range)
        exclusions += failures
        events.append(event.excluded() if failures else event)
    return Outcome({"signal": replace(signal, events=tuple(events))}, exclusions)


def _moving_outside_bad_spans(signal: Recording, detector: Detector) -> np.ndarray:
    if not signal.bad_spans:
        return detector.moving(signal.data, signal.sampling_rate)
    moving = np.zeros((len(signal.channels), signal.samples), dtype=bool)
    for part in usable_parts(signal):
        moving[np.ix_(np.array(part.channels), part.usable)] = detector.moving(part.signal.data, signal.sampling_rate)
    return moving


def _failed_criteria(
    trial: Event, epoch: np.ndarray, moving: np.ndarray, channel_share: float, max_range: float | None
) -> list[Exclusion]:
    """An exclusion for each criterion, motion or range, that at least `channel_share` of the channels fail."""
    keys = trial.keys
    failures = []
    share = float(moving.any(axis=1).mean())
    if share and share >= channel_share:
        reason = f"{share:.0%} of the channels show motion in it."
        failures.append(Exclusion("trial", dict(keys), "motion", reason, share, channel_share))
    if max_range is not None:
        ranges = np.sort(np.ptp(epoch, axis=2).max(axis=1))
        channels_needed = max(1, int(np.ceil(channel_share * len(ranges) - 1e-9)))
        reached = float(ranges[-channels_needed])
        if reached > max_range:
            reason = "The signal's range in it is too large."
            failures.append(Exclusion("trial", dict(keys), "range", reason, reached, max_range))
    return failures
