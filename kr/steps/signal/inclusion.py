"""Leaves out a recording that has too few trials or channels left."""

from collections import Counter

import numpy as np

from kr.errors import unknown
from kr.values.design import Design
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import Columns
from kr.values.recording import Event, Recording

_USUAL_TRIALS = 3
_RESPONSE_LAG_S = 6  # how long after a trial's end its response is still near its peak


def inclusion(
    signal: Recording,
    *,
    min_trials: int | str | dict[str, int],
    min_channel_share: float,
    short_mm: float,
    max_mm: float,
    planned_trials: dict[str, int],
    design: Design,
) -> Outcome:
    """Exclude the recording if a condition has fewer than `min_trials` left, or too small a share of its channels is.

    "auto" asks for three trials, or for half of those planned, rounded down, if that is fewer. A trial is left if no
    rule has excluded it, and bad spans cover at most half of it. Gives `signal` unchanged, and `counts`, which an
    excluded recording has too.
    """
    for name in min_trials if isinstance(min_trials, dict) else ():
        if design.conditions and name not in design.conditions:
            raise unknown("condition", name, design.conditions, ("min_trials", name))
    presented = Counter(event.condition if event.role == "interest" else event.lost_from for event in signal.events)
    left = Counter(event.condition for event in signal.events if event.role == "interest" and _is_seen(event, signal))
    totals = {name: max(count, planned_trials.get(name, 0)) for name, count in presented.items() if name is not None}
    exclusions = []
    for condition, total in totals.items():
        needed = _needed_trials(min_trials, condition, total)
        if left[condition] < needed:
            keys, reason = {"condition": condition}, "Too few of a condition's trials are left."
            exclusions.append(Exclusion("recording", keys, "min_trials", reason, left[condition], needed))
    # One exclusion stands for the recording: that of the condition with the fewest trials.
    exclusions = sorted(exclusions, key=lambda exclusion: exclusion.observed or 0)[:1]

    channels_left, channels = _channel_counts(signal, short_mm, max_mm)
    if not exclusions and channels and (share := channels_left / channels) < min_channel_share:
        reason = "Too small a share of its long channels is left."
        exclusions.append(Exclusion("recording", {}, "min_channel_share", reason, share, min_channel_share))
    counts: Columns = {
        "condition": np.array([*totals, None], dtype=object),
        "term": np.array(["trials"] * len(totals) + ["channels"], dtype=object),
        "n": np.array([*(left[condition] for condition in totals), channels_left]),
        "total": np.array([*totals.values(), channels]),
        "included": np.full(len(totals) + 1, not exclusions),
    }
    return Outcome({"counts": counts} if exclusions else {"signal": signal, "counts": counts}, exclusions)


def _needed_trials(min_trials: int | str | dict[str, int], condition: str, total: int) -> int:
    stated = min_trials.get(condition) if isinstance(min_trials, dict) else min_trials
    return stated if isinstance(stated, int) else min(_USUAL_TRIALS, total // 2)


def _is_seen(event: Event, signal: Recording) -> bool:
    """Whether at least half of the trial and its response lie outside the spans that spoil all channels."""
    spans = [span for span in signal.bad_spans if span.channel is None]
    if not spans:
        return True
    times = np.arange(event.onset_s, event.onset_s + event.duration_s + _RESPONSE_LAG_S, 1 / signal.sampling_rate)
    return bool(np.any([span.covers(times) for span in spans], axis=0).mean() <= 0.5)


def _channel_counts(signal: Recording, short_mm: float, max_mm: float) -> tuple[int, int]:
    """How many long channels are left, and how many there were. One of unknown length counts as long."""

    def count(distances: list[float | None]) -> int:
        return sum(distance is None or short_mm - 1e-4 <= distance <= max_mm + 1e-4 for distance in distances)

    left = count([channel.distance_mm for channel in signal.channels])
    return left, left + count(list(signal.excluded_mm))
