"""Regression of time series on one design, with white, autoregressive or robust autoregressive errors.

A model with a few seconds of memory whitens the fast noise well, but a response is slow, and at its frequencies the
whitened noise can be twice too weak or too strong. So each variance is rescaled by the power that the whitened
residuals really have near the frequencies on which its estimate rests, and the degrees of freedom are those of that
measurement: a sandwich estimate in the frequency domain, with Satterthwaite's approximation.
"""

from dataclasses import dataclass

import numpy as np

from kr.steps.first_level.whitening import Whitener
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
    """Each series' coefficients on the orthonormal `basis` of the design, and (X'X)⁻¹ and the error's variance.

    `slow` has each series' whitened regressors, then its standardised residuals, summed over each second or so.
    """

    basis: np.ndarray
    span: np.ndarray
    df: int
    coefficients: np.ndarray
    inverse: np.ndarray
    variance: np.ndarray
    slow: np.ndarray | None = None
    duration_s: float = 0.0

    def contrasts(self, weights: np.ndarray) -> np.ndarray:
        """(Estimate, standard error, df) × series × row of `weights`; NaN where the design cannot tell the sum."""
        rotated = weights @ self.basis
        influence = rotated @ self.inverse
        variance = (influence * rotated).sum(axis=2) * self.variance[:, None]
        excess, df = (1, self.df) if self.slow is None else self._excess(influence, self.slow)
        statistics = np.array(np.broadcast_arrays(self.coefficients @ rotated.T, np.sqrt(variance * excess), df))
        return np.where(np.isclose(weights @ self.span, weights, atol=1e-6).all(axis=1), statistics, np.nan)

    def _excess(self, influence: np.ndarray, slow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals' power where each estimate draws on them, over their mean power; and its df."""
        spectra = np.fft.rfft(slow, norm="ortho").view(float)  # real and imaginary parts in turn: twice as quick
        regressors, power = spectra[:, :-1], _paired(spectra[:, -1:] ** 2)
        # Fitting removes a share of the noise at each frequency: its leverage.
        free = (1 - _paired(np.einsum("skf,skf->sf", self.inverse @ regressors, regressors)[:, None])).clip(0)
        reach = max(_MIN_SMOOTHING_BINS, round(_SMOOTHING_HZ * self.duration_s))
        weight = _smoothed(_smoothed(_paired((influence @ regressors) ** 2), reach // 2), reach // 2)
        with np.errstate(invalid="ignore"):
            expected = (weight * free).sum(axis=2)
            df = 2 * expected**2 / (weight**2 * free).sum(axis=2)
            return (weight * power).sum(axis=2) / expected, np.minimum(df, self.df)


def _paired(parts: np.ndarray) -> np.ndarray:
    return parts[..., ::2] + parts[..., 1::2]


def _smoothed(spectrum: np.ndarray, half: int) -> np.ndarray:
    """A moving sum. A real series' spectrum is its own mirror image at both ends."""
    sums = np.pad(spectrum, [(0, 0), (0, 0), (half + 1, half)], "reflect").cumsum(axis=2)
    return sums[..., 2 * half + 1 :] - sums[..., : -2 * half - 1]


class Model:
    """One design, ready to be fitted to any number of series. Both are rows over time."""

    def __init__(self, design: np.ndarray, noise: str, max_order: int, rate: float) -> None:
        norms = np.linalg.norm(design, axis=1)
        norms[norms == 0] = 1
        scaled = design / norms[:, None]
        while True:
            rows, singular, turn = np.linalg.svd(scaled.T, full_matrices=False)
            rank = int((singular > singular[0] * 1e-8).sum())
            self.regressors, basis = np.ascontiguousarray(rows.T[:rank]), turn[:rank].T / singular[:rank]
            # The first samples only start the whitening filter, so a regressor that lies in them cannot be fitted.
            early = self.regressors[:, :max_order]
            shares, directions = np.linalg.eigh(early @ early.T)
            if shares[-1] < _UNSEEN_SHARE:
                break
            part = np.abs(basis @ directions[:, -1])
            scaled[np.where(part > 0.1 * part.max(), np.square(scaled[:, :max_order]).sum(axis=1), -1).argmax()] = 0
        self.basis = basis / norms[:, None]
        self.span = norms[:, None] * (turn[:rank].T @ turn[:rank]) / norms
        self.noise, self.rate = noise, rate
        self.serial = None if noise == "ols" else _Autoregressive(self.regressors, max_order, rate)

    def white_variance(self, weights: np.ndarray) -> np.ndarray:
        """The variance of each row's sum of coefficients, were the noise white and of variance 1."""
        return np.square(weights @ self.basis).sum(axis=1)

    def fit(self, series: np.ndarray) -> Fit:
        regressors, serial = self.regressors, self.serial
        if serial is None:
            coefficients, df = series @ regressors.T, series.shape[1] - len(regressors)
            variance = np.square(series - coefficients @ regressors).sum(axis=1) / df
            return Fit(self.basis, self.span, df, coefficients, np.eye(len(regressors))[None], variance)
        size = 1 if self.noise == "ar_irls" else max(1, _BATCH_BYTES // regressors.nbytes)
        method = serial.robust if self.noise == "ar_irls" else serial.plain
        parts = [method(series[start : start + size]) for start in range(0, len(series), size)]
        coefficients, inverse, variance, slow = map(np.concatenate, zip(*parts, strict=True))
        return Fit(self.basis, self.span, serial.df, coefficients, inverse, variance, slow, series.shape[1] / self.rate)


class _Autoregressive:
    """Each method takes a batch of series, and returns their coefficients, inverse, variance and slow part."""

    def __init__(self, regressors: np.ndarray, order: int, rate: float) -> None:
        self.regressors, self.whitener = regressors, Whitener(regressors.shape[1], order)
        self.blocks, self.df = self.whitener.blocks(regressors), self.whitener.kept - len(regressors)
        self.stretch = max(1, int(rate))

    def _slow(self, white: np.ndarray, spread: np.ndarray) -> np.ndarray:
        whole = white[..., : white.shape[2] - white.shape[2] % self.stretch]
        slow = whole.reshape(*white.shape[:2], -1, self.stretch) @ np.full(self.stretch, self.stretch**-0.5)
        slow[:, -1] /= np.where(spread > 0, spread, 1)[:, None]
        return slow

    def plain(self, series: np.ndarray) -> tuple[np.ndarray, ...]:
        whitener = self.whitener
        residuals = series - series @ self.regressors.T @ self.regressors
        white = whitener.apply(
            whitener.filters(whitener.lagged_products(residuals)), self.blocks, whitener.blocks(series)
        )
        gram = white @ white.swapaxes(1, 2)
        inverse = np.linalg.inv(gram[:, :-1, :-1])
        beta = inverse @ gram[:, :-1, -1:]
        white[:, -1:] -= beta.swapaxes(1, 2) @ white[:, :-1]
        variance = np.vecdot(white[:, -1], white[:, -1]) / self.df
        return beta[..., 0], inverse, variance, self._slow(white, np.sqrt(variance))

    def robust(self, series: np.ndarray) -> tuple[np.ndarray, ...]:
        """Barker et al. 2013. The noise model is refitted with the weights too, so that motion does not shape it."""
        whitener, beta = self.whitener, self.regressors @ series[0]
        products, series_blocks = whitener.lagged_products(series - beta @ self.regressors), whitener.blocks(series)
        for _ in range(_MAX_PASSES):
            white = whitener.apply(whitener.filters(products), self.blocks, series_blocks)
            previous = beta
            beta, inverse, scale, root = _bisquare(white[0, :-1], white[0, -1], beta)
            if (np.abs(beta - previous) <= 5 * _SETTLED * scale * np.sqrt(np.diag(inverse))).all():
                break
            products = whitener.weighted_products(series[0] - beta @ self.regressors, root)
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
