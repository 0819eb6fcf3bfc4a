"""The geometry of laying one set of points on another."""

from dataclasses import dataclass

import numpy as np

from kr.anatomy import template


def root_mean_square(offsets: np.ndarray) -> float:
    """Of the lengths of the rows."""
    return float(np.sqrt((offsets**2).sum(axis=1).mean()))


def is_flat(points: np.ndarray) -> bool:
    """Whether the points are a drawing. Even a small patch on a head is curved, by a few hundredths of its width."""
    if np.ptp(points, axis=0).min() <= 1e-6 * np.ptp(points):
        return True
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return len(points) > 3 and bool(spread[2] <= 2e-3 * spread[0])


@dataclass(frozen=True, eq=False)
class Similarity:
    """A rotation, perhaps mirrored, with a change of scale and a shift. `error` is its root mean square."""

    matrix: np.ndarray
    shift: np.ndarray
    mirrored: bool
    error: float

    @classmethod
    def fit(cls, points: np.ndarray, targets: np.ndarray, mirrored: bool) -> "Similarity":
        """By least squares (Umeyama 1991), in two dimensions or three."""
        centred, centred_targets = points - points.mean(axis=0), targets - targets.mean(axis=0)
        left, singular, right = np.linalg.svd(centred.T @ centred_targets)
        signs = np.ones(len(singular))
        signs[-1] = np.sign(np.linalg.det(left @ right)) * (-1 if mirrored else 1)
        matrix = (left * signs) @ right * (singular @ signs) / max((centred**2).sum(), 1e-300)
        shift = targets.mean(axis=0) - points.mean(axis=0) @ matrix
        return cls(matrix, shift, mirrored, root_mean_square(points @ matrix + shift - targets))

    def apply(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix + self.shift


@dataclass(frozen=True, eq=False)
class Wrapping:
    """A drawing's `points` on the scalp. `error` is its anchors', and `mirrored_error` theirs with it turned over."""

    points: np.ndarray
    error: float
    mirrored_error: float


def flat_onto_scalp(drawing: np.ndarray, is_anchor: np.ndarray, sites: np.ndarray) -> Wrapping:
    """Wrap a flat drawing round the scalp, with its anchors on their `sites`, whichever way up fits them better.

    The scalp is flattened so that distances and bearings from the sites' middle are kept. What error the best
    similarity leaves at the anchors is then spread over their neighbours.
    """
    centred = drawing - drawing.mean(axis=0)
    plane = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    unit = template.directions(sites)
    middle = unit.mean(axis=0) / np.linalg.norm(unit.mean(axis=0))
    tangents = np.linalg.svd(middle[None])[2][1:]
    radius = np.linalg.norm(sites - template.HEAD_CENTRE, axis=1).mean()
    angles = np.arccos((unit @ middle).clip(-1, 1))
    targets = radius * unit @ tangents.T / np.sinc(angles / np.pi)[:, None]

    fits = [Similarity.fit(plane[is_anchor], targets, mirrored) for mirrored in (False, True)]
    fit, turned_over = sorted(fits, key=lambda fit: fit.error)
    laid = fit.apply(plane)
    closeness = 1 / (((laid[:, None] - laid[is_anchor]) ** 2).sum(axis=2) + 1e-9)
    laid += closeness @ (targets - laid[is_anchor]) / closeness.sum(axis=1, keepdims=True)

    angles = np.linalg.norm(laid, axis=1, keepdims=True) / radius
    wrapped = np.cos(angles) * middle + np.sinc(angles / np.pi) * (laid / radius) @ tangents
    return Wrapping(template.scalp_towards(wrapped), fit.error, turned_over.error)
