"""Granger's test on the few samples of the slow band.

Real slow series drift, and share the frequency of Mayer waves, so the textbook F finds a link between two strangers in
one pair of six. Two changes mend that. The source enters as its innovations. And what it adds to the prediction is
measured against what it adds at every circular shift, in place of the variance that white noise would give.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import fdtrc

from kr.steps.dependence.edges import Statistics
from kr.steps.dependence.slow_band import innovations, residuals, with_past


def slow_granger(series: np.ndarray, usable: np.ndarray, order: int, conditional: bool) -> Statistics:
    """Source × target. The estimate is Geweke's: the log of the ratio of the two residual variances."""
    count, counted = len(series), with_past(usable, 2 * order)
    news = np.zeros_like(series)
    news[:, order:][:, with_past(usable, order)] = innovations(series, usable, order)
    levels, news = (_lags(rows[:, order:], order)[..., counted] for rows in (series, news))
    present, samples = levels[:, 0], int(counted.sum())

    def beyond(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
        """What the pasts of the nodes `known` do not predict."""
        pasts = levels[known, 1:].reshape(-1, samples)
        return residuals(rows, np.vstack([np.full(samples, pasts.std()), pasts]))

    shares = np.empty((3, count, count))
    for node in range(count):
        if conditional:
            others = np.arange(count) != node
            shares[:, node] = _explained(beyond(news[node, 1:], others)[None], beyond(present, others))
        else:
            itself = np.arange(count) == node
            shares[:, :, node] = _explained(beyond(news[:, 1:], itself), beyond(present[itself], itself))
    explained, calibrated, lag = shares
    df = samples - order * (count if conditional else 2) - 1.0
    statistic = calibrated / (1 - calibrated) * df / order
    statistics = {"estimate": -np.log1p(-explained), "statistic": statistic, "df": float(order), "df2": df}
    return statistics | {"p": fdtrc(order, df, statistic), "lag": lag, "n": samples}


def _lags(series: np.ndarray, order: int) -> np.ndarray:
    """Series × lag 0 to `order` × time."""
    return sliding_window_view(series, series.shape[1] - order, axis=1)[:, ::-1]


def _explained(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each pair of a source (lag × time) and a target: R², the same against shifts, and the strongest lag."""
    samples = targets.shape[1]
    at_shifts = np.fft.irfft(np.fft.rfft(sources).conj() * np.fft.rfft(targets)[:, None], samples)
    products = at_shifts[..., :1]
    inverse = np.linalg.pinv(sources @ sources.swapaxes(1, 2), hermitian=True)
    weights = inverse @ products
    explained = (products * weights).sum(axis=(1, 2)) / (targets**2).sum(axis=1)
    spread = np.linalg.pinv(at_shifts @ at_shifts.swapaxes(1, 2), hermitian=True)
    calibrated = (products * (spread @ products)).sum(axis=(1, 2))
    t = weights[..., 0] / np.sqrt(inverse.diagonal(axis1=1, axis2=2))
    shares = np.array([explained, calibrated, np.nan_to_num(np.abs(t)).argmax(axis=1) + 1])
    return np.where(explained > 0, shares, np.nan)
