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

    `scalp_effects` are task-locked changes in the scalp, which short channels see too. A long channel sees
    `slow_scalp_gain` times as much of the scalp's slow changes as a short one, and `pulse_gain` times its pulse.

    Each seed is another person, whose response is late by a normal draw with SD `latency_sd_s`, and stretched in time by a
    factor whose logarithm has SD `width_sd`. With `motion_df`, the sizes of movements follow a t distribution with so
    many degrees of freedom, not a normal one. With `filter_hz`, the recording was band-passed before it was saved.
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
    latency_sd_s: float = 0.0
    width_sd: float = 0.0
    slow_scalp_gain: float = 1.0
    pulse_gain: float = 1.0
    motion_df: float | None = None
    probe: tuple[Channel, ...] = ()  # the long channels, then the short ones; by default they lie in a row
    filter_hz: tuple[float, float] | None = None


def simulate(scenario: Scenario, seed: int) -> Recording:
    """Raw intensity. Long channels come first, in the order of `effects`."""
    random = np.random.default_rng(seed)
    times = np.arange(round(scenario.duration_s * scenario.sampling_rate)) / scenario.sampling_rate
    channels, events = scenario.probe or _probe(scenario), _schedule(scenario, random)
    count, rate = len(channels), scenario.sampling_rate
    is_long = (np.arange(count) < scenario.long_channels)[:, None, None]
    slow_gain, pulse_gain = (np.where(is_long, gain, 1) for gain in (scenario.slow_scalp_gain, scenario.pulse_gain))
    haemoglobin = _systemic(times, slow_gain, pulse_gain, rate, random)
    latency_s, width = response_timing(scenario, seed)
    spontaneous = _slow_noise(random, (scenario.long_channels, 2, len(times)), rate, 8)
    haemoglobin[: scenario.long_channels] += spontaneous * [[0.15], [0.06]]
    for marker, effect in scenario.effects.items():
        if trials := [event for event in events if event.marker == marker]:
            shape = _own_response(times, trials, latency_s, width) * np.array([[1], [HBR_PER_HBO]])
            haemoglobin[: scenario.long_channels] += np.reshape(effect, (-1, 1, 1)) * shape
            haemoglobin += slow_gain * scenario.scalp_effects.get(marker, 0.0) * np.array([[1], [0.1]]) * shape[:1]
    paths = np.array([channel.distance_mm for channel in channels])[:, None, None] * PPF
    density = absorption(scenario.wavelengths) @ haemoglobin * paths
    density += (
        paths
        / 180
        * (0.0015 * random.standard_normal(density.shape) + 0.01 * _slow_noise(random, density.shape, rate, 300))
    )
    density[list(scenario.uncoupled)] = 0.02 * random.standard_normal((len(scenario.uncoupled), *density.shape[1:]))
    _add_motion(density, times, scenario, random)
    recording = Recording(density, "optical_density", rate, channels, events)
    if scenario.filter_hz:
        from kr.steps.signal.filtering import band_pass  # scipy.signal is slow to import

        low_hz, high_hz = scenario.filter_hz
        recording = band_pass(recording, low_hz=low_hz, high_hz=high_hz, order=4, design="butterworth")
    return recording.with_data(random.uniform(0.05, 1, (*density.shape[:2], 1)) * np.exp(-recording.data), "intensity")


def response_timing(scenario: Scenario, seed: int) -> tuple[float, float]:
    """How many seconds late this person's response is, and by what factor it is stretched.

    They have their own random stream, so that a seed gives the same noise and trials whatever they are.
    """
    latency_s, log_width = np.random.default_rng([seed, 1]).normal(0, [scenario.latency_sd_s, scenario.width_sd])
    return float(latency_s), float(np.exp(log_width))


def _own_response(times: np.ndarray, trials: list[Event], latency_s: float, width: float) -> np.ndarray:
    """SPM's response, on a clock that runs late and slow. A lone trial still peaks at 1."""
    stretched = [Event((trial.onset_s + latency_s) / width, trial.duration_s / width, trial.marker) for trial in trials]
    return response("spm", times / width, stretched)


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


def _systemic(
    times: np.ndarray, slow_gain: np.ndarray, pulse_gain: np.ndarray, rate: float, random: np.random.Generator
) -> np.ndarray:
    """What every channel shares, each with its own gain and delay: channel × (HbO, HbR) × time."""
    count = len(slow_gain)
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
        total += (pulse_gain if name == "pulse" else slow_gain) * wave[:, None] * [[1], [0.1]]
    drift = random.uniform(0.7, 1.3, (count, 1, 1)) * _slow_noise(random, (2, len(times)), rate, 20) * [[0.5], [0.12]]
    return total + slow_gain * drift


def _add_motion(density: np.ndarray, times: np.ndarray, scenario: Scenario, random: np.random.Generator) -> None:
    """Add spikes and lasting shifts. One movement hits about half of the channels, alike at each wavelength."""
    for onset in random.uniform(0, times[-1], random.poisson(scenario.motions_per_minute * scenario.duration_s / 60)):
        spike = np.exp(-np.abs(times - onset) / random.uniform(0.1, 0.6))
        shape = spike if random.random() < 0.7 else 0.5 * (times >= onset)
        size = random.normal(0, 0.08, (len(density), 1, 1)) * (random.random((len(density), 1, 1)) < 0.5)
        if scenario.motion_df:
            size /= np.sqrt(random.chisquare(scenario.motion_df) / scenario.motion_df)
        density += size * random.uniform(0.8, 1.2, (*density.shape[:2], 1)) * shape
