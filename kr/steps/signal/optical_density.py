"""Optical density: -ln(I / mean I), for each channel and wavelength."""

import numpy as np

from kr.steps.signal.invalid_samples import mend_invalid
from kr.values.outcome import Outcome
from kr.values.recording import Recording


def optical_density(signal: Recording, *, max_invalid: float) -> Outcome:
    """Convert intensity, in any unit, to optical density: -ln(I / mean I), which has no unit.

    Invalid samples are interpolated first. A channel is excluded if it is flat, or if their share passes `max_invalid`.
    Bad spans count neither in that share nor in the mean.
    """
    outcome = mend_invalid(signal, max_invalid)
    signal = outcome.outputs["signal"]
    usable = signal.usable()[:, None] if signal.bad_spans else True
    density = signal.data.mean(axis=2, keepdims=True, where=usable) / signal.data
    outcome.outputs["signal"] = signal.with_data(np.log(density, out=density), "optical_density")
    return outcome
