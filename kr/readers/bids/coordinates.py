"""coordsystem.json: the frame of a recording's optode positions, and the landmarks that were measured with them."""

import math
from dataclasses import dataclass, field
from typing import Any

from kr.readers.bids.metadata import Json, object_of, text_of
from kr.readers.units import millimetres_in
from kr.values.recording import Position


@dataclass(frozen=True)
class Frame:
    """A coordinate system by its BIDS name, such as CapTrak or Other. What the file does not state is empty."""

    system: str = ""
    unit: str = ""
    description: str = ""


@dataclass(frozen=True)
class Landmarks:
    """Named points, such as Nz or LPA, in the unit of their `frame`. It is the optodes' unless they state their own."""

    frame: Frame = Frame()
    points: dict[str, Position] = field(default_factory=dict)


@dataclass(frozen=True)
class Coordinates:
    """`processing` says what was done to the optodes' positions, such as a projection onto the scalp."""

    optodes: Frame = Frame()
    anatomical: Landmarks = field(default_factory=Landmarks)
    fiducials: Landmarks = field(default_factory=Landmarks)
    processing: str = ""

    @classmethod
    def of(cls, content: Json) -> "Coordinates":
        optodes = _frame(content, "NIRS", Frame())
        return cls(
            optodes=optodes,
            anatomical=_landmarks(content, "AnatomicalLandmark", optodes),
            fiducials=_landmarks(content, "Fiducials", optodes),
            processing=text_of(content, "NIRSCoordinateProcessingDescription"),
        )

    def landmarks(self) -> dict[str, Position]:
        """The points that lie in the optodes' frame, in the optodes' unit."""
        points: dict[str, Position] = {}
        for stated in (self.fiducials, self.anatomical):
            if stated.frame.system == self.optodes.system:
                theirs, ours = millimetres_in(stated.frame.unit), millimetres_in(self.optodes.unit)
                scale = theirs / ours if theirs and ours else 1.0
                points |= {name: (x * scale, y * scale, z * scale) for name, (x, y, z) in stated.points.items()}
        return points


def _frame(content: Json, prefix: str, default: Frame) -> Frame:
    return Frame(
        system=text_of(content, f"{prefix}CoordinateSystem") or default.system,
        unit=text_of(content, f"{prefix}CoordinateUnits") or default.unit,
        description=text_of(content, f"{prefix}CoordinateSystemDescription"),
    )


def _landmarks(content: Json, prefix: str, optodes: Frame) -> Landmarks:
    stated = object_of(content, f"{prefix}Coordinates")
    points = {name: position for name, values in stated.items() if (position := _position(values))}
    return Landmarks(_frame(content, prefix, optodes), points)


def _position(values: Any) -> Position | None:
    try:
        x, y, z = map(float, values)
    except (TypeError, ValueError):
        return None
    return (x, y, z) if math.isfinite(x + y + z) else None
