"""The haemodynamic response to trials: fixed shapes, and bases that leave the shape free."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from math import lgamma

import numpy as np

from kr.values.recording import Event

_LENGTH_S = 32.0
_GRID = np.linspace(0, _LENGTH_S, 6401)
# The peak's shape and scale, then the undershoot's shape and size.
_GAMMAS = {"spm": (6, 1, 16, 1 / 6), "glover": (6 / 0.9, 0.9, 12 / 0.9, 0.48), "gamma": (6, 1, 16, 0)}
FREE_SHAPES = ("gaussian", "fir")


def _gamma(shape: float, scale: float) -> np.ndarray:
    return (_GRID / scale) ** (shape - 1) * np.exp(-_GRID / scale - lgamma(shape)) / scale


@cache
def _kernel(hrf: str, derivative: int) -> tuple[np.ndarray, np.ndarray]:
    """The response to an instant, or its derivative by time (1) or by the peak's width (2); and the integral."""
    shape, scale, late, dip = _GAMMAS[hrf]
    curve = _gamma(shape, scale) - dip * _gamma(late, scale)
    if derivative == 1:
        curve = np.gradient(curve, _GRID)
    elif derivative == 2:
        curve = (_gamma(shape, scale) - _gamma(shape / 1.01, scale * 1.01)) / 0.01
    return curve, (np.cumsum(curve) - (curve + curve[0]) / 2) * _GRID[1]


def _block(hrf: str, lags: np.ndarray, duration: float, derivative: int = 0) -> np.ndarray:
    curve, integral = _kernel(hrf, derivative)
    if duration < _GRID[1]:
        return np.interp(lags, _GRID, curve, left=0, right=0)
    return np.interp(lags, _GRID, integral) - np.interp(lags - duration, _GRID, integral)


@lru_cache(maxsize=64)
def _mixing(hrf: str, duration: float, derivatives: int) -> np.ndarray:
    """Scales a lone trial's response to peak at 1, and takes out of each derivative what that response explains."""
    mixing = np.eye(derivatives + 1)
    if derivatives:
        lags = np.linspace(0, duration + _LENGTH_S, len(_GRID))
        lone = np.array([_block(hrf, lags, duration, order) for order in range(derivatives + 1)])
        mixing[1:, 0] = -(lone[1:] @ lone[0]) / (lone[0] @ lone[0])
    return mixing / _block(hrf, _GRID, duration).max()


@dataclass(frozen=True)
class Basis:
    """The functions that model the trials of one condition, whose median length is `duration_s`.

    A free shape has one function every `step_s`, until `tail_s` after the trial.
    """

    hrf: str
    duration_s: float
    derivatives: int = 0
    step_s: float = 1.0
    tail_s: float = _LENGTH_S

    @property
    def knots(self) -> np.ndarray:
        return self.step_s * np.arange(1, max(2, round((self.duration_s + self.tail_s) / self.step_s)))

    def at(self, lags: np.ndarray, duration_s: float) -> np.ndarray:
        """Function × lag, for one trial."""
        if self.hrf in FREE_SHAPES:
            away = np.abs(lags - self.knots[:, None]) / self.step_s
            # Tents, not boxes: after whitening, a box's estimate rests on a jump that a smooth response lacks.
            return (1 - away).clip(0) if self.hrf == "fir" else np.exp(-0.5 * away**2) * (away < 6)
        blocks = [_block(self.hrf, lags, duration_s, order) for order in range(self.derivatives + 1)]
        return _mixing(self.hrf, self.duration_s, self.derivatives) @ np.array(blocks)

    def span(self, duration_s: float) -> tuple[float, float]:
        """The lags outside which every function is 0."""
        if self.hrf in FREE_SHAPES:
            return -5 * self.step_s, self.knots[-1] + 6 * self.step_s
        return 0, duration_s + _LENGTH_S

    def regressors(self, times: np.ndarray, events: Sequence[Event], heights: np.ndarray | None = None) -> np.ndarray:
        """Function × time: the sum over `events`, each times its height."""
        total = np.zeros((len(self.knots) if self.hrf in FREE_SHAPES else self.derivatives + 1, len(times)))
        for index, event in enumerate(events):
            first, last = np.searchsorted(times, np.add(event.onset_s, self.span(event.duration_s)))
            trial_response = self.at(times[first:last] - event.onset_s, event.duration_s)
            total[:, first:last] += trial_response if heights is None else heights[index] * trial_response
        return total


def median_duration(events: Sequence[Event]) -> float:
    return float(np.median([event.duration_s for event in events]))


def response(hrf: str, times: np.ndarray, events: Sequence[Event]) -> np.ndarray:
    """The response to `events`, scaled so that a lone one of their median duration peaks at 1."""
    return Basis(hrf, median_duration(events)).regressors(times, events)[0]
