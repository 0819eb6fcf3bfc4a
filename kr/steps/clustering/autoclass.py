"""A Bayesian mixture of numbers and categories that are independent within a class (Cheeseman and Stutz 1996).

Priors are conjugate and the fit is variational, so the score is a lower bound on the log evidence, in which every
added class pays for its parameters. A missing cell is left out of the likelihood. All starts run as one stack.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import digamma, entr, gammaln, softmax

from kr.steps.clustering.partitions import Partition, clustering_step
from kr.steps.kit.features import Features
from kr.steps.kit.fitting import NotEstimable

# For a standardised number, a class's precision is Gamma(shape, rate), and its mean is worth a few tenths of a row.
_SHAPE, _RATE, _ROWS = 1.0, 0.25, 0.2


@clustering_step(mixed=True)
def autoclass(points: np.ndarray, features: Features, clusters: int, seed: int, *, starts: int) -> Partition:
    values = np.delete(points, list(features.levels), axis=1)
    values = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    categories = [(points[:, [place]] == np.arange(len(levels))) * 1.0 for place, levels in features.levels.items()]
    random = np.random.default_rng(seed)
    chances, evidence = _fit(values, categories, clusters, starts, random)
    if len(set(chances.argmax(axis=1))) < clusters:
        raise NotEstimable(f"The data do not fill {clusters} classes.")

    def again(rows: np.ndarray) -> np.ndarray:
        return _fit(values[rows], [indicators[rows] for indicators in categories], clusters, 5, random)[0].argmax(
            axis=1
        )

    return Partition(chances.argmax(axis=1), again, {"log_evidence": evidence}, evidence, chances.max(axis=1))


def _dirichlet(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Under a flat prior, the log evidence of counts along the last axis, and each one's expected log probability."""
    size, total = counts.shape[-1], counts.sum(axis=-1)
    evidence = gammaln(size) - gammaln(total + size) + gammaln(counts + 1).sum(axis=-1)
    return evidence, digamma(counts + 1) - digamma(total + size)[..., None]


def _fit(
    values: np.ndarray, categories: list[np.ndarray], classes: int, starts: int, random: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Each row's chance of each class, and the bound, from the best start."""
    present, values = ~np.isnan(values) * 1.0, np.nan_to_num(values)
    moments, space = np.array([present, values, values**2]), np.hstack([values, *categories])
    # Each start gathers the rows round seeds that are drawn far from one another.
    nearest, gaps = np.zeros((starts, len(space)), dtype=int), np.full((starts, len(space)), 1e12)
    for index in range(classes):
        seeds = space[(gaps / random.exponential(size=gaps.shape)).argmax(axis=1)]
        distances = cdist(seeds, space, "sqeuclidean")
        nearest[distances < gaps], gaps = index, np.minimum(gaps, distances)
    chances, last = np.eye(classes)[nearest], np.full(starts, -np.inf)
    for iteration in range(300):
        count, total, squares = chances.mT @ moments[:, None]
        rows, shape = _ROWS + count, _SHAPE + count / 2
        mean, rate = total / rows, _RATE + (squares - total**2 / rows) / 2
        bound, logs = _dirichlet(chances.sum(axis=1))
        normal = gammaln(shape) - gammaln(_SHAPE) + _SHAPE * np.log(_RATE) - shape * np.log(rate)
        bound += (normal + np.log(_ROWS / rows) / 2 - count / 2 * np.log(2 * np.pi)).sum(axis=(1, 2))
        bound += entr(chances).sum(axis=(1, 2))
        precision = shape / rate
        constant = (digamma(shape) - np.log(2 * np.pi * rate) - 1 / rows - precision * mean**2) / 2
        logs = logs[:, None] + present @ constant.mT + values @ (precision * mean).mT - moments[2] @ precision.mT / 2
        for indicators in categories:
            evidence, expected = _dirichlet(chances.mT @ indicators)
            bound, logs = bound + evidence.sum(axis=1), logs + indicators @ expected.mT
        chances = softmax(logs, axis=2)
        if (bound - last).max() < 1e-6 * len(space):
            break
        # Starts that lag after the first iterations seldom catch up.
        leading = np.argsort(-bound, kind="stable")[: 3 if iteration == 25 else None]
        chances, bound = chances[leading], bound[leading]
        last = bound
    # The bound covers one of the classes' orderings, and the evidence all of them.
    return chances[bound.argmax()], float(bound.max() + gammaln(classes + 1))
