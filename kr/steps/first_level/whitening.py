"""Autoregressive models of many series, fitted and applied by matrix products.

Time is cut into blocks, each with the samples before it that a filter reaches. A filter is then one banded matrix.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view


class Whitener:
    """For series of one length. The first `order` samples only start the filter, so `kept` come out."""

    def __init__(self, samples: int, order: int) -> None:
        self.order, self.width, self.kept = order, max(16, order), samples - order
        lag = order + np.arange(self.width) - np.arange(self.width + order)[:, None]
        self._lags = np.where((lag >= 0) & (lag <= order), lag, order + 1)

    def blocks(self, rows: np.ndarray) -> np.ndarray:
        """Row × block × sample. Each block starts with the `order` samples before it; the last is padded with zeros."""
        padded = np.zeros((len(rows), rows.shape[1] - self.kept % -self.width))
        padded[:, : rows.shape[1]] = rows
        return np.ascontiguousarray(sliding_window_view(padded, self.width + self.order, axis=1)[:, :: self.width])

    def lagged_products(self, residuals: np.ndarray) -> np.ndarray:
        """For each series, the sums of products of its lags, the oldest first, over the whole blocks."""
        blocks = self.blocks(residuals)[:, : self.kept // self.width]
        products = blocks.swapaxes(1, 2) @ blocks
        series, row, column = products.strides
        shape = (len(blocks), self.width, self.order + 1, self.order + 1)
        return as_strided(products, shape, (series, row + column, row, column)).sum(axis=1)

    def weighted_products(self, residual: np.ndarray, root: np.ndarray) -> np.ndarray:
        """The same for one series, each sample counting by the square of `root`."""
        lagged = sliding_window_view(residual, self.kept) * root
        return (lagged @ lagged.T)[None]

    def filters(self, products: np.ndarray) -> np.ndarray:
        """For each series, the least-squares whitening filter of least BIC. One Cholesky factor fits every order."""
        order, identity = self.order, np.eye(self.order + 1)
        nearest_first = [*range(order - 1, -1, -1), order]
        gram = products[:, nearest_first][:, :, nearest_first]
        factor = np.linalg.cholesky(gram + identity * (gram[:, -1:, -1:] * 1e-13 + 1e-300))
        left = np.cumsum(factor[:, -1, ::-1] ** 2, axis=1)[:, ::-1]
        best = np.argmin(self.kept * np.log(left) + np.arange(order + 1) * np.log(self.kept), axis=1)
        explained = factor[:, -1, :-1] * (np.arange(order) < best[:, None])
        taps = np.zeros((len(products), order + 2))
        taps[:, 0] = 1
        taps[:, 1:-1] = -np.linalg.solve(factor[:, :-1, :-1].swapaxes(1, 2), explained[..., None])[..., 0]
        return taps

    def apply(self, taps: np.ndarray, design_blocks: np.ndarray, series_blocks: np.ndarray) -> np.ndarray:
        """Series × row × time: the design's regressors, then the series itself, whitened by that series' filter."""
        banded = taps[:, self._lags]
        white = np.empty((len(taps), len(design_blocks) + 1, design_blocks.shape[1], self.width))
        np.matmul(design_blocks, banded[:, None], out=white[:, :-1])
        np.matmul(series_blocks, banded, out=white[:, -1])
        return white.reshape(len(taps), len(design_blocks) + 1, -1)[..., : self.kept]
