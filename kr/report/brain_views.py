"""Draws the template's cortex from the left, the right and above, as images. It needs no display and no OpenGL."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from kr.anatomy import template

PIXELS_PER_MM = 2.5
_SHADES = 24  # few, so that an image packs well


@dataclass(frozen=True)
class View:
    """`axes` are the directions of the page's right and top, and that towards the viewer, in MNI space."""

    name: str
    axes: tuple[tuple[int, int, int], ...]

    def project(self, points: np.ndarray) -> np.ndarray:
        return points @ np.array(self.axes).T


VIEWS = (
    View("left", ((0, -1, 0), (0, 0, 1), (-1, 0, 0))),
    View("above", ((1, 0, 0), (0, 1, 0), (0, 0, 1))),
    View("right", ((0, 1, 0), (0, 0, 1), (1, 0, 0))),
)


@dataclass(frozen=True, eq=False)
class Raster:
    """For each pixel that shows cortex: its triangle's vertices, and their weights. `extent` is in millimetres."""

    shape: tuple[int, int]
    extent: tuple[float, float, float, float]
    pixels: np.ndarray
    vertices: np.ndarray
    weights: np.ndarray
    light: np.ndarray

    def smooth(self, by_vertex: np.ndarray) -> np.ndarray:
        return np.einsum("pc,pc->p", by_vertex[self.vertices], self.weights)

    def nearest(self, by_vertex: np.ndarray) -> np.ndarray:
        return by_vertex[self.vertices[np.arange(len(self.pixels)), self.weights.argmax(axis=1)]]

    def image(self, colours: np.ndarray) -> np.ndarray:
        """RGBA, from a colour for each pixel that shows cortex. The first row is the lowest."""
        image = np.zeros((self.shape[0] * self.shape[1], 4), dtype=np.uint8)
        image[self.pixels, :3] = 255 * colours[:, :3] * self.light[:, None]
        image[self.pixels, 3] = 255
        return image.reshape(*self.shape, 4)


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


@cache
def _normals() -> np.ndarray:
    cortex = template.cortex()
    first, second, third = cortex.pial[cortex.triangles.T]
    normals = np.zeros_like(cortex.pial)
    np.add.at(normals, cortex.triangles, np.cross(second - first, third - first)[:, None])
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


@cache
def raster(view: View) -> Raster:
    cortex = template.cortex()
    seen = view.project(cortex.pial)
    corner = seen[:, :2].min(axis=0)
    on_page = (seen[:, :2] - corner) * PIXELS_PER_MM
    width, height = (np.ceil(on_page.max(axis=0)).astype(int) + 1).tolist()
    corners = on_page[cortex.triangles]
    doubled_areas = _cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = np.flatnonzero(doubled_areas > 1e-9)

    # Each pixel in the bounding box of each triangle that faces the viewer is a candidate.
    low = np.ceil(corners[facing].min(axis=1)).astype(int)
    sizes = np.floor(corners[facing].max(axis=1)).astype(int) - low + 1
    counts = sizes.prod(axis=1)
    owner = np.repeat(np.arange(len(facing)), counts)
    rows, columns = np.divmod(np.arange(counts.sum()) - (counts.cumsum() - counts)[owner], sizes[owner, 0])
    # A corner's weight is the area that the pixel spans with the opposite edge, and so is linear in the pixel's place.
    spokes, scale = corners[facing] - low[:, None], doubled_areas[facing, None]
    first, second = np.roll(spokes, -1, axis=1), np.roll(spokes, -2, axis=1)
    at_low, by_column, by_row = _cross(first, second), (first - second)[..., 1], (second - first)[..., 0]
    weights = np.repeat(at_low / scale, counts, axis=0)
    weights += np.repeat(by_column / scale, counts, axis=0) * columns[:, None]
    weights += np.repeat(by_row / scale, counts, axis=0) * rows[:, None]
    inside = np.flatnonzero(np.minimum(np.minimum(weights[:, 0], weights[:, 1]), weights[:, 2]) >= -1e-9)
    owner, weights = owner[inside], weights[inside]
    covered = (low[owner, 1] + rows[inside]) * width + low[owner, 0] + columns[inside]

    vertices = cortex.triangles[facing[owner]]
    nearness, nearest = np.einsum("pc,pc->p", seen[vertices, 2], weights), np.full(height * width, -np.inf)
    np.maximum.at(nearest, covered, nearness)
    in_front = np.flatnonzero(nearness == nearest[covered])
    pixels, once = np.unique(covered[in_front], return_index=True)
    vertices, weights = vertices[in_front[once]], weights[in_front[once]]
    lit = (view.project(_normals()) @ [-0.15, 0.35, 0.92]).clip(0, 1)
    light = np.round((0.5 + 0.5 * (lit[vertices] * weights).sum(axis=1)) * _SHADES) / _SHADES
    left, bottom = (corner - 0.5 / PIXELS_PER_MM).tolist()
    extent = (left, left + width / PIXELS_PER_MM, bottom, bottom + height / PIXELS_PER_MM)
    return Raster((height, width), extent, pixels, vertices, weights, light)
