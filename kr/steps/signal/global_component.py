"""What all long channels share, as a stand-in for the scalp where a probe has no short channels."""

import numpy as np

from kr.steps.signal.slow_band import SlowBand, slow_gains
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Recording

_LEAST_CHANNELS = 3


def global_component(signal: Recording, *, short_mm: float) -> Outcome:
    """Subtract from each long channel its share of the long channels' common signal.

    Takes and gives haemoglobin in µM. For each chromophore, the common signal is the mean of the channels, each
    weighted by the inverse of its usual slow change, so that a noisy channel does not set it. A channel's share is its
    slope on that signal, in the band of the response. What is left is relative to the probe as a whole: a response
    that covers a share of the channels lowers the others by about that share.
    """
    long = np.flatnonzero(~signal.is_short(short_mm))
    if len(long) < _LEAST_CHANNELS:
        reason = f"A global component needs {_LEAST_CHANNELS} long channels, and it has {len(long)}."
        return Outcome({}, [Exclusion("recording", {}, "too_few_channels", reason)])
    data, usable, rate = signal.data.copy(), signal.usable()[long], signal.sampling_rate
    for chromophore in range(data.shape[1]):
        series = data[long, chromophore]
        common = _common_signal(series, usable, rate)
        data[long, chromophore] -= slow_gains(series, common, rate, usable)[:, None] * common
    return Outcome({"signal": signal.with_data(data)})


def _common_signal(series: np.ndarray, usable: np.ndarray, rate: float) -> np.ndarray:
    """Summed from the channels' steps from sample to sample, so that one can drop out for a bad span without a jump."""
    sizes = np.median(np.abs(np.diff(SlowBand(series.shape[1], rate).means(series))), axis=1, keepdims=True)
    weights = (usable[:, 1:] & usable[:, :-1]) / np.where(sizes > 0, sizes, np.inf)
    steps = (weights * np.diff(series)).sum(axis=0) / weights.sum(axis=0).clip(1e-300)
    common = np.concatenate([[0], np.cumsum(steps)])
    return common - common.mean()
