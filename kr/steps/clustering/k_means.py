"""k-means clustering."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from kr.steps.clustering.partitions import Partition, clustering_step
from kr.steps.kit.features import Features
from kr.steps.kit.fitting import NotEstimable

_STARTS_IN_RESAMPLES = 5
_MOST_TRANSFERS = 200


@clustering_step()
def k_means(points: np.ndarray, features: Features, clusters: int, seed: int, *, starts: int) -> Partition:
    def fit(sample: np.ndarray, tries: int) -> np.ndarray:
        if len(np.unique(sample, axis=0)) < clusters:
            raise NotEstimable("There are fewer distinct points than clusters.")
        return KMeans(clusters, n_init=tries, tol=0, random_state=seed).fit(sample).labels_

    labels = _transfer(points, fit(points, starts if clusters > 1 else 1).copy())
    inertia = sum(
        np.square(members - members.mean(axis=0)).sum() for members in (points[labels == k] for k in range(clusters))
    )
    return Partition(
        labels, lambda rows: _transfer(points[rows], fit(points[rows], _STARTS_IN_RESAMPLES)), {"inertia": inertia}
    )


def _transfer(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Move single points while that lowers the sum of squares, as R does (Hartigan and Wong 1979).

    Lloyd's iteration overlooks that a point pulls its own centre towards it, and so stops early in small samples.
    """
    rows, members = np.arange(len(points)), np.eye(labels.max() + 1)
    for _ in range(_MOST_TRANSFERS):
        sizes = np.bincount(labels)
        distances = cdist(points, members[labels].T @ points / sizes[:, None], "sqeuclidean")
        saved = distances[rows, labels] * (sizes / np.maximum(sizes - 1, 1) * (sizes > 1))[labels]
        gains = saved[:, None] - distances * sizes / (sizes + 1)
        gains[rows, labels] = 0
        point, cluster = np.unravel_index(gains.argmax(), gains.shape)
        if gains[point, cluster] <= 1e-12 * saved.sum():
            break
        labels[point] = cluster
    return labels
