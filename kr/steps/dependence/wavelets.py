"""Wavelet coherence (Torrence and Webster 1999) between every series of one set and every series of another.

Each series is transformed once. A smoothed cross-spectrum changes only over a scale's length, so it is computed from
a few coefficients in each such length, at a few times, and for all pairs in one matrix product.
"""

import numpy as np
from scipy.fft import fft, fftfreq, ifft, next_fast_len

from kr.steps.dependence.measures import Measure

_OMEGA = 6.0  # the Morlet wavelet's frequency, in radians for each scale
_PERIOD_PER_SCALE = 4 * np.pi / (_OMEGA + np.sqrt(2 + _OMEGA**2))
_PER_OCTAVE = 12
_ACROSS_SCALES = np.array([0.5, *np.ones(_PER_OCTAVE - 1), 0.5])  # a boxcar of one octave
_MARGIN = len(_ACROSS_SCALES) // 2
_REACH = 4  # in scales: where the Gaussian that smooths over time ends
_MOST_CELLS = 2_000_000  # of scale × time × pair, at once


def band_scales(rate: float, low_hz: float, high_hz: float) -> np.ndarray:
    """In samples: twelve to the octave from `high_hz` down to `low_hz`, with the margin that smoothing reads."""
    steps = np.arange(-_MARGIN, int(_PER_OCTAVE * np.log2(high_hz / low_hz) + 1e-9) + 1 + _MARGIN)
    return rate / high_hz / _PERIOD_PER_SCALE * 2 ** (steps / _PER_OCTAVE)


def trusted(usable: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Scale of the band × time: what lies outside the cone of influence of both ends, and of every gap."""
    places = np.arange(len(usable))
    gap_before = np.maximum.accumulate(np.where(usable, -1, places))
    gap_after = np.minimum.accumulate(np.where(usable, len(usable), places)[::-1])[::-1]
    room = np.minimum(places - gap_before, gap_after - places) - 0.5
    return room >= np.sqrt(2) * scales[_MARGIN:-_MARGIN, None]


def wavelet_coherence(first: np.ndarray, scales: np.ndarray, counted: np.ndarray) -> Measure:
    """First × second: squared coherence, averaged over the `counted` times of each scale, and then over the scales.

    `counted` is scale of the band × time. A scale with no such time is left out.
    """
    samples = first.shape[1]
    times, weights = _averaging(counted, spacing=max(1, int(scales[0] / 2)))
    places = [_midpoints(samples, spacing=max(1, int(scale / 2))) for scale in scales]
    first_coefficients = _transform(first, scales, places)
    across = np.array([np.convolve(row, _ACROSS_SCALES) for row in np.eye(len(counted))], dtype=np.float32)

    def smoothed(products: list[np.ndarray]) -> np.ndarray:
        """Over scales, of products that are smooth over time already."""
        stacked = np.array(products)
        return (across @ stacked.reshape(len(scales), -1).view(np.float32)).view(stacked.dtype)

    def measure(second: np.ndarray) -> np.ndarray:
        second_coefficients = _transform(second, scales, places)
        total = np.zeros((len(first), len(second)))
        at_once = max(1, _MOST_CELLS // (len(scales) * total.size))
        for start in range(0, len(times), at_once):
            now = times[start : start + at_once]
            cross, first_power, second_power = [], [], []
            for scale, place, ours, theirs in zip(scales, places, first_coefficients, second_coefficients, strict=True):
                near = slice(*np.searchsorted(place, [now[0] - _REACH * scale, now[-1] + _REACH * scale]))
                gaussian = np.exp(-0.5 * ((now[:, None] - place[near]) / scale) ** 2)
                gaussian = (gaussian * (gaussian > 1e-9) * (place[1] - place[0]) / scale**2).astype(np.float32)
                products = (ours[near, :, None] * theirs[near, None].conj()).reshape(gaussian.shape[1], -1)
                cross.append((gaussian @ products.view(np.float32)).view(np.complex64))
                first_power.append(gaussian @ np.abs(ours[near]) ** 2)
                second_power.append(gaussian @ np.abs(theirs[near]) ** 2)
            shared = smoothed(cross).reshape(-1, *total.shape)
            first_share = weights[:, start : start + at_once].reshape(-1, 1) / smoothed(first_power).reshape(
                -1, len(first)
            )
            second_share = 1 / smoothed(second_power).reshape(-1, len(second))
            total += np.einsum("cfs,cf,cs->fs", shared.real**2 + shared.imag**2, first_share, second_share)
        return total

    return measure


def _midpoints(samples: int, spacing: int) -> np.ndarray:
    """Evenly spaced samples, centred in the series; two at least."""
    spacing = min(spacing, samples // 2)
    count = samples // spacing
    return (samples - 1 - (count - 1) * spacing) // 2 + spacing * np.arange(count)


def _averaging(counted: np.ndarray, spacing: int) -> tuple[np.ndarray, np.ndarray]:
    """The times at which coherence is needed, and scale × time weights: each stands for the counted samples near it."""
    starts = np.arange(0, counted.shape[1], spacing)
    counts = np.add.reduceat(counted.astype(float), starts, axis=1)
    needed, totals = counts.any(axis=0), counts.sum(axis=1, keepdims=True)
    weights = counts[:, needed] / np.maximum(totals, 1) / np.count_nonzero(totals)
    return starts[needed] + (spacing - 1) / 2, weights.astype(np.float32)


def _transform(series: np.ndarray, scales: np.ndarray, places: list[np.ndarray]) -> list[np.ndarray]:
    """For each scale, time × series: the Morlet coefficients at its `places`, with zeros beyond both ends."""
    size = next_fast_len(series.shape[1] + int(_REACH * scales[-1]))
    standardised = (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)
    spectrum, frequencies = fft(standardised.astype(np.float32), size), 2 * np.pi * fftfreq(size)
    coefficients = []
    for scale, place in zip(scales, places, strict=True):
        wavelet = np.sqrt(scale) * np.exp(-0.5 * (scale * frequencies - _OMEGA) ** 2)
        wavelet = np.where(wavelet > 1e-9, wavelet, 0).astype(np.float32)
        coefficients.append(np.ascontiguousarray(ifft(spectrum * wavelet)[:, place].T))
    return coefficients
