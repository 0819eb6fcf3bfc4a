"""NIRx recordings, from NIRStar and from Aurora.

MNE's reader needs the folder as it was saved, with the file that names the participant. This one needs neither.
"""

import json
import re
from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.readers.contents import Column, Contents, Optodes, Request, number_rows, optode_counts, positions
from kr.readers.fields import account_for
from kr.readers.matlab import read_matlab
from kr.readers.units import millimetres_in
from kr.values.recording import Event

Pair = tuple[int, int]
_AURORA_WAVELENGTHS = "760 850"  # its header does not state them
_SHORT_MM = 8.0  # NIRx makes its short detectors in one size
_NOTES = re.compile(r"\[ExperimentNotes\].*?(?=^\[\w+\]$|\Z)", re.MULTILINE | re.DOTALL)
_SETTING = re.compile(r'^([^=\n\[]+)=[ \t]*("#[^#]*#"|.*)', re.MULTILINE)


def read_nirx(request: Request) -> Contents:
    text = "\n".join(request.lines()).replace("Channel indices=\n", "Channel indices=")
    header = {key.replace(" ", "").lower(): value.strip('"# \n') for key, value in _SETTING.findall(text)}
    rate = float(header["samplingrate"].replace(",", "."))
    wavelengths = [float(nm) for nm in header.get("wavelengths", _AURORA_WAVELENGTHS).split()]
    if len(wavelengths) != 2:
        raise Refusal(f"It has {len(wavelengths)} wavelengths, and kr reads NIRx folders with two. Export it as SNIRF.")
    repairs: list[str] = []
    parts = [number_rows(request.lines(role), repairs) for role in ("wl1", "wl2")]
    samples = min(map(len, parts))
    if len(parts[0]) != len(parts[1]):
        if abs(len(parts[0]) - len(parts[1])) > 1:
            raise Refusal(f"Its .wl1 file has {len(parts[0])} samples and its .wl2 {len(parts[1])}: one is truncated.")
        repairs.append("The last sample has only one wavelength, and was left out.")
    stored, masked = _pairs(header)
    contents = Contents(np.hstack([part[:samples] for part in parts]), np.arange(samples) / rate, [], repairs=repairs)
    used = (
        _read_montage(request, contents, masked)
        if "montage" in request.files
        else _read_distances(header, contents, masked)
    )
    if "montage" in request.files:
        used |= _add_short_channels(header, contents, [pair for pair in masked if pair not in used])
    account_for(
        "nirx", (key.strip() for key, _ in _SETTING.findall(_NOTES.sub("", text))), contents, request.corrections
    )
    contents.columns = [Column(*pair, nm) if pair in used else None for nm in wavelengths for pair in stored]
    contents.saturated = np.isnan(contents.values)  # NIRStar writes NaN for a saturated sample
    contents.events = [Event(frame / rate, 0.0, str(code)) for frame, code in _markers(request, header)]
    return contents


def _pairs(header: dict[str, str]) -> tuple[list[Pair], list[Pair]]:
    """The pair of each stored column, and the pairs that are channels."""
    if "channelindices" in header:
        stored = [(int(s) + 1, int(d) + 1) for s, d in re.findall(r"(\d+)-(\d+)", header["channelindices"])]
        return stored, stored
    keys = sorted((int(at), int(s), int(d)) for s, d, at in re.findall(r"(\d+)-(\d+):(\d+)", header["s-d-key"]))
    mask = np.loadtxt(header["s-d-mask"].splitlines(), ndmin=2)
    return [(s, d) for _, s, d in keys], [(s + 1, d + 1) for s, d in np.argwhere(mask).tolist()]


def _read_montage(request: Request, contents: Contents, masked: list[Pair]) -> set[Pair]:
    path = request.files["montage"]
    with path.open("rb") as file:
        as_json = file.read(6) != b"MATLAB"
    montage = json.loads(path.read_bytes()) if as_json else read_matlab(path, ["probeInfo"])
    probes = montage["probeInfo"]["probes"]
    used = [(s, d) for s, d in np.atleast_2d(probes["index_c"]).astype(int).tolist()] or masked
    sources, detectors = optode_counts(Column(s, d, 0) for s, d in used)
    contents.sources = Optodes("S", positions(probes["coords_s3"], sources, contents.repairs))
    contents.detectors = Optodes("D", positions(probes["coords_d3"], detectors, contents.repairs))
    contents.length_unit = "mm" if as_json else "cm"
    contents.sources.sites, contents.detectors.sites = _sites(probes.get("labels_s")), _sites(probes.get("labels_d"))
    head_model = montage["probeInfo"].get("headmodel")
    contents.coordinate_system = head_model if isinstance(head_model, str) else None
    return set(used)


def _sites(labels: Any) -> list[str]:
    return [label.strip() if isinstance(label, str) else "" for label in np.ravel(np.array(labels, dtype=object))]


def _add_short_channels(header: dict[str, str], contents: Contents, lacking: list[Pair]) -> set[Pair]:
    """Of the header's channels that probeInfo is `lacking`, the short ones. Each detector is put beside its source."""
    sources, detectors = contents.sources.positions, contents.detectors.positions
    if not lacking or sources is None or detectors is None:
        return set()
    last, count = int(header.get("detectors") or 0), int(header.get("shortdetectors") or 0)
    short_detectors = {*map(int, header.get("shortdetindex", "").split())} or set(range(last - count + 1, last + 1))
    short = [pair for pair in lacking if pair[1] in short_detectors and pair[0] <= len(sources)]
    if others := [f"S{source}_D{detector}" for source, detector in lacking if (source, detector) not in short]:
        contents.repairs.append(
            f"The header has channels that probeInfo lacks, which were left out: {listing(others, 6)}."
        )
    if not short:
        return set()
    millimetres = millimetres_in(contents.length_unit) or 1.0
    placed = np.pad(detectors, ((0, max(0, max(short_detectors) - len(detectors))), (0, 0)), constant_values=np.nan)
    for source, detector in short:
        contents.distances_mm[source, detector] = _SHORT_MM
        if detector > len(detectors):
            offsets = detectors - sources[source - 1]
            lengths = np.linalg.norm(offsets, axis=1)
            nearest = np.where(lengths > 0, lengths, np.inf).argmin()
            placed[detector - 1] = sources[source - 1] + offsets[nearest] / lengths[nearest] * _SHORT_MM / millimetres
    contents.detectors.positions, contents.short_pairs = placed, set(short)
    contents.repairs.append(
        f"probeInfo lacks {len(short)} short channels of the header. Each was put {_SHORT_MM:g} mm from its source."
    )
    return set(short)


def _read_distances(header: dict[str, str], contents: Contents, masked: list[Pair]) -> set[Pair]:
    distances = [float(cell) for cell in header.get("chandis", "").replace(",", ".").split()]
    if len(distances) == len(masked):
        contents.distances_mm, contents.length_unit = dict(zip(masked, distances, strict=True)), "mm"
        contents.repairs.append("It has no probeInfo file, so distances are those that were typed into its header.")
    return set(masked)


def _markers(request: Request, header: dict[str, str]) -> list[Pair]:
    """The frame and code of each marker."""
    if "markers" not in request.files:
        rows = [line.split() for line in header.get("events", "").splitlines()]
        return [(int(row[2]), int(row[1])) for row in rows if row]
    markers = []
    for line in filter(str.strip, request.lines("markers")):
        if ";" in line:  # Aurora: the time, the frame and the code; later versions put two fields before the code
            cells = line.split(";")
            markers.append((int(cells[1]), int(cells[2 if len(cells) < 6 else 4])))
        else:  # NIRStar: the frame, then the code's bits, the lowest first
            frame, *bits = line.split()
            markers.append((int(frame), int("".join(reversed(bits)), 2)))
    return markers
