"""The template head, in MNI152 millimetres: 10-5 sites, the scalp through them, and the cortex.

The files are those that MNE and nilearn ship. They are read directly, as importing either takes longer than placing.
"""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
from numpy.polynomial.polynomial import polyvander

NAME = "Colin27 10-5 sites and fsaverage5 cortex of an adult, in MNI152"
HEAD_CENTRE = np.array([0.0, -17.0, 0.0])
_SCALP_DEGREE = 6
# Of x, y and z. On a sphere, the two highest degrees span all the lower ones.
_POWERS = np.array([p for p in product(range(_SCALP_DEGREE + 1), repeat=3) if 0 <= _SCALP_DEGREE - sum(p) <= 1])
_OTHER_SPELLINGS = {
    "nz": ("nas", "nasion"),
    "iz": ("ini", "inion"),
    "lpa": ("al", "le", "left preauricular"),
    "rpa": ("ar", "re", "right preauricular"),
}
# From MNI305, in which fsaverage lies, as FreeSurfer publishes it.
_TO_MNI152 = np.array(
    [[0.9975, -0.0073, 0.0176, -0.0429], [0.0146, 1.0009, -0.0024, 1.5496], [-0.0130, -0.0093, 0.9971, 1.1840]]
)


def shipped(package: str, path: str) -> Path:
    """A data file of an installed package."""
    spec = find_spec(package)
    assert spec and spec.origin, f"{package} is not installed"
    return Path(spec.origin).parent / path


@cache
def sites() -> dict[str, np.ndarray]:
    """The 10-5 positions and the fiducials, by their usual names."""
    lines = shipped("mne", "channels/data/montages/colin27_1005.elc").read_text("ascii").splitlines()
    first, labels = lines.index("Positions") + 1, lines.index("Labels")
    return dict(zip(lines[labels + 1 :], np.loadtxt(lines[first:labels]), strict=True))


@cache
def _sites_by_spelling() -> dict[str, np.ndarray]:
    by_spelling = {name.casefold(): position for name, position in sites().items()}
    return by_spelling | {other: by_spelling[name] for name, others in _OTHER_SPELLINGS.items() for other in others}


def site(name: str) -> np.ndarray | None:
    """The position of a site in any of its spellings, such as `NAS` or `fc3`."""
    return _sites_by_spelling().get(name.strip().casefold())


def directions(points: np.ndarray) -> np.ndarray:
    """Unit vectors from the head's centre."""
    outwards = points - HEAD_CENTRE
    return outwards / np.linalg.norm(outwards, axis=-1, keepdims=True).clip(1e-9)


def _monomials(unit: np.ndarray) -> np.ndarray:
    x, y, z = np.moveaxis(polyvander(unit, _SCALP_DEGREE), -2, 0)
    return x[..., _POWERS[:, 0]] * y[..., _POWERS[:, 1]] * z[..., _POWERS[:, 2]]


@cache
def _scalp_coefficients() -> np.ndarray:
    points = np.array(list(sites().values()))
    # No site lies under the head. The lowest ones, mirrored, keep the surface closed and tame there.
    below = points[points[:, 2] > 40] * [1, 1, -1]
    points = np.vstack([points, below])
    return np.linalg.lstsq(_monomials(directions(points)), np.linalg.norm(points - HEAD_CENTRE, axis=1))[0]


def scalp_towards(unit: np.ndarray) -> np.ndarray:
    """The points of the scalp in these directions. The scalp is a smooth surface fitted to the sites."""
    return HEAD_CENTRE + unit * (_monomials(unit) @ _scalp_coefficients())[..., None]


def onto_scalp(points: np.ndarray) -> np.ndarray:
    return scalp_towards(directions(points))


@dataclass(frozen=True, eq=False)
class Cortex:
    """Both hemispheres as one mesh. `areas` is the surface, in mm², that each vertex stands for."""

    pial: np.ndarray
    white: np.ndarray
    triangles: np.ndarray
    areas: np.ndarray
    is_left: np.ndarray


def _surface(name: str) -> tuple[np.ndarray, np.ndarray]:
    from nibabel.gifti import GiftiImage

    vertices, triangles = GiftiImage.from_filename(
        shipped("nilearn", f"datasets/data/fsaverage5/{name}.gii.gz")
    ).darrays
    return vertices.data @ _TO_MNI152[:, :3].T + _TO_MNI152[:, 3], triangles.data


@cache
def cortex() -> Cortex:
    (left, left_triangles), (right, right_triangles) = _surface("pial_left"), _surface("pial_right")
    pial, triangles = np.vstack([left, right]), np.vstack([left_triangles, right_triangles + len(left)])
    white = np.vstack([_surface("white_left")[0], _surface("white_right")[0]])
    first, second, third = pial[triangles.T]
    triangle_areas = np.linalg.norm(np.cross(second - first, third - first), axis=1) / 2
    areas = np.bincount(triangles.ravel(), np.repeat(triangle_areas / 3, 3))
    return Cortex(pial, white, triangles, areas, np.arange(len(pial)) < len(left))
