"""ISS Imagent files from BOXY, through MNE. They hold no positions, and each laser is a source of its own."""

import re
from itertools import takewhile

from mne.io import read_raw_boxy

from kr.errors import Refusal
from kr.readers.contents import Column, Contents, Request
from kr.readers.fields import account_for
from kr.values.recording import Doubt, Event


def read_boxy(request: Request) -> Contents:
    header = "\n".join(takewhile(lambda line: "#DATA BEGINS" not in line, request.lines()))
    raw = read_raw_boxy(request.files["signal"], preload=True, verbose="error").pick("fnirs_cw_amplitude")
    contents = Contents(raw.get_data().T, raw.times, [], length_unit="mm")
    contents.repairs.append("This is a frequency-domain recording; its DC was read as intensity, and not AC or phase.")
    contents.events = [
        Event(float(annotation["onset"]), float(annotation["duration"]), f"{float(annotation['description']):g}")
        for annotation in raw.annotations
    ]
    pairs = [[int(number) for number in re.findall(r"\d+", name)] for name in raw.ch_names]
    stated, distances = _wavelengths(header), _distances_cm(header)
    cycle = request.corrections.get("source_wavelengths")
    for index, (laser, detector) in enumerate(pairs):
        wavelength = stated[index] if len(stated) == len(pairs) else 0.0
        source = laser
        if cycle:
            source, corrected_nm = (laser - 1) // len(cycle) + 1, cycle[(laser - 1) % len(cycle)]
            if wavelength not in (0, corrected_nm):
                raise Refusal(
                    f"Its laser {laser} is at {wavelength:g} nm, and source_wavelengths says {corrected_nm:g}."
                )
            wavelength = corrected_nm
        contents.columns.append(Column(source, detector, wavelength))
        if len(distances) == len(pairs):
            contents.distances_mm[source, detector] = 10 * distances[index]
    if not cycle:
        contents.doubts["wavelengths"] = Doubt(
            "The file does not say which lasers share a place on the head.",
            {"source_wavelengths": list(dict.fromkeys(stated or [690, 830]))},
            "If consecutive lasers do",
            "in their order",
        )
    account_for("boxy", _titles(header), contents, request.corrections)
    return contents


def _titles(header: str) -> set[str]:
    """The header's sections. The calibration counts only if it added something to the samples."""
    titles = {title.strip() for title in re.findall(r"^#(.+)", header, re.MULTILINE)}
    applied = any(row[0].startswith("TRUE") for row in _section(header, "CALIBRATION STATE"))
    terms = [cell for row in _section(header, "WF CALIBRATION VALUES") if row[0] == "Term" for cell in row[1:]]
    return titles if applied and any(map(float, terms)) else titles - {"CALIBRATION STATE"}


def _section(header: str, title: str) -> list[list[str]]:
    body = header.partition(f"#{title}")[2].partition("#")[0]
    return [line.strip().split("\t") for line in body.splitlines() if line.strip()]


def _wavelengths(header: str) -> list[float]:
    table = [float(row[1]) for row in _section(header, "WAVELENGTH DATA") if row[0].isdecimal()]
    rows = _section(header, "ADDITIONAL SIGNAL INFORMATION")
    return [table[int(cell)] for row in rows if table and row[0] == "wavelength ind." for cell in row[1:]]


def _distances_cm(header: str) -> list[float]:
    return [float(cell) for row in _section(header, "DISTANCE SETTINGS") if row[0][0].isdecimal() for cell in row]
