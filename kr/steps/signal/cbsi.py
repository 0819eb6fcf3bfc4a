"""Correlation-based signal improvement (Cui et al. 2010): keep what moves HbO and HbR in opposite ways."""

import numpy as np

from kr.steps.signal.batches import in_batches
from kr.values.recording import Recording


def cbsi(signal: Recording) -> Recording:
    """Keep the part of each channel in which HbO and HbR are anticorrelated (Cui et al. 2010).

    Takes and gives haemoglobin in µM. Each series comes out with a mean of 0, and HbR as a negative multiple of HbO.
    """
    return signal.with_data(in_batches(_anticorrelated, signal.data))


def _anticorrelated(data: np.ndarray) -> np.ndarray:
    centred = data - data.mean(axis=2, keepdims=True)
    size = np.sqrt(np.vecdot(centred, centred))
    return np.array([[0.5, -0.5], [-0.5, 0.5]]) * size[:, :, None] / size[:, None] @ centred
