"""A Monte Carlo test of whether points form more than one cluster, after SigClust (Liu et al. 2008).

The statistic is how little variance Ward's partitions leave, at the number of clusters where that stands out most.
Null samples are turned to have exactly the data's covariance, which makes the test exact for every normal
distribution, also with more features than points. A flat or a skewed cloud splits more neatly than a normal one, so
the data can be asked to beat those too.
"""

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.spatial.distance import pdist

_DRAWS = {"normal": "normal", "flat": "uniform", "skewed": "exponential"}
_MOST_POINTS = 400
_MOST_DIRECTIONS = 30


def structure_p(points: np.ndarray, most: int, shapes: list[str], alpha: float, seed: int) -> float:
    """The largest p against the `shapes` of one cloud, or the first that is above `alpha`."""
    random = np.random.default_rng(seed)
    points = points[random.permutation(len(points))[:_MOST_POINTS]]
    directions, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    sizes = sizes[sizes >= 1e-9 * sizes[0]][:_MOST_DIRECTIONS]
    most, samples = max(2, min(most, len(points) // 3)), max(199, round(2 / alpha) - 1)

    def tightness(axes: np.ndarray) -> np.ndarray:
        left = np.cumsum(ward(pdist(axes * sizes))[:, 2] ** 2)[::-1]
        return -np.log(np.maximum(left[1:most] / left[0], 1e-12))

    observed, p = tightness(directions[:, : len(sizes)]), 0.0
    for shape in shapes:
        clouds = getattr(random, _DRAWS[shape])(size=(samples, len(points), len(sizes)))
        statistics = np.array([observed, *map(tightness, np.linalg.qr(clouds - clouds.mean(axis=1, keepdims=True))[0])])
        scores = ((statistics - statistics.mean(axis=0)) / np.maximum(statistics.std(axis=0), 1e-9)).max(axis=1)
        if (p := max(p, float((scores >= scores[0] - 1e-6).mean()))) > alpha:
            break
    return p
