"""Temporal derivative distribution repair (Fishburn et al. 2019)."""

import numpy as np
from scipy.signal import butter, filtfilt

from kr.steps.robust import bisquare_root, robust_scale
from kr.values.recording import Recording

_SPLIT_HZ = 0.5
_TOLERANCE = float(np.sqrt(np.finfo(float).eps))


def tddr(signal: Recording) -> Recording:
    slow = signal.series - signal.series.mean(axis=1, keepdims=True)
    if signal.sampling_rate > 2 * _SPLIT_HZ:
        slow = filtfilt(*butter(3, _SPLIT_HZ, fs=signal.sampling_rate), slow, padlen=0)
    repaired = np.zeros_like(signal.series)
    for series, out in zip(slow, repaired, strict=True):
        np.cumsum(_shrunk(np.diff(series)), out=out[1:])
        out -= out.mean()
    repaired -= slow
    repaired += signal.series
    return signal.with_data(repaired)


def _shrunk(changes: np.ndarray) -> np.ndarray:
    """Changes about their robust mean, each times its bisquare weight."""
    weights, previous = np.ones_like(changes), np.inf
    for _ in range(50):
        mean = weights @ changes / weights.sum()
        deviations = changes - mean
        if not (scale := robust_scale(deviations)):
            break
        weights = np.square(bisquare_root(deviations, scale))
        if abs(mean - previous) < _TOLERANCE * max(abs(mean), abs(previous)):
            break
        previous = mean
    return weights * deviations
