"""Correlation-based signal improvement (Cui et al. 2010): keep what moves HbO and HbR in opposite ways."""

import numpy as np

from kr.steps.signal.batches import in_batches
from kr.values.recording import Recording


def cbsi(signal: Recording) -> Recording:
    return signal.with_data(in_batches(_opposed, signal.data))


def _opposed(data: np.ndarray) -> np.ndarray:
    centred = data - data.mean(axis=2, keepdims=True)
    size = np.sqrt(np.vecdot(centred, centred))
    return np.array([[0.5, -0.5], [-0.5, 0.5]]) * size[:, :, None] / size[:, None] @ centred
