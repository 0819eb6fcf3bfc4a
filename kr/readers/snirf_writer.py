"""Writes a recording of raw intensity as SNIRF 1.1."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from kr.values.recording import Recording


def _fill(group: h5py.Group, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, dict):
            _fill(group.create_group(name), value)
        else:
            text = isinstance(value, str) or (isinstance(value, list) and isinstance(value[0], str))
            group.create_dataset(
                name, data=value, dtype=h5py.string_dtype() if text else "i4" if isinstance(value, int) else "f8"
            )


def write_snirf(recording: Recording, path: Path, participant: str) -> None:
    sources = {channel.source: channel.source_position for channel in recording.channels}
    detectors = {channel.detector: channel.detector_position for channel in recording.channels}
    wavelengths = recording.wavelengths
    columns = [
        {
            "sourceIndex": list(sources).index(channel.source) + 1,
            "detectorIndex": list(detectors).index(channel.detector) + 1,
            "wavelengthIndex": wavelengths.index(wavelength) + 1,
            "dataType": 1,
            "dataTypeIndex": 1,
        }
        for channel in recording.channels
        for wavelength in channel.wavelengths
    ]
    trials: dict[str, list[list[float]]] = {}
    for event in recording.events:
        trials.setdefault(event.marker, []).append([event.onset_s, event.duration_s, event.amplitude])
    tags = {"SubjectID": participant, "MeasurementDate": "unknown", "MeasurementTime": "unknown"}
    nirs = {
        "metaDataTags": tags | {"LengthUnit": "mm", "TimeUnit": "s", "FrequencyUnit": "Hz"},
        "data1": {"dataTimeSeries": recording.series.T, "time": recording.times}
        | {f"measurementList{number}": column for number, column in enumerate(columns, 1)},
        "probe": {
            "wavelengths": wavelengths,
            "sourceLabels": list(sources),
            "detectorLabels": list(detectors),
            "sourcePos3D": np.array(list(sources.values())),
            "detectorPos3D": np.array(list(detectors.values())),
        },
        **{
            f"stim{number}": {"name": marker, "data": rows}
            for number, (marker, rows) in enumerate(sorted(trials.items()), 1)
        },
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        _fill(file, {"formatVersion": "1.1", "nirs": nirs})
