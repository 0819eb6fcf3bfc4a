"""Least squares in the band of the haemodynamic response, where neither the pulse nor drift sets the weights."""

from dataclasses import dataclass

import numpy as np

from kr.errors import Refusal

_STEP_S = 3.0
_MEMORY = 0.6  # the share of one mean that slow noise carries into the next
_OUTLYING = 6.0  # times the median change: about 4 standard deviations
_LEAST_CHANGES = 4


@dataclass(frozen=True)
class SlowBand:
    """Takes series of `samples` at `rate` Hz down to one value every 3 s."""

    samples: int
    rate: float

    @property
    def width(self) -> int:
        return max(1, round(_STEP_S * self.rate))

    @property
    def times(self) -> np.ndarray:
        """The centre of each of the `means`, in seconds."""
        return (self.width * np.arange(1, self.samples // self.width) - 0.5) / self.rate

    def means(self, rows: np.ndarray) -> np.ndarray:
        """Means under overlapping triangles, which keep out the pulse that plain blocks would alias."""
        count = self.samples // self.width
        if count < _LEAST_CHANGES + 2:
            raise Refusal(f"Its {self.samples / self.rate:.3g} s are too short to fit slow changes.")
        blocks = rows[..., : count * self.width].reshape(*rows.shape[:-1], count, self.width)
        rising = (np.arange(self.width) + 0.5) / self.width**2
        return (blocks @ rising)[..., :-1] + (blocks @ rising[::-1].copy())[..., 1:]

    def changes(self, rows: np.ndarray) -> np.ndarray:
        return whitened(self.means(rows))

    def usable_changes(self, usable: np.ndarray) -> np.ndarray:
        """Which of the `changes` rest only on `usable` samples."""
        clean = self.means((~usable).astype(float)) == 0
        return clean[..., 1:] & clean[..., :-1]


def whitened(means: np.ndarray) -> np.ndarray:
    """What each mean adds to the one before it."""
    return means[..., 1:] - _MEMORY * means[..., :-1]


def calm_weights(changes: np.ndarray) -> np.ndarray:
    """For each time, 1, or less where one of these regressors jumps: a movement must not set their coefficients."""
    sizes = np.abs(changes - np.median(changes, axis=1, keepdims=True))
    limits = _OUTLYING * np.median(sizes, axis=1, keepdims=True)
    shares = np.divide(limits, sizes, out=np.ones_like(sizes), where=(sizes > limits) & (limits > 0))
    return shares.min(axis=0, initial=1.0) ** 2


def slow_gains(series: np.ndarray, reference: np.ndarray, rate: float, usable: np.ndarray) -> np.ndarray:
    """The slope of each row of `series` on the one `reference`, in the slow band. `usable` is shaped like `series`."""
    band = SlowBand(len(reference), rate)
    changes, regressor = band.changes(series), band.changes(reference)
    weights = band.usable_changes(usable) * calm_weights(regressor[None]) ** 2
    totals = weights.sum(axis=1).clip(1e-300)
    centred = regressor - (weights @ regressor / totals)[:, None]
    power = np.vecdot(weights * centred, centred)
    return np.divide(np.vecdot(weights * centred, changes), power, out=np.zeros(len(series)), where=power > 0)
