"""optodes.tsv: positions that replace a recording's own."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kr.errors import listing
from kr.readers.bids.coordinates import Coordinates
from kr.readers.bids.joining import Disputes, OptodeNumbers, same_optodes
from kr.readers.contents import Contents
from kr.readers.sidecars import require_columns, rows_of
from kr.readers.tables import read_table
from kr.readers.units import millimetres_in

_MEASURED = ("x", "y", "z")
_TEMPLATE = ("template_x", "template_y", "template_z")
_SAME_DISTANCE = 0.02  # as a share of it
_SAME_LAYOUT = 0.02  # as a share of the probe's extent

Positions = tuple[np.ndarray, np.ndarray]  # of the sources and of the detectors, each optode × 3


@dataclass(frozen=True)
class OptodeRow:
    """`kind` is source, detector or empty. A coordinate that is not given is NaN."""

    name: str
    kind: str
    measured: tuple[float, ...]
    template: tuple[float, ...]


def read_optodes(path: Path) -> list[OptodeRow]:
    axes = (*_MEASURED, *_TEMPLATE)
    table = read_table(path, ("name", "type"), axes, empty=True)
    require_columns(table, path, "name", numbers=axes)
    optodes = []
    for row in (row for row in rows_of(table) if row["name"]):
        values = [np.nan if row.get(axis) is None else row[axis] for axis in axes]
        kind = {"s": "source", "d": "detector"}.get((row.get("type") or "").casefold()[:1], "")
        optodes.append(OptodeRow(row["name"], kind, tuple(values[:3]), tuple(values[3:])))
    return optodes


def rows_by_name(rows: list[OptodeRow], names: list[str], kind: str) -> dict[str, OptodeRow]:
    """The row of each of these sources, or detectors, that has one."""
    offered = {row.name: row for row in rows if row.kind in (kind, "")}
    return {name: offered[label] for name, label in same_optodes(names, offered, kind[0].upper()).items()}


def apply_optodes(
    contents: Contents, rows: list[OptodeRow], coordinates: Coordinates, aliases: OptodeNumbers, disputes: Disputes
) -> None:
    """Place the optodes, which `aliases` has by their names in channels.tsv.

    The file's own positions stay if the table has no unit, is a flat drawing of them, or agrees with them in part.
    """
    labelled = OptodeNumbers.by_label(contents)
    sources = _rows_by_number(rows, labelled.sources, aliases.sources, "source")
    detectors = _rows_by_number(rows, labelled.detectors, aliases.detectors, "detector")
    places, origin = _places([*sources.values(), *detectors.values()])
    placed = _by_number(list(sources), places[: len(sources)]), _by_number(list(detectors), places[len(sources) :])
    if rows and not any((*sources.values(), *detectors.values())):
        foreign, own = listing((row.name for row in rows), 3), listing(labelled.sources, 3)
        disputes["optodes.tsv"] = f"optodes.tsv does not join to the recording: it has {foreign}, and lacks {own}."
    elif not np.isfinite(places).all(axis=1).any() or not np.nan_to_num(places).any():
        contents.repairs.append("optodes.tsv gives no positions.")
    elif reason := _reason_to_keep(contents, placed, places, millimetres_in(coordinates.optodes.unit)):
        contents.repairs.append(f"optodes.tsv {reason}, so the file's positions stay.")
    else:
        _replace_positions(contents, placed, coordinates)
        contents.repairs.append(f"Positions were taken from optodes.tsv{origin}, by name, in place of the file's own.")


def _replace_positions(contents: Contents, placed: Positions, coordinates: Coordinates) -> None:
    """The file's landmarks and distances go with its positions, so they stay only if the table repeats those."""
    own = _own_positions(contents, placed)
    scale = (millimetres_in(contents.length_unit) or np.nan) / (millimetres_in(coordinates.optodes.unit) or np.nan)
    repeated = own is not None and all(
        np.allclose(ours[np.isfinite(theirs)] * scale, theirs[np.isfinite(theirs)], rtol=1e-3, atol=1e-6)
        for ours, theirs in zip(own, placed, strict=True)
    )
    if not repeated:
        contents.landmarks, contents.coordinate_system, contents.distances_mm = {}, None, {}
    kept = {name: (x * scale, y * scale, z * scale) for name, (x, y, z) in contents.landmarks.items()}
    contents.landmarks = coordinates.landmarks() or kept
    contents.coordinate_system = coordinates.optodes.system or contents.coordinate_system
    contents.sources.positions, contents.detectors.positions = placed
    contents.length_unit = coordinates.optodes.unit


def _rows_by_number(
    rows: list[OptodeRow], labels: dict[str, int], aliases: dict[str, int], kind: str
) -> dict[int, OptodeRow | None]:
    by_number: dict[int, OptodeRow | None] = dict.fromkeys(labels.values())
    for numbers in (labels, aliases):
        by_number |= {numbers[name]: row for name, row in rows_by_name(rows, list(numbers), kind).items()}
    return by_number


def _places(rows: list[OptodeRow | None]) -> tuple[np.ndarray, str]:
    """Optode × 3, and words for where they come from.

    A distance between a measured optode and a template's would be neither's, so the two are mixed only if they agree.
    """
    measured = np.array([row.measured if row else [np.nan] * 3 for row in rows])
    template = np.array([row.template if row else [np.nan] * 3 for row in rows])
    if np.isfinite(measured).all():
        return measured, ""
    if np.isfinite(template).all() or (np.isfinite(template).any() and not np.isfinite(measured).any()):
        places, origin = template, " (its template)"
    elif np.isfinite(template).any() and _same_layout(measured, template):
        places, origin = np.where(np.isfinite(measured), measured, template), " (its template where it has no other)"
    else:
        places, origin = measured, ""
    if not np.isfinite(places[:, 2]).any():
        places[:, 2] = 0
    return places, origin


def _same_layout(measured: np.ndarray, template: np.ndarray) -> bool:
    gaps = np.abs(measured - template)
    extent = np.nanmax(measured) - np.nanmin(measured)
    return not (gaps > _SAME_LAYOUT * extent).any()


def _by_number(numbers: list[int], places: np.ndarray) -> np.ndarray:
    positions = np.full((max(numbers), 3), np.nan)
    positions[np.array(numbers) - 1] = places
    return positions


def _own_positions(contents: Contents, placed: Positions) -> Positions | None:
    """The file's positions of the optodes that are `placed`, if it has any."""
    sources, detectors = contents.sources.positions, contents.detectors.positions
    if sources is None or detectors is None or len(sources) < len(placed[0]) or len(detectors) < len(placed[1]):
        return None
    own = sources[: len(placed[0])], detectors[: len(placed[1])]
    return own if np.nan_to_num(np.vstack(own)).any() else None


def _reason_to_keep(contents: Contents, placed: Positions, places: np.ndarray, unit_mm: float | None) -> str:
    """Why the file's own positions are the better ones, if they are."""
    own = _own_positions(contents, placed)
    if own is None:
        return ""
    if not unit_mm:
        return "has no unit in a coordsystem.json"
    heights = np.vstack(own)[:, 2]
    if not np.nan_to_num(places[:, 2]).any() and len(set(heights[np.isfinite(heights)])) > 1:
        return "is a flat drawing"
    if np.isfinite(places).all():
        return ""
    ours = _distances(contents, *own) * (millimetres_in(contents.length_unit) or np.nan)
    theirs = _distances(contents, *placed) * unit_mm
    differing = np.abs(ours - theirs) > _SAME_DISTANCE * theirs
    return "" if differing.any() else "does not place every optode of the recording"


def _distances(contents: Contents, sources: np.ndarray, detectors: np.ndarray) -> np.ndarray:
    pairs = np.array([(column.source, column.detector) for column in contents.columns if column]) - 1
    return np.linalg.norm(sources[pairs[:, 0]] - detectors[pairs[:, 1]], axis=1)
