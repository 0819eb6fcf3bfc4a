"""The units of positions, of time and of haemoglobin: as stated, as corrected, or in doubt."""

import re
from functools import cache
from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.readers.contents import Contents
from kr.values.recording import Channel, Doubt

# The plain units, in any letter case. Pint takes longer to load than a study takes to read, so it parses only the others.
MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
_PLAIN = {
    "mm": MILLIMETRES,
    "s": {"s": 1.0, "ms": 1e-3},
    "uM": {"m": 1e6, "mol/l": 1e6, "mm": 1e3, "um": 1.0, "μm": 1.0, "nm": 1e-3},
    "uM*mm": {"m*mm": 1e6, "mm*mm": 1e3, "mm*cm": 1e4},
}
_UNSTATED = ("", "unknown", "n/a")
_PRODUCT = re.compile(r"(?:[^\W\d_]++(?:\^-?\d)?+[ */]*+){1,4}")  # Pint would work out any arithmetic
_PLAUSIBLE_MM = (10.0, 60.0)  # for the longest channel and the shortest: a short one of 8 "cm" must not pass
_PLAUSIBLE_MICROMOLAR = (1e-4, 1e4)
_USUAL_MM, _USUAL_FACTOR = 30, 6


def symbol(unit: str | None) -> str:
    return (unit or "").strip().casefold()


def millimetres_in(unit: str | None) -> float | None:
    """None if `unit` is no length."""
    return _size(unit, "mm")


def seconds_in(unit: str | None) -> float | None:
    """None if `unit` is no time."""
    return _size(unit, "s")


def _size(unit: str | None, target: str) -> float | None:
    """How many of `target` make one `unit`."""
    if symbol(unit) in _PLAIN[target]:
        return _PLAIN[target][symbol(unit)]
    is_other_plain = "M" in target and symbol(unit) in _PLAIN["uM"] | _PLAIN["uM*mm"]
    if not unit or symbol(unit) in _UNSTATED or is_other_plain:
        return None
    return _parsed_size(unit, target)


@cache
def _parsed_size(unit: str, target: str) -> float | None:
    import pint

    text = re.sub(r"[·⋅×.]| x ", "*", unit.strip().replace("**", "^"))
    text = re.sub(r"(?<=[^\W\d])(?=-?\d)", "^", text)  # mol L-1
    text = re.sub(r"Mol|[A-Za-z]{4,}", lambda word: word[0].lower(), text)  # mMol, Mole, Seconds; but not mM
    if not _PRODUCT.fullmatch(text):
        return None
    # SNIRF gives "Mole" as an example of a unit of haemoglobin, so an amount stands for that amount in a litre.
    for reading in (text, f"{text}/L") if "M" in target else (text,):
        try:
            return float(f"{pint.get_application_registry().Quantity(1.0, reading).m_as(target):.12g}")
        except (pint.PintError, ValueError, AssertionError):
            continue
    return None


def doubt_distances(channels: tuple[Channel, ...], unit: str | None, corrections: dict[str, Any]) -> dict[str, Doubt]:
    """A doubt under the topic "distance", with its remedy, if some distances are unknown or all are implausible."""
    if corrections.get("distance_mm"):
        return {}
    one_distance = {"distance_mm": _USUAL_MM}
    if unplaced := [channel.name for channel in channels if not channel.distance_mm]:
        cause = f"The file gives no distance for {listing(unplaced, 4)}."
        if placed := tuple(channel for channel in channels if channel.distance_mm):
            go_on = Doubt(cause, {"unplaced_channels": "exclude"}, "To go on with the others")
            return doubt_distances(placed, unit, corrections) or {"distance": go_on}
        return {"distance": Doubt(cause, one_distance, remark="with the true distance")}
    distances = [channel.distance_mm or 0.0 for channel in channels]
    least, most, stated = min(distances), max(distances), millimetres_in(unit)
    if stated and most >= _PLAUSIBLE_MM[0] and least <= _PLAUSIBLE_MM[1]:
        return {}
    scale = stated or 1.0
    likely = min(MILLIMETRES, key=lambda other: abs(np.log(most / scale * MILLIMETRES[other] / _USUAL_MM)))
    claim = f'"{unit}", which cannot be right' if stated else "in no known unit"
    cause = f"Its source-detector distances are {least / scale:.3g} to {most / scale:.3g} {claim}."
    if MILLIMETRES[likely] == stated:
        return {"distance": Doubt(cause, one_distance, remark="with the true distance")}
    return {"distance": Doubt(cause, {"length_unit": likely}, f"If the positions are in {likely}")}


def to_micromolar(
    data: np.ndarray, contents: Contents, channels: tuple[Channel, ...], corrections: dict[str, Any]
) -> None:
    """Convert haemoglobin to µM in place. If its unit is unknown or implausible, leave it and note a doubt.

    `channels` is empty if their distances are in doubt.
    """
    corrected = corrections.get("haemoglobin_unit")
    stated = corrected or contents.haemoglobin_unit
    if with_path := _size(stated, "uM*mm"):
        paths_mm = _paths_mm(channels, corrections)
        if paths_mm is None:
            contents.doubts["unit"] = _doubt_path(str(stated), channels)
        else:
            data *= (with_path / paths_mm)[:, None, None]
        return
    size = _size(stated, "uM")
    if corrected and not size:
        raise Refusal(f"The haemoglobin_unit '{corrected}' is no concentration, such as uM, nor one times a length.")
    sampled = np.sort(data[:, 0, :: max(1, data.shape[-1] // 64)])
    changes = np.abs(sampled - sampled[:, [sampled.shape[1] // 2]])  # from the middle value, as any one may be garbage
    changes = changes[np.isfinite(changes) & (changes > 0)]
    usual = float(np.median(changes)) if changes.size else None
    least, most = _PLAUSIBLE_MICROMOLAR
    if size and (corrected or usual is None or least < usual * size < most):
        data *= size
        return
    likely = min(("M", "mM", "uM"), key=lambda other: abs(np.log((usual or 1) * _PLAIN["uM"][other.lower()])))
    claim = f'"{stated}", which cannot be right' if size else "with no known unit"
    cause = f"Its haemoglobin changes by about {usual or 0:.2g} {claim}."
    contents.doubts["unit"] = Doubt(cause, {"haemoglobin_unit": likely}, f"If it is in {likely}")


def _paths_mm(channels: tuple[Channel, ...], corrections: dict[str, Any]) -> np.ndarray | None:
    """The light's path in each channel, or one for them all."""
    if corrections.get("path_length_factor") and channels:
        return corrections["path_length_factor"] * np.array([channel.distance_mm or np.nan for channel in channels])
    return np.array([corrections["path_length_mm"]], dtype=float) if corrections.get("path_length_mm") else None


def _doubt_path(unit: str, channels: tuple[Channel, ...]) -> Doubt:
    """One path would be wrong for some of the channels, if their distances differ."""
    cause = f"Its haemoglobin is in {unit}, a product with the path."
    distances = {round(channel.distance_mm) for channel in channels if channel.distance_mm}
    if len(distances) > 1:
        remark = "with the factor by which each channel's path is longer than its distance"
        return Doubt(cause, {"path_length_factor": _USUAL_FACTOR}, "To get µM", remark)
    path_mm = _USUAL_FACTOR * min(distances, default=_USUAL_MM)
    return Doubt(cause, {"path_length_mm": path_mm}, "To get µM", "with the distance times the path-length factor")


def one_unit(units: set[str]) -> str | None:
    """The unit of haemoglobin, which may be spelt in several ways."""
    if len(units) > 1 and len({(_size(unit, "uM"), _size(unit, "uM*mm")) for unit in units}) > 1:
        raise Refusal(f"Its haemoglobin columns are in several units: {listing(sorted(units))}.")
    return min(units, default=None)
