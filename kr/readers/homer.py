"""Homer's .nirs files."""

from typing import Any

import numpy as np

from kr.errors import Refusal
from kr.readers.contents import (
    Aux,
    Column,
    Contents,
    Optodes,
    Request,
    correction,
    marked_spans,
    named_landmarks,
    optode_counts,
    positions,
    trigger_pulses,
)
from kr.readers.fields import account_for
from kr.readers.matlab import read_matlab
from kr.values.recording import Event

_VARIABLES = ["d", "t", "s", "SD", "SD3D", "ml", "aux", "aux10", "CondNames", "tIncMan"]


def read_homer(request: Request) -> Contents:
    file = read_matlab(request.files["signal"], _VARIABLES)
    if missing := [name for name in ("d", "t", "SD") if name not in file]:
        raise Refusal(f"It lacks Homer's {' and '.join(missing)}, so it is incomplete or not a .nirs file.")
    probe = file["SD"]
    times = np.ravel(file["t"]).astype(float) * (1e-3 if request.corrections.get("time_unit") == "ms" else 1)
    wavelengths = dict(enumerate(np.ravel(probe["Lambda"]).astype(float).tolist(), 1))
    measurements = np.atleast_2d(probe.get("MeasList", file.get("ml"))).astype(int).tolist()
    contents = Contents(
        np.asarray(file["d"]), times, [Column(row[0], row[1], wavelengths[row[3]]) for row in measurements]
    )
    _read_optodes(file.get("SD3D", probe), contents)
    for row, active in zip(measurements, np.ravel(probe.get("MeasListAct", [])).tolist(), strict=False):
        if not active:
            contents.flagged[row[0], row[1]] = "It is switched off in the file's SD.MeasListAct."
    aux = np.asarray(file.get("aux", file.get("aux10", [])), dtype=float)
    for number, series in enumerate(aux.reshape(len(aux), -1).T if aux.size else [], 1):
        contents.aux.append(Aux(f"aux{number}", times, series))
    _read_events(file, contents)
    _read_bad_spans(np.ravel(file.get("tIncMan", [])), contents)
    switched_on = {"MeasListActSat"} if np.all(probe.get("MeasListActSat", 1)) else set()
    present = [*file, *(f"SD.{name}" for name in probe if name not in switched_on)]
    account_for("homer", present, contents, request.corrections)
    return contents


def _read_bad_spans(included: np.ndarray, contents: Contents) -> None:
    if included.all():
        return
    if len(included) != len(contents.times):
        raise Refusal(f"Its excluded times (tIncMan) have {len(included)} rows, and its times {len(contents.times)}.")
    contents.bad_spans += marked_spans(included == 0, contents.times, "It was excluded by hand in Homer (tIncMan).")


def _read_optodes(probe: dict[str, Any], contents: Contents) -> None:
    ending = "3D" if np.any(probe.get("SrcPos3D", 0)) and np.any(probe.get("DetPos3D", 0)) else ""
    sources, detectors = optode_counts(contents.columns)
    contents.sources = Optodes("S", positions(probe.get(f"SrcPos{ending}", []), sources, contents.repairs))
    contents.detectors = Optodes("D", positions(probe.get(f"DetPos{ending}", []), detectors, contents.repairs))
    unit = probe.get("SpatialUnit")
    contents.length_unit = unit if isinstance(unit, str) else None
    landmarks = probe.get(f"Landmarks{ending}")
    if isinstance(landmarks, dict) and np.size(landmarks.get("pos", [])) > 1:
        names = [str(label).strip() for label in np.ravel(landmarks.get("labels", []))]
        contents.landmarks = named_landmarks(names, np.atleast_2d(landmarks["pos"]).astype(float))


def _read_events(file: dict[str, Any], contents: Contents) -> None:
    """`s` has a column for each marker. A positive sample is an onset; a negative one, a trial rejected in Homer."""
    marks, stated = np.asarray(file.get("s", []), dtype=float), file.get("CondNames", [])
    if marks.size and len(marks) != len(contents.times):
        raise Refusal(f"Its markers (s) have {len(marks)} rows, and its times {len(contents.times)}.")
    names = [
        name.strip() if isinstance(name, str) else "" for name in ([stated] if isinstance(stated, str) else stated)
    ]
    for index, column in enumerate(marks.reshape(len(marks), -1).T if marks.size else []):
        marker = names[index] if index < len(names) and names[index] else str(index + 1)
        pulses = trigger_pulses(column, contents.times)
        contents.events += [
            Event(onset_s, duration_s, marker, rejected=code < 0, columns={"value": abs(code)})
            for onset_s, duration_s, code in pulses
        ]
        if len({pulse.code for pulse in pulses if pulse.code > 0}) > 1:
            advice = f"If each value is a marker, {correction('marker_column: value')}."
            contents.repairs.append(f"Marker '{marker}' has several values, which Homer reads as one marker. {advice}")
        if any(pulse.duration_s for pulse in pulses):
            contents.repairs.append(
                f"Marker '{marker}' stays on for several samples; each stretch was read as one event."
            )
