"""Ranks and ties of many samples at once."""

import numpy as np


def ranks(values: np.ndarray) -> np.ndarray:
    """Ranks along the last axis, with ties sharing their mean. NaN stays NaN."""
    order = np.argsort(values, axis=-1)
    ordered, places = np.take_along_axis(values, order, -1), np.arange(1.0, values.shape[-1] + 1)
    edge = np.ones((*values.shape[:-1], 1), dtype=bool)
    changes = ordered[..., 1:] != ordered[..., :-1]
    first = np.maximum.accumulate(np.where(np.concatenate([edge, changes], -1), places, 0), axis=-1)
    last = np.minimum.accumulate(np.where(np.concatenate([changes, edge], -1), places, np.inf)[..., ::-1], axis=-1)
    result = np.empty(values.shape)
    np.put_along_axis(result, order, (first + last[..., ::-1]) / 2, -1)
    return np.where(np.isnan(values), np.nan, result)


def tied(values: np.ndarray) -> np.ndarray:
    return (np.diff(np.sort(values, axis=-1), axis=-1) == 0).any(axis=-1)
