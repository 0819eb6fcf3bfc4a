"""The events of a SNIRF file, in all the shapes that writers give them."""

import math
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from kr.readers import hdf5
from kr.readers.contents import Contents
from kr.readers.snirf_columns import numbered
from kr.values.recording import Doubt, Event

_REJECTED = {-1.0, -2.0}  # by hand and automatically, in early versions of Homer3


def read_stimuli(nirs: h5py.Group, contents: Contents, corrections: dict[str, Any]) -> None:
    seen: set[tuple[str, float]] = set()
    for key in sorted(numbered(nirs, "stim"), key=len):
        stim = nirs[key]
        marker = hdf5.text(stim, "name") or str(int(key.removeprefix("stim") or 1))
        labels = hdf5.texts(hdf5.array(stim, "dataLabels"))
        rows = _stimulus_rows(hdf5.array(stim, "data"), len(labels), marker, contents)
        timed = [row for row in rows if math.isfinite(row[0])]
        new_events = [_event(row, marker, labels[3:]) for row in timed if (marker, row[0]) not in seen]
        if len(timed) < len(rows):
            contents.untimed += [marker] * (len(rows) - len(timed))
            contents.repairs.append(
                f"{len(rows) - len(timed)} events of marker '{marker}' have no onset, and were left out."
            )
        if len(new_events) < len(timed):
            contents.repairs.append(f"{key} repeats the events of marker '{marker}'; they were counted once.")
        seen.update((marker, event.onset_s) for event in new_events)
        contents.events += new_events
    _settle_negative_amplitudes(contents, corrections.get("negative_amplitudes"))


def _settle_negative_amplitudes(contents: Contents, meaning: str | None) -> None:
    """Among other amplitudes than Homer's 1, a negative one is a true amplitude."""
    amplitudes = {event.amplitude for event in contents.events}
    if meaning == "rejected":
        contents.events = [
            replace(event, amplitude=1.0, rejected=True) if event.amplitude < 0 else event for event in contents.events
        ]
    elif not meaning and amplitudes & _REJECTED and amplitudes <= _REJECTED | {0.0, 1.0}:
        count = sum(event.amplitude < 0 for event in contents.events)
        contents.doubts["events"] = Doubt(
            f"The amplitude is negative in {count} of its trials, which is how Homer3 once marked a rejected one.",
            {"negative_amplitudes": "rejected"},
            "If they are rejected",
            "or `kept` if the amplitudes are true",
        )


def _rises(values: np.ndarray) -> bool:
    return bool((np.diff(values) > 0).all())


def _stimulus_rows(stored: np.ndarray, labelled: int, marker: str, contents: Contents) -> list[list[float]]:
    """A row for each event: its onset and, where they are given, its duration, amplitude and further columns."""
    rows = np.atleast_2d(stored).astype(float)
    if not rows.any():  # some writers cannot store an empty array
        return []
    is_sideways = _is_sideways(rows, labelled, is_vector=stored.ndim < 2)
    if is_sideways is None:
        shape = " × ".join(map(str, stored.shape))
        contents.doubts["events"] = Doubt(
            f"The events of marker '{marker}' are {shape} numbers, which could be read by rows or by columns. "
            "Give the trials in a table, under the study's `events`."
        )
    elif is_sideways:
        contents.repairs.append("Events were stored as one column each; they were transposed.")
        rows = rows.T
    return rows.tolist()


def _is_sideways(rows: np.ndarray, labelled: int, is_vector: bool) -> bool | None:
    """Whether each event is a column. None if both readings are plausible.

    Onsets rise, where an onset, a duration and an amplitude seldom do.
    """
    height, width = rows.shape
    if width == labelled or rows.size == 1:
        return False
    if 3 <= labelled == height != width:
        return True
    if width == 1:
        return height == 3 and (None if _rises(rows[:, 0]) else True)
    if not _rises(rows[0]):
        return None if is_vector and width > 3 and rows[0, 2] != 1 else False
    if height == 1:
        is_one_trial = width <= 3 and (not is_vector or rows[0, -1] == 1)
        return False if is_one_trial else width > 3 or None
    one_amplitude = height >= 3 and np.ptp(rows[2]) == 0
    if width <= 3:
        return bool(height == 3 and one_amplitude)
    return bool(one_amplitude or not _rises(rows[:, 0])) or None


def _event(row: list[float], marker: str, labels: list[str]) -> Event:
    cells = [cell if math.isfinite(cell) else None for cell in row]
    onset, duration, amplitude, *more = cells + [None] * (3 - len(cells))
    columns = dict(zip(labels, more, strict=False))
    return Event(onset or 0.0, max(duration or 0.0, 0.0), marker, 1.0 if amplitude is None else amplitude, columns)
