"""How good a partition is: against known classes, and under resampling."""

from collections.abc import Callable

import numpy as np
from scipy.special import entr
from sklearn.metrics import adjusted_rand_score

from kr.steps.kit.fitting import NotEstimable

_SHARE_RESAMPLED = 0.8


def cross_counts(first: np.ndarray, second: np.ndarray, rows: int) -> np.ndarray:
    counts = np.zeros((rows, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    return counts


def _bits(counts: np.ndarray) -> np.ndarray:
    return entr(counts / counts.sum(axis=-1, keepdims=True)).sum(axis=-1) / np.log(2)


def agreement(labels: np.ndarray, classes: np.ndarray, clusters: int) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """Statistics for the whole partition, and for each cluster. Entropy and information are in bits."""
    counts = cross_counts(labels, classes, clusters)
    sizes = counts.sum(axis=1)
    with np.errstate(invalid="ignore"):
        by_cluster = {"purity": counts.max(axis=1) / sizes, "entropy": _bits(counts)}
    entropy, before = np.nansum(sizes * by_cluster["entropy"]) / sizes.sum(), _bits(counts.sum(axis=0))
    information, possible = max(before - entropy, 0), (before + _bits(sizes)) / 2
    return {
        "purity": counts.max(axis=1).sum() / sizes.sum(),
        "entropy": entropy,
        "mutual_information": information,
        "normalized_mutual_information": information / possible if possible else 1.0,
        "adjusted_rand": adjusted_rand_score(classes, labels),
    }, by_cluster


def stability(labels: np.ndarray, cluster: Callable[[np.ndarray], np.ndarray], resamples: int, seed: int) -> np.ndarray:
    """Each cluster's mean Jaccard index with its best match, when `cluster` is given four rows in five (Hennig 2007)."""
    random, size = np.random.default_rng(seed), labels.max() + 1
    totals, seen = np.zeros((2, size))
    for _ in range(resamples):
        rows = np.sort(random.permutation(len(labels))[: int(_SHARE_RESAMPLED * len(labels))])
        try:
            counts = cross_counts(labels[rows], cluster(rows), size)
        except NotEstimable:
            seen += 1  # clusters that cannot be found again are not stable
            continue
        unions = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0) - counts
        totals += (counts / np.maximum(unions, 1)).max(axis=1)
        seen += counts.any(axis=1)
    return totals / np.where(seen, seen, np.nan)
