"""Scalp coupling and peak power (Pollonini et al. 2014, 2016): well-coupled optodes see one pulse at every wavelength."""

from collections.abc import Callable
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.fft import irfft, rfft, rfftfreq

from kr.errors import Refusal
from kr.steps.signal.bad_spans import around_bad_spans
from kr.steps.signal.batches import in_batches
from kr.steps.signal.glitches import pulse_likeness, without_glitches
from kr.steps.signal.pulse_band import ADULT_HZ, pulse_band, was_low_passed
from kr.steps.signal.quality import screen_channels
from kr.values.outcome import Outcome
from kr.values.recording import Recording

_EDGE_HZ = 0.3  # the band falls to zero over this width on each side
_USUAL_THRESHOLD = 0.5
_REFERENCE_CHANNELS = 8


def cardiac_band(data: np.ndarray, rate: float, low_hz: float, high_hz: float) -> np.ndarray:
    """A zero-phase band-pass. Edges and ends are treated as in MNE, so that a threshold means the same in both."""
    samples, edge_hz = data.shape[-1], min(_EDGE_HZ, low_hz)
    reach = min(samples - 1, round(3.3 * rate / edge_hz))
    size = min(odd << ((samples + 2 * reach) // odd).bit_length() for odd in (1, 3, 5, 9, 15))  # quick for the FFT
    before = 2 * data[..., :1] - data[..., reach:0:-1]
    after = 2 * data[..., -1:] - data[..., -2 : -reach - 2 : -1]
    filling = np.zeros((*data.shape[:-1], size - samples - 2 * reach))
    spectra = rfft(np.concatenate([before, data, after, filling], axis=-1))
    spectra *= _gain(size, rate, low_hz, high_hz, edge_hz)
    return irfft(spectra, size)[..., reach : reach + samples]


@lru_cache(maxsize=4)
def _gain(size: int, rate: float, low_hz: float, high_hz: float, edge_hz: float) -> np.ndarray:
    frequencies = rfftfreq(size, 1 / rate)
    outside = (np.maximum(low_hz - frequencies, frequencies - high_hz) / edge_hz).clip(0, 1)
    return (np.cos(np.pi / 2 * outside) ** 2).astype(complex)


def coupling_index(pulse: np.ndarray) -> np.ndarray:
    """The least correlation between two band-passed wavelengths. They lie along the last axis but one."""
    products = np.vecdot(pulse[..., None, :], pulse[..., None, :, :])
    power = np.sqrt(np.einsum("...ii->...i", products))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(products / power[..., None] / power[..., None, :]).min(axis=(-2, -1))


def spectral_peak(pulse: np.ndarray) -> np.ndarray:
    """The peak of the power spectrum of two wavelengths' cross-correlation: 0.5 for one pure tone.

    The last two axes of `pulse` are wavelength and time. Of several pairs of wavelengths, the lowest peak counts.
    """
    width = pulse.shape[-1]
    norms = np.sqrt(np.vecdot(pulse, pulse))[..., None]
    size = 1 << (2 * width - 2).bit_length()
    spectra = rfft(pulse / np.where(norms > 0, norms, 1), size)
    lags, taper = np.arange(1 - width, width), np.hamming(2 * width - 1)
    weights = taper / taper.sum() * width / (width - np.abs(lags))
    peaks = [
        np.abs(rfft(irfft(spectra[..., a, :] * spectra[..., b, :].conj(), size)[..., lags] * weights)).max(axis=-1)
        for a, b in combinations(range(pulse.shape[-2]), 2)
    ]
    return 2 * np.min(peaks, axis=0) ** 2


def _band(signal: Recording, low_hz: float | None, high_hz: float | None) -> tuple[float, float]:
    """The cardiac band: the recording's own if neither edge is given. One edge alone goes with the adult's other."""
    if signal.data.shape[1] < 2:
        raise Refusal("Coupling compares two wavelengths, and this recording has one.")
    if low_hz is None and high_hz is None:
        if was_low_passed(signal):
            raise Refusal(
                "It has been low-pass filtered, so it has no pulse to judge its channels by. Leave this step out of "
                "a copy of the analysis file, or put it before the filter."
            )
        return pulse_band(signal)
    low_hz, high_hz = low_hz or ADULT_HZ[0], high_hz or ADULT_HZ[1]
    if low_hz >= high_hz:
        raise Refusal(f"The cardiac band would run from {low_hz:g} down to {high_hz:g} Hz. Give low_hz and high_hz.")
    return low_hz, high_hz


def _noting_band(outcome: Outcome, low_hz: float, high_hz: float) -> Outcome:
    outcome.notes |= {"low_hz": low_hz, "high_hz": high_hz}
    return outcome


def _measure_pulse(
    signal: Recording, low_hz: float, high_hz: float, measure: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Band-pass the signal to the cardiac band, and apply `measure` to it, a batch of channels at a time."""
    if high_hz >= signal.sampling_rate / 2:
        raise Refusal(
            f"The cardiac band reaches {high_hz:g} Hz, but sampling at {signal.sampling_rate:.3g} Hz shows nothing "
            f"above {signal.sampling_rate / 2:.3g} Hz. Lower high_hz, or leave this step out."
        )
    return in_batches(lambda data: measure(cardiac_band(data, signal.sampling_rate, low_hz, high_hz)), signal.data)


def _checked_index(signal: Recording, low_hz: float, high_hz: float, threshold: float) -> np.ndarray:
    """Each channel's index. One that passes by its glitches alone, and has no pulse, gets its index without them.

    A low index without the glitches is not enough to exclude: it is common where one wavelength is noisy in the cardiac
    band, and such channels measure a slow response as well as the others do.
    """
    rate = signal.sampling_rate

    def both(pulse: np.ndarray) -> np.ndarray:
        return np.stack([coupling_index(pulse), coupling_index(without_glitches(pulse, rate))], axis=1)

    def quiet_pulse(data: np.ndarray) -> np.ndarray:
        return without_glitches(cardiac_band(data, rate, low_hz, high_hz), rate)

    index, quiet_index = _measure_pulse(signal, low_hz, high_hz, both).T
    doubted = np.flatnonzero((index >= threshold) & (quiet_index < threshold))
    best = np.argsort(-quiet_index)[: min(_REFERENCE_CHANNELS, (quiet_index >= threshold).sum())]
    if doubted.size and best.size:
        coupled = quiet_pulse(signal.data[best])
        likeness = in_batches(lambda data: pulse_likeness(quiet_pulse(data), coupled), signal.data[doubted])
        doubted = doubted[likeness < threshold]
    index[doubted] = quiet_index[doubted]
    return index


def pulse_coupling(signal: Recording) -> np.ndarray | None:
    """Each channel's scalp coupling index, straight from a file's signal. None if that cannot show a pulse."""
    if signal.quantity == "haemoglobin" or signal.data.shape[1] < 2 or signal.sampling_rate <= 2 * ADULT_HZ[1]:
        return None
    with np.errstate(all="ignore"):
        density = -np.log(signal.data) if signal.quantity == "intensity" else signal.data
    valid = np.isfinite(density)
    means = density.sum(axis=2, keepdims=True, where=valid) / valid.sum(axis=2, keepdims=True).clip(1)
    signal = signal.with_data(np.where(valid, density - means, 0), "optical_density")
    return None if was_low_passed(signal) else _checked_index(signal, *pulse_band(signal), _USUAL_THRESHOLD)


def _by_window(
    signal: Recording, low_hz: float, high_hz: float, window_s: float, *measures: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Each of `measures` on consecutive windows of the cardiac band, as measure × channel × window."""
    width = int(np.ceil(window_s * signal.sampling_rate - 1e-6))
    if width > signal.samples:
        raise Refusal(f"It lasts {signal.duration_s:.3g} s, less than a window.", at=("window_s",))

    def measured(pulse: np.ndarray) -> np.ndarray:
        whole = pulse[..., : signal.samples - signal.samples % width]
        windows = whole.reshape(*pulse.shape[:2], -1, width).swapaxes(1, 2)
        windows = windows - windows.mean(axis=3, keepdims=True)
        return np.stack([measure(windows) for measure in measures], axis=1)

    return _measure_pulse(signal, low_hz, high_hz, measured).swapaxes(0, 1)


@around_bad_spans()
def scalp_coupling(
    signal: Recording, *, threshold: float, glitches: str, low_hz: float | None, high_hz: float | None
) -> Outcome:
    """Exclude the channels whose scalp coupling index is below `threshold` (Pollonini et al. 2014).

    Takes optical density. The index is the correlation of a channel's wavelengths between `low_hz` and `high_hz`. Gives
    `signal` without those channels, and `quality` with every channel's index. If `glitches` are "checked", they cannot
    pass a channel that has no pulse.
    """
    low_hz, high_hz = _band(signal, low_hz, high_hz)
    if glitches == "checked":
        index = _checked_index(signal, low_hz, high_hz, threshold)
    else:
        index = _measure_pulse(signal, low_hz, high_hz, coupling_index)
    measures = {"scalp_coupling": index}
    outcome = screen_channels(signal, measures, "scalp_coupling", "Its scalp coupling is too low.", least=threshold)
    return _noting_band(outcome, low_hz, high_hz)


@around_bad_spans()
def windowed_coupling(
    signal: Recording,
    *,
    threshold: float,
    min_peak_power: float,
    window_s: float,
    min_share: float,
    low_hz: float | None,
    high_hz: float | None,
) -> Outcome:
    """Exclude the channels that are well coupled in less than `min_share` of their windows (Pollonini et al. 2016).

    Takes optical density. A window is good if its scalp coupling index reaches `threshold` and its peak power
    `min_peak_power`. Gives `signal` without those channels, and `quality` with the median index and the good share.
    """
    low_hz, high_hz = _band(signal, low_hz, high_hz)
    if min_peak_power > 0:
        index, power = _by_window(signal, low_hz, high_hz, window_s, coupling_index, spectral_peak)
        good = (index >= threshold) & (power >= min_peak_power)
    else:
        (index,) = _by_window(signal, low_hz, high_hz, window_s, coupling_index)
        good = index >= threshold
    measures = {"windowed_coupling": np.median(index, axis=1), "coupled_share": good.mean(axis=1)}
    reason = "Too few of its windows are well coupled."
    return _noting_band(screen_channels(signal, measures, "windowed_coupling", reason, min_share), low_hz, high_hz)


@around_bad_spans()
def peak_power(
    signal: Recording,
    *,
    threshold: float,
    window_s: float,
    min_share: float,
    low_hz: float | None,
    high_hz: float | None,
) -> Outcome:
    """Exclude the channels that show a clear pulse in less than `min_share` of their windows (Pollonini et al. 2016).

    Takes optical density. A window is good if its peak power, which is 0.5 for a pure pulse, reaches `threshold`. Gives
    `signal` without those channels, and `quality` with the median peak power and the good share.
    """
    low_hz, high_hz = _band(signal, low_hz, high_hz)
    (power,) = _by_window(signal, low_hz, high_hz, window_s, spectral_peak)
    measures = {"peak_power": np.median(power, axis=1), "pulsing_share": (power >= threshold).mean(axis=1)}
    reason = "Too few of its windows show a clear pulse."
    return _noting_band(screen_channels(signal, measures, "peak_power", reason, min_share), low_hz, high_hz)
