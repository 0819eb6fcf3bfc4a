"""Ranks and ties of many samples at once."""

import numpy as np


def ranks(values: np.ndarray) -> np.ndarray:
    """Ranks along the last axis, with ties sharing their mean. NaN stays NaN."""
    from scipy.stats import rankdata

    return rankdata(values, axis=-1, nan_policy="omit")


def tied(values: np.ndarray) -> np.ndarray:
    return (np.diff(np.sort(values, axis=-1), axis=-1) == 0).any(axis=-1)
