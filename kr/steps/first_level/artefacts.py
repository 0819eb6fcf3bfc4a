"""Finds jumps and spikes among the *increments* of series: their changes from each sample to the next."""

import numpy as np

from kr.steps.kit.robust import row_medians

_WINDOW_S = 2.0  # holds a heartbeat, so that the pulse's own rise counts as usual
_THRESHOLD = 2.2  # times the largest increment of a usual window: in white noise, about 4.5 standard deviations
_LASTING_S, _LASTING_SHARE = 1.0, 0.5
_MARGIN_S = 0.4


def find_motion(increments: np.ndarray, rate: float, usable: np.ndarray) -> np.ndarray:
    """Series × increment: whether it is, or is beside, one that is both unusually large and sudden.

    Only the `usable` increments count towards what is usual.
    """
    sizes = np.abs(increments)
    counted = sizes if usable.all() else sizes[:, usable]
    windows = np.arange(0, counted.shape[1], max(8, round(_WINDOW_S * rate)))
    usual_peak = row_medians(np.maximum.reduceat(counted, windows, axis=1))
    series, large = np.divmod(np.flatnonzero(sizes > _THRESHOLD * usual_peak), sizes.shape[1])

    # A strong response is steep too, most of all in a filtered file, but its slope lasts.
    last, lag = increments.shape[1] - 1, max(1, round(_LASTING_S * rate))
    around = (increments[series, (large - lag).clip(0)] + increments[series, (large + lag).clip(max=last)]) / 2
    is_sudden = (around / increments[series, large] < _LASTING_SHARE) | (large < lag) | (large > last - lag)

    moving, margin = np.zeros(increments.shape, dtype=bool), round(_MARGIN_S * rate)
    moving[series[is_sudden, None], (large[is_sudden, None] + np.arange(-margin, margin + 1)).clip(0, last)] = True
    return moving
