"""An estimate's error as a few independent parts, from which the error of any sum of estimates follows.

The parts of one estimate are a vector whose length is its standard error. Those of two estimates of the same effect in
one recording have their covariance as their product. So a channel costs a fixed few numbers, however many there are.
"""

from functools import lru_cache

import numpy as np

PARTS = 24  # they measure a variance with no more degrees of freedom than this
PART_COLUMNS = [f"part_{number}" for number in range(1, PARTS + 1)]


@lru_cache(maxsize=8)
def _folding(count: int) -> np.ndarray:
    """Term × part. Neighbours go to different parts, with fixed signs in no pattern that a signal could share."""
    terms = np.arange(count)
    folding = np.zeros((count, PARTS))
    folding[terms, terms % PARTS] = np.where(terms**2 * (5**0.5 - 1) / 2 % 1 < 0.5, 1, -1)
    return folding


def directions(terms: np.ndarray) -> np.ndarray:
    """The parts, scaled to length 1, of errors that are sums of the independent `terms` along the last axis."""
    parts = terms @ _folding(terms.shape[-1])
    with np.errstate(invalid="ignore"):
        return parts / np.linalg.norm(parts, axis=-1, keepdims=True)
