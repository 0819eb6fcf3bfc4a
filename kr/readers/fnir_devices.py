"""The .nir and .mrk files that COBI Studio writes for fNIR Devices and Biopac. They hold no positions."""

import re

from kr.errors import Refusal
from kr.readers.contents import Column, Contents, Request, number_rows
from kr.values.recording import Event

_LIGHTS = (730.0, None, 850.0)  # the second is ambient light
_TIMED = re.compile(r"\s*\d+[.,]\d+\s")  # other rows are the header, notes with a negative code, and baseline means
_FOREHEAD = 16


def read_fnir_devices(request: Request) -> Contents:
    repairs: list[str] = []
    rows = number_rows([line for line in request.lines() if _TIMED.match(line)], repairs)
    voxels, rest = divmod(rows.shape[1] - 1, len(_LIGHTS))
    if rest:
        raise Refusal(f"It has {rows.shape[1] - 1} columns of light, and each channel needs three.")
    columns = [
        Column(*_optodes(voxel, voxels), light) if light else None for voxel in range(voxels) for light in _LIGHTS
    ]
    markers = [
        line.split() for role in ("markers", "manual_markers") for line in request.lines(role) if _TIMED.match(line)
    ]
    events = [Event(float(onset.replace(",", ".")), 0.0, code) for onset, code, *_ in markers]
    repairs.append("It does not state its wavelengths; they were read as this maker's 730 and 850 nm.")
    return Contents(rows[:, 1:], rows[:, 0], columns, events=events, repairs=repairs)


def _optodes(voxel: int, voxels: int) -> tuple[int, int]:
    """On the forehead pad each of four sources lights four detectors, and shares two of them with the next.

    The layout of any other channel is unknown, so it is named after its number: S17_D17.
    """
    if voxels >= _FOREHEAD > voxel:
        return voxel // 4 + 1, voxel // 4 * 2 + voxel % 4 + 1
    return voxel + 1, voxel + 1
