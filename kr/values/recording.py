"""One recording: its series, channels and events."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kr.errors import Refusal
from kr.values.mne_raw import from_raw, to_raw
from kr.values.parts import (
    BASIC_TOPICS,
    CHROMOPHORES,
    MICROMOLAR,
    BadSpan,
    Channel,
    Doubt,
    Event,
    Montage,
    Position,
    RecordingParts,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from mne.io import BaseRaw

__all__ = [
    "BASIC_TOPICS",
    "CHROMOPHORES",
    "MICROMOLAR",
    "BadSpan",
    "Channel",
    "Doubt",
    "Event",
    "Montage",
    "Position",
    "Recording",
]


@dataclass(frozen=True, eq=False)
class Recording(RecordingParts):
    """`data` is channel × component × time; a component is a wavelength or, for haemoglobin, HbO then HbR in µM.

    `aux` is one row for each of `aux_names`, on the same clock. `repairs` lists what reading mended. `doubts` maps
    a topic, such as "distance", to what would have to be guessed about it; a step that depends on it calls `require`.
    `flagged` names the channels that the files mark as bad, each with the reason. `excluded_mm` has the
    distance of each channel that `without` removed. `bad_spans` are the stretches that must not be used.
    `untimed` has the marker of each event that the files give no onset.
    `montage` is what the files say of the probe's place on the head; it describes the study, and reaches no step.
    """

    @classmethod
    def from_mne(cls, raw: "BaseRaw") -> "Recording":
        """The fNIRS channels of an MNE recording, with its bad channels, and its `misc` channels as aux.

        Annotations that start with BAD or EDGE become bad spans, and the others events.
        """
        return cls(**vars(from_raw(raw)))

    def to_mne(self) -> "BaseRaw":
        """An MNE recording, in MNE's units: metres and mol/L."""
        self.require(*BASIC_TOPICS)
        return to_raw(self)

    def save(self, path: str | Path, participant: str = "unknown") -> None:
        """Write a SNIRF file that keeps the events, bad channels, bad spans, distances and landmarks.

        `participant` is all that the file says of the person.
        """
        from kr.values.snirf_file import write

        self.require(*BASIC_TOPICS)
        write(self, Path(path), participant)

    def plot(self, channels: Sequence[str] | None = None, start_s: float = 0, stop_s: float | None = None) -> "Figure":
        """A matplotlib figure of these `channels`, or of all, with the events and bad spans."""
        from kr.values.plotting import plot

        return plot(self, [channels] if isinstance(channels, str) else channels, start_s, stop_s)

    @property
    def samples(self) -> int:
        return self.data.shape[-1]

    @property
    def duration_s(self) -> float:
        return self.samples / self.sampling_rate

    @property
    def times(self) -> np.ndarray:
        return np.arange(self.samples) / self.sampling_rate

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    @property
    def wavelengths(self) -> list[float]:
        return sorted({nm for channel in self.channels for nm in channel.nominal or channel.wavelengths})

    @property
    def series(self) -> np.ndarray:
        """`data` with one row for each channel and component."""
        return self.data.reshape(-1, self.samples)

    @property
    def conditions(self) -> list[str]:
        """The conditions to report, in order of first occurrence."""
        return list(dict.fromkeys(event.condition for event in self.events if event.role == "interest"))

    def usable(self) -> np.ndarray:
        """Channel × time: whether a sample lies outside every bad span."""
        usable, times = np.ones((len(self.channels), self.samples), dtype=bool), self.times
        for span in self.bad_spans:
            rows = np.array([span.channel in (None, name) for name in self.names], dtype=bool)
            usable[np.ix_(rows, span.covers(times))] = False
        return usable

    def require(self, *topics: str) -> None:
        for topic in topics:
            if topic in self.doubts:
                raise Refusal(str(self.doubts[topic]))

    def distances_mm(self) -> np.ndarray:
        self.require("distance")
        return np.array([channel.distance_mm for channel in self.channels], dtype=float)

    def is_short(self, short_mm: float) -> np.ndarray:
        # The margin keeps a channel of exactly that length long, in whichever unit its positions were saved.
        return self.distances_mm() < short_mm - 1e-4

    def with_data(self, data: np.ndarray, quantity: str | None = None) -> "Recording":
        data = data if data.ndim == 3 else data.reshape(len(self.channels), -1, data.shape[-1])
        return replace(self, data=data, quantity=quantity or self.quantity)

    def without(self, names: Collection[str]) -> "Recording":
        """Excluded channels are removed, so that no later step can use one by mistake."""
        kept = [index for index, channel in enumerate(self.channels) if channel.name not in names]
        if len(kept) == len(self.channels):
            return self
        gone = [channel.distance_mm for channel in self.channels if channel.name in names]
        return replace(
            self,
            data=self.data[kept],
            bad_spans=tuple(span for span in self.bad_spans if span.channel is None or span.channel not in names),
            channels=tuple(self.channels[index] for index in kept),
            excluded_mm=(*self.excluded_mm, *gone),
        )

    def header(self) -> dict[str, Any]:
        """Everything but the arrays, as plain data. What most recordings lack is there only if it has it."""
        plain = {key: value for key, value in vars(self).items() if not isinstance(value, np.ndarray)}
        plain |= {
            "channels": [vars(channel) for channel in self.channels],
            "events": [vars(event) for event in self.events],
            "doubts": {topic: vars(doubt) for topic, doubt in self.doubts.items()},
            "bad_spans": [vars(span) for span in self.bad_spans],
            "montage": vars(self.montage) if self.montage != Montage() else None,
        }
        return {key: value for key, value in plain.items() if value or key not in ("bad_spans", "untimed", "montage")}

    @classmethod
    def from_header(cls, header: dict[str, Any], data: np.ndarray, aux: np.ndarray) -> "Recording":
        def tupled(plain: dict[str, Any]) -> dict[str, Any]:
            return {key: tuple(value) if isinstance(value, list) else value for key, value in plain.items()}

        montage = Montage(**header.get("montage", {}))
        parts: dict[str, Any] = tupled(header) | {
            "channels": tuple(Channel(**tupled(channel)) for channel in header["channels"]),
            "events": tuple(Event(**event) for event in header["events"]),
            "bad_spans": tuple(BadSpan(**span) for span in header.get("bad_spans", ())),
            "doubts": {topic: Doubt(**doubt) for topic, doubt in header["doubts"].items()},
            "montage": replace(montage, landmarks=tupled(montage.landmarks)),
        }
        return cls(data=data, aux=aux, **parts)
