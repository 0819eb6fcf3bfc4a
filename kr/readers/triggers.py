"""Events from aux signals that are trigger lines."""

from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.readers.contents import Aux, Contents
from kr.values.recording import Doubt, Event

_ON = 0.1  # of the line's largest departure from rest
_SHORTEST_BLOCK_S = 1.0  # a shorter pulse marks an onset, and says nothing of a duration
_NO_TRIGGERS = ("BodyMovement", "RemovalMark", "PreScan")  # Hitachi's flags


def read_triggers(contents: Contents, corrections: dict[str, Any]) -> None:
    """Take the pulses of the aux signals that the study names. In a file without events, offer those that have pulses."""
    by_name = {aux.name: aux for aux in contents.aux if len(aux.times) == len(aux.values) > 1}
    for name in corrections.get("trigger_aux") or ():
        if name not in by_name:
            raise Refusal(f"trigger_aux names '{name}', and its aux signals are: {listing(by_name) or 'none'}.")
        pulses = _pulses(by_name[name])
        contents.events += pulses
        contents.repairs.append(f"The {len(pulses)} pulses of the aux signal {name} were read as events.")
        if len({pulse.columns["value"] for pulse in pulses}) > 1 and not corrections.get("marker_column"):
            cause = f"The pulses of {name} differ in height."
            remark = "or `marker_column: aux` if they are all alike"
            contents.doubts["events"] = Doubt(cause, {"marker_column": "value"}, "If each height is a marker", remark)
    if not contents.events and not corrections.get("trigger_aux"):
        lines = [name for name, aux in by_name.items() if name not in _NO_TRIGGERS and _is_trigger_line(aux)]
        if lines:
            cause = f"It has no events, but there are pulses in the aux signal {listing(lines)}."
            contents.doubts["triggers"] = Doubt(cause, {"trigger_aux": lines}, "If they mark the trials")


def _departure(aux: Aux) -> np.ndarray:
    """How far the line is from rest, which is the level that it mostly has at its two ends and in between."""
    values = aux.values.astype(float)
    finite = values[np.isfinite(values)]
    if not finite.size:
        return np.zeros_like(values)
    return np.nan_to_num(np.abs(values - np.median([finite[0], np.median(finite), finite[-1]])))


def _stretches(departure: np.ndarray) -> list[list[int]]:
    on = departure > _ON * departure.max()
    return np.flatnonzero(np.diff(on, prepend=False, append=False)).reshape(-1, 2).tolist()


def _is_trigger_line(aux: Aux) -> bool:
    """It rests, and jumps more than once. Breathing or an accelerometer passes through the levels in between."""
    departure = _departure(aux)
    resting = departure <= _ON * departure.max()
    if not resting.any() or np.quantile(departure[resting], 0.95) > _ON / 4 * departure.max():
        return False
    pulses = [departure[start:stop] for start, stop in _stretches(departure)]
    return len(pulses) > 1 and all(np.median(pulse) > 0.9 * pulse.max() for pulse in pulses)


def _pulses(aux: Aux) -> list[Event]:
    """A pulse's `value` is its height, to the nearest whole number."""
    departure, period_s = _departure(aux), float(np.median(np.diff(aux.times)))
    events = []
    for start, stop in _stretches(departure):
        duration_s = (stop - start) * period_s
        is_block = stop - start > 1 and duration_s >= _SHORTEST_BLOCK_S
        columns = {"aux": aux.name, "value": round(float(departure[start:stop].max()))}
        events.append(Event(float(aux.times[start]), duration_s if is_block else 0.0, aux.name, columns=columns))
    return events
