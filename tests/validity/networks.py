"""Networks whose true edges are known, made of real recordings of different people."""

from itertools import permutations

import numpy as np
from scipy import signal

from kr.values.recording import Channel, Recording
from tests.validity.noise import real_noise

RATE = 5.0


def person_of(name: str) -> str:
    return name.split("/")[1].split("_")[0]


def stretch(name: str, count: int, duration_s: float, random: np.random.Generator, short: bool = False) -> np.ndarray:
    """Channel × chromophore × time, at RATE: some channels of a recording, from anywhere in it."""
    recording = real_noise(name)
    chosen = random.choice(np.flatnonzero(recording.is_short(15) == short), count, replace=False)
    times = random.uniform(3, recording.duration_s - duration_s - 3) + np.arange(round(duration_s * RATE)) / RATE
    return np.array([[np.interp(times, recording.times, row) for row in recording.data[index]] for index in chosen])


def long_enough(names, duration_s: float) -> list[str]:
    return [name for name in names if real_noise(name).duration_s > duration_s + 6]


def strangers(names, duration_s: float) -> list[tuple[str, str]]:
    """Each ordered pair of recordings of two different people."""
    return [(a, b) for a, b in permutations(long_enough(names, duration_s), 2) if person_of(a) != person_of(b)]


def probe(long: np.ndarray, short=()) -> Recording:
    """Long channels c0, c1 and so on, then short ones."""
    distances = [30.0] * len(long) + [8.0] * len(short)
    channels = tuple(Channel(f"c{n}", "s", "d", (), distance_mm=mm) for n, mm in enumerate(distances))
    return Recording(np.array([*long, *short]), "haemoglobin", RATE, channels)


def band_passed(series: np.ndarray) -> np.ndarray:
    return signal.sosfiltfilt(signal.butter(3, [0.01, 0.1], "band", fs=RATE, output="sos"), series)


def slow_wave(shape, random: np.random.Generator) -> np.ndarray:
    """Noise of unit variance between 0.01 and 0.1 Hz."""
    margin = round(100 * RATE)
    wave = band_passed(random.normal(size=(*shape[:-1], shape[-1] + 2 * margin)))[..., margin:-margin]
    return wave / wave.std(axis=-1, keepdims=True)


def coupled(first: np.ndarray, second: np.ndarray, r: float, shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both with `shared` added, so that independent series then correlate at `r` between 0.01 and 0.1 Hz."""
    unit = shared / band_passed(shared).std(axis=-1, keepdims=True)
    return tuple(
        series + np.sqrt(r / (1 - r)) * band_passed(series).std(axis=-1, keepdims=True) * unit
        for series in (first, second)
    )


def unrelated(names, count: int, duration_s: float, random: np.random.Generator) -> np.ndarray:
    """Independent channels of one size: each from any recording and any time, with either sign."""
    chosen = random.choice(long_enough(names, duration_s), count)
    series = np.array([stretch(name, 1, duration_s, random)[0] for name in chosen])
    return series * random.choice([-1, 1], (count, 1, 1)) / band_passed(series).std(axis=-1, keepdims=True)


def share(p, what: str, level: float = 0.05) -> float:
    """The share of p-values that are significant. `pytest -s` shows the counts."""
    p = np.concatenate([np.ravel(part) for part in p])
    assert not np.isnan(p).any()
    print(f"\n{what}: {(p <= level).sum()} of {len(p)} ({(p <= level).mean():.1%})")
    return (p <= level).mean()
