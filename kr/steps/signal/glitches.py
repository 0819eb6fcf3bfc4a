"""Tells a pulse from glitches. One jump that both wavelengths share makes them correlate, even where no light arrives."""

import numpy as np

_WINDOW_S = 2.0
_GLITCH_POWER = 9.0  # times that of a usual window: three times its amplitude


def without_glitches(pulse: np.ndarray, rate: float) -> np.ndarray:
    """Channel × wavelength × time in the cardiac band, with zeros in each window that is far louder than usual."""
    starts = np.arange(0, pulse.shape[2], round(_WINDOW_S * rate))
    widths = np.diff(starts, append=pulse.shape[2])
    power = np.add.reduceat(np.square(pulse), starts, axis=2) / widths
    is_quiet = (power <= _GLITCH_POWER * np.median(power, axis=2, keepdims=True)).all(axis=1, keepdims=True)
    return pulse * is_quiet.repeat(widths, axis=2)


def pulse_likeness(pulse: np.ndarray, coupled: np.ndarray) -> np.ndarray:
    """For each channel of `pulse`, its best wavelength's correlation with the pulse of the `coupled` channels."""
    return (_unit_length(pulse) @ _unit_length(_unit_length(coupled).sum(axis=(0, 1)))).max(axis=1)


def _unit_length(series: np.ndarray) -> np.ndarray:
    return series / np.linalg.norm(series, axis=-1, keepdims=True).clip(1e-300)
