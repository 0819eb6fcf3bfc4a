"""What is kept of a signal: whole in the cache; a hash, a fingerprint and a preview in the store."""

from functools import lru_cache
from typing import Any

import numpy as np

from kr.store.cache import Cache, array_digest
from kr.values.packing import Columns
from kr.values.recording import CHROMOPHORES, Recording

PREVIEW_POINTS = 256
_PROJECTIONS = 4


def signal_header(signal: Recording) -> dict[str, Any]:
    """Plain data that identify the signal, arrays included."""
    arrays = [[array_digest(array), list(array.shape)] for array in (signal.data, signal.aux)]
    return {"header": signal.header(), "arrays": arrays}


def save_signal(cache: Cache, signal: Recording) -> None:
    cache.put_array(signal.data)
    cache.put_array(signal.aux)


def load_signal(cache: Cache, saved: dict[str, Any]) -> Recording | None:
    data, aux = (cache.get_array(*each) for each in saved["arrays"])
    return None if data is None or aux is None else Recording.from_header(saved["header"], data, aux)


def outline(saved: dict[str, Any]) -> Recording:
    """A recording of the right shape that takes no memory; every value is NaN."""
    data, aux = (np.broadcast_to(np.nan, shape) for _, shape in saved["arrays"])
    return Recording.from_header(saved["header"], data, aux)


@lru_cache(maxsize=16)
def _directions(length: int) -> np.ndarray:
    """Fixed pseudo-random weights. Integer arithmetic makes them the same in every NumPy."""
    index = np.arange(1, length * _PROJECTIONS + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (index ^ (index >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return ((mixed >> np.uint64(40)) / 2.0**23 - 1).reshape(_PROJECTIONS, length)


def fingerprint(signal: Recording) -> str:
    """The signal's norm, then a few projections. Rounding moves these by about 1e-15 of the norm."""
    series = signal.series
    if not np.isfinite(energy := np.vdot(series, series)):
        series = np.nan_to_num(series, posinf=0, neginf=0)
        energy = np.vdot(series, series)
    projections = ((series @ _directions(signal.samples).T) * _directions(len(series)).T).sum(axis=0)
    return " ".join(map(repr, [float(np.sqrt(energy)), *projections.tolist()]))


def preview(signal: Recording) -> Columns:
    """The first long channel, as means over equal stretches of time."""
    index = next((i for i, each in enumerate(signal.channels) if (each.distance_mm or 0) >= 15), 0)
    channel = signal.channels[index]
    starts = np.unique(np.linspace(0, signal.samples, PREVIEW_POINTS, endpoint=False).astype(int))
    widths = np.diff(starts, append=signal.samples)
    means = np.add.reduceat(signal.data[index], starts, axis=1) / widths
    labels = CHROMOPHORES if signal.quantity == "haemoglobin" else [f"{each:g} nm" for each in channel.wavelengths]
    return {
        "channel": np.full(means.size, channel.name, dtype=object),
        "component": np.repeat(np.array(labels, dtype=object), len(starts)),
        "time": np.tile((starts + (widths - 1) / 2) / signal.sampling_rate, len(means)),
        "estimate": means.ravel(),
    }
