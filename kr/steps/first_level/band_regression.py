"""Regression of time series on one design, within the band of the response. Series are rows over time.

1. Motion is found at the recording's own rate, where a jump is plainest. The series is held level across it, and across
   its gaps, and a step regressor takes up the change that is thereby lost.
2. Series and design become their slow cosine coefficients, which are nearly independent even where the noise drifts.
3. Each coefficient is weighted by the inverse of the series' noise spectrum: that of a first-order autoregressive process
   plus white noise. The weights then fade to the band's edge, as a real response is least like the model when it is fast.
4. A variance comes from the power that the residuals really have near the frequencies on which its estimate rests, with
   Satterthwaite's degrees of freedom, so it does not depend on the weights being the best.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.fft import dct

from kr.steps.first_level.artefacts import find_motion
from kr.steps.first_level.orthonormal import Orthonormal
from kr.steps.first_level.smoothing import smoothed
from kr.steps.kit.error_parts import directions

_EDGE_HZ = 0.16
_FADE_FROM = 0.3  # of the edge
_WIDENING = 1.5
_TOLERATED_INFLATION = 2.5  # of a variance in white noise, by the loss of what lies above the band
# Above the knee the noise counts as white. Below it, its power rises as 1/f², down to the corner that fits best.
_KNEE_HZ = 0.064
_CORNERS_HZ = np.array([0, 0.005, 0.01, 0.02, 0.04])
_SMOOTHING_HZ = 0.005
_MIN_SMOOTHING_COSINES = 8
# How many cosines the fit must leave free: for an estimate, and for its error. About 3 s of recording give one.
_FREE_FOR_ESTIMATE, _FREE_FOR_ERROR = 2, 15
_SLOWEST_COSINES = 3  # too few to measure the noise at, for an effect that lies mostly in them, as one long block does
_MOTION_RATE_HZ = 13  # in a faster recording, a jump is spread over too many samples to stand out
_TRANSFORM_RATE_HZ = 2.5  # slower, and an adult's pulse would alias into the band
_STEPS_AT_A_TIME = 4
_BATCH_BYTES = 2_000_000


@dataclass
class BandFit:
    """For each series: its coefficients on the design's orthonormal regressors, and what their errors follow from.

    The last axis of the rest runs over the cosines. `influence` turns a series' whitened cosines into its coefficients,
    `residuals` are whitened, and `free` is the share of the noise that fitting leaves in each.
    """

    design: Orthonormal
    coefficients: np.ndarray
    influence: np.ndarray
    residuals: np.ndarray
    free: np.ndarray
    smoothing: int
    _reliances: dict[bytes, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def contrasts(self, weights: np.ndarray) -> np.ndarray:
        """(Estimate, standard error, df) × series × row of `weights`.

        All are NaN where the design cannot tell the sum, and the last two where the data are too few to judge it.
        """
        rotated = weights @ self.design.basis
        reliance, nearby = self._reliance(rotated)
        free, power = self.free[:, None], np.square(self.residuals)[:, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            expected = np.vecdot(nearby, free)
            error = np.sqrt(reliance.sum(axis=2) * np.vecdot(nearby, power) / expected)
            df = expected**2 / np.vecdot(nearby**2, free)
        course = np.square(rotated @ self.design.regressors)
        is_too_slow = course[:, :_SLOWEST_COSINES].sum(axis=1) > 0.75 * course.sum(axis=1)
        error, df = np.where(is_too_slow | (free.sum(axis=2) < _FREE_FOR_ERROR), np.nan, [error, df])
        is_estimable = self.design.can_tell(weights) & (free.sum(axis=2) >= _FREE_FOR_ESTIMATE)
        return np.where(is_estimable, [self.coefficients @ rotated.T, error, df], np.nan)

    def error_directions(self, weights: np.ndarray) -> np.ndarray:
        """Series × row of `weights` × part: from the residuals at the frequencies on which each estimate rests."""
        nearby = self._reliance(weights @ self.design.basis)[1]
        return directions(np.sqrt(nearby.clip(0)) * self.residuals[:, None])

    def _reliance(self, rotated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How much each estimate rests on each cosine, and on the cosines around it."""
        if (key := rotated.tobytes()) not in self._reliances:
            reliance, half = np.square(rotated @ self.influence), self.smoothing // 2
            self._reliances[key] = reliance, smoothed(reliance, half, "symmetric")
        return self._reliances[key]


def _block_means(rows: np.ndarray, size: int) -> np.ndarray:
    """The mean of each whole block of `size` samples."""
    if size == 1:
        return rows
    blocks = rows.shape[1] // size
    return rows[:, : blocks * size].reshape(len(rows), blocks, size) @ np.full(size, 1 / size)


def _mean_levels(increments: np.ndarray, size: int) -> np.ndarray:
    """The block means of the series that start at 0 and have these increments. A running sum is slow, so it goes by block."""
    blocks = (increments.shape[1] + 1) // size
    rises = np.empty((len(increments), blocks * size))
    rises[:, 0], rises[:, 1:] = 0, increments[:, : blocks * size - 1]
    by_block = rises.reshape(-1, size)
    last_levels = (by_block @ np.ones(size)).reshape(-1, blocks).cumsum(axis=1)
    return last_levels - (by_block @ (np.arange(size) / size)).reshape(-1, blocks)


def _fade(count: int) -> np.ndarray:
    """The factor on the weight of each of the band's `count` cosines."""
    beyond = (np.arange(1, count + 1) / (count + 1) - _FADE_FROM) / (1 - _FADE_FROM)
    return np.cos(np.pi / 2 * beyond.clip(0)) ** 2


def cosine_weights(samples: int, rate: float, edge_hz: float) -> np.ndarray:
    """The factor on the weight of a series' first cosines, from the constant to the edge."""
    return np.r_[1, _fade(min(int(2 * samples / rate * edge_hz), samples - 1))]


def band_edge_hz(design: np.ndarray, weights: np.ndarray, rate: float) -> float:
    """Where the band ends: at the usual edge, or as far above as the design needs to tell the sums in `weights`.

    Fast alternations and free shapes need more, and so do many regressors in a short recording. `weights` has a column
    for every regressor, and `design` may lack the last ones.
    """
    whole = Orthonormal.of(design)
    rotated = weights[:, : len(design)] @ whole.basis
    allowed = _TOLERATED_INFLATION * np.square(rotated).sum(axis=1)
    cosines, edge = dct(whole.regressors, norm="ortho"), _EDGE_HZ
    while edge < rate / 2:
        fade = cosine_weights(design.shape[1], rate, edge)
        seen = cosines[:, : len(fade)] * np.sqrt(fade)
        information = seen @ seen.T + 1e-12 * np.eye(len(seen))
        variance = np.vecdot(rotated, np.linalg.solve(information, rotated.T).T)
        if len(fade) > 2 * weights.shape[1] and (variance <= allowed).all():
            return edge
        edge *= _WIDENING
    return rate / 2


class BandModel:
    """One design, ready to be fitted to any number of series, all at once.

    Only the `usable` samples count. The design's last `scalp_rows` rows are measured signals, so they can hold motion
    too. Unless the model is `robust`, no motion is looked for.
    """

    def __init__(
        self, design: np.ndarray, rate: float, edge_hz: float, usable: np.ndarray, scalp_rows: int, robust: bool
    ) -> None:
        self.robust = robust
        self.thinning = int(np.ceil(rate / max(_MOTION_RATE_HZ, 8 * edge_hz)))
        self.rate = rate / self.thinning
        self.averaging = max(1, int(self.rate / max(_TRANSFORM_RATE_HZ, 4 * edge_hz)))
        whole = _block_means(~usable[None], self.thinning)[0] == 0
        self.usable = whole[1:] & whole[:-1]
        blocks = len(whole) // self.averaging
        duration_s = blocks * self.averaging / self.rate
        self.count = min(int(2 * duration_s * edge_hz), blocks - 1)

        increments, self.lost = self._increments(design), ~self.usable
        if robust and scalp_rows:
            self.lost = self.lost | find_motion(increments[-scalp_rows:], self.rate, self.usable).any(axis=0)
            increments[-scalp_rows:, self.lost] = 0
        self.design = Orthonormal.of(self._cosines(increments), np.linalg.norm(design, axis=1))

        # A band of so many cosines resolves as many moments. Each stands for the stretch of increments around it.
        self.stretches = np.arange(self.count) * (blocks * self.averaging - 1) // self.count
        frequencies = np.arange(1, self.count + 1) / (2 * duration_s)
        precisions = (frequencies**2 + _CORNERS_HZ[:, None] ** 2) / (frequencies**2 + _KNEE_HZ**2)
        # With the same determinant, the likeliest spectrum is the one that leaves the least weighted power.
        self.precisions = precisions / np.exp(np.log(precisions).mean(axis=1, keepdims=True))
        self.fade = _fade(self.count)
        self.smoothing = max(_MIN_SMOOTHING_COSINES, round(2 * _SMOOTHING_HZ * duration_s))

    def _increments(self, rows: np.ndarray) -> np.ndarray:
        increments = np.diff(_block_means(rows, self.thinning))
        increments[:, ~self.usable] = 0
        return increments

    def _cosines(self, increments: np.ndarray) -> np.ndarray:
        """The band's coefficients, without the constant, of the series that have these increments."""
        return dct(_mean_levels(increments, self.averaging), norm="ortho", overwrite_x=True)[:, 1 : self.count + 1]

    def fit(self, series: np.ndarray) -> BandFit:
        increments, lost = self._increments(series), np.broadcast_to(self.lost, (len(series), len(self.lost)))
        if self.robust:
            lost = lost | find_motion(increments, self.rate, self.usable)
        increments[lost] = 0
        cosines, broken = self._cosines(increments), np.logical_or.reduceat(lost, self.stretches, axis=1)
        root = np.sqrt(self._best_precisions(cosines))

        regressors = len(self.design.regressors)
        coefficients, influence = np.empty((len(series), regressors)), np.empty((len(series), regressors, self.count))
        residuals, free = np.empty_like(cosines), np.empty_like(cosines)
        # Series with about as many steps are fitted together, their designs padded with rows of zeros.
        steps = -(-broken.sum(axis=1) // _STEPS_AT_A_TIME) * _STEPS_AT_A_TIME
        for count in np.unique(steps):
            alike = np.flatnonzero(steps == count)
            size = max(1, _BATCH_BYTES // (8 * self.count * (regressors + count + 1)))
            for batch in np.split(alike, np.arange(size, len(alike), size)):
                white_design = self._with_steps(broken[batch], count) * root[batch, None]
                fitted = _least_squares(white_design, cosines[batch] * root[batch], self.fade)
                coefficients[batch], influence[batch] = fitted[0][:, :regressors], fitted[1][:, :regressors]
                residuals[batch], free[batch] = fitted[2:]
        return BandFit(self.design, coefficients, influence, residuals, free, self.smoothing)

    def _best_precisions(self, cosines: np.ndarray) -> np.ndarray:
        """Series × cosine: the inverse of the noise spectrum that best fits the residuals of a first fit."""
        regressors = self.design.regressors
        weighted = regressors * self.precisions[0]
        residuals = cosines - cosines @ np.linalg.solve(weighted @ regressors.T, weighted).T @ regressors
        return self.precisions[(np.square(residuals) @ self.precisions.T).argmin(axis=1)]

    def _with_steps(self, broken: np.ndarray, count: int) -> np.ndarray:
        """Series × regressor × cosine: the design, then a step in each `broken` stretch, then zeros up to `count`."""
        shared = self.design.regressors
        design = np.zeros((len(broken), len(shared) + count, self.count))
        design[:, : len(shared)] = shared
        series, stretch = np.nonzero(broken)
        distinct, which = np.unique(stretch, return_inverse=True)
        orders = np.arange(1, self.count + 1)
        steps = np.sin(np.outer((distinct + 0.5) * np.pi / self.count, orders)) / orders
        design[series, len(shared) + broken.cumsum(axis=1)[series, stretch] - 1] = steps[which]
        return design


def _least_squares(design: np.ndarray, series: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Fit each series to its own design. Returns the four arrays of a `BandFit`, for all of the design's rows."""
    weighted = design * weights
    gram = weighted @ design.swapaxes(1, 2)
    diagonal = np.einsum("sii->si", gram)
    diagonal += 1e-10 * diagonal + (diagonal == 0)
    influence = np.linalg.inv(gram) @ weighted
    coefficients = np.vecdot(influence, series[:, None])
    residuals = series - (coefficients[:, None] @ design)[:, 0]
    covariance = influence @ influence.swapaxes(1, 2)
    free = 1 + np.einsum("srk,srk->sk", covariance @ design - 2 * influence, design)
    return coefficients, influence, residuals, free.clip(0)
