"""Finds jumps and spikes among the *increments* of series: their changes from each sample to the next."""

import numpy as np

_WINDOW_S = 2.0  # holds a heartbeat, so that the pulse's own rise counts as usual
_THRESHOLD = 2.2  # in white noise, about 4.5 standard deviations
_MARGIN_S = 0.4


def find_motion(increments: np.ndarray, rate: float, usable: np.ndarray) -> np.ndarray:
    """Series × increment: whether it is, or is beside, one that far exceeds the largest of a usual window.

    Only the `usable` increments count towards what is usual.
    """
    counted = increments if usable.all() else increments[:, usable]
    windows = np.arange(0, counted.shape[1], max(8, round(_WINDOW_S * rate)))
    usual_peak = np.median(np.maximum.reduceat(np.abs(counted), windows, axis=1), axis=1)
    # In a low-passed signal the steepest part is the response, so motion must also outdo a whole window's change.
    usual_change = np.median(np.abs(np.add.reduceat(counted, windows, axis=1)), axis=1)
    moving = np.abs(increments) > np.maximum(_THRESHOLD * usual_peak, usual_change)[:, None]
    for _ in range(round(_MARGIN_S * rate)):
        moving[:, 1:] |= moving[:, :-1]
        moving[:, :-1] |= moving[:, 1:]
    return moving
