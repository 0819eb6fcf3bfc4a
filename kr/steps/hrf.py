"""The haemodynamic response to trials."""

from collections.abc import Sequence
from functools import cache
from math import lgamma

import numpy as np

from kr.values.recording import Event

_LENGTH_S = 32.0
_GRID = np.linspace(0, _LENGTH_S, 6401)


def _gamma(shape: float, scale: float) -> np.ndarray:
    return (_GRID / scale) ** (shape - 1) * np.exp(-_GRID / scale - lgamma(shape)) / scale


@cache
def _kernel(hrf: str) -> tuple[np.ndarray, np.ndarray]:
    """The response to an instant, and its integral."""
    curve = {
        "spm": lambda: _gamma(6, 1) - _gamma(16, 1) / 6,
        "glover": lambda: _gamma(6 / 0.9, 0.9) - 0.48 * _gamma(12 / 0.9, 0.9),
    }[hrf]()
    return curve, (np.cumsum(curve) - (curve + curve[0]) / 2) * _GRID[1]


def _block(hrf: str, lags: np.ndarray, duration: float) -> np.ndarray:
    curve, integral = _kernel(hrf)
    if duration < _GRID[1]:
        return np.interp(lags, _GRID, curve, left=0, right=0)
    return np.interp(lags, _GRID, integral) - np.interp(lags - duration, _GRID, integral)


def response(hrf: str, times: np.ndarray, events: Sequence[Event]) -> np.ndarray:
    """The response to `events`, scaled so that a lone one of their median duration peaks at 1."""
    total = np.zeros_like(times)
    for event in events:
        first, last = np.searchsorted(times, [event.onset_s, event.onset_s + event.duration_s + _LENGTH_S])
        total[first:last] += _block(hrf, times[first:last] - event.onset_s, event.duration_s)
    return total / _block(hrf, _GRID, float(np.median([event.duration_s for event in events]))).max()
