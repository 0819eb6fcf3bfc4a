"""Spline correction (Scholkmann et al. 2010): take a smoothing spline out of each artefact, then level the pieces."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import dpbtrs

from kr.steps.signal.artefacts import Detector, correction_outcome, opening_level, stretches
from kr.steps.signal.bad_spans import around_bad_spans
from kr.values.outcome import Outcome
from kr.values.recording import Recording


@around_bad_spans()
def spline(
    signal: Recording,
    *,
    smoothing: float,
    threshold: float,
    relative_to: str,
    max_change: float | None,
    motion_s: float,
    margin_s: float,
) -> Outcome:
    """Subtract a smoothing spline from each motion artefact, and level the pieces (Scholkmann et al. 2010).

    Takes optical density or haemoglobin in µM, and gives the same, with each series' mean kept. `smoothing` is the
    spline's p. The other parameters find the artefacts: see `Detector`.
    """
    rate, data = signal.sampling_rate, signal.data.copy()
    moving = Detector(threshold, relative_to, max_change, motion_s, margin_s).moving(data, rate)
    for channel, mask in zip(data, moving, strict=True):
        artefacts = stretches(mask)
        if not artefacts:
            continue
        mean = channel.mean(axis=1, keepdims=True)
        for start, stop in artefacts:
            channel[:, start:stop] = spline_residual(channel[:, start:stop], rate, smoothing)
        edges = sorted({0, signal.samples, *(edge for artefact in artefacts for edge in artefact)})
        for before, after in pairwise(channel[:, start:stop] for start, stop in pairwise(edges)):
            after += opening_level(before[:, ::-1], rate) - opening_level(after, rate)
        channel += mean - channel.mean(axis=1, keepdims=True)
    return correction_outcome(signal, data, float(moving.mean()))


@lru_cache(maxsize=256)
def _factor(samples: int, stiffness: float) -> np.ndarray:
    bands = np.array([[stiffness], [1 / 6 - 4 * stiffness], [2 / 3 + 6 * stiffness]])
    return cholesky_banded(np.repeat(bands, samples - 2, axis=1))


def spline_residual(rows: np.ndarray, rate: float, smoothing: float) -> np.ndarray:
    """Each row less the cubic spline that minimises p Σ error² + (1 - p) ∫ curvature² dt, by Reinsch's method."""
    residual = np.zeros_like(rows)
    if rows.shape[1] > 2:
        stiffness = (1 - smoothing) / smoothing * rate**3
        bends = stiffness * dpbtrs(_factor(rows.shape[1], stiffness), np.diff(rows, 2).T)[0].T
        residual[:, :-2] = bends
        residual[:, 1:-1] -= 2 * bends
        residual[:, 2:] += bends
    return residual
