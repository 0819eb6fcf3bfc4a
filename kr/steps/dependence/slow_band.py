"""Series in the slow band, and their autoregressive models, where some samples must not be used.

At the native rate, whitening gives the pulse as much weight as each slow wave, and the pulse has far more cycles. So
series are first averaged down to a rate at which only the slow band is left.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kr.steps.first_level.whitening import Whitener

# The memory of the model under which nuisances are fitted, in slow samples.
_NUISANCE_LAGS = 2
_EDGES_HZ = {"slow": 0.125, "full": None}


def upper_edge_hz(band: str | float) -> float | None:
    return _EDGES_HZ[band] if isinstance(band, str) else band


def slow_samples(
    series: np.ndarray, usable: np.ndarray, rate: float, band_hz: float, new_rate: float
) -> tuple[np.ndarray, np.ndarray]:
    """Means under a Hann window of 1/`band_hz`, which halves that frequency, and whether each is wholly usable."""
    samples, reach = len(usable), max(1.0, rate / band_hz / 2)
    centres = np.arange(int((samples - 1) * new_rate / rate + 1e-9) + 1) * rate / new_rate
    places = np.floor(centres).astype(int)[:, None] + np.arange(-int(reach), int(reach) + 2)
    away = np.abs(places - centres[:, None]) / reach
    weights = np.cos(np.pi / 2 * away) ** 2 * ((away < 1) & (places >= 0) & (places < samples))
    weights /= weights.sum(axis=1, keepdims=True)
    places = places.clip(0, samples - 1)
    rows = series.reshape(-1, samples)
    slow = np.array([np.einsum("tk,tk->t", row[places], weights) for row in rows])
    return slow.reshape(*series.shape[:-1], len(centres)), (usable[places] | (weights == 0)).all(axis=1)


def with_past(usable: np.ndarray, order: int) -> np.ndarray:
    """For each sample after the first `order`: whether it and the `order` before it are usable."""
    if len(usable) <= order:
        return np.zeros(0, dtype=bool)
    return np.logical_and.reduce(sliding_window_view(usable, order + 1), axis=1)


def _lags(series: np.ndarray, usable: np.ndarray, order: int) -> np.ndarray:
    """Series × lag × time, the oldest lag first, at the samples that have a usable past."""
    return sliding_window_view(series, series.shape[1] - order, axis=1)[..., with_past(usable, order)]


def _filters(lags: np.ndarray) -> np.ndarray:
    """Series × lag, the oldest first: each series' whitening filter of least BIC."""
    order = lags.shape[1] - 1
    centred = lags - lags.mean(axis=2, keepdims=True)
    return Whitener(lags.shape[2] + order, order).filters(centred @ centred.swapaxes(1, 2))[:, order::-1]


def innovations(series: np.ndarray, usable: np.ndarray, order: int) -> np.ndarray:
    """What each series' own past does not predict, at the samples of `with_past`."""
    lags = _lags(series, usable, order)
    return np.einsum("sl,slt->st", _filters(lags), lags)


def blockwise_innovations(series: np.ndarray, order: int) -> np.ndarray:
    """The same for long series without gaps, in a fraction of the memory."""
    whitener = Whitener(series.shape[1], order)
    blocks = whitener.blocks(series)
    return whitener.apply(whitener.filters(whitener.lagged_products(series)), blocks[:0], blocks)[:, 0]


def residuals(series: np.ndarray, regressors: np.ndarray) -> np.ndarray:
    basis, singular, _ = np.linalg.svd(regressors.T, full_matrices=False)
    basis = basis[:, singular > 1e-10 * singular[0]]
    return series - series @ basis @ basis.T


def without_drift(series: np.ndarray, counted: np.ndarray, rate: float, low_hz: float) -> np.ndarray:
    """Less the cosines below `low_hz`. `series` holds only the samples that `counted` marks."""
    phases = np.pi * (np.flatnonzero(counted) + 0.5) / len(counted)
    return residuals(series, np.cos(np.arange(int(2 * low_hz * len(counted) / rate) + 1)[:, None] * phases))


def whitened_weights(
    series: np.ndarray, nuisances: np.ndarray, usable: np.ndarray, rate: float, band_hz: float
) -> np.ndarray:
    """Series × nuisance: the weights that fit in the slow band, by generalised least squares.

    Plain least squares would take them from the drift, which has few degrees of freedom, or from the pulse. The first
    nuisance is the constant.
    """
    slow, slow_usable = slow_samples(np.vstack([series, nuisances]), usable, rate, band_hz, min(rate, 2 * band_hz))
    slow_series, slow_nuisances = slow[: len(series)], slow[len(series) :]
    weights = slow_series[:, slow_usable] @ np.linalg.pinv(slow_nuisances[:, slow_usable], rcond=1e-8)
    if len(nuisances) > 1 and with_past(slow_usable, _NUISANCE_LAGS).sum() > len(nuisances) + _NUISANCE_LAGS:
        series_lags, nuisance_lags = (
            _lags(rows, slow_usable, _NUISANCE_LAGS) for rows in (slow_series, slow_nuisances)
        )
        for _ in range(2):
            filters = _filters(series_lags - np.tensordot(weights, nuisance_lags, 1))
            white_nuisances = np.einsum("sl,nlt->snt", filters, nuisance_lags)
            white_series = np.einsum("sl,slt->st", filters, series_lags)
            weights = (white_series[:, None] @ np.linalg.pinv(white_nuisances, rcond=1e-8))[:, 0]
        weights[:, 0] += (slow_series - weights @ slow_nuisances)[:, slow_usable].mean(axis=1)
    return weights
