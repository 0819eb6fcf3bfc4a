"""One recording: its series, channels and events."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kr.errors import Refusal

if TYPE_CHECKING:
    from mne.io import BaseRaw

CHROMOPHORES = ("hbo", "hbr")
MICROMOLAR = "µM"
BASIC_TOPICS = ("block", "time", "unit")  # a doubt about one of these spoils every step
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
    """One trial. `onset_s` counts from the first sample; a duration of 0 is an instant.

    Readers fill the fields up to `rejected`. The study gives `trial`, `condition` and `role`.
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

    def excluded(self) -> "Event":
        """An excluded trial still evokes a response, so it is modelled, as nuisance."""
        return replace(self, condition=f"{self.condition} (excluded)", role="nuisance")


@dataclass(frozen=True, eq=False)
class Recording:
    """`data` is channel × component × time; a component is a wavelength or, for haemoglobin, HbO then HbR in µM.

    `aux` is one row for each of `aux_names`, on the same clock. `repairs` lists what reading mended. `doubts` maps
    a topic, such as "distance", to what would have to be guessed about it; a step that depends on it calls `require`.
    `flagged` names the channels that the files mark as bad, each with the reason. `shortest_excluded_mm` is the
    least distance among the channels that `without` removed.
    """

    data: np.ndarray
    quantity: str
    sampling_rate: float
    channels: tuple[Channel, ...]
    events: tuple[Event, ...] = ()
    aux: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    aux_names: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    doubts: dict[str, str] = field(default_factory=dict)
    flagged: dict[str, str] = field(default_factory=dict)
    shortest_excluded_mm: float | None = None

    @classmethod
    def from_mne(cls, raw: "BaseRaw") -> "Recording":
        """The fNIRS channels of an MNE recording, with its annotations as events and its `misc` channels as aux."""
        from kr.values.mne_raw import from_raw

        return from_raw(raw)

    def to_mne(self) -> "BaseRaw":
        """An MNE recording, in MNE's units: metres and mol/L."""
        from kr.values.mne_raw import to_raw

        return to_raw(self)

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
        return sorted({each for channel in self.channels for each in channel.nominal or channel.wavelengths})

    @property
    def series(self) -> np.ndarray:
        """`data` with one row for each channel and component."""
        return self.data.reshape(-1, self.samples)

    @property
    def conditions(self) -> list[str]:
        """The conditions to report, in order of first occurrence."""
        return list(dict.fromkeys(event.condition for event in self.events if event.role == "interest"))

    def require(self, *topics: str) -> None:
        for topic in topics:
            if topic in self.doubts:
                raise Refusal(self.doubts[topic])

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
        gone = [each.distance_mm for each in self.channels if each.name in names] + [self.shortest_excluded_mm]
        return replace(
            self,
            data=self.data[kept],
            channels=tuple(self.channels[index] for index in kept),
            shortest_excluded_mm=min((each for each in gone if each is not None), default=None),
        )

    def header(self) -> dict[str, Any]:
        """Everything but the arrays, as plain data."""
        plain = {key: value for key, value in vars(self).items() if not isinstance(value, np.ndarray)}
        return plain | {
            "channels": [vars(channel) for channel in self.channels],
            "events": [vars(event) for event in self.events],
        }

    @classmethod
    def from_header(cls, header: dict[str, Any], data: np.ndarray, aux: np.ndarray) -> "Recording":
        def tupled(plain: dict[str, Any]) -> dict[str, Any]:
            return {key: tuple(value) if isinstance(value, list) else value for key, value in plain.items()}

        parts: dict[str, Any] = tupled(header) | {
            "channels": tuple(Channel(**tupled(channel)) for channel in header["channels"]),
            "events": tuple(Event(**event) for event in header["events"]),
        }
        return cls(data=data, aux=aux, **parts)
