"""What a recording is made of: its channels, events, bad spans and montage, and the doubts about its files."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

CHROMOPHORES = ("hbo", "hbr")
WITH_TOTAL = (*CHROMOPHORES, "hbt")  # a signal holds the first two; a step adds their sum on request
MICROMOLAR = "µM"
CORRELATION = "r"  # the unit of an estimate that is a correlation
BASIC_TOPICS = ("block", "time", "unit", "field", "events")  # a doubt about one of these spoils every step
Position = tuple[float, float, float]


@dataclass(frozen=True)
class Channel:
    """A source-detector pair. Positions are in millimetres, wavelengths in nanometres.

    Where a device measures each laser's own wavelength, `wavelengths` has those, and `nominal` the common ones.
    """

    name: str
    source: str
    detector: str
    wavelengths: tuple[float, ...]
    source_position: Position | None = None
    detector_position: Position | None = None
    distance_mm: float | None = None
    nominal: tuple[float, ...] = ()


@dataclass(frozen=True)
class Event:
    """One trial. `onset_s` counts from the first sample.

    Signal files write a duration of 0 where they know none, so a 0 counts only with `instant`: where a table of events
    or the study states it. Readers fill the fields up to `rejected`. The study gives `trial`, `condition` and `role`.
    `trial` counts all of the recording's events, and `trial_in_condition` those of one condition. `lost_from` is the
    reported condition for which an excluded trial would have counted.
    """

    onset_s: float
    duration_s: float
    marker: str
    amplitude: float = 1.0
    columns: dict[str, Any] = field(default_factory=dict)
    rejected: bool = False
    trial: int = 0
    condition: str = ""
    role: str = "interest"
    instant: bool = False
    is_excluded: bool = False
    trial_in_condition: int = 0
    lost_from: str | None = None

    @property
    def has_duration(self) -> bool:
        return self.duration_s > 0 or self.instant

    @property
    def keys(self) -> dict[str, Any]:
        """What tells a reader which trial this is."""
        counted = {"trial_in_condition": self.trial_in_condition} if self.trial_in_condition else {}
        return {"trial": self.trial, "condition": self.condition, **counted, "onset_s": round(float(self.onset_s), 6)}

    def excluded(self) -> "Event":
        """An excluded trial still evokes a response, so it is modelled, as nuisance."""
        lost_from = self.condition if self.role == "interest" else self.lost_from
        condition = f"{self.condition} (excluded)"
        return replace(self, condition=condition, role="nuisance", is_excluded=True, lost_from=lost_from)


@dataclass(frozen=True)
class BadSpan:
    """A stretch that must not be used, in seconds from the first sample. With no `channel`, it spoils them all.

    `rule` says who marked it, as in an exclusion: "file", "study" or "mark".
    """

    start_s: float
    stop_s: float
    reason: str
    rule: str = "file"
    channel: str | None = None

    def covers(self, times: np.ndarray) -> np.ndarray:
        """Both ends count. The margin keeps a sample that lies on an end inside, however its time was rounded."""
        return (times >= self.start_s - 1e-6) & (times <= self.stop_s + 1e-6)

    def within(self, first_s: float, last_s: float) -> "BadSpan | None":
        """The part of it between these times, counted from the first. None if there is no such part."""
        if self.stop_s < first_s - 1e-6 or self.start_s > last_s + 1e-6:
            return None
        start_s, stop_s = (min(max(time, first_s), last_s) - first_s for time in (self.start_s, self.stop_s))
        return replace(self, start_s=start_s, stop_s=stop_s)


@dataclass(frozen=True)
class Doubt:
    """What would have to be guessed about a file, and the entry of the study's `corrections` that would settle it.

    As text: "`cause` `condition`, add `correction` to the study, `remark`."
    """

    cause: str
    correction: dict[str, Any] = field(default_factory=dict)
    condition: str = ""
    remark: str = ""

    def __str__(self) -> str:
        if not self.correction:
            return self.cause
        opening = f"{self.condition}, add" if self.condition else "Add"
        closing = f", {self.remark}." if self.remark else "."
        return f"{self.cause} {opening} `{corrections_line(self.correction)}` to the study{closing}"


def corrections_line(corrections: dict[str, Any]) -> str:
    """The line of a study file that makes these corrections. Values are numbers, plain words, or lists of them."""

    def written(value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(written, value))}]"
        return f"{value:g}" if isinstance(value, float) else str(value)

    return f"corrections: {{{', '.join(f'{key}: {written(value)}' for key, value in corrections.items())}}}"


@dataclass(frozen=True)
class Montage:
    """What the files say of where the probe lies on the head.

    `coordinate_system` and the names of `landmarks` are spelt as in the files. Landmarks are in millimetres, in the
    frame of the optodes' positions. `sites` gives an optode, by its label, the name of its place on the cap: FC3.
    """

    coordinate_system: str | None = None
    landmarks: dict[str, Position] = field(default_factory=dict)
    sites: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class RecordingParts:
    """The fields of a `Recording`, which describes them."""

    data: np.ndarray
    quantity: str
    sampling_rate: float
    channels: tuple[Channel, ...]
    events: tuple[Event, ...] = ()
    aux: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    aux_names: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    doubts: dict[str, Doubt] = field(default_factory=dict)
    flagged: dict[str, str] = field(default_factory=dict)
    excluded_mm: tuple[float | None, ...] = ()
    bad_spans: tuple[BadSpan, ...] = ()
    untimed: tuple[str, ...] = ()
    montage: Montage = field(default_factory=Montage)
