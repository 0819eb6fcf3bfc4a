"""Measures of dependence between every series of one set and every series of another.

Each measure takes the first set and gives a function of the second, so that surrogates repeat only half the work.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kr.errors import Refusal

Measure = Callable[[np.ndarray], np.ndarray]


def _unit(series: np.ndarray) -> np.ndarray:
    centred = series - series.mean(axis=1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)


def correlation(first: np.ndarray) -> Measure:
    first_scaled = _unit(first)
    return lambda second: first_scaled @ _unit(second).T


def partial_correlations(series: np.ndarray) -> np.ndarray:
    """Of each pair, given all the other series; NaN if some are combinations of others."""
    if np.linalg.matrix_rank(matrix := np.nan_to_num(correlation(series)(series)), tol=1e-10) < len(series):
        return np.full_like(matrix, np.nan)
    precision = np.linalg.inv(matrix)
    return -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))


def coherency(first: np.ndarray, rate: float, segment_s: float, low_hz: float, high_hz: float) -> Measure:
    """Frequency × first × second within the band, by Welch's method with half-overlapping Hann windows."""
    length = round(segment_s * rate)
    band = np.flatnonzero((low_hz <= (frequencies := np.fft.rfftfreq(length, 1 / rate))) & (frequencies <= high_hz))
    if first.shape[1] < 2 * length or not band.size:
        cause = (
            "the recording is shorter than two segments" if band.size else "no frequency of a segment is in the band"
        )
        raise Refusal(f"With segments of {segment_s:g} s, {cause}.", at=("segment_s",))
    # The few frequencies of the band, each with the window and the removal of the segment's mean folded in.
    phases = 2 * np.pi * np.arange(length)[:, None] / length
    waves = (0.5 - 0.5 * np.cos(phases)) * np.exp(-1j * phases * band)
    waves = (waves - waves.mean(axis=0)).view(float)

    def spectra(series: np.ndarray) -> np.ndarray:
        segments = np.ascontiguousarray(sliding_window_view(series, length, axis=1)[:, :: length - length // 2])
        coefficients = np.ascontiguousarray((segments @ waves).view(complex).transpose(2, 0, 1))
        return coefficients / np.linalg.norm(coefficients, axis=2, keepdims=True)

    first_spectra = spectra(first).conj()
    return lambda second: first_spectra @ spectra(second).swapaxes(1, 2)


def quantile_codes(series: np.ndarray, bins: int) -> np.ndarray:
    edges = np.quantile(series, np.arange(1, bins) / bins, axis=1)
    return (series > edges[:, :, None]).sum(axis=0, dtype=np.uint8)


def mutual_information(first: np.ndarray, bins: int) -> Measure:
    """In bits, between series of bin numbers."""

    def indicators(codes: np.ndarray) -> np.ndarray:
        return (codes[:, None] == np.arange(bins)[:, None]).reshape(-1, codes.shape[1]).astype(np.float32)

    first_indicators = indicators(first)

    def measure(second: np.ndarray) -> np.ndarray:
        joint = (first_indicators @ indicators(second).T).astype(float).reshape(
            len(first), bins, len(second), bins
        ) / first.shape[1]
        apart = joint.sum(axis=3, keepdims=True) * joint.sum(axis=1, keepdims=True)
        return np.nansum(joint * np.log2(joint / apart), axis=(1, 3))

    return measure


def threshold_events(series: np.ndarray, threshold_sd: float) -> np.ndarray:
    """Where each series rises through its mean plus so many standard deviations."""
    above = series > series.mean(axis=1, keepdims=True) + threshold_sd * series.std(axis=1, keepdims=True)
    return above & ~np.pad(above[:, :-1], [(0, 0), (1, 0)], constant_values=True)


def _tiles(events: np.ndarray, before: int, after: int) -> tuple[np.ndarray, np.ndarray]:
    """Which samples lie from `before` samples before an event to `after` samples after one, and what share of time.

    A one-sided tile leaves out the event's own sample, so that simultaneous events have no direction.
    """
    samples = events.shape[1]
    counts = np.pad(events, [(0, 0), (after + 1, before)]).cumsum(axis=1, dtype=np.int32)
    within = counts[:, before + after + 1 :] - counts[:, :samples]
    stretches = (counts[:, before + after + 1 : -1] - counts[:, 1:samples]) > 0
    return (within if before and after else within - events) > 0, stretches.mean(axis=1)


def tiling(first: np.ndarray, reach: int, directed: bool) -> Measure:
    """The spike time tiling coefficient (Cutts and Eglen 2014). Directed, it counts the second's events that follow."""
    first_tiles, first_share = _tiles(first, 0 if directed else reach, reach)
    events, tiled = first.astype(np.float32), first_tiles.astype(np.float32)

    def half(hits: np.ndarray, share: np.ndarray) -> np.ndarray:
        return np.where(hits * share == 1, 1, (hits - share) / (1 - hits * share)) / 2

    def measure(second: np.ndarray) -> np.ndarray:
        tiles, share = _tiles(second, reach, 0 if directed else reach)
        first_in_tiles = (events @ tiles.T.astype(np.float32)) / first.sum(axis=1)[:, None]
        second_in_tiles = (tiled @ second.T.astype(np.float32)) / second.sum(axis=1)
        return half(first_in_tiles, share) + half(second_in_tiles, first_share[:, None])

    return measure
