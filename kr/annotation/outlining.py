"""Describes a recording whose signal is absent from its sidecars, as far as each of them goes."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from kr.annotation.bids import Scan
from kr.annotation.sidecars import Sidecars
from kr.errors import Refusal, listing
from kr.readers.assembly import assemble
from kr.readers.bids.channels import QUANTITIES, ChannelRow, read_channels
from kr.readers.bids.joining import Disputes, OptodeNumbers
from kr.readers.bids.metadata import positive_number
from kr.readers.bids.optodes import OptodeRow, apply_optodes, read_optodes, rows_by_name
from kr.readers.contents import Column, Contents, Optodes
from kr.readers.recordings import with_events
from kr.values.recording import Recording

_NO_CHANNELS = Recording(np.empty((0, 0, 0)), "intensity", math.nan, ())


@dataclass
class _Probe:
    """A recording's channels, and the flaws of the channels.tsv and optodes.tsv that they come from."""

    recording: Recording = _NO_CHANNELS
    sampling_rate: float | None = None
    flaws: list[str] = field(default_factory=list)


class Outliner:
    """Recordings with the same sidecars share one tuple of channels, which is made once."""

    def __init__(self, sidecars: Sidecars, corrections: dict[str, Any]) -> None:
        self.sidecars, self.corrections = sidecars, corrections
        self._probes: dict[tuple[str | None, ...], _Probe] = {}

    def outline(self, scan: Scan) -> Recording:
        """The recording without its samples' values. An unknown rate is NaN, and an unknown length no samples."""
        probe, settings = self._probe(scan), self.sidecars.merged(scan, "settings")
        for message in probe.flaws:
            self.sidecars.flaw(message, scan.sidecars.get("channels", scan.signal))
        rate = positive_number(settings, "SamplingFrequency") or probe.sampling_rate
        if not rate:
            self.sidecars.flaw("No sidecar gives its sampling rate.", scan.signal)
        duration = positive_number(settings, "RecordingDuration")
        samples = round(duration * rate) + 1 if duration and rate else 0
        data = np.broadcast_to(np.nan, (*probe.recording.data.shape[:2], samples))
        outline = replace(probe.recording, data=data, sampling_rate=rate or math.nan)
        path = scan.sidecars.get("events")
        return self._with_events(outline, scan, path) if path and path in self.sidecars.digests else outline

    def _with_events(self, outline: Recording, scan: Scan, path: Path) -> Recording:
        try:
            outline = with_events(outline, scan.metadata | {"events": path}, self.corrections)
        except Refusal as refusal:
            self.sidecars.flaw(f"{refusal.cause} Its events are not described.", path)
        for message in outline.repairs:
            self.sidecars.flaw(message, path, counting=True)
        late = outline.samples and any(event.onset_s > outline.duration_s for event in outline.events)
        if late and "events" not in outline.doubts:
            self.sidecars.flaw("Some events start after the RecordingDuration.", path)
        return replace(outline, repairs=())

    def _probe(self, scan: Scan) -> _Probe:
        files = scan.sidecars | scan.metadata
        roles = ("channels", "optodes", *(role for role in scan.metadata if role.startswith("coordsystem")))
        key = tuple(self.sidecars.digests.get(files[role]) if role in files else None for role in roles)
        if key not in self._probes:
            probe = self._probes[key] = _Probe()
            try:
                self._fill(probe, scan)
            except Refusal as refusal:
                probe.flaws.append(f"Its channels are not described. {refusal.cause}")
        return self._probes[key]

    def _fill(self, probe: _Probe, scan: Scan) -> None:
        rows = self.sidecars.read(read_channels, scan.sidecars.get("channels")) or []
        rows = [row for row in rows if row.has_optodes]
        probe.sampling_rate = next((row.sampling_rate for row in rows if row.sampling_rate), None)
        quantity, rows = _light(rows, probe.flaws)
        optodes = self.sidecars.read(read_optodes, scan.sidecars.get("optodes")) or []
        sources, source_numbers = _optodes([row.source for row in rows], optodes, "source", probe.flaws)
        detectors, detector_numbers = _optodes([row.detector for row in rows], optodes, "detector", probe.flaws)
        columns: list[Column | None] = list(
            dict.fromkeys(
                Column(source_numbers[row.source], detector_numbers[row.detector], component)
                for row in rows
                for component in ((0, 1) if quantity == "haemoglobin" else (row.nominal_nm or 0,))
            )
        )
        values, times = np.ones((2, len(columns))), np.arange(2.0)
        contents = Contents(values, times, columns, quantity, sources, detectors, haemoglobin_unit="uM")
        disputes: Disputes = {}
        if optodes:
            aliases = OptodeNumbers(source_numbers, detector_numbers)
            apply_optodes(contents, optodes, self.sidecars.coordinates(scan), aliases, disputes)
        probe.flaws += disputes.values()
        probe.recording = replace(assemble(contents, self.corrections), repairs=())


def _light(rows: list[ChannelRow], flaws: list[str]) -> tuple[str, list[ChannelRow]]:
    """The quantity, and the rows that hold it. A row with two optodes and a wavelength is light, whatever its type."""
    if typed := [row for row in rows if row.kind in QUANTITIES]:
        quantity = QUANTITIES[typed[0].kind]
        return quantity, [row for row in typed if QUANTITIES[row.kind] == quantity]
    light = [row for row in rows if row.nominal_nm and not row.kind.startswith("NIRS")]
    if not light:
        raise Refusal(f"That takes a channels.tsv with sources and detectors, of a type such as {listing(QUANTITIES)}.")
    kinds = listing(dict.fromkeys(row.kind or "n/a" for row in light))
    flaws.append(
        f"Channels of type {kinds} have a source, a detector and a wavelength. They are taken for intensities."
    )
    return "intensity", light


def _optodes(names: list[str], table: list[OptodeRow], kind: str, flaws: list[str]) -> tuple[Optodes, dict[str, int]]:
    """The sources or detectors that the channels use, and the number of each by the channels' name for it."""
    prefix, names = kind[0].upper(), list(dict.fromkeys(names))
    rows = rows_by_name(table, names, kind)
    labels = {name: rows[name].name if name in rows and name.isdecimal() else name for name in names}
    labels = {name: prefix + label if label.isdecimal() else label for name, label in labels.items()}
    if kind == "source" and (respelt := next((name for name, row in rows.items() if row.name != name), None)):
        flaws.append(f"It says '{respelt}' where optodes.tsv says '{rows[respelt].name}'. They are joined by number.")
    return Optodes(prefix, labels=list(labels.values())), {name: number for number, name in enumerate(names, 1)}
