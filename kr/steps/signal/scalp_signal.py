"""The scalp in the place of the brain: a control that the rest of a pipeline can run on unchanged."""

import numpy as np

from kr.steps.signal.short_channels import ready_for_regression, scalp_groups
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Recording


def scalp_signal(signal: Recording, *, method: str, short_mm: float) -> Outcome:
    """Replace each long channel by what the short channels see, and drop the short channels.

    Takes and gives haemoglobin in µM. A channel is short below `short_mm`; `method` says which of them stand in for a
    long one. A recording that lacks either kind of channel is excluded.
    """
    signal = ready_for_regression(signal, short_mm)
    short = signal.is_short(short_mm)
    if short.all() or not short.any():
        reason = f"It has no usable {'long' if short.all() else 'short'} channel."
        return Outcome({}, [Exclusion("recording", {}, "no_scalp_signal", reason)])
    data = signal.data.copy()
    for group in scalp_groups(signal, short_mm, method):
        data[group.channels] = group.series
    return Outcome({"signal": signal.with_data(data).without(np.array(signal.names)[short].tolist())})
