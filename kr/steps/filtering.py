"""Zero-phase Butterworth filters."""

from scipy.signal import butter, sosfiltfilt

from kr.errors import Refusal
from kr.values.recording import Recording


def band_pass(signal: Recording, *, low_hz: float, high_hz: float, order: int) -> Recording:
    if high_hz >= signal.sampling_rate / 2:
        raise Refusal(f"high_hz ({high_hz:g}) must be below half the sampling rate of {signal.sampling_rate:.4g} Hz.")
    sections = butter(order, [low_hz, high_hz], "bandpass", fs=signal.sampling_rate, output="sos")
    # A high-pass rings for about its cut-off's period, so the ends are mirrored for that long.
    padding = min(signal.samples - 1, round(signal.sampling_rate / low_hz))
    return signal.with_data(sosfiltfilt(sections, signal.data, padtype="even", padlen=padding))
