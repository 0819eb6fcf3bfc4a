"""One recording: its series, channels and events, and the same as MNE's Raw."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kr.errors import Refusal, listing
from kr.values.design import natural

if TYPE_CHECKING:
    from mne.io import BaseRaw

CHROMOPHORES = ("hbo", "hbr")
MICROMOLAR = "µM"
BASIC_TOPICS = ("block", "time", "unit")  # a doubt about one of these spoils every step
Position = tuple[float, float, float]
_MNE_TYPES = {"intensity": ("fnirs_cw_amplitude",), "optical_density": ("fnirs_od",), "haemoglobin": CHROMOPHORES}
_MICRO = 1e6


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

    @property
    def has_duration(self) -> bool:
        return self.duration_s > 0 or self.instant

    def excluded(self) -> "Event":
        """An excluded trial still evokes a response, so it is modelled, as nuisance."""
        return replace(self, condition=f"{self.condition} (excluded)", role="nuisance", is_excluded=True)


@dataclass(frozen=True)
class BadSpan:
    """A stretch that must not be used, in seconds from the first sample. With no `channel`, it spoils them all.

    `rule` says who marked it, as in an exclusion: "file" or "study".
    """

    start_s: float
    stop_s: float
    reason: str
    rule: str = "file"
    channel: str | None = None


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
    bad_spans: tuple[BadSpan, ...] = ()

    @classmethod
    def from_mne(cls, raw: "BaseRaw") -> "Recording":
        """The fNIRS channels of an MNE recording, with its annotations as events and its `misc` channels as aux."""
        return _from_raw(raw)

    def to_mne(self) -> "BaseRaw":
        """An MNE recording, in MNE's units: metres and mol/L."""
        return _to_raw(self)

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
            rows = [span.channel in (None, name) for name in self.names]
            usable[np.ix_(rows, (times >= span.start_s) & (times <= span.stop_s))] = False
        return usable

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
        gone = [channel.distance_mm for channel in self.channels if channel.name in names] + [self.shortest_excluded_mm]
        return replace(
            self,
            data=self.data[kept],
            channels=tuple(self.channels[index] for index in kept),
            shortest_excluded_mm=min((distance for distance in gone if distance is not None), default=None),
        )

    def header(self) -> dict[str, Any]:
        """Everything but the arrays, as plain data."""
        plain = {key: value for key, value in vars(self).items() if not isinstance(value, np.ndarray)}
        return plain | {
            "channels": [vars(channel) for channel in self.channels],
            "events": [vars(event) for event in self.events],
            "bad_spans": [vars(span) for span in self.bad_spans],
        }

    @classmethod
    def from_header(cls, header: dict[str, Any], data: np.ndarray, aux: np.ndarray) -> "Recording":
        def tupled(plain: dict[str, Any]) -> dict[str, Any]:
            return {key: tuple(value) if isinstance(value, list) else value for key, value in plain.items()}

        parts: dict[str, Any] = tupled(header) | {
            "channels": tuple(Channel(**tupled(channel)) for channel in header["channels"]),
            "events": tuple(Event(**event) for event in header["events"]),
            "bad_spans": tuple(BadSpan(**span) for span in header["bad_spans"]),
        }
        return cls(data=data, aux=aux, **parts)


def _to_raw(recording: Recording) -> "BaseRaw":
    import mne

    recording.require(*BASIC_TOPICS)
    haemoglobin = recording.quantity == "haemoglobin"
    names, places = [], []
    for channel in recording.channels:
        labels = CHROMOPHORES if haemoglobin else [f"{nm:.0f}" for nm in channel.nominal or channel.wavelengths]
        names += [f"{channel.name} {label}" for label in labels]
        ends = np.full((2, 3), np.nan)
        if channel.source_position and channel.detector_position and "distance" not in recording.doubts:
            ends = np.array([channel.source_position, channel.detector_position]) / 1000
        for wavelength in (np.nan, np.nan) if haemoglobin else channel.wavelengths:
            places.append([*ends.mean(axis=0), *ends.ravel(), wavelength])
    types = np.resize(_MNE_TYPES[recording.quantity], len(names)).tolist() + ["misc"] * len(recording.aux_names)
    info = mne.create_info([*names, *recording.aux_names], recording.sampling_rate, types)
    for described, place in zip(info["chs"], places, strict=False):
        described["loc"][:10] = place
    info["bads"] = [name for name in names if name.rpartition(" ")[0] in recording.flagged]
    data = np.vstack([recording.series, recording.aux.reshape(-1, recording.samples)])
    data[: len(names)] /= _MICRO if haemoglobin else 1
    raw = mne.io.RawArray(data, info, verbose="error")
    events = recording.events
    labels = [("BAD_" if event.rejected else "") + (event.condition or event.marker) for event in events]
    annotations = mne.Annotations([event.onset_s for event in events], [event.duration_s for event in events], labels)
    return raw.set_annotations(annotations, verbose="error")


def _from_raw(raw: "BaseRaw") -> Recording:
    types = raw.get_channel_types()
    quantity = next((name for name, needed in _MNE_TYPES.items() if set(needed) <= set(types)), None)
    if quantity is None:
        raise Refusal("This Raw has no channels of intensity, of optical density, or of both HbO and HbR.")
    pairs: dict[str, list[int]] = {}
    for index in sorted(range(len(types)), key=lambda index: natural(raw.ch_names[index])):
        if types[index] in _MNE_TYPES[quantity]:
            pairs.setdefault(raw.ch_names[index].rpartition(" ")[0], []).append(index)
    if len(set(map(len, pairs.values()))) > 1 or not all("_" in name for name in pairs):
        raise Refusal("Each channel of this Raw needs the same components, named like 'S1_D1 760' or 'S1_D1 hbo'.")
    channels = tuple(_channel(raw, name, picks, quantity) for name, picks in pairs.items())
    data = raw.get_data([index for picks in pairs.values() for index in picks])
    data *= _MICRO if quantity == "haemoglobin" else 1
    aux = [index for index, kind in enumerate(types) if kind == "misc"]
    spans = [
        annotation for annotation in raw.annotations if annotation["description"].upper().startswith(("BAD", "EDGE"))
    ]
    events = [
        Event(
            float(annotation["onset"] - raw.first_time), float(annotation["duration"]), str(annotation["description"])
        )
        for annotation in raw.annotations
        if not annotation["description"].upper().startswith(("BAD", "EDGE"))
    ]
    unplaced = [channel.name for channel in channels if not channel.distance_mm]
    return Recording(
        data=data.reshape(len(channels), -1, data.shape[-1]),
        quantity=quantity,
        sampling_rate=float(raw.info["sfreq"]),
        channels=channels,
        events=tuple(events),
        aux=raw.get_data(aux) if aux else np.empty((0, 0)),
        aux_names=tuple(raw.ch_names[index] for index in aux),
        repairs=(f"{len(spans)} annotations of bad stretches are not events, and were left out.",) if spans else (),
        doubts={"distance": f"The Raw has no positions for {listing(unplaced, 4)}."} if unplaced else {},
        flagged={name.rpartition(" ")[0]: "MNE marks it as bad." for name in raw.info["bads"]},
    )


def _position(metres: np.ndarray) -> Position | None:
    x, y, z = (metres * 1000).tolist()
    return (x, y, z) if np.isfinite(metres).all() else None


def _channel(raw: "BaseRaw", name: str, picks: list[int], quantity: str) -> Channel:
    places = [raw.info["chs"][index]["loc"] for index in picks]
    source, _, detector = name.rpartition("_")
    start, end = _position(places[0][3:6]), _position(places[0][6:9])
    distance = math.dist(start, end) if start and end else None
    if quantity == "haemoglobin":
        return Channel(name, source, detector, (), start, end, distance)
    labels = [raw.ch_names[index].rpartition(" ")[2] for index in picks]
    nominal = tuple(float(label) if label.isdecimal() else 0.0 for label in labels)
    actual = tuple(float(place[9]) if place[9] > 0 else named for place, named in zip(places, nominal, strict=True))
    return Channel(name, source, detector, actual, start, end, distance, () if actual == nominal else nominal)
