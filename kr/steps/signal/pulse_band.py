"""Finds the band of a recording's pulse: about 1 Hz in an adult at rest, and 2 to 3 Hz in an infant."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kr.values.recording import Recording

ADULT_HZ = (0.7, 1.5)
_SEARCHED_HZ = (0.6, 3.5)
_WINDOW_S, _MOST_WINDOWS, _MOST_CHANNELS = 10.0, 24, 48
_PROMINENCE = 3.0  # times the lower quartile of the power within 1 Hz
_SLOW_HZ, _FAST_HZ = (0.1, 0.3), (1.2, 1.5)
_LEAST_FAST_POWER = 1e-6  # of the slow power; unfiltered recordings have over 0.01


def pulse_band(signal: Recording) -> tuple[float, float]:
    """The adult band if the pulse lies in it or cannot be found; else a band as wide, around the pulse."""
    pulse_hz, half_width = pulse_rate(signal), (ADULT_HZ[1] - ADULT_HZ[0]) / 2
    if pulse_hz is None or pulse_hz <= ADULT_HZ[1] + 0.5 / _WINDOW_S:
        return ADULT_HZ
    high_hz = min(pulse_hz + half_width, 0.98 * signal.sampling_rate / 2)
    return round(pulse_hz - half_width, 2), round(high_hz, 2)


def _windows(signal: Recording, channels: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    """Window × channel × the first two wavelengths × time."""
    return sliding_window_view(signal.data[:, :2], width, axis=2)[channels, :, starts[:, None]]


@lru_cache(maxsize=4)
def _steep_taper(width: int) -> np.ndarray:
    return np.kaiser(width, 12)


def _fast_power(signal: Recording) -> float:
    """The power at the top of the adult's cardiac band over that of slow waves, in a usual window and channel."""
    width = round(_WINDOW_S * signal.sampling_rate)
    if signal.samples < 2 * width or signal.sampling_rate <= 2 * ADULT_HZ[1]:
        return np.nan
    starts = np.linspace(0, signal.samples - width, 7).astype(int)
    by_name = np.argsort(signal.names)[:: -(-len(signal.channels) // 8)]
    windows = _windows(signal, by_name, starts, width)[:, :, 0]
    power = np.abs(np.fft.rfft((windows - windows.mean(axis=2, keepdims=True)) * _steep_taper(width))) ** 2
    frequencies = np.fft.rfftfreq(width, 1 / signal.sampling_rate).round(2)
    slow, fast = (
        power[..., (frequencies >= low) & (frequencies <= high)].mean(axis=2) for low, high in (_SLOW_HZ, _FAST_HZ)
    )
    return float(np.median(fast[slow > 0] / slow[slow > 0])) if (slow > 0).any() else np.nan


def was_low_passed(signal: Recording) -> bool:
    """Whether a filter has taken the pulse out, and with it the noise that any detector adds."""
    return _fast_power(signal) < _LEAST_FAST_POWER


def pulse_rate(signal: Recording) -> float | None:
    """The rate in Hz of the clearest rhythm that the wavelengths share, and that is no harmonic of a stronger one."""
    width = round(_WINDOW_S * signal.sampling_rate)
    if signal.samples < 2 * width or signal.sampling_rate <= 2 * ADULT_HZ[1]:
        return None
    frequencies, power = np.fft.rfftfreq(width, 1 / signal.sampling_rate), _shared_power(signal, width)
    around = sliding_window_view(np.pad(power, 10, "reflect"), 21)
    is_peak = (power >= around[:, 8:13].max(axis=1)) & (power > _PROMINENCE * np.quantile(around, 0.25, axis=1))
    peaks = np.flatnonzero(is_peak & (frequencies >= _SEARCHED_HZ[0]) & (frequencies <= _SEARCHED_HZ[1]))
    # The power is of the signal's changes, in which a pulse outweighs both an infant's breathing and its own harmonics,
    # unless it is sharp. So a peak at twice another counts only if it is much the stronger.
    fundamentals = [
        peak
        for peak in peaks
        if not any(abs(peak - 2 * lower) <= 2 and 4 * power[lower] > power[peak] for lower in peaks)
    ]
    return float(frequencies[max(fundamentals, key=lambda peak: power[peak])]) if fundamentals else None


def _shared_power(signal: Recording, width: int) -> np.ndarray:
    """The cross-spectrum of two wavelengths' changes. Each window and channel counts alike, so motion has no say."""
    starts = np.linspace(0, signal.samples - width - 1, min(_MOST_WINDOWS, 2 * signal.samples // width)).astype(int)
    by_name = np.argsort(signal.names)[:: -(-len(signal.channels) // _MOST_CHANNELS)]
    spectra = np.fft.rfft(np.diff(_windows(signal, by_name, starts, width + 1)) * np.hanning(width))
    norms = np.sqrt(np.vecdot(spectra, spectra).real.prod(axis=2))[..., None]
    shared = (spectra[:, :, 0] * spectra[:, :, 1].conj()).real / np.where(norms > 0, norms, 1)
    # The floor is what noise alone would leave of a mean over this many windows.
    return shared.mean(axis=(0, 1)).clip(1 / width / np.sqrt(norms.size))
