"""Agglomerative clustering. Ward's method is R's `ward.D2`."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from kr.errors import Refusal
from kr.steps.clustering.partitions import Partition, clustering_step
from kr.steps.kit.features import Features
from kr.steps.kit.fitting import NotEstimable

_MOST_POINTS = 10_000


@clustering_step("dendrogram")
def hierarchical_clustering(
    points: np.ndarray, features: Features, clusters: int, seed: int, *, linkage: str, distance: str
) -> Partition:
    if linkage == "ward" and distance != "euclidean":
        raise Refusal("Ward's linkage needs Euclidean distances. Try `linkage: average`.", at=("distance",))
    if (n := len(points)) > _MOST_POINTS:
        raise Refusal(f"A tree takes up to {_MOST_POINTS:,} units, and there are {n:,}. Use `k_means`.")
    metric = {"manhattan": "cityblock"}.get(distance, distance)
    if not np.isfinite(distances := pdist(points, metric)).all():
        raise NotEstimable("A unit whose features are all equal has no correlation with another.")
    tree = hierarchy.linkage(distances, linkage)
    children, position = tree[:, :2].astype(int), np.zeros(2 * n - 1)
    position[hierarchy.leaves_list(tree)] = np.arange(n)
    parent = np.full(2 * n - 1, np.nan)
    for node, pair in enumerate(children, n):
        position[node], parent[pair] = position[pair].mean(), node
    nodes = {
        "node": np.arange(2 * n - 1),
        "parent_node": parent,
        "position": position,
        "height": np.r_[np.zeros(n), tree[:, 2]],
        "n": np.r_[np.ones(n), tree[:, 3]].astype(int),
    }
    varied = np.ptp(distances) > 0 and np.ptp(tree[:, 2]) > 0
    return Partition(
        _cut(tree, clusters),
        lambda rows: _cut(hierarchy.linkage(pdist(points[rows], metric), linkage), clusters),
        {"cophenetic_correlation": hierarchy.cophenet(tree, distances)[0]} if varied else {},
        tables={"dendrogram": nodes},
        metric=metric,
    )


def _cut(tree: np.ndarray, clusters: int) -> np.ndarray:
    """Cut by the order of the joins, so that tied heights still give as many clusters as were asked for."""
    ordered = tree.copy()
    ordered[:, 2] = np.arange(len(tree))
    return (
        hierarchy.fcluster(ordered, len(tree) - clusters + 0.5, "distance") - 1
        if clusters <= len(tree)
        else np.arange(len(tree) + 1)
    )
