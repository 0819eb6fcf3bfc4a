"""From a file's columns, optodes and clock to a Recording: what all formats share."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.values.recording import Channel, Event, Recording

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
_PLAUSIBLE_MM = (10.0, 100.0)  # for the longest channel and the shortest, respectively


@dataclass
class Optodes:
    """Positions are optode × 3, in the file's unit. Without labels, optodes are named by `prefix` and number."""

    prefix: str
    positions: np.ndarray | None = None
    labels: list[str] | None = None

    def label(self, number: int) -> str:
        if number < 1 or (self.labels and number > len(self.labels)):
            raise Refusal(f"A channel uses optode {self.prefix}{number}, which the probe does not have.")
        return self.labels[number - 1] if self.labels else f"{self.prefix}{number}"

    def position(self, number: int, scale: float) -> tuple[float, float, float] | None:
        if self.positions is None or number > len(self.positions) or not np.isfinite(self.positions[number - 1]).all():
            return None
        x, y, z = (self.positions[number - 1] * scale).tolist()
        return x, y, z


@dataclass
class Contents:
    """A file as read. `columns` gives each column's source and detector, counted from 1, and its component.

    A component is a wavelength in nm, or 0 for HbO and 1 for HbR. Onsets are on the clock of `times`, in seconds.
    """

    values: np.ndarray
    times: np.ndarray
    columns: list[tuple[int, int, float]]
    quantity: str
    sources: Optodes
    detectors: Optodes
    length_unit: str | None
    events: list[Event]
    repairs: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)


def positions(array: Any) -> np.ndarray:
    """Optode × 3, from 2-D or 3-D positions."""
    array = np.atleast_2d(np.asarray(array, dtype=float))
    if array.shape[1] not in (2, 3):
        raise Refusal(f"Optode positions must have 2 or 3 columns, and have {array.shape[1]}.")
    return np.pad(array, ((0, 0), (0, 3 - array.shape[1])))


def assemble(contents: Contents, corrections: dict[str, Any]) -> Recording:
    values, times = contents.values, contents.times
    if values.shape != (len(times), len(contents.columns)):
        shape = " × ".join(map(str, values.shape))
        raise Refusal(
            f"The data are {shape}, but {len(times)} times and {len(contents.columns)} columns are described."
        )
    if len(times) < 2 or not contents.columns:
        raise Refusal("It holds no data.")
    pairs: dict[tuple[int, int], dict[float, int]] = {}
    for index, (source, detector, component) in enumerate(contents.columns):
        if pairs.setdefault((source, detector), {}).setdefault(component, index) != index:
            raise Refusal(f"Two columns describe source {source}, detector {detector} and {component:g}.")
    pairs = dict(sorted(pairs.items()))
    if len({len(components) for components in pairs.values()}) > 1:
        raise Refusal("Its channels do not all have the same number of wavelengths or chromophores.")
    order = [[components[each] for each in sorted(components)] for components in pairs.values()]
    channels = _channels(contents, pairs, corrections)
    doubts = contents.doubts | _doubt_distances(
        channels, corrections.get("length_unit") or contents.length_unit, corrections
    )
    events = (replace(event, onset_s=event.onset_s - float(times[0])) for event in contents.events)
    return Recording(
        data=np.ascontiguousarray(values.T[np.array(order)], dtype=float),
        quantity=contents.quantity,
        sampling_rate=_sampling_rate(times),
        channels=channels,
        events=tuple(sorted(events, key=lambda event: (event.onset_s, event.marker))),
        repairs=tuple(contents.repairs),
        doubts=doubts,
    )


def _sampling_rate(times: np.ndarray) -> float:
    steps = np.diff(times)
    usual = float(np.median(steps))
    if not usual > 0 or not np.isfinite(times).all():
        raise Refusal("Its times do not increase.")
    worst = int(np.argmax(np.abs(steps - usual)))
    if abs(steps[worst] - usual) > 0.75 * usual:
        raise Refusal(
            f"Time jumps by {steps[worst]:.4g} s at {times[worst]:.6g} s, where samples are {usual:.4g} s apart. "
            "Closing the gap would shift every later event, so split the recording there."
        )
    return (len(times) - 1) / float(times[-1] - times[0])


def _channels(
    contents: Contents, pairs: dict[tuple[int, int], dict[float, int]], corrections: dict[str, Any]
) -> tuple[Channel, ...]:
    scale = MILLIMETRES.get(corrections.get("length_unit") or contents.length_unit or "", 1.0)
    channels = []
    for (source, detector), components in pairs.items():
        start, end = contents.sources.position(source, scale), contents.detectors.position(detector, scale)
        measured = float(np.linalg.norm(np.subtract(start, end))) if start and end else None
        labels = contents.sources.label(source), contents.detectors.label(detector)
        wavelengths = () if contents.quantity == "haemoglobin" else tuple(sorted(components))
        distance = corrections.get("distance_mm") or measured
        channels.append(Channel("_".join(labels), *labels, wavelengths, start, end, distance))
    if len({channel.name for channel in channels}) < len(channels):
        raise Refusal("Two optodes have the same label, so their channels cannot be told apart.")
    return tuple(channels)


def _doubt_distances(channels: tuple[Channel, ...], unit: str | None, corrections: dict[str, Any]) -> dict[str, str]:
    if corrections.get("distance_mm"):
        return {}
    if unplaced := [channel.name for channel in channels if not channel.distance_mm]:
        cause = f"The file gives no distance for {listing(unplaced, 4)}."
        return {"distance": f"{cause} Add `corrections: {{distance_mm: 30}}` to the study, with the true distance."}
    distances = [channel.distance_mm or 0.0 for channel in channels]
    least, most = min(distances), max(distances)
    if unit in MILLIMETRES and most >= _PLAUSIBLE_MM[0] and least <= _PLAUSIBLE_MM[1]:
        return {}
    scale = MILLIMETRES.get(unit or "", 1.0)
    likely = min(MILLIMETRES, key=lambda other: abs(np.log(most / scale * MILLIMETRES[other] / 30)))
    claim = f'"{unit}", which cannot be right' if unit in MILLIMETRES else "in no known unit"
    cause = f"Its source-detector distances are {least / scale:.3g} to {most / scale:.3g} {claim}."
    return {
        "distance": f"{cause} If the positions are in {likely}, add `corrections: {{length_unit: {likely}}}` to the study."
    }
