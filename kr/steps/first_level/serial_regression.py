"""Regression of time series on one design over the full band, with white, autoregressive or robust autoregressive errors.

A model with a few seconds of memory whitens the fast noise well, but a response is slow, and at its frequencies the
whitened noise can be twice too weak or too strong. So each variance is rescaled by the power that the whitened
residuals really have near the frequencies on which its estimate rests, and the degrees of freedom are those of that
measurement: a sandwich estimate in the frequency domain, with Satterthwaite's approximation.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kr.steps.first_level.orthonormal import Orthonormal
from kr.steps.first_level.smoothing import smoothed
from kr.steps.first_level.whitening import Whitener
from kr.steps.kit.error_parts import directions
from kr.steps.kit.robust import bisquare_root, robust_scale

_SETTLED = 0.01  # of a standard error
_MAX_PASSES = 10
_MAX_REWEIGHTINGS = 50
_BATCH_BYTES = 2_000_000
_UNSEEN_SHARE = 0.99
_SMOOTHING_HZ = 0.01
_MIN_SMOOTHING_BINS = 4


@dataclass
class Fit:
    """Each series' coefficients on the design's orthonormal regressors, and (X'X)⁻¹ and the error's variance.

    `slow` has each series' whitened regressors, then its standardised residuals, summed over each second or so. Under
    white noise, `white_directions` are those of all of a series' errors.
    """

    design: Orthonormal
    df: int
    coefficients: np.ndarray
    inverse: np.ndarray
    variance: np.ndarray
    slow: np.ndarray | None = None
    duration_s: float = 0.0
    white_directions: np.ndarray | None = None

    def contrasts(self, weights: np.ndarray) -> np.ndarray:
        """(Estimate, standard error, df) × series × row of `weights`; NaN where the design cannot tell the sum."""
        rotated = weights @ self.design.basis
        influence = rotated @ self.inverse
        variance = (influence * rotated).sum(axis=2) * self.variance[:, None]
        excess, df = (1, self.df) if self.slow is None else self._excess(influence, self.slow)
        statistics = np.array(np.broadcast_arrays(self.coefficients @ rotated.T, np.sqrt(variance * excess), df))
        return np.where(self.design.can_tell(weights), statistics, np.nan)

    def error_directions(self, weights: np.ndarray) -> np.ndarray:
        """Series × row of `weights` × part: from the residuals at the frequencies on which each estimate rests."""
        if self.slow is None:
            assert self.white_directions is not None
            return self.white_directions[:, None].repeat(len(weights), axis=1)
        spectra = np.fft.rfft(self.slow, norm="ortho").view(float)
        nearby = self._nearby(weights @ self.design.basis @ self.inverse, spectra[:, :-1])
        return directions(np.sqrt(nearby.clip(0)).repeat(2, axis=2) * spectra[:, -1:])

    def _nearby(self, influence: np.ndarray, regressors: np.ndarray) -> np.ndarray:
        """How much each estimate rests on each frequency and those around it. `regressors` are spectra."""
        reach = max(_MIN_SMOOTHING_BINS, round(_SMOOTHING_HZ * self.duration_s))
        return smoothed(_paired((influence @ regressors) ** 2), reach // 2, "reflect")

    def _excess(self, influence: np.ndarray, slow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals' power where each estimate draws on them, over their mean power; and its df."""
        spectra = np.fft.rfft(slow, norm="ortho").view(float)  # real and imaginary parts in turn: twice as quick
        regressors, power = spectra[:, :-1], _paired(spectra[:, -1:] ** 2)
        # Fitting removes a share of the noise at each frequency: its leverage.
        free = (1 - _paired(np.einsum("skf,skf->sf", self.inverse @ regressors, regressors)[:, None])).clip(0)
        weight = self._nearby(influence, regressors)
        with np.errstate(invalid="ignore"):
            expected = (weight * free).sum(axis=2)
            df = 2 * expected**2 / (weight**2 * free).sum(axis=2)
            return (weight * power).sum(axis=2) / expected, np.minimum(df, self.df)


def _paired(parts: np.ndarray) -> np.ndarray:
    return parts[..., ::2] + parts[..., 1::2]


class Model:
    """One design, ready to be fitted to any number of series. Both are rows over time, and only the `usable` samples count."""

    def __init__(
        self, design: np.ndarray, noise: str, max_order: int, rate: float, usable: np.ndarray | None = None
    ) -> None:
        self.usable = np.ones(design.shape[1], dtype=bool) if usable is None else usable
        # The first samples, and the first after a gap, only start the whitening filter.
        whitened = np.all(sliding_window_view(self.usable, max_order + 1), axis=1)
        unseen = np.pad(~whitened, (max_order, 0), constant_values=True)
        design = design * self.usable
        norms = np.linalg.norm(design, axis=1)
        norms[norms == 0] = 1
        while True:
            self.design = Orthonormal.of(design, norms)
            early = self.design.regressors[:, unseen]
            shares, directions = np.linalg.eigh(early @ early.T)
            if shares[-1] < _UNSEEN_SHARE:
                break
            # A regressor that lies in those samples cannot be fitted.
            part = np.abs(norms * (self.design.basis @ directions[:, -1]))
            unseen_share = np.square(design[:, unseen]).sum(axis=1) / norms**2
            design[np.where(part > 0.1 * part.max(), unseen_share, -1).argmax()] = 0
        self.noise, self.rate = noise, rate
        self.serial = None if noise == "ols" else _Autoregressive(self.design.regressors, max_order, rate, whitened)

    def fit(self, series: np.ndarray) -> Fit:
        regressors, serial = self.design.regressors, self.serial
        series = series if self.usable.all() else series * self.usable
        if serial is None:
            coefficients, df = series @ regressors.T, int(self.usable.sum()) - len(regressors)
            residuals = series - coefficients @ regressors
            variance, inverse = np.square(residuals).sum(axis=1) / df, np.eye(len(regressors))[None]
            return Fit(self.design, df, coefficients, inverse, variance, white_directions=directions(residuals))
        size = 1 if self.noise == "ar_irls" else max(1, _BATCH_BYTES // regressors.nbytes)
        method = serial.robust if self.noise == "ar_irls" else serial.plain
        parts = [method(series[start : start + size]) for start in range(0, len(series), size)]
        coefficients, inverse, variance, slow = map(np.concatenate, zip(*parts, strict=True))
        return Fit(self.design, serial.df, coefficients, inverse, variance, slow, series.shape[1] / self.rate)


class _Autoregressive:
    """Each method takes a batch of series, and returns their coefficients, inverse, variance and slow part."""

    def __init__(self, regressors: np.ndarray, order: int, rate: float, whitened: np.ndarray) -> None:
        self.regressors, self.whitener = regressors, Whitener(regressors.shape[1], order)
        self.blocks, self.df = self.whitener.blocks(regressors), int(whitened.sum()) - len(regressors)
        self.stretch, self.whitened = max(1, int(rate)), whitened

    def _products(self, residuals: np.ndarray) -> np.ndarray:
        if self.whitened.all():
            return self.whitener.lagged_products(residuals)
        return np.concatenate([self.whitener.weighted_products(residual, self.whitened) for residual in residuals])

    def _white(self, products: np.ndarray, series_blocks: np.ndarray) -> np.ndarray:
        """The design and the series, whitened, without the samples that reach into a gap."""
        white = self.whitener.apply(self.whitener.filters(products), self.blocks, series_blocks)
        return white if self.whitened.all() else np.ascontiguousarray(white[..., self.whitened])

    def _slow(self, white: np.ndarray, spread: np.ndarray) -> np.ndarray:
        whole = white[..., : white.shape[2] - white.shape[2] % self.stretch]
        slow = whole.reshape(*white.shape[:2], -1, self.stretch) @ np.full(self.stretch, self.stretch**-0.5)
        slow[:, -1] /= np.where(spread > 0, spread, 1)[:, None]
        return slow

    def plain(self, series: np.ndarray) -> tuple[np.ndarray, ...]:
        residuals = series - series @ self.regressors.T @ self.regressors
        white = self._white(self._products(residuals), self.whitener.blocks(series))
        gram = white @ white.swapaxes(1, 2)
        inverse = np.linalg.inv(gram[:, :-1, :-1])
        beta = inverse @ gram[:, :-1, -1:]
        white[:, -1:] -= beta.swapaxes(1, 2) @ white[:, :-1]
        variance = np.vecdot(white[:, -1], white[:, -1]) / self.df
        return beta[..., 0], inverse, variance, self._slow(white, np.sqrt(variance))

    def robust(self, series: np.ndarray) -> tuple[np.ndarray, ...]:
        """Barker et al. 2013. The noise model is refitted with the weights too, so that motion does not shape it."""
        whitener, beta = self.whitener, self.regressors @ series[0]
        products, series_blocks = self._products(series - beta @ self.regressors), whitener.blocks(series)
        for _ in range(_MAX_PASSES):
            white = self._white(products, series_blocks)
            previous = beta
            beta, inverse, scale, root = _bisquare(white[0, :-1], white[0, -1], beta)
            if (np.abs(beta - previous) <= 5 * _SETTLED * scale * np.sqrt(np.diag(inverse))).all():
                break
            roots = np.zeros(whitener.kept)
            roots[self.whitened] = root
            products = whitener.weighted_products(series[0] - beta @ self.regressors, roots)
        # Huber's variance of an M-estimate: E[ψ²] / E[ψ']², on the design that the weights leave.
        weights = root * root
        white[0, -1] = weights * (white[0, -1] - beta @ white[0, :-1])
        white[0, :-1] *= root
        spread = np.sqrt(np.square(white[:, -1]).sum(axis=1) / self.df)
        variance = (spread / np.mean(root * (5 * root - 4))) ** 2 * weights.mean()
        return beta[None], inverse[None], variance, self._slow(white, spread)


def _bisquare(x: np.ndarray, y: np.ndarray, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """Coefficients, (X'WX)⁻¹, the robust scale, and the root of each weight."""
    for _ in range(_MAX_REWEIGHTINGS):
        residual = y - beta @ x
        scale = robust_scale(residual)
        root = bisquare_root(residual, scale)
        weighted = x * root
        gram = weighted @ weighted.T
        gram.flat[:: len(gram) + 1] += 1e-14 * gram.trace()  # every sample of a narrow regressor can be an outlier
        inverse = np.linalg.inv(gram)
        step = inverse @ (weighted @ (root * residual))
        beta = beta + step
        if (np.abs(step) <= _SETTLED * scale * np.sqrt(np.diag(inverse))).all():
            break
    return beta, inverse, scale, root
