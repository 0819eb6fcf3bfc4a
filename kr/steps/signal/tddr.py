"""Temporal derivative distribution repair (Fishburn et al. 2019)."""

import numpy as np
from scipy.signal import butter, sosfiltfilt

from kr.steps.kit.robust import bisquare_root, robust_scale
from kr.steps.signal.bad_spans import around_bad_spans
from kr.steps.signal.batches import in_batches
from kr.values.recording import Recording

_SPLIT_HZ = 0.5
_TOLERANCE = 1e-9  # of the changes' scale


@around_bad_spans()
def tddr(signal: Recording) -> Recording:
    """Correct motion by shrinking outlying changes from one sample to the next (Fishburn et al. 2019).

    Takes optical density or haemoglobin in µM, and gives the same. Only what lies below 0.5 Hz is repaired.
    """

    is_split = signal.sampling_rate > 2 * _SPLIT_HZ
    low_pass = butter(3, _SPLIT_HZ, fs=signal.sampling_rate, output="sos") if is_split else None

    def repaired(series: np.ndarray) -> np.ndarray:
        slow = sosfiltfilt(low_pass, series, padlen=0) if is_split else series
        out = np.empty_like(series)
        out[:, 0] = 0
        np.cumsum(_shrunk(np.diff(slow)), axis=1, out=out[:, 1:])
        out += (series.mean(axis=1) - out.mean(axis=1))[:, None]
        out += series
        out -= slow
        return out

    return signal.with_data(in_batches(repaired, signal.series))


def _shrunk(changes: np.ndarray) -> np.ndarray:
    """Changes about their robust mean, each times its bisquare weight.

    The paper reweights until the mean settles. Secant steps reach the same point in a third of the passes.
    """
    mean = changes.mean(axis=1)
    moved = last = np.zeros_like(mean)
    for _ in range(50):
        deviations = changes - mean[:, None]
        scale = robust_scale(deviations)
        root = bisquare_root(deviations, scale)
        deviations *= root
        total = np.vecdot(root, root)
        step = np.vecdot(root, deviations) / np.where(total > 0, total, 1)
        step[np.abs(step) <= _TOLERANCE * scale] = 0
        if not step.any():
            break
        with np.errstate(divide="ignore", invalid="ignore"):
            gain = moved / (last - step)
        moved, last = step * np.where((gain > 0.5) & (gain < 4), gain, 1), step
        mean = mean + moved
    return np.multiply(root, deviations, out=root)
