"""What a format's reader is given, and what it gives back."""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kr.errors import Refusal
from kr.readers.limits import MAX_TEXT_BYTES, check_limit
from kr.readers.memo import Memo
from kr.values.recording import BadSpan, Doubt, Event, Position


@dataclass
class Request:
    """`files` are by role. What a reader enters into `opened` stays open until the samples have been copied."""

    files: dict[str, Path]
    corrections: dict[str, Any]
    opened: ExitStack
    memo: Memo

    def lines(self, role: str = "signal") -> list[str]:
        """A device's text file. Only its ASCII matters, and any byte is valid Latin-1."""
        if role not in self.files:
            return []
        check_limit(MAX_TEXT_BYTES, self.files[role].stat().st_size, "bytes")
        return self.files[role].read_text("latin-1").removeprefix("ï»¿").split("\n")


class Column(NamedTuple):
    """Optodes count from 1. A component is a wavelength in nm (0 if unknown), or 0 for HbO and 1 for HbR."""

    source: int
    detector: int
    component: float


@dataclass
class Optodes:
    """Positions are optode × 3, in the file's unit. Without labels, optodes are named by `prefix` and number.

    `sites` are their places on the cap, such as FC3.
    """

    prefix: str
    positions: np.ndarray | None = None
    labels: list[str] | None = None
    sites: list[str] = field(default_factory=list)

    def label(self, number: int) -> str:
        if number < 1 or (self.labels and number > len(self.labels)):
            raise Refusal(f"A channel uses optode {self.prefix}{number}, which the probe does not have.")
        return self.labels[number - 1] if self.labels else f"{self.prefix}{number}"

    def position(self, number: int, scale: float) -> Position | None:
        if self.positions is None or number > len(self.positions):
            return None
        x, y, z = self.positions[number - 1].tolist()
        return (x * scale, y * scale, z * scale) if math.isfinite(x + y + z) else None


class Pulse(NamedTuple):
    onset_s: float
    duration_s: float
    code: float


class Aux(NamedTuple):
    name: str
    times: np.ndarray
    values: np.ndarray


@dataclass
class Contents:
    """A file as read. `values` is time × column: an array, or a dataset that is read a block at a time.

    Onsets, bad spans and aux times are on the clock of `times`, in seconds. A column that is None is not used. `offset`
    is added to each row, and `saturated`, if given, is shaped like `values`. `flagged`, `distances_mm` and
    `channel_spans` are by optode numbers; a distance there wins over the positions. `short_pairs` are the device's own
    short channels, which a study's one `distance_mm` leaves alone. `landmarks` are in the unit and frame of the optodes'
    positions, so whoever replaces those replaces them and `coordinate_system` too.
    """

    values: Any
    times: np.ndarray
    columns: list[Column | None]
    quantity: str = "intensity"
    sources: Optodes = field(default_factory=lambda: Optodes("S"))
    detectors: Optodes = field(default_factory=lambda: Optodes("D"))
    length_unit: str | None = None
    events: list[Event] = field(default_factory=list)
    haemoglobin_unit: str | None = None
    aux: list[Aux] = field(default_factory=list)
    offset: np.ndarray | None = None
    saturated: Any = None
    actual_wavelengths: dict[Column, float] = field(default_factory=dict)
    distances_mm: dict[tuple[int, int], float] = field(default_factory=dict)
    flagged: dict[tuple[int, int], str] = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)
    doubts: dict[str, Doubt] = field(default_factory=dict)
    bad_spans: list[BadSpan] = field(default_factory=list)
    channel_spans: dict[tuple[int, int], list[BadSpan]] = field(default_factory=dict)
    untimed: list[str] = field(default_factory=list)
    short_pairs: set[tuple[int, int]] = field(default_factory=set)
    landmarks: dict[str, Position] = field(default_factory=dict)
    coordinate_system: str | None = None


def correction(line: str) -> str:
    """The advice to put `line` under the study's `corrections`, as part of a sentence."""
    return f"add `corrections: {{{line}}}` to the study"


def positions(array: Any, needed: int, repairs: list[str]) -> np.ndarray | None:
    """Optode × 3, from 2-D or 3-D positions of at least `needed` optodes."""
    array = np.atleast_2d(np.asarray(array, dtype=float))
    if not array.size:
        return None
    rows, columns = array.shape
    if rows in (2, 3) and (columns not in (2, 3) or rows < needed <= columns):
        repairs.append("Optode positions were stored as one column each; they were transposed.")
        array = array.T
    if array.shape[1] not in (2, 3):
        raise Refusal(f"Optode positions must have 2 or 3 columns, and have {array.shape[1]}.")
    return np.pad(array, ((0, 0), (0, 3 - array.shape[1])))


def optode_counts(columns: Iterable[Column | None]) -> tuple[int, int]:
    used = [column for column in columns if column]
    return max((column.source for column in used), default=0), max((column.detector for column in used), default=0)


def number_rows(lines: list[str], repairs: list[str]) -> np.ndarray:
    """An array from lines of numbers that are separated by blanks, with a decimal point or comma."""
    lines = [line.replace(",", ".") for line in lines if line.strip()]
    if len(lines) < 2:
        raise Refusal("It holds no data.")
    if len(lines[-1].split()) < len(lines[0].split()):
        repairs.append("The last row is cut short, and was left out.")
        lines.pop()
    return np.loadtxt(lines, ndmin=2)


def marked_events(codes: np.ndarray, times: np.ndarray) -> list[Event]:
    """An event for each of a trigger line's pulses, with its code as the marker."""
    return [Event(onset_s, duration_s, f"{code:.15g}") for onset_s, duration_s, code in trigger_pulses(codes, times)]


def marked_spans(marked: np.ndarray, times: np.ndarray, reason: str) -> list[BadSpan]:
    """A bad span for each run of samples that are `marked`."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [BadSpan(float(times[start]), float(times[stop - 1]), reason) for start, stop in edges]


def named_landmarks(names: Iterable[str], places: Iterable[np.ndarray]) -> dict[str, Position]:
    """Those that have both a name and a place. A place in 2-D has z = 0."""
    landmarks = {}
    for name, place in zip(names, places, strict=False):
        x, y, z = np.append(place, 0.0)[:3].tolist()
        if name and math.isfinite(x + y + z):
            landmarks[name] = (x, y, z)
    return landmarks


def trigger_pulses(codes: np.ndarray, times: np.ndarray) -> list[Pulse]:
    """Each stretch in which a trigger line holds one code other than 0. One sample is an instant."""
    starts = np.flatnonzero(np.diff(codes, prepend=np.nan))
    step = float(times[-1] - times[0]) / max(len(times) - 1, 1)
    return [
        Pulse(float(times[start]), samples * step if samples > 1 else 0.0, float(codes[start]))
        for start, samples in zip(starts.tolist(), np.diff(starts, append=len(codes)).tolist(), strict=True)
        if codes[start] and np.isfinite(codes[start])
    ]
