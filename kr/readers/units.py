"""The units of positions and of haemoglobin: as stated, as corrected, or in doubt."""

from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.readers.contents import Contents, correction
from kr.values.recording import Channel

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
_PLAUSIBLE_MM = (10.0, 60.0)  # for the longest channel and the shortest: a short one of 8 "cm" must not pass
_MICROMOLAR = {"m": 1e6, "mm": 1e3, "um": 1.0, "nm": 1e-3}
_WITH_PATH = {"mm*mm": 1e3, "mm*cm": 1e4}  # millimolar times a length, in µM mm
_PLAUSIBLE_MICROMOLAR = (1e-4, 1e4)
_PREFIXES = {"micro": "u", "μ": "u", "milli": "m", "centi": "c", "nano": "n"}
_WORDS = {"metres": "m", "meters": "m", "metre": "m", "meter": "m", "molar": "m", "mol/l": "m", "mol": "m", " ": ""}


def symbol(unit: str | None) -> str:
    """A unit in lower case and short: `micromolar`, `µmol/L` and `uM` are all `um`."""
    short = (unit or "").casefold()
    for word, letters in (_PREFIXES | _WORDS).items():
        short = short.replace(word, letters)
    return short


def doubt_distances(channels: tuple[Channel, ...], unit: str, corrections: dict[str, Any]) -> dict[str, str]:
    """A doubt under the topic "distance", with its remedy, if some distances are unknown or all are implausible."""
    if corrections.get("distance_mm"):
        return {}
    if unplaced := [channel.name for channel in channels if not channel.distance_mm]:
        cause = f"The file gives no distance for {listing(unplaced, 4)}."
        if len(unplaced) < len(channels):
            return {"distance": f"{cause} To go on with the others, {correction('unplaced_channels: exclude')}."}
        return {"distance": f"{cause} Add `corrections: {{distance_mm: 30}}` to the study, with the true distance."}
    distances = [channel.distance_mm or 0.0 for channel in channels]
    least, most = min(distances), max(distances)
    if unit in MILLIMETRES and most >= _PLAUSIBLE_MM[0] and least <= _PLAUSIBLE_MM[1]:
        return {}
    scale = MILLIMETRES.get(unit, 1.0)
    likely = min(MILLIMETRES, key=lambda other: abs(np.log(most / scale * MILLIMETRES[other] / 30)))
    claim = f'"{unit}", which cannot be right' if unit in MILLIMETRES else "in no known unit"
    cause = f"Its source-detector distances are {least / scale:.3g} to {most / scale:.3g} {claim}."
    if likely == unit:
        return {"distance": f"{cause} Add `corrections: {{distance_mm: 30}}` to the study, with the true distance."}
    return {"distance": f"{cause} If the positions are in {likely}, {correction(f'length_unit: {likely}')}."}


def to_micromolar(data: np.ndarray, contents: Contents, corrections: dict[str, Any]) -> None:
    """Convert haemoglobin to µM in place. If its unit is unknown or implausible, leave it and note a doubt."""
    corrected = corrections.get("haemoglobin_unit")
    stated = corrected or contents.haemoglobin_unit
    unit = symbol(stated)
    if unit in _WITH_PATH:
        if path := corrections.get("path_length_mm"):
            data *= _WITH_PATH[unit] / path
        else:
            advice = f"{correction('path_length_mm: 180')}, with the distance times the path-length factor"
            contents.doubts["unit"] = f"Its haemoglobin is in {stated}, a product with the path. To get µM, {advice}."
        return
    changes = np.abs(data[:, 0, :: max(1, data.shape[-1] // 64)] - data[:, 0, :1])
    changes = changes[np.isfinite(changes) & (changes > 0)]
    usual = float(np.median(changes)) if changes.size else None
    least, most = _PLAUSIBLE_MICROMOLAR
    if unit in _MICROMOLAR and (corrected or usual is None or least < usual * _MICROMOLAR[unit] < most):
        data *= _MICROMOLAR[unit]
        return
    likely = min(("M", "mM", "uM"), key=lambda other: abs(np.log((usual or 1) * _MICROMOLAR[other.lower()])))
    claim = f'"{stated}", which cannot be right' if unit in _MICROMOLAR else "with no known unit"
    cause = f"Its haemoglobin changes by about {usual or 0:.2g} {claim}."
    contents.doubts["unit"] = f"{cause} If it is in {likely}, {correction(f'haemoglobin_unit: {likely}')}."


def one_unit(units: set[str]) -> str | None:
    if len({symbol(unit) for unit in units}) > 1:
        raise Refusal(f"Its haemoglobin columns are in several units: {listing(sorted(units))}.")
    return min(units, default=None)
