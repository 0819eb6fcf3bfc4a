"""Slow drift: its bases, and its removal. Series are rows over time."""

import numpy as np

from kr.steps.signal.batches import in_batches
from kr.values.recording import Recording


def polynomials(samples: int, order: int) -> np.ndarray:
    """Legendre polynomials up to `order`, as rows over time. The first is the constant."""
    return np.polynomial.legendre.legvander(np.linspace(-1, 1, samples), order).T


def cosines(samples: int, rate: float, highest_hz: float) -> np.ndarray:
    """The discrete cosine basis, from the constant up."""
    count = int(2 * samples / rate * highest_hz)
    return np.cos(np.pi / samples * np.outer(np.arange(count + 1), np.arange(samples) + 0.5))


def detrend(signal: Recording, *, order: int) -> Recording:
    """Subtract the least-squares polynomial of degree `order` from each series of optical density or haemoglobin (µM)."""
    basis = np.linalg.qr(polynomials(signal.samples, order).T)[0]
    return signal.with_data(in_batches(lambda rows: rows - rows @ basis @ basis.T, signal.series))
