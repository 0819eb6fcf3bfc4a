"""The scalp coupling index (Pollonini et al. 2014): well-coupled optodes see one pulse at every wavelength."""

import numpy as np
from numpy.fft import irfft, rfft, rfftfreq

from kr.errors import Refusal
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Recording

_EDGE_HZ = 0.3  # the band falls to zero over this width on each side
_BATCH_BYTES = 600_000


def cardiac_band(data: np.ndarray, rate: float, low_hz: float, high_hz: float) -> np.ndarray:
    """A zero-phase band-pass. Edges and ends are treated as in MNE, so that a threshold means the same in both."""
    samples, edge_hz = data.shape[-1], min(_EDGE_HZ, low_hz)
    reach = min(samples - 1, round(3.3 * rate / edge_hz))
    size = min(odd << ((samples + 2 * reach) // odd).bit_length() for odd in (1, 3, 5, 9, 15))  # quick for the FFT
    extended = np.pad(data, [(0, 0), (0, 0), (reach, reach)], "reflect", reflect_type="odd")
    frequencies = rfftfreq(size, 1 / rate)
    outside = (np.maximum(low_hz - frequencies, frequencies - high_hz) / edge_hz).clip(0, 1)
    spectra = rfft(extended, size)
    spectra *= np.cos(np.pi / 2 * outside) ** 2
    return irfft(spectra, size)[..., reach : reach + samples]


def coupling_index(pulse: np.ndarray) -> np.ndarray:
    """For each channel, the least correlation between two of its band-passed wavelengths."""
    products = np.vecdot(pulse[:, :, None], pulse[:, None])
    power = np.sqrt(np.einsum("cii->ci", products))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(products / power[:, :, None] / power[:, None, :]).min(axis=(1, 2))


def scalp_coupling(signal: Recording, *, threshold: float, low_hz: float, high_hz: float) -> Outcome:
    if high_hz >= signal.sampling_rate / 2:
        raise Refusal(
            f"The cardiac band reaches {high_hz:g} Hz, but sampling at {signal.sampling_rate:.3g} Hz shows nothing "
            f"above {signal.sampling_rate / 2:.3g} Hz. Lower high_hz, or leave this step out."
        )
    batches = np.array_split(signal.data, min(len(signal.data), signal.data.nbytes // _BATCH_BYTES + 1))
    index = np.concatenate(
        [coupling_index(cardiac_band(each, signal.sampling_rate, low_hz, high_hz)) for each in batches]
    )
    exclusions = [
        Exclusion("channel", {"channel": name}, "scalp_coupling", "Its scalp coupling is too low.", value, threshold)
        for name, value in zip(signal.names, index.tolist(), strict=True)
        if value < threshold
    ]
    quality = {"channel": signal.names, "term": ["scalp_coupling"] * len(index), "estimate": index}
    return Outcome({"signal": signal.without({e.keys["channel"] for e in exclusions}), "quality": quality}, exclusions)
