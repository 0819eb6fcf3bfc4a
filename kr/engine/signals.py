"""What is kept of a signal: whole in the cache; a hash, a fingerprint and a preview in the store."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypedDict

import numpy as np

from kr import digest
from kr.store.cache import Cache, array_digest
from kr.values.packing import Columns, repeated
from kr.values.recording import CHROMOPHORES, Recording

PREVIEW_POINTS = 256
_PROJECTIONS = 4
_SAVING_S, _SAVING_BYTES_PER_S = 0.002, 150e6  # what saving a signal and loading it again cost


class SignalHeader(TypedDict):
    """A signal as JSON: `Recording.header()`, and the digest and shape of its data and of its auxiliary series."""

    header: dict[str, Any]
    arrays: list[tuple[str, list[int]]]


def signal_header(signal: Recording) -> SignalHeader:
    """Plain data that identify the signal, arrays included."""
    arrays = [(array_digest(array), list(array.shape)) for array in (signal.data, signal.aux)]
    return {"header": signal.header(), "arrays": arrays}


class _Latest:
    """The value last made for an object. A step passes on the channels or the samples that it leaves alone."""

    def __init__(self) -> None:
        self._entry: tuple[object, Any] = (None, None)

    def of(self, source: object, make: Callable[[], Any]) -> Any:
        entry = self._entry
        if entry[0] is not source:
            entry = self._entry = source, make()
        return entry[1]


_channels_text, _samples_projected = _Latest(), _Latest()


def header_text(signal: Recording) -> bytes:
    """`signal_header` as JSON. On a dense probe, the channels are most of the work."""
    described = signal_header(signal)
    channels, described["header"]["channels"] = described["header"]["channels"], []
    text = _channels_text.of(signal.channels, lambda: digest.canonical(channels))
    return digest.canonical(described).replace(b'"channels":[]', b'"channels":' + text, 1)


def save_signal(cache: Cache, signal: Recording, seconds: float) -> None:
    """Cache a signal's arrays, unless making it again, which took `seconds`, is quicker than writing and checking them."""
    if seconds > _SAVING_S + signal.data.nbytes / _SAVING_BYTES_PER_S:
        cache.put_array(signal.data)
        cache.put_array(signal.aux)


def load_signal(cache: Cache, saved: SignalHeader) -> Recording | None:
    data, aux = (cache.get_array(*array) for array in saved["arrays"])
    return None if data is None or aux is None else Recording.from_header(saved["header"], data, aux)


def outline(saved: SignalHeader) -> Recording:
    """A recording of the right shape that takes no memory; every value is NaN."""
    data, aux = (np.broadcast_to(np.nan, shape) for _, shape in saved["arrays"])
    return Recording.from_header(saved["header"], data, aux)


@lru_cache(maxsize=32)
def _directions(length: int) -> np.ndarray:
    """Fixed pseudo-random weights. Integer arithmetic makes them the same in every NumPy."""
    index = np.arange(1, length * _PROJECTIONS + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (index ^ (index >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return ((mixed >> np.uint64(40)) / 2.0**23 - 1).reshape(_PROJECTIONS, length)


def _projected(series: np.ndarray, kept: int) -> list[float]:
    """A matrix's norm, then some projections. A change moves these by about a third of its own norm."""
    if not series.size:
        return [0.0]
    energy = np.vdot(series, series)
    if not np.isfinite(energy):
        series = np.nan_to_num(series, nan=-0.75, posinf=0.5, neginf=-0.25)
        energy = np.vdot(series, series)
    projections = np.vecdot(_directions(len(series)) @ series, _directions(series.shape[1]))
    return [float(np.sqrt(energy)), *projections[:kept].tolist()]


def fingerprint(signal: Recording) -> str:
    """JSON: for each part of the signal, a hash of what rounding cannot touch, then projections of its numbers."""
    events, channels = signal.events, signal.channels
    times = np.array([(event.onset_s, event.duration_s, event.amplitude) for event in events], dtype=float)
    places = np.array([(channel.distance_mm or 0, sum(channel.wavelengths)) for channel in channels], dtype=float)
    samples = _samples_projected.of(array_digest(signal.data), lambda: _projected(signal.series, _PROJECTIONS))
    parts = {
        "channels": (signal.names, _projected(places, 2)),
        "events": (
            [(event.marker, event.condition, event.role, event.trial) for event in events],
            _projected(times, 2),
        ),
        "clock": (signal.samples, [float(signal.sampling_rate)]),
        "samples": ([signal.quantity, signal.data.shape], samples),
        "auxiliary series": (signal.aux_names, _projected(signal.aux, 2)),
    }
    if signal.bad_spans:
        ends = np.array([(span.start_s, span.stop_s) for span in signal.bad_spans], dtype=float)
        parts["bad spans"] = ([span.channel for span in signal.bad_spans], _projected(ends, 2))
    kept = {name: [digest.of_data(exact)[:8], *numbers] for name, (exact, numbers) in parts.items() if exact}
    return digest.canonical(kept).decode()


def fingerprint_gaps(first: str, second: str) -> dict[str, float]:
    """For each part of two signals, an estimate of the norm of their difference, as a share of their own."""
    old, new = json.loads(first), json.loads(second)
    gaps = {}
    for part in {**old, **new}:
        if part not in old or part not in new or old[part][0] != new[part][0]:
            gaps[part] = np.inf
        else:
            before, after = (np.array(parts[part][1:], dtype=float) for parts in (old, new))
            gap = np.abs(before - after).max() / (max(abs(before[0]), abs(after[0])) or 1)
            gaps[part] = np.inf if np.isnan(gap) else float(gap)
    return gaps


def preview(signal: Recording) -> Columns:
    """The first long channel, as means over equal stretches of time."""
    index = next((i for i, channel in enumerate(signal.channels) if (channel.distance_mm or 0) >= 15), 0)
    channel = signal.channels[index]
    starts = np.linspace(0, signal.samples, min(PREVIEW_POINTS, signal.samples), endpoint=False).astype(int)
    widths = np.diff(starts, append=signal.samples)
    means = np.add.reduceat(signal.data[index], starts, axis=1) / widths
    labels = CHROMOPHORES if signal.quantity == "haemoglobin" else [f"{nm:g} nm" for nm in channel.wavelengths]
    return {
        "channel": repeated(channel.name, means.size),
        "component": np.repeat(np.array(labels, dtype=object), len(starts)),
        "time": np.tile((starts + (widths - 1) / 2) / signal.sampling_rate, len(means)),
        "estimate": means.ravel(),
    }
