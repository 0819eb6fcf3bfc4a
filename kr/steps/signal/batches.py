"""Work on a few rows at a time, so that temporaries stay in the processor's cache and memory stays near the signal's."""

from collections.abc import Callable

import numpy as np


def in_batches(
    function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, batch_bytes: int = 600_000
) -> np.ndarray:
    """`function(rows)`, for a function that treats each row alone."""
    size = max(1, batch_bytes // rows[0].nbytes)
    first = function(rows[:size])
    result = np.empty((len(rows), *first.shape[1:]), first.dtype)
    result[:size] = first
    for start in range(size, len(rows), size):
        result[start : start + size] = function(rows[start : start + size])
    return result
