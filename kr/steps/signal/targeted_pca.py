"""Targeted principal component analysis (Yücel et al. 2014): remove what the channels share, but only during motion."""

import numpy as np

from kr.steps.signal.artefacts import Detector, corrected, level, stretches
from kr.steps.signal.components import leading_components
from kr.values.outcome import Outcome
from kr.values.recording import Recording


def targeted_pca(
    signal: Recording,
    *,
    variance: float,
    passes: int,
    channel_share: float,
    threshold: float,
    relative_to: str,
    max_change: float | None,
    motion_s: float,
    margin_s: float,
) -> Outcome:
    detector = Detector(threshold, relative_to, max_change, motion_s, margin_s)
    data, touched = signal.data.copy(), np.zeros(signal.samples, dtype=bool)
    for _ in range(passes):
        share = detector.moving(data, signal.sampling_rate).mean(axis=0)
        moving = (share > 0) & (share >= channel_share)
        if not moving.any():
            break
        touched |= moving
        _remove_shared(data.reshape(-1, signal.samples), stretches(moving), variance, signal.sampling_rate)
    return corrected(signal, data, float(touched.mean()))


def _remove_shared(series: np.ndarray, artefacts: list[list[int]], variance: float, rate: float) -> None:
    """In place. What is removed starts from level 0 in each artefact, and holds its last level after it."""
    pieces = np.hstack([series[:, a:b] - series[:, a:b].mean(axis=1, keepdims=True) for a, b in artefacts])
    courses = leading_components(pieces, variance)
    loadings = pieces @ courses.T
    changes = np.zeros((len(courses), series.shape[1]))
    done = 0
    for start, stop in artefacts:
        piece = courses[:, done : done + stop - start]
        steps = np.diff(piece, prepend=level(piece, rate), append=level(piece[:, ::-1], rate))
        changes[:, start : stop + 1] = steps[:, : series.shape[1] - start]
        done += stop - start
    np.cumsum(changes, axis=1, out=changes)
    changes -= changes.mean(axis=1, keepdims=True)
    series -= loadings @ changes
