"""The .nir and .mrk files that COBI Studio writes for fNIR Devices and Biopac. They hold no positions."""

import re
from itertools import takewhile

from kr.errors import Refusal
from kr.readers.contents import Column, Contents, Request, number_rows
from kr.readers.fields import account_for
from kr.readers.formats import COBI_MARKER_ROLES
from kr.values.recording import Event

_LIGHTS = (730.0, None, 850.0)  # the second is ambient light
_TIMED = re.compile(r"\s*\d+[.,]\d+\s")  # other rows are the header, notes with a negative code, and baseline means
_FOREHEAD = 16
_PAD_WITH_SHORT_MM = [25.0] * _FOREHEAD + [10.0] * 2


def read_fnir_devices(request: Request) -> Contents:
    lines = request.lines()
    timed = [line.split() for line in lines if _TIMED.match(line)]
    # Later versions end a row with a counter, though not in the baseline.
    voxels, rest = divmod(len(timed[0]) - 1, len(_LIGHTS)) if timed else (0, 0)
    if rest > 1:
        raise Refusal(f"It has {len(timed[0]) - 1} columns of light, and each channel needs three.")
    repairs: list[str] = []
    rows = number_rows([" ".join(cells[: 1 + voxels * len(_LIGHTS)]) for cells in timed], repairs)
    pairs = [_optodes(voxel, voxels) for voxel in range(voxels)]
    columns = [Column(*pair, light) if light else None for pair in pairs for light in _LIGHTS]
    repairs.append("It does not state its wavelengths; they were read as this maker's 730 and 850 nm.")
    header_lines = takewhile(lambda line: not _TIMED.match(line), lines)
    header = {name: value for name, colon, value in (line.partition(":") for line in header_lines) if colon}
    events = _events(request, header.get("Start Code", ""))
    contents = Contents(rows[:, 1:], rows[:, 0], columns, events=events, repairs=repairs)
    if voxels == len(_PAD_WITH_SHORT_MM):
        contents.distances_mm, contents.length_unit = dict(zip(pairs, _PAD_WITH_SHORT_MM, strict=True)), "mm"
        contents.short_pairs = set(pairs[_FOREHEAD:])
        repairs.append("It was read as this maker's pad of 16 channels of 25 mm, then two of 10 mm.")
    account_for("fnir_devices", header, contents, request.corrections)
    return contents


def _events(request: Request, start_code: str) -> list[Event]:
    """Manual markers are timed on the computer's clock. The Start Code is its reading, in seconds and then in ms."""
    readings = [float(cell) for cell in start_code.replace(",", ".").split()]
    start_s = readings[1] / 1000 if len(readings) > 1 else sum(readings)
    events = []
    for role in COBI_MARKER_ROLES:
        rows = [line.replace(",", ".").split() for line in request.lines(role) if _TIMED.match(line)]
        origin_s = start_s if role == "manual_markers" else 0.0
        events += [Event(float(time) - origin_s, 0.0, code) for time, code, *_ in rows]
    return events


def _optodes(voxel: int, voxels: int) -> tuple[int, int]:
    """On the forehead pad each of four sources lights four detectors, and shares two of them with the next.

    The layout of any other channel is unknown, so it is named after its number: S17_D17.
    """
    if voxels >= _FOREHEAD > voxel:
        return voxel // 4 + 1, voxel // 4 * 2 + voxel % 4 + 1
    return voxel + 1, voxel + 1
