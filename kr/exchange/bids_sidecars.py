"""Writes a signal with the sidecars that BIDS asks for."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kr.syntax.spreadsheet import write_csv
from kr.values.annotations import name_of
from kr.values.missing import is_missing
from kr.values.recording import CHROMOPHORES, Channel, Event, Montage, Position, Recording

Row = dict[str, Any]
_TYPES = {"intensity": ("NIRSCWAMPLITUDE", "arbitrary"), "optical_density": ("NIRSCWOPTICALDENSITY", "unitless")}
# BIDS gives these columns a meaning that a derivative cannot keep: it has no stimuli, and no HED schema.
_RENAMED = ("trial_type", "marker", "stim_file", "HED", "channel")
_EVENT_COLUMNS = {
    "trial_type": {"Description": "The trial's condition. A name that starts with BAD_ marks a span that is not used."},
    "marker": {"Description": "The trial's marker in the raw recording."},
    "amplitude": {"Description": "The trial's weight in a model."},
    "channel": {"Description": "The channels that a bad span spoils, if it does not spoil all.", "Delimiter": ","},
}


@dataclass
class Probe:
    """The optodes of a signal, by their kind and name. Positions are in millimetres."""

    optodes: dict[tuple[str, str], Position | None]
    montage: Montage

    def agrees_with(self, other: "Probe") -> bool:
        """Recordings on one probe may have lost different channels."""
        common = self.optodes.keys() & other.optodes.keys()
        return self.montage == other.montage and all(self.optodes[key] == other.optodes[key] for key in common)


def write_table(path: Path, header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, [header, *([_cell(cell) for cell in row] for row in rows)], "\t")


def _cell(cell: Any) -> Any:
    """BIDS has no empty cells, and a line of the file is a row."""
    if isinstance(cell, str) and ("\t" in cell or "\n" in cell):
        return " ".join(cell.split())
    return "n/a" if is_missing(cell) or cell == "" else cell


def write_rows(path: Path, rows: list[Row], first: Iterable[str] = ()) -> list[str]:
    """Returns the columns: the `first`, then all that any row has."""
    header = list(dict.fromkeys([*first, *(name for row in rows for name in row)]))
    write_table(path, header, ([row.get(name) for name in header] for row in rows))
    return header


def write_json(path: Path, data: dict[str, Any]) -> None:
    path.write_text(json.dumps(data, indent=2, ensure_ascii=False) + "\n", "utf-8")


def write_signal(signal: Recording, stem: Path, participant: str, about: dict[str, str]) -> Probe:
    """Write the files whose names start with `stem`. Optodes belong to the folder, so they are returned instead."""
    signal.save(Path(f"{stem}_nirs.snirf"), participant)
    channels = [row for channel in signal.channels for row in _channel_rows(signal, channel)]
    write_rows(Path(f"{stem}_channels.tsv"), channels)
    if events := [*map(_event_row, signal.events), *_span_rows(signal)]:
        columns = write_rows(Path(f"{stem}_events.tsv"), sorted(events, key=lambda row: row["onset"]))
        copied = {"Description": "As in the raw recording's events."}
        write_json(Path(f"{stem}_events.json"), {name: _EVENT_COLUMNS.get(name, copied) for name in columns[2:]})
    sources = {("source", channel.source): channel.source_position for channel in signal.channels}
    detectors = {("detector", channel.detector): channel.detector_position for channel in signal.channels}
    settings = {
        "SamplingFrequency": signal.sampling_rate,
        "RecordingDuration": signal.duration_s,
        "NIRSChannelCount": len(channels),
        "NIRSSourceOptodeCount": len(sources),
        "NIRSDetectorOptodeCount": len(detectors),
    }
    write_json(Path(f"{stem}_nirs.json"), about | settings)
    return Probe({} if "distance" in signal.doubts else sources | detectors, signal.montage)


def _channel_rows(signal: Recording, channel: Channel) -> list[Row]:
    def row(label: str, kind: str, nominal_nm: float | None, unit: str) -> Row:
        names = {
            "name": f"{channel.name} {label}",
            "type": kind,
            "source": channel.source,
            "detector": channel.detector,
        }
        return names | {"wavelength_nominal": nominal_nm, "units": unit}

    if signal.quantity == "haemoglobin":
        return [row(name, f"NIRSCW{name.upper()}", None, "mol/L") for name in CHROMOPHORES]
    kind, unit = _TYPES[signal.quantity]
    return [
        row(f"{nominal:g}", kind, nominal, unit) | ({"wavelength_actual": actual} if channel.nominal else {})
        for nominal, actual in zip(channel.nominal or channel.wavelengths, channel.wavelengths, strict=True)
    ]


def _event_row(event: Event) -> Row:
    row = {
        "onset": event.onset_s,
        "duration": event.duration_s if event.has_duration else None,
        "trial_type": event.condition or event.marker,
        "marker": event.marker,
        "amplitude": event.amplitude,
    }
    for name, cell in event.columns.items():
        if name not in ("trial_type", "marker") or cell != event.marker:
            whole = isinstance(cell, float) and cell.is_integer()
            row[f"raw_{name}" if name in (*_RENAMED, *row) else name] = int(cell) if whole else cell
    return row


def _span_rows(signal: Recording) -> list[Row]:
    series = {channel.name: [row["name"] for row in _channel_rows(signal, channel)] for channel in signal.channels}
    return [
        {"onset": span.start_s, "duration": span.stop_s - span.start_s, "trial_type": name_of(span)}
        | ({"channel": ",".join(series[span.channel])} if span.channel else {})
        for span in signal.bad_spans
        if span.channel is None or span.channel in series
    ]


def write_optodes(stem: Path, probes: list[Probe]) -> None:
    """One table for these recordings, which agree on their probe. There is none if a position is not known."""
    optodes = {key: position for probe in probes for key, position in probe.optodes.items()}
    if not all(probe.optodes for probe in probes) or not all(optodes.values()):
        return
    rows = ([name, kind, *(position or ())] for (kind, name), position in optodes.items())
    write_table(Path(f"{stem}_optodes.tsv"), ["name", "type", "x", "y", "z"], rows)
    montage = probes[0].montage
    frame = f"That of the raw recordings{f': {montage.coordinate_system}' if montage.coordinate_system else ''}."
    coordinates: dict[str, Any] = {}
    for prefix in ("NIRS", "AnatomicalLandmark") if montage.landmarks else ("NIRS",):
        coordinates[f"{prefix}CoordinateSystem"] = "Other"
        coordinates[f"{prefix}CoordinateSystemDescription"] = frame
        coordinates[f"{prefix}CoordinateUnits"] = "mm"
    if montage.landmarks:
        coordinates["AnatomicalLandmarkCoordinates"] = montage.landmarks
    write_json(Path(f"{stem}_coordsystem.json"), coordinates)
