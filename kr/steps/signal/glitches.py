"""Tells a pulse from glitches. One jump that both wavelengths share makes them correlate, even where no light arrives."""

import numpy as np

from kr.steps.kit.robust import row_medians

_WINDOW_S = 2.0
_GLITCH_POWER = 9.0  # times that of a usual window: three times its amplitude


def without_glitches(pulse: np.ndarray, rate: float) -> np.ndarray:
    """Channel × wavelength × time in the cardiac band, with zeros in each window that is far louder than usual."""
    width = round(_WINDOW_S * rate)
    whole = pulse.shape[2] - pulse.shape[2] % width
    parts = pulse[..., :whole].reshape(*pulse.shape[:2], -1, width), pulse[..., None, whole:]
    power = np.concatenate([np.vecdot(part, part) / part.shape[3] for part in parts if part.size], axis=2)
    is_loud = (power > _GLITCH_POWER * row_medians(power)).any(axis=1)
    channel, window = np.nonzero(is_loud)
    quiet = pulse.copy()
    quiet[channel[:, None], :, (window[:, None] * width + np.arange(width)).clip(max=pulse.shape[2] - 1)] = 0
    return quiet


def pulse_likeness(pulse: np.ndarray, coupled: np.ndarray) -> np.ndarray:
    """For each channel of `pulse`, its best wavelength's correlation with the pulse of the `coupled` channels."""
    return (_unit_length(pulse) @ _unit_length(_unit_length(coupled).sum(axis=(0, 1)))).max(axis=1)


def _unit_length(series: np.ndarray) -> np.ndarray:
    return series / np.linalg.norm(series, axis=-1, keepdims=True).clip(1e-300)
