"""SNIRF files."""

import re
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from kr.errors import Refusal
from kr.readers.assembly import Contents, Optodes, positions
from kr.values.recording import Event

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6}
_INDICES = ("sourceIndex", "detectorIndex", "wavelengthIndex", "dataType")


def _numbered(group: h5py.Group, stem: str) -> list[str]:
    found = [match for name in group if (match := re.fullmatch(rf"{stem}(\d*)", name))]
    return [match[0] for match in sorted(found, key=lambda match: int(match[1] or 0))]


def _texts(dataset: h5py.Dataset) -> list[str]:
    cells = np.ravel(dataset[()]).tolist()
    return [(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip("\0 ") for cell in cells]


def _text(group: h5py.Group, name: str) -> str | None:
    return next(iter(_texts(group[name])), None) if name in group else None


def _number(group: h5py.Group, name: str) -> int:
    # A file has hundreds of these, and h5py's Dataset objects cost five times what the read does.
    value = np.zeros(1)
    dataset = h5py.h5d.open(group.id, name.encode())
    dataset.read(h5py.h5s.create_simple((1,)), h5py.h5s.ALL, value, h5py.h5t.NATIVE_DOUBLE)
    return int(value[0])


def read_snirf(path: Path) -> Contents:
    with h5py.File(path, "r") as file:
        blocks = [(file[nirs], data) for nirs in _numbered(file, "nirs") for data in _numbered(file[nirs], "data")]
        if len(blocks) != 1:
            raise Refusal(f"It has {len(blocks)} data blocks, and kr reads files with one.")
        nirs, data = blocks[0][0], blocks[0][0][blocks[0][1]]
        if "dataTimeSeries" not in data or not data["dataTimeSeries"].size:
            raise Refusal("It holds no data.")
        repairs: list[str] = []
        values = np.asarray(data["dataTimeSeries"][()], dtype=float)
        if "dataOffset" in data:
            values = values + np.ravel(data["dataOffset"][()])
        probe = nirs["probe"]
        return Contents(
            values=values,
            times=_times(data, len(values), _text(nirs, "metaDataTags/TimeUnit"), repairs),
            columns=_columns(data, np.ravel(probe["wavelengths"][()]).tolist()),
            quantity="intensity",
            sources=_optodes(probe, "source"),
            detectors=_optodes(probe, "detector"),
            length_unit=_text(nirs, "metaDataTags/LengthUnit"),
            events=_events(nirs, repairs),
            repairs=repairs,
        )


def _times(data: h5py.Group, samples: int, unit: str | None, repairs: list[str]) -> np.ndarray:
    if unit not in _SECONDS:
        repairs.append(f"The time unit is {unit or 'absent'}; it was read as seconds, the format's default.")
    times = np.ravel(data["time"][()]).astype(float) * _SECONDS.get(unit or "s", 1.0)
    return times[0] + times[1] * np.arange(samples) if len(times) == 2 and samples != 2 else times


def _columns(data: h5py.Group, wavelengths: list[float]) -> list[tuple[int, int, float]]:
    rows: Any
    if "measurementLists" in data:
        rows = zip(
            *(np.ravel(data["measurementLists"][name][()]).astype(int).tolist() for name in _INDICES), strict=True
        )
    else:
        rows = ([_number(data, f"{each}/{name}") for name in _INDICES] for each in _numbered(data, "measurementList"))
    columns = []
    for source, detector, wavelength, data_type in rows:
        if data_type != 1:
            raise Refusal(f"Its dataType is {data_type}, and kr reads continuous-wave intensity (1).")
        if not 1 <= wavelength <= len(wavelengths):
            raise Refusal(f"A column uses wavelength {wavelength}, and the probe lists {len(wavelengths)}.")
        columns.append((source, detector, float(wavelengths[wavelength - 1])))
    return columns


def _optodes(probe: h5py.Group, kind: str) -> Optodes:
    stated = (probe[name][()] for name in (f"{kind}Pos3D", f"{kind}Pos2D", f"{kind}Pos") if name in probe)
    found = next((positions(each) for each in stated if np.any(each)), None)
    labels = _texts(probe[f"{kind}Labels"]) if f"{kind}Labels" in probe else None
    return Optodes(kind[0].upper(), found, labels if labels and all(labels) else None)


def _events(nirs: h5py.Group, repairs: list[str]) -> list[Event]:
    events: list[Event] = []
    for number, name in enumerate(_numbered(nirs, "stim"), 1):
        stim = nirs[name]
        marker = _text(stim, "name") or str(number)
        rows = np.atleast_2d(stim["data"][()]).tolist() if "data" in stim and stim["data"].size else []
        labels = _texts(stim["dataLabels"])[3:] if "dataLabels" in stim else []
        own = [Event(row[0], row[1], marker, row[2], dict(zip(labels, row[3:], strict=False))) for row in rows]
        if own and own == [event for event in events if event.marker == marker]:
            repairs.append(f"{name} repeats the events of marker '{marker}'; they were counted once.")
        else:
            events += own
    return events
