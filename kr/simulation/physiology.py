"""From physiology to light: responses, pulse, breathing, Mayer waves, scalp signal and motion, then Beer-Lambert."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kr.steps.first_level.hrf import response
from kr.steps.signal.beer_lambert import absorption
from kr.values.recording import Channel, Event, Recording

PPF = 6.0
HBR_PER_HBO = -1 / 3
# Frequency in Hz, its wander as a share, and the HbO amplitude in µM.
_RHYTHMS = {"pulse": (1.1, 0.04, 0.6), "breathing": (0.25, 0.1, 0.25), "mayer": (0.1, 0.2, 0.4)}


@dataclass(frozen=True)
class Scenario:
    """`effects` gives, for each marker, the peak HbO response in µM: one value, or one for each long channel.

    `scalp_effects` are task-locked changes in the scalp, which short channels see too.
    """

    effects: Mapping[str, float | list[float]] = field(default_factory=lambda: {"1": 0.0})
    scalp_effects: dict[str, float] = field(default_factory=dict)
    long_channels: int = 8
    short_channels: int = 2
    duration_s: float = 600.0
    sampling_rate: float = 7.8
    trial_s: float = 10.0
    rest_s: tuple[float, float] = (12.0, 24.0)
    wavelengths: tuple[float, ...] = (760.0, 850.0)
    motions_per_minute: float = 0.0
    uncoupled: tuple[int, ...] = ()


def simulate(scenario: Scenario, seed: int) -> Recording:
    """Raw intensity. Long channels come first, in the order of `effects`."""
    random = np.random.default_rng(seed)
    times = np.arange(round(scenario.duration_s * scenario.sampling_rate)) / scenario.sampling_rate
    channels, events = _probe(scenario), _schedule(scenario, random)
    count, rate = len(channels), scenario.sampling_rate
    haemoglobin = _systemic(times, count, rate, random)
    spontaneous = _slow_noise(random, (scenario.long_channels, 2, len(times)), rate, 8)
    haemoglobin[: scenario.long_channels] += spontaneous * [[0.15], [0.06]]
    for marker, effect in scenario.effects.items():
        if trials := [event for event in events if event.marker == marker]:
            shape = response("spm", times, trials) * np.array([[1], [HBR_PER_HBO]])
            haemoglobin[: scenario.long_channels] += np.reshape(effect, (-1, 1, 1)) * shape
            haemoglobin += scenario.scalp_effects.get(marker, 0.0) * np.array([[1], [0.1]]) * shape[:1]
    paths = np.array([channel.distance_mm for channel in channels])[:, None, None] * PPF
    density = absorption(scenario.wavelengths) @ haemoglobin * paths
    density += (
        paths
        / 180
        * (0.0015 * random.standard_normal(density.shape) + 0.01 * _slow_noise(random, density.shape, rate, 300))
    )
    density[list(scenario.uncoupled)] = 0.02 * random.standard_normal((len(scenario.uncoupled), *density.shape[1:]))
    _add_motion(density, times, scenario, random)
    return Recording(
        random.uniform(0.05, 1, (*density.shape[:2], 1)) * np.exp(-density), "intensity", rate, channels, events
    )


def _probe(scenario: Scenario) -> tuple[Channel, ...]:
    """A row of 30 mm channels, with 8 mm ones spread evenly along it."""

    def channel(source: int, detector: int, distance: float) -> Channel:
        x, labels = 25.0 * (source - (scenario.long_channels - 1) / 2), (f"S{source + 1}", f"D{detector + 1}")
        return Channel("_".join(labels), *labels, scenario.wavelengths, (x, 0.0, 0.0), (x, distance, 0.0), distance)

    long, short = scenario.long_channels, scenario.short_channels
    return (
        *(channel(i, i, 30.0) for i in range(long)),
        *(channel((2 * i + 1) * long // (2 * short), long + i, 8.0) for i in range(short)),
    )


def _schedule(scenario: Scenario, random: np.random.Generator) -> tuple[Event, ...]:
    events: list[Event] = []
    waiting: list[str] = []
    onset = 15.0
    while onset + scenario.trial_s + 15 < scenario.duration_s and scenario.effects:
        waiting = waiting or random.permutation(list(scenario.effects)).tolist()
        events.append(Event(onset, scenario.trial_s, waiting.pop()))
        onset += scenario.trial_s + random.uniform(*scenario.rest_s)
    return tuple(events)


def _slow_noise(random: np.random.Generator, shape: tuple[int, ...], rate: float, memory_s: float) -> np.ndarray:
    """Noise of unit variance whose spectrum is flat below 1/(2π·memory) and falls as 1/f² above."""
    size = 1 << (2 * shape[-1]).bit_length()
    gain = 1 / np.hypot(1, 2 * np.pi * memory_s * np.fft.rfftfreq(size, 1 / rate))
    spectrum = np.fft.rfft(random.standard_normal((*shape[:-1], size))) * gain
    return np.fft.irfft(spectrum, size)[..., : shape[-1]] / np.sqrt(np.mean(gain**2))


def _systemic(times: np.ndarray, count: int, rate: float, random: np.random.Generator) -> np.ndarray:
    """What every channel shares, each with its own gain and delay: channel × (HbO, HbR) × time."""
    total = np.zeros((count, 2, len(times)))
    for name, (frequency, wander, amplitude) in _RHYTHMS.items():
        varying = frequency * random.uniform(0.88, 1.12) * (1 + wander * _slow_noise(random, times.shape, rate, 10))
        phase = (
            2 * np.pi * np.cumsum(varying) / rate + random.uniform(0, 2 * np.pi) + random.normal(0, 0.25, (count, 1))
        )
        wave = np.sin(phase) + (0.2 * np.sin(2 * phase) if name == "pulse" else 0)
        wave *= (
            amplitude * random.uniform(0.7, 1.3, (count, 1)) * (1 + 0.2 * _slow_noise(random, times.shape, rate, 20))
        )
        total += wave[:, None] * [[1], [0.1]]
    return total + random.uniform(0.7, 1.3, (count, 1, 1)) * _slow_noise(random, (2, len(times)), rate, 20) * [
        [0.5],
        [0.12],
    ]


def _add_motion(density: np.ndarray, times: np.ndarray, scenario: Scenario, random: np.random.Generator) -> None:
    """Add spikes and lasting shifts. One movement hits about half of the channels, alike at each wavelength."""
    for onset in random.uniform(0, times[-1], random.poisson(scenario.motions_per_minute * scenario.duration_s / 60)):
        spike = np.exp(-np.abs(times - onset) / random.uniform(0.1, 0.6))
        shape = spike if random.random() < 0.7 else 0.5 * (times >= onset)
        size = random.normal(0, 0.08, (len(density), 1, 1)) * (random.random((len(density), 1, 1)) < 0.5)
        density += size * random.uniform(0.8, 1.2, (*density.shape[:2], 1)) * shape
