"""A probe over both motor cortices, at 10-5 positions, as a digitiser would give it."""

import math

import numpy as np

from kr.anatomy import template
from kr.values.parts import Channel, Montage, Position

_LEFT = [("FC1", "C1"), ("FCC3h", "CCP3h"), ("FC3", "C3"), ("FCC5h", "CCP5h")]
_RIGHT = [("FC2", "C2"), ("FCC4h", "CCP4h"), ("FC4", "C4"), ("FCC6h", "CCP6h")]
_HEAD_SIZE = 0.88  # the template's head is a large one
_SHORT_MM = 8.0


def _digitised(site: str) -> Position:
    x, y, z = (_HEAD_SIZE * template.sites()[site]).round(2).tolist()
    return x, y, z


def motor_probe(wavelengths: tuple[float, ...]) -> tuple[tuple[Channel, ...], Montage]:
    """Four long channels on the left, four on the right, and then a short one for each side."""
    channels = []
    for number, sites in enumerate(_LEFT + _RIGHT, 1):
        start, end = map(_digitised, sites)
        source, detector = f"S{number}", f"D{number}"
        channels.append(
            Channel(f"{source}_{detector}", source, detector, wavelengths, start, end, math.dist(start, end))
        )
    for number, long in enumerate(channels[2::4], len(channels) + 1):
        source_at, detector_at = np.array([long.source_position, long.detector_position])
        x, y, z = (source_at + (detector_at - source_at) * _SHORT_MM / math.dist(source_at, detector_at)).tolist()
        name, detector = f"{long.source}_D{number}", f"D{number}"
        channels.append(Channel(name, long.source, detector, wavelengths, long.source_position, (x, y, z), _SHORT_MM))
    return tuple(channels), Montage(landmarks={name: _digitised(name) for name in ("Nz", "Iz", "LPA", "RPA", "Cz")})
