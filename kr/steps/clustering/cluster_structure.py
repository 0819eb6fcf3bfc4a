"""A Monte Carlo test of whether points form more than one cluster, after SigClust (Liu et al. 2008).

The statistic is how little variance Ward's partitions leave, at the number of clusters where that stands out most.
Null samples are turned to have exactly the data's covariance, which makes the test exact for every normal
distribution, also with more features than points. A flat or a skewed cloud splits more neatly than a normal one, so
the data can be asked to beat those too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import pdist

from kr.steps.clustering.overlapping_groups import two_groups_p

FEWEST_MEMBERS = 3
_DRAWS = {"normal": "normal", "flat": "uniform", "skewed": "exponential"}
_MOST_POINTS = 400
_MOST_DIRECTIONS = 30
_MOST_AXES, _MOST_FEATURES = 2, 8


@dataclass(frozen=True)
class Structure:
    """`strays` are the points that stand apart in ones and twos. `clusters` counts the larger sets.

    If the evidence `is_of_two`, it shows no more than two groups.
    """

    p: float
    strays: np.ndarray
    clusters: int = 2
    is_of_two: bool = False


def structure(points: np.ndarray, most: int, shapes: list[str], alpha: float, seed: int) -> Structure:
    """Whether the points form tight clusters or, failing that, two groups that overlap."""
    random = np.random.default_rng(seed)
    drawn = random.permutation(len(points))[:_MOST_POINTS]
    centred = points[drawn] - points[drawn].mean(axis=0)
    unrounded = _unrounded(centred, random)
    axes, sizes, _ = np.linalg.svd(unrounded - unrounded.mean(axis=0), full_matrices=False)
    sizes = sizes[sizes >= 1e-9 * sizes[0]][:_MOST_DIRECTIONS]
    axes = axes[:, : len(sizes)]
    p, count = _tightness_p(axes, sizes, max(2, min(most, len(drawn) // 3)), shapes, alpha, random)
    if p <= alpha:
        labels = fcluster(ward(pdist(axes * sizes)), count, "maxclust")
        is_cluster = np.bincount(labels) >= FEWEST_MEMBERS
        return Structure(p, drawn[~is_cluster[labels]], int(is_cluster.sum()))
    directions = axes.T[:_MOST_AXES]
    if 1 < centred.shape[1] <= _MOST_FEATURES:
        directions = np.vstack([directions[:1], centred.T])
    return Structure(min(p, two_groups_p(directions)), drawn[:0], is_of_two=True)


def _unrounded(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A feature with few distinct values, such as a rating, is spread over its steps: its ties are no clusters."""
    points = points.copy()
    for feature in points.T:
        values = np.unique(feature)
        if 1 < len(values) <= len(feature) / 4:
            feature += np.diff(values).min() * random.uniform(-0.5, 0.5, len(feature))
    return points


def _tightness_p(
    axes: np.ndarray, sizes: np.ndarray, most: int, shapes: list[str], alpha: float, random: np.random.Generator
) -> tuple[float, int]:
    """The largest p against the `shapes` of one cloud, or the first that is above `alpha`; and the number of clusters
    that stands out most.
    """

    def tightness(turned: np.ndarray) -> np.ndarray:
        left = np.cumsum(ward(pdist(turned * sizes))[:, 2] ** 2)[::-1]
        return -np.log(np.maximum(left[1:most] / left[0], 1e-12))

    observed, p, samples = tightness(axes), 0.0, max(199, round(2 / alpha) - 1)
    for shape in shapes:
        clouds = getattr(random, _DRAWS[shape])(size=(samples, *axes.shape))
        statistics = np.array([observed, *map(tightness, np.linalg.qr(clouds - clouds.mean(axis=1, keepdims=True))[0])])
        scores = (statistics - statistics.mean(axis=0)) / np.maximum(statistics.std(axis=0), 1e-9)
        if (p := max(p, float((scores.max(axis=1) >= scores[0].max() - 1e-6).mean()))) > alpha:
            break
    return p, int(scores[0].argmax()) + 2
