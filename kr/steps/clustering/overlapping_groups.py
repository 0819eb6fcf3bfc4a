"""A Monte Carlo test of whether points fall into two overlapping normal groups along one direction.

Groups 3 SD apart split no more neatly than a flat cloud does, so tightness cannot show them. Their shape can: along each
feature and leading principal axis, the likelihood of two normal groups is set against that of the best single cloud.
"""

from functools import lru_cache

import numpy as np
from scipy.special import expit, gamma

_SAMPLES, _ROUNDS = 999, 8
# A smaller group is a tail, and closer groups leave no dip between them.
_LEAST_SHARE, _LEAST_SEPARATION = 0.2, 2.6


def _two_groups(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each standardised, sorted row: the mean log likelihood of two normal groups with one variance, and how many
    of their SDs lie between them. EM starts from the best cut, and has as many rounds for the data as for the null.
    """
    n = scores.shape[1]
    below = np.arange(1, n)
    between = np.cumsum(scores, axis=1)[:, :-1] ** 2 / (below * (n - below))
    cut = np.where(np.minimum(below, n - below) >= _LEAST_SHARE * n, between, -1).argmax(axis=1)
    upper = (np.arange(n) > cut[:, None]).astype(float)
    for _ in range(_ROUNDS):
        share, moment = upper.mean(axis=1, keepdims=True), (upper * scores).mean(axis=1, keepdims=True)
        high, low = moment / share, -moment / (1 - share)
        variance = np.maximum(1 + high * low, 1e-9)
        share = share.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        odds = (high - low) * (scores - (high + low) / 2) / variance + np.log(share / (1 - share))
        upper = expit(odds)
    of_lower = np.log((1 - share) / np.sqrt(2 * np.pi * variance)) - (1 + low**2) / (2 * variance)
    return of_lower[:, 0] + np.logaddexp(0, odds).mean(axis=1), ((high - low) / np.sqrt(variance))[:, 0]


def _one_cloud(scores: np.ndarray) -> np.ndarray:
    """For each standardised, sorted row: the mean log likelihood of the best normal, peaked, flat or skewed cloud."""

    def exponential_power(exponent: float) -> np.ndarray:
        scale = (exponent * (np.abs(scores) ** exponent).mean(axis=1)) ** (1 / exponent)
        return -np.log(2 * scale * gamma(1 + 1 / exponent)) - 1 / exponent

    def lognormal(above_least: np.ndarray, shift: float) -> np.ndarray:
        logs = np.log(above_least + shift)
        return -np.log(np.sqrt(2 * np.pi * np.e) * logs.std(axis=1)) - logs.mean(axis=1)

    likelihoods = [exponential_power(2), exponential_power(1), -np.log(scores[:, -1] - scores[:, 0])]
    for side in (scores - scores[:, :1], scores[:, -1:] - scores):
        likelihoods += [-1 - np.log(side.mean(axis=1)), *(lognormal(side, shift) for shift in (0.1, 0.5, 2))]
    return np.max(likelihoods, axis=0)


def _advantage(values: np.ndarray) -> np.ndarray:
    """For each row, how much likelier two separate groups make it than one cloud does."""
    scores = np.sort((values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True))
    likelihood, separation = _two_groups(scores)
    return np.where(separation < _LEAST_SEPARATION, -np.inf, likelihood - _one_cloud(scores))


@lru_cache(maxsize=64)
def _null_advantages(n: int) -> np.ndarray:
    """Shape × sample. They depend on nothing but the number of points, and so are a table with a seed of its own."""
    random, size = np.random.default_rng(0), (_SAMPLES, n)
    clouds = [random.normal(size=size), random.uniform(size=size), random.exponential(size=size)]
    # Long tails and mild skew mimic a small group most often.
    clouds += [random.standard_t(4, size), random.lognormal(0, 0.5, size)]
    return np.array([_advantage(cloud) for cloud in clouds])


def two_groups_p(directions: np.ndarray) -> float:
    """The largest p against the shapes of one cloud, for the best of `directions` (direction × point), times their number."""
    n = directions.shape[1]
    # Along a direction with few distinct values, any cloud looks like groups.
    directions = directions[[len(np.unique((values / values.std()).round(9))) > max(n / 4, 5) for values in directions]]
    best = _advantage(directions).max() if len(directions) else -np.inf
    if best <= 0:
        return 1.0
    as_large = (_null_advantages(n) >= best).sum(axis=1).max()
    return min((1 + int(as_large)) / (_SAMPLES + 1) * len(directions), 1.0)
