"""Targeted principal component analysis (Yücel et al. 2014): remove what the channels share, but only during motion."""

import numpy as np

from kr.steps.signal.artefacts import Detector, correction_outcome, opening_level, stretches
from kr.steps.signal.bad_spans import around_bad_spans
from kr.steps.signal.components import leading_components
from kr.values.outcome import Outcome
from kr.values.recording import Recording


@around_bad_spans(together=True)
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
    """Remove the leading principal components of all channels, only during motion (Yücel et al. 2014).

    Takes optical density or haemoglobin in µM, and gives the same. Each of up to `passes` rounds finds when at least
    `channel_share` of the channels move (see `Detector`), and removes the components that explain `variance` of that.
    """
    detector = Detector(threshold, relative_to, max_change, motion_s, margin_s)
    data, touched = signal.data.copy(), np.zeros(signal.samples, dtype=bool)
    for _ in range(passes):
        share = detector.moving(data, signal.sampling_rate).mean(axis=0)
        moving = (share > 0) & (share >= channel_share)
        if not moving.any():
            break
        touched |= moving
        _remove_shared(data.reshape(-1, signal.samples), stretches(moving), variance, signal.sampling_rate)
    return correction_outcome(signal, data, float(touched.mean()))


def _remove_shared(series: np.ndarray, artefacts: list[list[int]], variance: float, rate: float) -> None:
    """In place. What is removed starts from level 0 in each artefact, and holds its last level after it."""
    pieces = np.hstack([series[:, a:b] - series[:, a:b].mean(axis=1, keepdims=True) for a, b in artefacts])
    courses = leading_components(pieces, variance)
    loadings = pieces @ courses.T
    changes = np.zeros((len(courses), series.shape[1]))
    done = 0
    for start, stop in artefacts:
        piece = courses[:, done : done + stop - start]
        steps = np.diff(piece, prepend=opening_level(piece, rate), append=opening_level(piece[:, ::-1], rate))
        changes[:, start : stop + 1] = steps[:, : series.shape[1] - start]
        done += stop - start
    np.cumsum(changes, axis=1, out=changes)
    changes -= changes.mean(axis=1, keepdims=True)
    series -= loadings @ changes
