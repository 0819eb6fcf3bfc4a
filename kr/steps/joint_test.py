"""One permutation test over all universes of a multiverse (Simonsohn, Simmons and Nelson 2020).

Every universe gets the same arrangement of the participants, so the dependence between universes is kept. The statistic
is the mean t over the universes, which has no unit and so may be pooled where estimates may not.
"""

from collections.abc import Iterator
from itertools import combinations, islice, permutations, product
from math import comb, factorial

import numpy as np

ARRANGEMENTS = 10_000
_BATCH = 500


def _arrangements(size: int, labels: np.ndarray | None, seed: int) -> tuple[Iterator[np.ndarray], bool]:
    """Batches of signs, or of relabellings, and whether they are all that there are."""
    every: Iterator[object]
    if labels is None:
        count, every = 2**size, product((1.0, -1.0), repeat=size)
    elif len(levels := np.unique(labels)) == 2:
        high = int((labels == levels[1]).sum())
        count = comb(size, high)
        every = (levels[np.isin(np.arange(size), chosen).astype(int)] for chosen in combinations(range(size), high))
    else:
        count, every = factorial(size), permutations(labels.tolist())
    if count <= ARRANGEMENTS:
        return (np.array(batch) for batch in iter(lambda: list(islice(every, _BATCH)), [])), True
    random = np.random.default_rng(seed)
    drawn = (
        random.choice([1.0, -1.0], (_BATCH, size))
        if labels is None
        else random.permuted(np.tile(labels, (_BATCH, 1)), axis=1)
        for _ in range(ARRANGEMENTS // _BATCH)
    )
    return drawn, False


def _mean_t(values: np.ndarray, arranged: np.ndarray, flipping: bool) -> np.ndarray:
    """For each arrangement: t of the mean under sign flips, or else t of the slope on the labels."""
    present = ~np.isnan(values)
    n, y = present.sum(axis=1), np.nan_to_num(values)
    with np.errstate(divide="ignore", invalid="ignore"):
        if flipping:
            r, df = arranged @ y.T / np.sqrt(n * (y**2).sum(axis=1)), n - 1
        else:
            y = (y - y.sum(axis=1, keepdims=True) / n[:, None]) * present
            spread = arranged**2 @ present.T - (arranged @ present.T) ** 2 / n
            r, df = arranged @ y.T / np.sqrt(spread * (y**2).sum(axis=1)), n - 2
        return np.nan_to_num(r * np.sqrt(df / np.maximum(1 - r**2, 1e-12))).mean(axis=1)


def joint_test(values: np.ndarray, labels: np.ndarray | None, seed: int) -> tuple[float, float, int]:
    """The mean t, its two-sided p, and the number of arrangements.

    `values` is universe × participant, NaN where a participant is missing. With `labels`, one for each participant,
    those are permuted; without, the values' signs are flipped.
    """
    size = values.shape[1]
    labels = None if labels is None else labels - labels.mean()
    observed = float(_mean_t(values, (np.ones(size) if labels is None else labels)[None], labels is None)[0])
    batches, exact = _arrangements(size, labels, seed)
    null = np.concatenate([_mean_t(values, batch, labels is None) for batch in batches])
    extreme = int((np.abs(null) >= abs(observed) * (1 - 1e-9)).sum())
    return observed, extreme / len(null) if exact else (extreme + 1) / (len(null) + 1), len(null)
