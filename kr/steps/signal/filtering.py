"""Zero-phase Butterworth filters."""

import numpy as np
from scipy.signal import butter, sosfiltfilt

from kr.errors import Refusal
from kr.steps.signal.batches import in_batches
from kr.values.recording import Recording

_HOMER_HIGH_PASS_ORDER = 5


def band_pass(signal: Recording, *, low_hz: float, high_hz: float, order: int, design: str) -> Recording:
    """Keep the frequencies between `low_hz` and `high_hz`, with a Butterworth filter run forwards and backwards.

    Takes optical density or haemoglobin in µM, and gives the same. With `design` "homer" it is a low-pass of this
    `order` and then a high-pass of order 5, as in Homer.
    """
    if design == "homer":
        smooth = _filtered(signal, "lowpass", {"high_hz": high_hz}, order, homer=True)
        return _filtered(smooth, "highpass", {"low_hz": low_hz}, _HOMER_HIGH_PASS_ORDER, homer=True)
    return _filtered(signal, "bandpass", {"low_hz": low_hz, "high_hz": high_hz}, order)


def low_pass(signal: Recording, *, high_hz: float, order: int) -> Recording:
    """Keep what lies below `high_hz` in optical density or haemoglobin (µM), with a zero-phase Butterworth filter."""
    return _filtered(signal, "lowpass", {"high_hz": high_hz}, order)


def high_pass(signal: Recording, *, low_hz: float, order: int) -> Recording:
    """Keep what lies above `low_hz` in optical density or haemoglobin (µM), with a zero-phase Butterworth filter."""
    return _filtered(signal, "highpass", {"low_hz": low_hz}, order)


def _filtered(signal: Recording, band: str, edges: dict[str, float], order: int, homer: bool = False) -> Recording:
    """`edges` has each cut-off in Hz under its parameter's name, so that a refusal can point to it."""
    rate = signal.sampling_rate
    for name, edge in edges.items():
        if edge >= rate / 2:
            raise Refusal(f"{name} ({edge:g}) must be below half the sampling rate of {rate:.4g} Hz.", at=(name,))
    sections = butter(order, np.squeeze(list(edges.values())), band, fs=rate, output="sos")
    # A filter rings for about its lowest cut-off's period, so the ends are mirrored for that long.
    padding = min(signal.samples - 1, 3 * order if homer else round(rate / min(edges.values())))
    mirror = "odd" if homer else "even"
    return signal.with_data(
        in_batches(lambda rows: sosfiltfilt(sections, rows, padtype=mirror, padlen=padding), signal.series, 4_000_000)
    )
