"""Homer's .nirs files."""

from pathlib import Path
from typing import Any

import numpy as np

from kr.errors import Refusal
from kr.readers.assembly import Contents, Optodes, positions
from kr.values.recording import Event


def read_homer(path: Path) -> Contents:
    from scipy.io import loadmat

    file = loadmat(path, simplify_cells=True, variable_names=["d", "t", "s", "SD", "CondNames"])
    if missing := [name for name in ("d", "t", "SD") if name not in file]:
        raise Refusal(f"It lacks Homer's {' and '.join(missing)}, so it is incomplete or not a .nirs file.")
    probe, times = file["SD"], np.ravel(file["t"]).astype(float)
    wavelengths = dict(enumerate(np.ravel(probe["Lambda"]).astype(float).tolist(), 1))
    measurements = np.atleast_2d(probe["MeasList"]).astype(int).tolist()
    repairs: list[str] = []
    return Contents(
        values=np.asarray(file["d"], dtype=float),
        times=times,
        columns=[(source, detector, wavelengths[wavelength]) for source, detector, _, wavelength in measurements],
        quantity="intensity",
        sources=Optodes("S", positions(probe["SrcPos"])),
        detectors=Optodes("D", positions(probe["DetPos"])),
        length_unit=str(probe["SpatialUnit"]).strip() if "SpatialUnit" in probe else None,
        events=_events(file, times, repairs),
        repairs=repairs,
    )


def _events(file: dict[str, Any], times: np.ndarray, repairs: list[str]) -> list[Event]:
    """`s` has a column for each marker. A positive sample is an onset; a negative one, a trial rejected in Homer."""
    marks = np.asarray(file.get("s", []), dtype=float)
    names = [name.strip() if isinstance(name, str) else "" for name in np.ravel(file.get("CondNames", []))]
    events = []
    for index, column in enumerate(marks.reshape(len(times), -1).T if marks.size else []):
        marker = names[index] if index < len(names) and names[index] else str(index + 1)
        edges = np.flatnonzero(np.diff(column != 0, prepend=False, append=False)).reshape(-1, 2)
        for start, stop in edges.tolist():
            duration = (stop - start) * float(times[1] - times[0]) if stop - start > 1 else 0.0
            events.append(Event(float(times[start]), duration, marker, rejected=bool(column[start] < 0)))
        if (np.diff(edges) > 1).any():
            repairs.append(f"Marker '{marker}' stays on for several samples; each stretch was read as one event.")
    return events
