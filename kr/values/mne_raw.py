"""Converts between a Recording and MNE's Raw."""

import math

import mne
import numpy as np

from kr.errors import Refusal, listing
from kr.values.design import natural
from kr.values.recording import BASIC_TOPICS, CHROMOPHORES, Channel, Event, Position, Recording

_TYPES = {"intensity": ("fnirs_cw_amplitude",), "optical_density": ("fnirs_od",), "haemoglobin": CHROMOPHORES}
_MICRO = 1e6


def to_raw(recording: Recording) -> mne.io.BaseRaw:
    recording.require(*BASIC_TOPICS)
    haemoglobin = recording.quantity == "haemoglobin"
    names, places = [], []
    for channel in recording.channels:
        labels = CHROMOPHORES if haemoglobin else [f"{each:.0f}" for each in channel.nominal or channel.wavelengths]
        names += [f"{channel.name} {label}" for label in labels]
        ends = np.full((2, 3), np.nan)
        if channel.source_position and channel.detector_position and "distance" not in recording.doubts:
            ends = np.array([channel.source_position, channel.detector_position]) / 1000
        for wavelength in (np.nan, np.nan) if haemoglobin else channel.wavelengths:
            places.append([*ends.mean(axis=0), *ends.ravel(), wavelength])
    types = np.resize(_TYPES[recording.quantity], len(names)).tolist() + ["misc"] * len(recording.aux_names)
    info = mne.create_info([*names, *recording.aux_names], recording.sampling_rate, types)
    for described, place in zip(info["chs"], places, strict=False):
        described["loc"][:10] = place
    info["bads"] = [name for name in names if name.rpartition(" ")[0] in recording.flagged]
    data = np.vstack([recording.series, recording.aux.reshape(-1, recording.samples)])
    data[: len(names)] /= _MICRO if haemoglobin else 1
    raw = mne.io.RawArray(data, info, verbose="error")
    events = recording.events
    labels = [("BAD_" if event.rejected else "") + (event.condition or event.marker) for event in events]
    annotations = mne.Annotations([each.onset_s for each in events], [each.duration_s for each in events], labels)
    return raw.set_annotations(annotations, verbose="error")


def from_raw(raw: mne.io.BaseRaw) -> Recording:
    types = raw.get_channel_types()
    quantity = next((name for name, own in _TYPES.items() if set(own) <= set(types)), None)
    if quantity is None:
        raise Refusal("This Raw has no channels of intensity, of optical density, or of both HbO and HbR.")
    pairs: dict[str, list[int]] = {}
    for index in sorted(range(len(types)), key=lambda index: natural(raw.ch_names[index])):
        if types[index] in _TYPES[quantity]:
            pairs.setdefault(raw.ch_names[index].rpartition(" ")[0], []).append(index)
    if len(set(map(len, pairs.values()))) > 1 or not all("_" in name for name in pairs):
        raise Refusal("Each channel of this Raw needs the same components, named like 'S1_D1 760' or 'S1_D1 hbo'.")
    channels = tuple(_channel(raw, name, picks, quantity) for name, picks in pairs.items())
    data = raw.get_data([index for picks in pairs.values() for index in picks])
    data *= _MICRO if quantity == "haemoglobin" else 1
    aux = [index for index, kind in enumerate(types) if kind == "misc"]
    spans = [each for each in raw.annotations if each["description"].upper().startswith(("BAD", "EDGE"))]
    events = [
        Event(float(each["onset"] - raw.first_time), float(each["duration"]), str(each["description"]))
        for each in raw.annotations
        if not each["description"].upper().startswith(("BAD", "EDGE"))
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


def _channel(raw: mne.io.BaseRaw, name: str, picks: list[int], quantity: str) -> Channel:
    places = [raw.info["chs"][index]["loc"] for index in picks]
    source, _, detector = name.rpartition("_")
    start, end = _position(places[0][3:6]), _position(places[0][6:9])
    distance = math.dist(start, end) if start and end else None
    if quantity == "haemoglobin":
        return Channel(name, source, detector, (), start, end, distance)
    labels = [raw.ch_names[index].rpartition(" ")[2] for index in picks]
    nominal = tuple(float(label) if label.isdecimal() else 0.0 for label in labels)
    actual = tuple(float(place[9]) if place[9] > 0 else own for place, own in zip(places, nominal, strict=True))
    return Channel(name, source, detector, actual, start, end, distance, () if actual == nominal else nominal)
