"""Where a study's probes lie on the template head, and the atlases that name the cortex."""

from dataclasses import dataclass, field

Point = tuple[float, float, float]
SIDES = ("left", "right")
OWN_ATLAS = "own"


@dataclass(frozen=True)
class Placement:
    """The optodes of one probe on the template's scalp, by label, in MNI millimetres."""

    sources: dict[str, Point]
    detectors: dict[str, Point]


@dataclass(frozen=True)
class Parcel:
    """A part of both hemispheres, as the atlas `volume` names it."""

    volume: str
    name: str


@dataclass(frozen=True)
class Atlas:
    """Areas by name. Each is made of parcels or, in a lab's own atlas, of the template's vertices with these numbers."""

    parcels: dict[str, tuple[Parcel, ...]] = field(default_factory=dict)
    vertices: dict[str, tuple[int, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Anatomy:
    """`pairs` gives each long channel's source and detector. `worn` gives each participant's `placements`, by index.

    `unplaced` says, for each participant who has a recording that could not be placed, why not.
    """

    placements: list[Placement]
    pairs: dict[str, tuple[str, str]]
    worn: dict[str, list[int]]
    unplaced: dict[str, str]
    atlases: dict[str, Atlas]
