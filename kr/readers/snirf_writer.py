"""Writes a recording of intensity, optical density or haemoglobin as SNIRF 1.1."""

import re
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from kr.values.recording import BASIC_TOPICS, Channel, Event, Position, Recording

_PROCESSED = 99999
_BLOCK_VALUES = 1 << 20
_MOST_OPTODES = 10_000


def _fill(group: h5py.Group, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, dict):
            _fill(group.create_group(name), value)
        else:
            text = isinstance(value, str) or (isinstance(value, list) and isinstance(value[0], str))
            group.create_dataset(
                name, data=value, dtype=h5py.string_dtype() if text else "i4" if isinstance(value, int) else "f8"
            )


def _optodes(prefix: str, used: dict[str, Position | None]) -> dict[str, Position | None]:
    """MNE names an optode by its index, so S7 is written seventh, even if no channel uses S6."""
    numbers = [int(label[1:]) for label in used if re.fullmatch(rf"{prefix}[1-9]\d*", label)]
    if len(numbers) < len(used) or max(numbers) > _MOST_OPTODES:
        return used
    return {label: used.get(label) for label in (f"{prefix}{number}" for number in range(1, max(numbers) + 1))}


def _components(recording: Recording, channel: Channel, wavelengths: list[float]) -> list[dict[str, Any]]:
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


def write_snirf(recording: Recording, path: Path, participant: str) -> None:
    """Haemoglobin is written in mol/L, which MNE assumes. `participant` is all that it says of the person.

    A trial goes by its condition if it has one, and otherwise by its marker. An unknown position is NaN.
    """
    recording.require(*BASIC_TOPICS)
    sources = _optodes("S", {channel.source: channel.source_position for channel in recording.channels})
    detectors = _optodes("D", {channel.detector: channel.detector_position for channel in recording.channels})
    source_index, detector_index = (
        {label: n for n, label in enumerate(optodes, 1)} for optodes in (sources, detectors)
    )
    wavelengths = recording.wavelengths or [0.0, 0.0]  # the format requires them even where they are not known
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
    trials: dict[str, list[Event]] = {}
    for event in recording.events:
        trials.setdefault(event.condition or event.marker, []).append(event)
    tags = {"SubjectID": participant, "MeasurementDate": "unknown", "MeasurementTime": "unknown"}
    nirs = {
        "metaDataTags": tags | {"LengthUnit": "mm", "TimeUnit": "s", "FrequencyUnit": "Hz"},
        "data1": {"time": recording.times}
        | {f"measurementList{number}": column for number, column in enumerate(columns, 1)},
        "probe": {
            "wavelengths": wavelengths,
            "sourceLabels": list(sources),
            "detectorLabels": list(detectors),
            "sourcePos3D": np.array([position or (np.nan,) * 3 for position in sources.values()]),
            "detectorPos3D": np.array([position or (np.nan,) * 3 for position in detectors.values()]),
        },
        **{f"stim{number}": _stimulus(marker, trials[marker]) for number, marker in enumerate(sorted(trials), 1)},
        **{
            f"aux{number}": {"name": name, "dataTimeSeries": series[:, None], "time": recording.times}
            for number, (name, series) in enumerate(zip(recording.aux_names, recording.aux, strict=True), 1)
        },
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        _fill(file, {"formatVersion": "1.1", "nirs": nirs})
        series, scale = recording.series, 1e6 if recording.quantity == "haemoglobin" else 1
        stored = file.create_dataset("nirs/data1/dataTimeSeries", series.shape[::-1], "f8")
        rows = max(_BLOCK_VALUES // len(series), 1)
        for start in range(0, recording.samples, rows):
            stored[start : start + rows] = series[:, start : start + rows].T / scale
