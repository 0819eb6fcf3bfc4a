"""A recording as MNE's Raw, and back."""

import math
from typing import TYPE_CHECKING

import numpy as np

from kr.errors import Refusal, listing
from kr.values.annotations import name_of, span_of
from kr.values.design import natural
from kr.values.parts import CHROMOPHORES, BadSpan, Channel, Doubt, Event, Montage, Position, RecordingParts

if TYPE_CHECKING:
    from mne import Annotations
    from mne.io import BaseRaw

_MNE_TYPES = {"intensity": ("fnirs_cw_amplitude",), "optical_density": ("fnirs_od",), "haemoglobin": CHROMOPHORES}
_MICRO = 1e6
_FIDUCIALS = {"lpa": "LPA", "nasion": "Nasion", "rpa": "RPA"}
_FRAMES = {"head": "CapTrak", "mni_tal": "MNI305"}  # by their names in BIDS


def to_raw(recording: RecordingParts) -> "BaseRaw":
    import mne

    haemoglobin = recording.quantity == "haemoglobin"
    series_names, places = {}, []
    for channel in recording.channels:
        labels = CHROMOPHORES if haemoglobin else [f"{nm:.0f}" for nm in channel.nominal or channel.wavelengths]
        series_names[channel.name] = [f"{channel.name} {label}" for label in labels]
        ends = np.full((2, 3), np.nan) if "distance" in recording.doubts else _ends_mm(channel) / 1000
        for wavelength in (np.nan, np.nan) if haemoglobin else channel.wavelengths:
            places.append([*ends.mean(axis=0), *ends.ravel(), wavelength])
    names = [name for series in series_names.values() for name in series]
    types = np.resize(_MNE_TYPES[recording.quantity], len(names)).tolist() + ["misc"] * len(recording.aux_names)
    info = mne.create_info([*names, *recording.aux_names], recording.sampling_rate, types)
    for described, place in zip(info["chs"], places, strict=False):
        described["loc"][:10] = place
    info["bads"] = [name for channel, series in series_names.items() if channel in recording.flagged for name in series]
    samples = recording.data.shape[-1]
    data = np.vstack([recording.data.reshape(-1, samples), recording.aux.reshape(-1, samples)])
    data[: len(names)] /= _MICRO if haemoglobin else 1
    raw = mne.io.RawArray(data, info, verbose="error")
    return raw.set_annotations(_annotations(recording, series_names), verbose="error")


def _ends_mm(channel: Channel) -> np.ndarray:
    """MNE knows a distance only from positions, so they are stretched about their middle to a corrected one."""
    if not channel.source_position or not channel.detector_position:
        return np.full((2, 3), np.nan)
    ends = np.array([channel.source_position, channel.detector_position])
    measured = math.dist(*ends)
    if not measured or not channel.distance_mm or math.isclose(measured, channel.distance_mm):
        return ends
    return ends.mean(axis=0) + (ends - ends.mean(axis=0)) * channel.distance_mm / measured


def _annotations(recording: RecordingParts, series_names: dict[str, list[str]]) -> "Annotations":
    import mne

    rows: list[tuple[float, float, str, list[str]]] = [
        (event.onset_s, event.duration_s, ("BAD_" if event.rejected else "") + (event.condition or event.marker), [])
        for event in recording.events
    ] + [
        (span.start_s, span.stop_s - span.start_s, name_of(span), series_names.get(span.channel or "", []))
        for span in recording.bad_spans
    ]
    onsets, durations, descriptions, channels = ([row[column] for row in rows] for column in range(4))
    return mne.Annotations(onsets, durations, descriptions, ch_names=channels)


def from_raw(raw: "BaseRaw") -> RecordingParts:
    from mne.io import BaseRaw

    if not isinstance(raw, BaseRaw):
        cause = f"A recording is continuous, so it is made from MNE's Raw, and this is {type(raw).__name__}."
        raise Refusal(f"{cause} Give the Raw that it came from; to read a file, use Project().read(path).")
    types = raw.get_channel_types()
    quantity = next((name for name, needed in _MNE_TYPES.items() if set(needed) <= set(types)), None)
    if quantity is None:
        raise Refusal("This Raw has no channels of intensity, of optical density, or of both HbO and HbR.")
    pairs: dict[str, list[int]] = {}
    for index in sorted(range(len(types)), key=lambda index: natural(raw.ch_names[index])):
        if types[index] in _MNE_TYPES[quantity]:
            pairs.setdefault(_pair(raw.ch_names[index]), []).append(index)
    if len(set(map(len, pairs.values()))) > 1 or not all("_" in name for name in pairs):
        raise Refusal("Each channel of this Raw needs the same components, named like 'S1_D1 760' or 'S1_D1 hbo'.")
    channels = tuple(_channel(raw, name, picks, quantity) for name, picks in pairs.items())
    data = raw.get_data([index for picks in pairs.values() for index in picks])
    data *= _MICRO if quantity == "haemoglobin" else 1
    aux = [index for index, kind in enumerate(types) if kind in ("misc", "stim")]
    events, bad_spans = _events_and_spans(raw, set(pairs))
    unplaced = [channel.name for channel in channels if not channel.distance_mm]
    doubts = {"distance": Doubt(f"The Raw has no positions for {listing(unplaced, 4)}.")} if unplaced else {}
    if filters := filters_of(raw):
        doubts["filter"] = Doubt(f"MNE filtered it: {listing(f'{name} {hz:g} Hz' for name, hz in filters.items())}.")
    return RecordingParts(
        data=data.reshape(len(channels), -1, data.shape[-1]),
        quantity=quantity,
        sampling_rate=float(raw.info["sfreq"]),
        channels=channels,
        events=tuple(events),
        aux=raw.get_data(aux) if aux else np.empty((0, 0)),
        aux_names=tuple(raw.ch_names[index] for index in aux),
        doubts=doubts,
        flagged={_pair(name): "MNE marks it as bad." for name in raw.info["bads"] if _pair(name) in pairs},
        bad_spans=tuple(bad_spans),
        montage=_montage(raw),
    )


def filters_of(raw: "BaseRaw") -> dict[str, float]:
    """The edges, `highpass` and `lowpass`, of the filters that MNE has applied."""
    is_applied = {"highpass": raw.info["highpass"] > 0, "lowpass": raw.info["lowpass"] <= 0.49 * raw.info["sfreq"]}
    return {name: float(raw.info[name]) for name in is_applied if is_applied[name]}


def _pair(series_name: str) -> str:
    """S1_D1 of "S1_D1 760". The name is all that MNE keeps of a series' optodes."""
    return series_name.rpartition(" ")[0]


def _events_and_spans(raw: "BaseRaw", channels: set[str]) -> tuple[list[Event], list[BadSpan]]:
    events, bad_spans = [], []
    for annotation in raw.annotations:
        onset_s = float(annotation["onset"] - raw.first_time)
        event = Event(onset_s, float(annotation["duration"]), str(annotation["description"]))
        if not event.marker.upper().startswith(("BAD", "EDGE")):
            events.append(event)
        elif named := annotation.get("ch_names"):
            bad_spans += [span_of(event, name) for name in dict.fromkeys(map(_pair, named)) if name in channels]
        else:
            bad_spans.append(span_of(event))
    return events, bad_spans


def _montage(raw: "BaseRaw") -> Montage:
    from mne.channels import DigMontage

    if not raw.info["dig"]:
        return Montage()
    points = DigMontage(dig=[point for point in raw.info["dig"] if point["kind"] == 1]).get_positions()  # fiducials
    placed = {name: _position(points[key]) for key, name in _FIDUCIALS.items() if points[key] is not None}
    # MNE calls every digitisation the head's, and only its channels say that their frame is unknown.
    has_frame = any(described["coord_frame"] for described in raw.info["chs"])
    frame = _FRAMES.get(points["coord_frame"]) if has_frame else None
    return Montage(frame, {name: place for name, place in placed.items() if place})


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
