"""Regression of time series on one design, with white, autoregressive or robust autoregressive errors."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kr.steps.robust import bisquare_root, robust_scale

_SETTLED = 0.01  # of a standard error
_MAX_PASSES = 10
_MAX_REWEIGHTINGS = 50


@dataclass
class Fit:
    """For each series: coefficients on the orthonormal `basis` of the design, their covariance, and df."""

    basis: np.ndarray
    span: np.ndarray
    coefficients: np.ndarray
    covariance: np.ndarray
    df: np.ndarray

    def contrast(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Estimate and standard error of a weighted sum of the regressors; NaN if the design cannot tell it."""
        if not np.allclose(weights @ self.span, weights, atol=1e-6):
            return np.full_like(self.df, np.nan), np.full_like(self.df, np.nan)
        rotated = weights @ self.basis
        return self.coefficients @ rotated, np.sqrt(self.covariance @ rotated @ rotated)


def fit(series: np.ndarray, design: np.ndarray, noise: str, max_order: int) -> Fit:
    """`series` and `design` are rows over time."""
    norms = np.linalg.norm(design, axis=1)
    norms[norms == 0] = 1
    rows, singular, turn = np.linalg.svd((design / norms[:, None]).T, full_matrices=False)
    rank = int((singular > singular[0] * 1e-8).sum())
    regressors, basis = np.ascontiguousarray(rows.T[:rank]), turn[:rank].T / singular[:rank] / norms[:, None]
    span = norms[:, None] * (turn[:rank].T @ turn[:rank]) / norms
    coefficients = series @ regressors.T
    if noise == "ols":
        df = np.full(len(series), series.shape[1] - rank, dtype=float)
        variance = np.square(series - coefficients @ regressors).sum(axis=1) / df
        return Fit(basis, span, coefficients, variance[:, None, None] * np.eye(rank), df)
    model = _Autoregressive(regressors, max_order)
    fits = [model.fit(each, start, noise == "ar_irls") for each, start in zip(series, coefficients, strict=True)]
    return Fit(basis, span, *map(np.array, zip(*fits, strict=True)))


class _Autoregressive:
    """Filters by matrix products: time is cut into blocks, and a filter is a banded matrix on one block."""

    def __init__(self, regressors: np.ndarray, max_order: int) -> None:
        self.regressors, self.order = regressors, max_order
        self.width = max(16, max_order)
        self.kept = regressors.shape[1] - max_order
        self.blocks = self._blocks(regressors)
        lag = max_order + np.arange(self.width) - np.arange(self.width + max_order)[:, None]
        self.lags = np.where((lag >= 0) & (lag <= max_order), lag, max_order + 1)

    def _blocks(self, rows: np.ndarray) -> np.ndarray:
        """Each block of samples, with the samples before it that a filter reaches."""
        padded = np.zeros((len(rows), rows.shape[1] - self.kept % -self.width))
        padded[:, : rows.shape[1]] = rows
        return np.ascontiguousarray(sliding_window_view(padded, self.width + self.order, axis=1)[:, :: self.width])

    def _filter(self, residual: np.ndarray, root: np.ndarray | None) -> np.ndarray:
        """The whitening filter of least BIC, by least squares. One Cholesky factor gives the fit of every order."""
        order = self.order
        lagged = sliding_window_view(residual, self.kept)[[*range(order - 1, -1, -1), order]]
        if root is not None:
            lagged *= root
        gram = lagged @ lagged.T
        gram.flat[:: order + 2] += gram[-1, -1] * 1e-13 + 1e-300
        factor = np.linalg.cholesky(gram)
        left = np.cumsum(factor[-1, ::-1] ** 2)[::-1]
        best = int(np.argmin(self.kept * np.log(left) + np.arange(order + 1) * np.log(self.kept)))
        taps = np.zeros(order + 2)
        taps[0] = 1
        taps[1 : best + 1] = -np.linalg.solve(factor[:best, :best].T, factor[-1, :best])
        return taps

    def fit(self, series: np.ndarray, beta: np.ndarray, robust: bool) -> tuple[np.ndarray, np.ndarray, float]:
        blocks, root = self._blocks(series[None])[0], None
        for _ in range(_MAX_PASSES if robust else 1):
            taps = self._filter(series - beta @ self.regressors, root)
            banded = taps[self.lags]
            x = (self.blocks @ banded).reshape(len(beta), -1)[:, : self.kept]
            y = (blocks @ banded).ravel()[: self.kept]
            df = self.kept - len(beta) - np.count_nonzero(taps[1:])
            previous = beta
            if robust:
                beta, covariance, root = _bisquare(x, y, beta, df)
            else:
                inverse = np.linalg.inv(x @ x.T)
                beta = inverse @ (x @ y)
                covariance = inverse * np.square(y - beta @ x).sum() / df
            if (np.abs(beta - previous) <= _SETTLED * np.sqrt(np.diag(covariance))).all():
                break
        return beta, covariance, float(df)


def _bisquare(x: np.ndarray, y: np.ndarray, beta: np.ndarray, df: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    for _ in range(_MAX_REWEIGHTINGS):
        residual = y - beta @ x
        scale = robust_scale(residual) or 1e-100
        root = bisquare_root(residual, scale)
        weighted = x * root
        inverse = np.linalg.inv(weighted @ weighted.T)
        step = inverse @ (weighted @ (root * residual))
        beta = beta + step
        if (np.abs(step) <= _SETTLED * scale * np.sqrt(np.diag(inverse))).all():
            break
    weights = root * root
    slope = np.mean(root * (5 * root - 4))
    variance = np.square(weights * residual).sum() / df / slope**2
    return beta, inverse * variance * weights.mean(), root
