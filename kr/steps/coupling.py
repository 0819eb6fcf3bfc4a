"""The scalp coupling index (Pollonini et al. 2014): well-coupled optodes see one pulse at every wavelength."""

import numpy as np
from scipy.fft import next_fast_len, rfft, rfftfreq

from kr.errors import Refusal
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Recording

_EDGE_HZ = 0.3  # the band falls to zero over this width on each side, as in MNE


def coupling_index(data: np.ndarray, rate: float, low_hz: float, high_hz: float) -> np.ndarray:
    """For each channel, the least correlation between two of its band-passed wavelengths.

    By Parseval's theorem that is the correlation of their spectra within the band, so nothing is filtered.
    """
    size = next_fast_len(data.shape[-1], real=True)
    frequencies = rfftfreq(size, 1 / rate)
    outside = np.maximum(low_hz - frequencies, frequencies - high_hz).clip(0) / min(_EDGE_HZ, low_hz)
    band = np.flatnonzero(outside < 1)
    # Differencing keeps drift, and the jump between the two ends, from leaking into the band; the gain undoes it.
    gain = np.cos(np.pi / 2 * outside[band]) ** 2 / np.sin(np.pi * frequencies[band] / rate)
    spectra = np.ascontiguousarray(rfft(np.diff(data), size)[..., band] * gain).view(float)
    products = spectra @ spectra.swapaxes(1, 2)
    power = np.sqrt(np.einsum("cii->ci", products))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(products / power[:, :, None] / power[:, None, :]).min(axis=(1, 2))


def scalp_coupling(signal: Recording, *, threshold: float, low_hz: float, high_hz: float) -> Outcome:
    if high_hz >= signal.sampling_rate / 2:
        raise Refusal(
            f"The cardiac band reaches {high_hz:g} Hz, but sampling at {signal.sampling_rate:.3g} Hz shows nothing "
            f"above {signal.sampling_rate / 2:.3g} Hz. Lower high_hz, or leave this step out."
        )
    index = coupling_index(signal.data, signal.sampling_rate, low_hz, high_hz)
    exclusions = [
        Exclusion("channel", {"channel": name}, "scalp_coupling", "Its scalp coupling is too low.", value, threshold)
        for name, value in zip(signal.names, index.tolist(), strict=True)
        if value < threshold
    ]
    quality = {"channel": signal.names, "term": ["scalp_coupling"] * len(index), "estimate": index}
    return Outcome({"signal": signal.without({e.keys["channel"] for e in exclusions}), "quality": quality}, exclusions)
