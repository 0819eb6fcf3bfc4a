"""Puts two people's series on one clock."""

from dataclasses import replace

import numpy as np

from kr.errors import Refusal
from kr.steps.dependence.nodes import Nodes
from kr.values.recording import Recording

# Recordings without a shared marker are taken to have started together if their lengths differ by no more than this.
_SAME_LENGTH_S = 2.0


def marker_offset(first: Recording, second: Recording, marker: str | None) -> float | None:
    """How much later on the second's clock `marker` first occurs; by default, the first marker that they share."""
    starts = [{event.marker: event.onset_s for event in reversed(recording.events)} for recording in (first, second)]
    shared = sorted(set(starts[0]) & set(starts[1]), key=lambda name: (starts[0][name], name))
    if marker:
        shared = [name for name in shared if name == marker]
    return starts[1][shared[0]] - starts[0][shared[0]] if shared else None


def dyad_offset(first: Recording, second: Recording, align: str, marker: str | None) -> float:
    """What the second's clock shows when the first's shows 0."""
    if align == "start":
        return 0.0
    offset = marker_offset(first, second, marker)
    if offset is not None:
        return offset
    if marker:
        raise Refusal(f"It and its partner do not share the marker {marker!r} to align on.", at=("marker",))
    if abs(first.duration_s - second.duration_s) > _SAME_LENGTH_S:
        raise Refusal(
            f"It and its partner share no marker to align on, and last {first.duration_s:.0f} and "
            f"{second.duration_s:.0f} s. If they started together, give `align: start`.",
            at=("align",),
        )
    return 0.0


def condition_offset(first: Nodes, second: Nodes, condition: str | None) -> float | None:
    """How much later on the second's clock `condition` first occurs, if both have it."""
    onsets = [[trial.onset_s for trial in nodes.trials(condition)] for nodes in (first, second)]
    return min(onsets[1]) - min(onsets[0]) if all(onsets) else None


def with_events_of(recording: Recording, other: Recording, offset_s: float) -> Recording:
    """Often only one of the devices gets the triggers. `offset_s` is how far the recording's clock is ahead."""
    if recording.events:
        return recording
    return replace(recording, events=tuple(replace(event, onset_s=event.onset_s + offset_s) for event in other.events))


def aligned(first: Nodes, second: Nodes, offset_s: float) -> tuple[Nodes, Nodes]:
    """Both at the first one's samples, over the time that they share."""
    times, their_times = first.times + offset_s, second.times
    both = (times >= -1e-9) & (times <= their_times[-1] + 1e-9)
    start_s = first.times[both.argmax()]
    moved = [[np.interp(times[both], their_times, node) for node in nodes] for nodes in second.series]
    usable = np.interp(times[both], their_times, second.usable) > 1 - 1e-6
    return (
        replace(first, series=first.series[..., both], usable=first.usable[both], start_s=start_s),
        replace(second, series=np.array(moved), usable=usable, rate=first.rate, start_s=start_s + offset_s),
    )
