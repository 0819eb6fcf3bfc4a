"""False positives and recovery of `glm` under its defaults. Give the tapping folder to add real recordings."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from kr.simulation.physiology import Scenario, simulate
from kr.values.recording import Event

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import haemoglobin, labelled, output, read

RECORDINGS = 400


def simulated(seed, motions, effect=0.0):
    return haemoglobin(simulate(Scenario({"1": effect}, motions_per_minute=motions), 10_000 + seed))


def unlike(seed, motions):
    """Noise that shares nothing with kr's simulator: 1/f, linear drift, and motion added to haemoglobin itself."""
    random, base = np.random.default_rng(seed), simulated(seed, 0)
    times, shape = base.times, base.data.shape

    def pink(*size):
        noise = np.fft.irfft(
            np.fft.rfft(random.standard_normal(size)) / np.fft.rfftfreq(size[-1]).clip(1 / size[-1]) ** 0.5
        )
        return noise / noise.std()

    scalp = 0.5 * pink(len(times))
    for frequency, size, wander in [(1.1, 0.5, 0.03), (0.25, 0.3, 0.05), (0.1, 0.5, 0.1)]:
        varying = frequency * (1 + wander * lfilter([0.14], [1, -0.99], random.standard_normal(len(times))))
        scalp += size * np.sin(2 * np.pi * varying.cumsum() / base.sampling_rate)
    data = scalp * random.uniform(0.6, 1.4, (shape[0], 1, 1)) * [[1], [0.2]] + 0.2 * pink(*shape)
    data += 0.08 * random.standard_normal(shape) + random.normal(0, 0.5, (*shape[:2], 1)) * times / times[-1]
    for onset in random.uniform(0, times[-1], 10 * motions):
        form = np.exp(-0.5 * ((times - onset) / 0.3) ** 2) if random.random() < 0.7 else 0.3 * (times > onset)
        data += random.normal(0, 5, (*shape[:2], 1)) * (random.random((shape[0], 1, 1)) < 0.6) * form
    return base.with_data(data)


def with_random_onsets(recording, seed):
    onsets = 10 + np.random.default_rng(seed).uniform(15, 40, 30).cumsum()
    added = [Event(onset, 5, "random", condition="random") for onset in onsets[onsets < recording.times[-1] - 20]]
    return replace(recording, events=(*labelled(recording, duration_s=5, role="nuisance").events, *added))


def fitted(recordings):
    return pd.concat(output("glm", each) for each in recordings)


def report(name, table):
    print(
        f"{name:42} {len(table):6} tests   p < 0.05: {(table.p < 0.05).mean():.1%}   p < 0.01: {(table.p < 0.01).mean():.1%}"
    )


for motions in (0, 2):
    report(f"simulated, {motions} motions a minute", fitted(simulated(seed, motions) for seed in range(RECORDINGS)))
    report(f"1/f noise, {motions} motions a minute", fitted(unlike(seed, motions) for seed in range(RECORDINGS)))
    found = fitted(simulated(seed, motions, 0.5) for seed in range(50)).query("chromophore == 'hbo'")
    print(f"a 0.5 µM response is estimated as {found.estimate.mean():.3f} (SD {found.estimate.std():.3f})")
if len(sys.argv) > 1:
    densities = (output("optical_density", read(path)) for path in sorted(Path(sys.argv[1]).glob("*/*.nirs")))
    real = [output("beer_lambert", output("scalp_coupling", each)) for each in densities]
    report("tapping, random onsets", fitted(with_random_onsets(real[seed % len(real)], seed) for seed in range(300)))
