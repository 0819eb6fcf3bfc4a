"""Takes whatever lies in a recording's bad spans out of it, before a model is built from its signals."""

from dataclasses import replace

import numpy as np

from kr.values.recording import Recording

_BRIEF_S = 0.3  # a straight line across so short a gap is as good as the lost samples


def filled(signal: Recording, short: np.ndarray) -> tuple[Recording, np.ndarray]:
    """The recording with a straight line across each bad span; and, as channel × time, the samples to give weight to.

    Across its own bad span, a `short` channel follows the other short channels, so that their mean stays whole.
    """
    usable = signal.usable()
    if usable.all():
        return signal, usable
    data = signal.data.copy()
    for channel in np.flatnonzero(~usable.all(axis=1)):
        data[channel] = _interpolated(data[channel], usable[channel])
    if not usable[short].all():
        scalp = _common_course(data[short], usable[short])
        for channel in np.flatnonzero(short):
            data[channel] = scalp + _interpolated(data[channel] - scalp, usable[channel])
    aux = _interpolated(signal.aux, np.any(usable, axis=0)) if signal.aux_names else signal.aux
    return replace(signal, data=data, aux=aux), _with_brief_gaps(usable, int(_BRIEF_S * signal.sampling_rate))


def _interpolated(rows: np.ndarray, usable: np.ndarray) -> np.ndarray:
    if not usable.any():
        return np.zeros_like(rows)
    samples = np.arange(len(usable))
    return np.array([np.interp(samples, samples[usable], row[usable]) for row in rows])


def _common_course(data: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Component × time: the course whose every change is the mean change of the channels that are usable then."""
    counted = (usable[:, 1:] & usable[:, :-1])[:, None]
    changes = (np.diff(data) * counted).sum(axis=0) / counted.sum(axis=0).clip(1)
    return np.pad(changes, [(0, 0), (1, 0)]).cumsum(axis=1)


def _with_brief_gaps(usable: np.ndarray, longest: int) -> np.ndarray:
    """`usable`, and its gaps of at most `longest` samples."""
    weighted = usable.copy()
    for row in weighted:
        for start, stop in np.flatnonzero(np.diff(row, prepend=True, append=True)).reshape(-1, 2):
            row[start:stop] = stop - start <= longest
    return weighted
