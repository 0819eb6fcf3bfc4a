"""Pools a spectrum over neighbouring frequencies."""

from functools import lru_cache
from typing import Literal

import numpy as np

# How a spectrum goes on past its ends: a cosine transform's repeats its last bin, and a Fourier transform's does not.
Ends = Literal["symmetric", "reflect"]


@lru_cache(maxsize=8)
def _padded_bins(count: int, half: int, ends: Ends) -> np.ndarray:
    return np.pad(np.arange(count), (half + 1, half), ends)


def smoothed(spectrum: np.ndarray, half: int, ends: Ends) -> np.ndarray:
    """Two passes of a moving sum, over `half` bins to each side along the last axis."""
    bins = _padded_bins(spectrum.shape[-1], half, ends)
    for _ in range(2):
        sums = spectrum[..., bins].cumsum(axis=-1)
        spectrum = sums[..., 2 * half + 1 :] - sums[..., : -2 * half - 1]
    return spectrum
