"""What BIDS sidecars say about a recording, even if its signal is absent, and what is wrong with them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kr.annotation.bids import Scan, is_fetched, read_json
from kr.errors import Refusal, listing
from kr.readers.assembly import assemble
from kr.readers.contents import Column, Contents, Optodes
from kr.readers.sidecars import read_events
from kr.readers.tables import read_table
from kr.values.packing import Columns
from kr.values.recording import Event, Recording

_QUANTITIES = {
    "NIRSCWAMPLITUDE": "intensity",
    "NIRSCWOPTICALDENSITY": "optical_density",
    "NIRSCWHBO": "haemoglobin",
    "NIRSCWHBR": "haemoglobin",
}
_TEXT = ("name", "type", "source", "detector")
_NO_MAKER = "snirf"  # MNE-BIDS writes the file format where the maker belongs
_USED_KEYS = (
    *("Name", "BIDSVersion", "License", "Authors", "DatasetDOI", "TaskName", "TaskDescription", "Manufacturer"),
    *("ManufacturersModelName", "SamplingFrequency", "RecordingDuration", "NIRSChannelCount"),
)


@dataclass
class Acquisition:
    """How a recording was made."""

    manufacturer: str = ""
    model: str = ""
    modality: str = ""
    task: str = ""
    companions: tuple[str, ...] = ()


def misspelt_keys(content: dict[str, Any]) -> Iterator[str]:
    for key in content:
        if key not in _USED_KEYS:
            for meant in get_close_matches(
                key, [bids_key for bids_key in _USED_KEYS if bids_key not in content], 1, 0.85
            ):
                if not key.endswith(meant):  # CapManufacturer is a key in its own right
                    yield f"The key '{key}' is not in BIDS, so it is not read. It should be '{meant}'."


def text_of(content: dict[str, Any], key: str) -> str:
    value = content.get(key)
    return value.strip() if isinstance(value, str) and value.strip().lower() != "n/a" else ""


def _number(content: dict[str, Any], key: str) -> float | None:
    value = content.get(key)
    return float(value) if type(value) in (int, float) and 0 < value < 1e9 else None  # type: ignore[arg-type, operator]


class Sidecars:
    """Reads each file once, however many recordings inherit it. `flaws` maps each message to the files it concerns."""

    def __init__(self, corrections: dict[str, Any]) -> None:
        self.corrections = corrections
        self.flaws: dict[str, list[str]] = {}
        self._json = cache(self._read_json)
        self._table = cache(self._read_table)

    def flaw(self, message: str, path: Path) -> None:
        files = self.flaws.setdefault(message, [])
        if path.name not in files:
            files.append(path.name)

    def _read_json(self, path: Path | None) -> dict[str, Any]:
        try:
            content = read_json(path) if path and is_fetched(path) else {}
        except Refusal as refusal:
            self.flaw(refusal.cause, Path(refusal.file or ""))
            return {}
        for message in misspelt_keys(content):
            self.flaw(message, path or Path())
        return content

    def _read_table(self, path: Path | None) -> Columns:
        try:
            return read_table(path, _TEXT, empty=True) if path and is_fetched(path) else {}
        except Refusal as refusal:
            self.flaw(refusal.cause, Path(refusal.file or ""))
            return {}

    def settings(self, *paths: Path) -> dict[str, Any]:
        return {key: value for path in paths for key, value in self._json(path).items()}

    def acquisition(self, scan: Scan) -> Acquisition:
        settings = self.settings(*scan.settings)
        types = list(dict.fromkeys(filter(None, self._table(scan.sidecars.get("channels")).get("type", ()))))
        maker, model = text_of(settings, "Manufacturer"), text_of(settings, "ManufacturersModelName")
        light = [kind for kind in types if kind.startswith("NIRS")]
        stated = _number(settings, "NIRSChannelCount")
        rows = sum(kind in light for kind in self._table(scan.sidecars.get("channels")).get("type", ()))
        if stated and rows and stated != rows:
            self.flaw(f"NIRSChannelCount is {stated:g}, but channels.tsv lists {rows}.", scan.signal)
        counted = [
            key.removesuffix("ChannelCount")
            for key in settings
            if key.endswith("ChannelCount") and _number(settings, key)
        ]
        return Acquisition(
            manufacturer="" if maker.lower() == _NO_MAKER else maker,
            model=model,
            modality=light[0][4:6] if light else "",
            task=text_of(settings, "TaskDescription"),
            companions=(*types, *counted, *scan.companions),
        )

    def outline(self, scan: Scan) -> Recording | None:
        """The recording without its samples' values, if the sidecars give its channels and its sampling rate."""
        settings, channels = self.settings(*scan.settings), self._table(scan.sidecars.get("channels"))
        rate, duration = _number(settings, "SamplingFrequency"), _number(settings, "RecordingDuration")
        try:
            if not rate or not {"type", "source", "detector", "wavelength_nominal"} <= set(channels):
                raise Refusal("Without a signal, a SamplingFrequency and a complete channels.tsv are needed.")
            probe = assemble(self._contents(scan, channels, rate), self.corrections)
        except Refusal as refusal:
            self.flaw(f"Its channels and events are not described. {refusal.cause}", scan.signal)
            return None
        events = self._events(scan.sidecars.get("events"))
        if duration and any(event.onset_s > duration for event in events):
            self.flaw("Some events start after the RecordingDuration.", scan.sidecars["events"])
        samples = round(duration * rate) + 1 if duration else 0
        data = np.broadcast_to(np.nan, (*probe.data.shape[:2], samples))
        return replace(probe, data=data, sampling_rate=rate, events=events)

    def _contents(self, scan: Scan, channels: Columns, rate: float) -> Contents:
        rows = zip(
            *(channels[name].tolist() for name in ("type", "source", "detector", "wavelength_nominal")), strict=True
        )
        light = [row for row in rows if row[0] in _QUANTITIES and row[1] and row[2]]
        if not light:
            raise Refusal(f"channels.tsv has no channel of a type that kr knows ({listing(_QUANTITIES)}).")
        quantity = _QUANTITIES[light[0][0]]
        light = [row for row in light if _QUANTITIES[row[0]] == quantity]
        if quantity != "haemoglobin" and not all(isinstance(row[3], float) and row[3] > 0 for row in light):
            raise Refusal("In channels.tsv, wavelength_nominal must be a number of nanometres.")
        placed = self._positions(self._table(scan.sidecars.get("optodes")))
        ends = []
        for prefix, column in (("S", 1), ("D", 2)):
            labels = list(dict.fromkeys(row[column] for row in light))
            ends.append(Optodes(prefix, np.array([placed.get(label, [np.nan] * 3) for label in labels]), labels))
        numbers = [{label: number for number, label in enumerate(end.labels or (), 1)} for end in ends]
        columns: list[Column | None] = [
            Column(numbers[0][source], numbers[1][detector], kind == "NIRSCWHBR" if quantity == "haemoglobin" else nm)
            for kind, source, detector, nm in light
        ]
        unit = text_of(self._json(scan.sidecars.get("coordsystem")), "NIRSCoordinateUnits") or None
        values, times = np.ones((2, len(columns))), np.arange(2) / rate
        return Contents(values, times, columns, quantity, ends[0], ends[1], unit, haemoglobin_unit="uM")

    @staticmethod
    def _positions(optodes: Columns) -> dict[str, list[float]]:
        """Measured positions where there are any, and the template's elsewhere."""
        placed = {}
        for axes in (("template_x", "template_y", "template_z"), ("x", "y", "z")):
            if "name" in optodes and all(axis in optodes and optodes[axis].dtype.kind == "f" for axis in axes):
                for name, *position in zip(optodes["name"], *(optodes[axis].tolist() for axis in axes), strict=True):
                    if np.isfinite(position).all():
                        placed[name] = position
        return placed

    def _events(self, path: Path | None) -> tuple[Event, ...]:
        if not path or not is_fetched(path):
            return ()
        messages: list[str] = []
        try:
            events = read_events(path, self.corrections.get("marker_column"), messages)
        except Refusal as refusal:
            events, messages = [], [f"{refusal.cause} Its events are not described."]
        for message in messages:
            self.flaw(message, path)
        return tuple(sorted(events, key=lambda event: (event.onset_s, event.marker)))
