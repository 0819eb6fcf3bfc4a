"""Writes a recording of intensity, optical density or haemoglobin as SNIRF 1.1.

What the format has no field for goes into `metaDataTags`, as JSON under the names in `TAGS`.
"""

import json
import math
import re
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from kr.errors import Refusal
from kr.values.annotations import name_of
from kr.values.parts import Channel, Event, Position, RecordingParts

TAGS = ("krBadChannels", "krChannelBadSpans", "krDistancesMm", "krRejectedTrials", "krInstants")
FILTER_TAG = "krFiltered"
_PROCESSED = 99999
_BLOCK_VALUES = 1 << 20
_MOST_OPTODES = 10_000
_TEXT = h5py.string_dtype()


class _Filler:
    """Writes nested values. A dense probe has 40,000 single ones, for which h5py's usual calls take three times as long."""

    def __init__(self) -> None:
        self._spaces = cache(lambda shape: h5py.h5s.create_simple(shape) if shape else h5py.h5s.create(h5py.h5s.SCALAR))
        self._types = cache(lambda dtype: (h5py.h5t.py_create(dtype, logical=True), h5py.h5t.py_create(dtype)))
        self._of_group = h5py.h5p.create(h5py.h5p.GROUP_CREATE)
        self._of_dataset = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        for properties in (self._of_group, self._of_dataset):
            properties.set_obj_track_times(False)  # so that one recording always gives the same bytes

    def fill(self, group: h5py.h5g.GroupID, values: dict[str, Any]) -> None:
        for name, value in values.items():
            if isinstance(value, dict):
                self.fill(h5py.h5g.create(group, name.encode(), gcpl=self._of_group), value)
                continue
            is_text = isinstance(value, str) or (isinstance(value, list) and isinstance(value[0], str))
            array = np.asarray(value, _TEXT if is_text else "i4" if isinstance(value, int) else "f8", order="C")
            in_file, in_memory = self._types(array.dtype)
            dataset = h5py.h5d.create(group, name.encode(), in_file, self._spaces(array.shape), dcpl=self._of_dataset)
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, array, in_memory)


def _optodes(prefix: str, used: dict[str, Position | None]) -> dict[str, Position | None]:
    """MNE names an optode by its index, so S7 is written seventh, even if no channel uses S6."""
    numbers = [int(label[1:]) for label in used if re.fullmatch(rf"{prefix}[1-9]\d*", label)]
    if len(numbers) < len(used) or max(numbers) > _MOST_OPTODES:
        return used
    return {label: used.get(label) for label in (f"{prefix}{number}" for number in range(1, max(numbers) + 1))}


def _components(recording: RecordingParts, channel: Channel, wavelengths: list[float]) -> list[dict[str, Any]]:
    if recording.quantity == "haemoglobin":
        common = {"wavelengthIndex": 1, "dataType": _PROCESSED, "dataUnit": "M"}
        return [common | {"dataTypeLabel": label} for label in ("HbO", "HbR")]
    kind: dict[str, Any] = {"dataType": 1}
    if recording.quantity == "optical_density":
        kind = {"dataType": _PROCESSED, "dataTypeLabel": "dOD"}
    return [
        kind
        | {"wavelengthIndex": wavelengths.index(nominal) + 1}
        | ({"wavelengthActual": actual} if channel.nominal else {})
        for nominal, actual in zip(channel.nominal or channel.wavelengths, channel.wavelengths, strict=True)
    ]


def _stimulus(marker: str, events: list[Event]) -> dict[str, Any]:
    """SNIRF holds only numbers about a trial."""
    names = [
        name for name in events[0].columns if all(isinstance(event.columns.get(name), int | float) for event in events)
    ]
    rows = [
        [event.onset_s, event.duration_s, event.amplitude, *(event.columns[name] for name in names)] for event in events
    ]
    return {"name": marker, "data": rows} | (
        {"dataLabels": ["Onset", "Duration", "Amplitude", *names]} if names else {}
    )


def _name(event: Event) -> str:
    return event.condition or event.marker


def _stimuli(recording: RecordingParts) -> list[dict[str, Any]]:
    """The trials by name, then the bad spans of all channels, as MNE writes those."""
    trials: dict[str, list[Event]] = {}
    for event in recording.events:
        trials.setdefault(_name(event), []).append(event)
    spans: dict[str, list[Event]] = {}
    for span in (span for span in recording.bad_spans if span.channel is None):
        spans.setdefault(name_of(span), []).append(Event(span.start_s, span.stop_s - span.start_s, name_of(span)))
    return [_stimulus(name, events) for named in (trials, spans) for name, events in sorted(named.items())]


def _own_tags(recording: RecordingParts) -> dict[str, str]:
    """A channel is given by its name, and a trial by its name and onset."""
    values = (
        recording.flagged,
        [[span.start_s, span.stop_s, span.reason, span.channel] for span in recording.bad_spans if span.channel],
        {channel.name: channel.distance_mm for channel in recording.channels if _has_own_distance(channel)},
        [[_name(event), event.onset_s] for event in recording.events if event.rejected],
        [[_name(event), event.onset_s] for event in recording.events if event.instant],
    )
    filtered = {FILTER_TAG: recording.doubts["filter"].cause} if "filter" in recording.doubts else {}
    return {tag: json.dumps(value) for tag, value in zip(TAGS, values, strict=True) if value} | filtered


def _has_own_distance(channel: Channel) -> bool:
    """Whether its distance is known, and is not that of its positions."""
    start, end = channel.source_position, channel.detector_position
    if not channel.distance_mm:
        return False
    return not (start and end and math.isclose(math.dist(start, end), channel.distance_mm))


def _landmarks(recording: RecordingParts) -> dict[str, Any]:
    montage = recording.montage
    fields: dict[str, Any] = {"coordinateSystem": montage.coordinate_system} if montage.coordinate_system else {}
    if montage.landmarks:
        fields |= {
            "landmarkLabels": list(montage.landmarks),
            "landmarkPos3D": np.array(list(montage.landmarks.values())),
        }
    return fields


def write(recording: RecordingParts, path: Path, participant: str) -> None:
    """Haemoglobin is written in mol/L, which MNE assumes.

    A trial goes by its condition if it has one, and otherwise by its marker. An unknown position is NaN.
    """
    if path.suffix.lower() != ".snirf":
        raise Refusal("A recording is saved as SNIRF, so the name must end in .snirf.", file=str(path))
    series = recording.data.reshape(-1, recording.data.shape[-1])
    samples = series.shape[1]
    times = np.arange(samples) / recording.sampling_rate
    sources = _optodes("S", {channel.source: channel.source_position for channel in recording.channels})
    detectors = _optodes("D", {channel.detector: channel.detector_position for channel in recording.channels})
    source_index, detector_index = (
        {label: n for n, label in enumerate(optodes, 1)} for optodes in (sources, detectors)
    )
    wavelengths = sorted({nm for channel in recording.channels for nm in channel.nominal or channel.wavelengths})
    wavelengths = wavelengths or [0.0, 0.0]  # the format requires them even where they are not known
    columns = [
        {
            "sourceIndex": source_index[channel.source],
            "detectorIndex": detector_index[channel.detector],
            "dataTypeIndex": 1,
        }
        | component
        for channel in recording.channels
        for component in _components(recording, channel, wavelengths)
    ]
    tags = {"SubjectID": participant, "MeasurementDate": "unknown", "MeasurementTime": "unknown"}
    nirs = {
        "metaDataTags": tags | {"LengthUnit": "mm", "TimeUnit": "s", "FrequencyUnit": "Hz"} | _own_tags(recording),
        "data1": {"time": times} | {f"measurementList{number}": column for number, column in enumerate(columns, 1)},
        "probe": {
            "wavelengths": wavelengths,
            "sourceLabels": list(sources),
            "detectorLabels": list(detectors),
            "sourcePos3D": np.array([position or (np.nan,) * 3 for position in sources.values()]),
            "detectorPos3D": np.array([position or (np.nan,) * 3 for position in detectors.values()]),
            **_landmarks(recording),
        },
        **{f"stim{number}": stimulus for number, stimulus in enumerate(_stimuli(recording), 1)},
        **{
            f"aux{number}": {"name": name, "dataTimeSeries": values[:, None], "time": times}
            for number, (name, values) in enumerate(zip(recording.aux_names, recording.aux, strict=True), 1)
        },
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.part")  # a failure must not cost the file that was there
    with h5py.File(unfinished, "w") as file:
        _Filler().fill(file["/"].id, {"formatVersion": "1.1", "nirs": nirs})
        scale = 1e6 if recording.quantity == "haemoglobin" else 1
        stored = file.create_dataset("nirs/data1/dataTimeSeries", series.shape[::-1], "f8")
        rows = max(_BLOCK_VALUES // len(series), 1)
        for start in range(0, samples, rows):
            stored[start : start + rows] = series[:, start : start + rows].T / scale
    unfinished.replace(path)
