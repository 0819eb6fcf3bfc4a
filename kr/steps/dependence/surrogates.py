"""An edge's p: how it compares with copies of one series that keep its own structure, and break its tie to the other."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.stats import ks_2samp

from kr.steps.dependence.edges import Statistics
from kr.steps.dependence.measures import Measure

_MOST_NULL_VALUES = 200_000


def shifted(series: np.ndarray, count: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Circular shifts: `count` of them, or each one once if there are no more."""
    samples = series.shape[1]
    # Small shifts stay in: without them the observed value is too often the largest, and p too small.
    shifts = np.arange(1, samples) if count >= samples - 1 else random.integers(1, samples, count)
    return (np.roll(series, shift, axis=1) for shift in shifts)


def phase_randomised(series: np.ndarray, count: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Copies with the same spectrum. They spread a correlation as shifts do, and a short series has any number of them."""
    spectrum = np.fft.rfft(series)
    for _ in range(count):
        yield np.fft.irfft(spectrum * np.exp(2j * np.pi * random.random(spectrum.shape[1])), series.shape[1])


def against(
    observed: np.ndarray, measure: Measure, surrogates: Iterable[np.ndarray], two_sided: bool, pairs: np.ndarray
) -> tuple[Statistics, float]:
    """Each edge's effect size and p, and the Kolmogorov-Smirnov distance between the edges and the surrogates'."""
    total, squares, extreme = np.zeros((3, *observed.shape))
    pool, count = [], 0
    for surrogate in surrogates:
        null = measure(surrogate)
        total += null
        squares += null**2
        extreme += (np.abs(null) >= np.abs(observed) - 1e-12) if two_sided else (null >= observed - 1e-12)
        if count * pairs.size < _MOST_NULL_VALUES:
            pool.append(null[pairs])
        count += 1
    mean = total / count
    spread = np.sqrt(squares / count - mean**2)
    statistics = {
        "effect_size": (observed - mean) / np.where(spread > 1e-9, spread, np.nan),
        "p": np.where(np.isnan(observed), np.nan, (extreme + 1) / (count + 1)),
    }
    return statistics, _ks_distance(observed[pairs], np.concatenate(pool))


def _ks_distance(first: np.ndarray, second: np.ndarray) -> float:
    first, second = (values[~np.isnan(values)] for values in (first, second))
    if not first.size or not second.size:
        return float(first.size != second.size)
    with np.errstate(divide="ignore", invalid="ignore"):  # of its p, which is not used
        return float(ks_2samp(first, second, method="asymp").statistic)
