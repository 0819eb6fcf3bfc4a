"""A recording's series, thinned to what can be seen."""

import numpy as np

from kr.values.parts import MICROMOLAR, RecordingParts

# Red and blue mean HbO and HbR, so wavelengths have other colours.
_CHROMOPHORE_COLOURS = ("#cc3311", "#1f64b4")
_WAVELENGTH_COLOURS = ("#00805e", "#9a4fb0", "#b87800", "#555555")
_UNITS = {"haemoglobin": MICROMOLAR, "optical_density": "OD", "intensity": "a.u."}


def unit_of(signal: RecordingParts) -> str:
    return _UNITS.get(signal.quantity, "")


def components_of(signal: RecordingParts) -> list[tuple[str, str]]:
    """The label and colour of each of a channel's series."""
    if signal.quantity == "haemoglobin":
        return list(zip(("HbO", "HbR"), _CHROMOPHORE_COLOURS, strict=True))
    components = []
    for index in range(signal.data.shape[1]):
        wavelengths = sorted({(channel.nominal or channel.wavelengths)[index] for channel in signal.channels})
        label = "/".join(f"{nm:g}" for nm in wavelengths[:3]) + " nm" if any(wavelengths) else f"series {index + 1}"
        components.append((label, _WAVELENGTH_COLOURS[index % len(_WAVELENGTH_COLOURS)]))
    return components


def stretches(signal: RecordingParts, start_s: float, stop_s: float, most: int) -> range:
    """The first samples of about `most` equal stretches that cover these times; its `stop` ends the last.

    They start at multiples of their length, so that a trace keeps its shape while it is panned.
    """
    samples, rate = signal.data.shape[-1], signal.sampling_rate
    first = int(np.clip(np.floor(start_s * rate), 0, samples))
    stop = int(np.clip(np.ceil(stop_s * rate) + 1, first, samples))
    length = max(1, -(-(stop - first) // most))
    return range(first - first % length, stop, length) if stop > first else range(0)


def extremes(series: np.ndarray, starts: range) -> np.ndarray:
    """The least and the greatest sample of each stretch, along a new last axis. Unlike a mean, they keep every spike."""
    seen, edges = series[..., starts.start : starts.stop], np.arange(len(starts)) * starts.step
    return np.stack([np.fmin.reduceat(seen, edges, axis=-1), np.fmax.reduceat(seen, edges, axis=-1)], axis=-1)


def _centred(segments: np.ndarray) -> np.ndarray:
    """Each about its mean, with zeros for its gaps."""
    finite = np.isfinite(segments)
    means = segments.sum(axis=-1, keepdims=True, where=finite) / finite.sum(axis=-1, keepdims=True).clip(1)
    return np.where(finite, segments - means, 0)


def spectrum(series: np.ndarray, rate: float, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in Hz, and each row's power density by Welch's method, as means over at most `most` logarithmic bins."""
    from scipy.signal import welch

    samples = series.shape[-1]
    width = min(samples, max(samples // 4, 256), 2**14)
    frequencies, power = (part[..., 1:] for part in welch(series, rate, nperseg=width, detrend=_centred))
    edges = np.unique(np.geomspace(1, len(frequencies), most).astype(int)) - 1
    counts = np.diff(edges, append=len(frequencies))
    return np.add.reduceat(frequencies, edges) / counts, np.add.reduceat(power, edges, axis=-1) / counts
