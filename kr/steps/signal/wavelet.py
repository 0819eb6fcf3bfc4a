"""Wavelet correction (Molavi and Dumont 2012): outlying coefficients of a stationary transform are set to zero."""

import numpy as np
import pywt

from kr.errors import Refusal
from kr.steps.signal.bad_spans import around_bad_spans
from kr.steps.signal.batches import in_batches
from kr.values.recording import Recording


@around_bad_spans()
def wavelet(signal: Recording, *, iqr: float, wavelet: str, down_to_hz: float) -> Recording:
    """Correct motion by zeroing outlying coefficients of a stationary wavelet transform (Molavi and Dumont 2012).

    Takes optical density or haemoglobin in µM, and gives the same. A coefficient is outlying if it lies more than `iqr`
    interquartile ranges outside its level's quartiles. The levels reach down to about `down_to_hz`.
    """
    # Level j holds the octave above rate / 2^(j + 1).
    levels = round(np.log2(signal.sampling_rate / down_to_hz)) - 1
    if levels < 1:
        cause = f"Sampling at {signal.sampling_rate:.3g} Hz leaves no octave above {down_to_hz:g} Hz to correct."
        raise Refusal(cause, at=("down_to_hz",))
    if 2**levels > signal.samples:
        raise Refusal(f"It is too short to show {down_to_hz:g} Hz.", at=("down_to_hz",))
    bank = np.array(pywt.Wavelet(wavelet).filter_bank[2:])
    return signal.with_data(in_batches(lambda rows: rows - _outliers(rows, bank, levels, iqr), signal.series, 150_000))


def _outliers(rows: np.ndarray, bank: np.ndarray, levels: int, iqr: float) -> np.ndarray:
    """The part of each row that its outlying details make. `bank` is an orthogonal wavelet's low and high pass.

    PyWavelets' own transform wraps around, and its inverse takes time in proportion to 2^levels.
    """
    taps, samples = bank.shape[1], rows.shape[1]
    margin = (taps - 1) * (2**levels - 1)
    smooth = np.pad(rows, [(0, 0), (margin, margin)], "symmetric")
    details = []
    for gap in (2**level for level in range(levels)):
        length = smooth.shape[1] - (taps - 1) * gap
        both = bank @ np.stack([smooth[:, tap * gap : tap * gap + length] for tap in range(taps)], axis=1)
        smooth, detail = both[:, 0], both[:, 1]
        first = (length - samples) // 2
        ordered = np.sort(detail[:, first : first + samples])
        low, high = ordered[:, [round((samples - 1) / 4)]], ordered[:, [round(3 * (samples - 1) / 4)]]
        detail *= (detail < low - iqr * (high - low)) | (detail > high + iqr * (high - low))
        details.append((gap, both))
    removed = np.zeros_like(smooth)
    for gap, both in reversed(details):
        length = both.shape[2]
        both[:, 0] = removed
        parts = bank.T / 2 @ both
        removed = np.zeros((len(rows), length + (taps - 1) * gap))
        for tap in range(taps):
            removed[:, tap * gap : tap * gap + length] += parts[:, tap]
    return removed[:, margin : margin + samples]
