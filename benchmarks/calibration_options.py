"""False positives and recovery of `glm` under each option, on simulated recordings: calibration_options.py [COUNT]"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kr.simulation.physiology import Scenario, simulate
from kr.steps.first_level.hrf import response
from kr.values.recording import Event

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import call, haemoglobin, output

# The step that comes first, if any, and the options of glm.
CASES = {
    "defaults": ({}, {}),
    "gamma": ({}, {"hrf": "gamma"}),
    "derivatives": ({}, {"derivatives": "time_and_width"}),
    "gaussian": ({}, {"hrf": "gaussian"}),
    "fir": ({}, {"hrf": "fir"}),
    "polynomial drift": ({}, {"drift": "polynomial"}),
    "cosine drift": ({}, {"drift": "cosine"}),
    "short-channel pca": ({}, {"short_channels": "pca"}),
    "modulator": ({}, {"modulators": "amplitude"}),
    "resampled to 2 Hz": ({"resample": {"rate_hz": 2}}, {}),
    "after wavelet": ({"wavelet": {}}, {}),
    "after spline": ({"spline": {}}, {}),
    "after high_pass": ({"high_pass": {}}, {}),
}


def simulated(seed):
    """Six channels without a response, and two with 0.5 µM."""
    signal = haemoglobin(simulate(Scenario({"1": [0.0] * 6 + [0.5] * 2}, motions_per_minute=1), 20_000 + seed))
    random = np.random.default_rng(seed)
    return replace(signal, events=tuple(replace(each, amplitude=random.normal()) for each in signal.events))


def fitted(signal, before, options):
    for step, given in before.items():
        signal = output(step, signal, **given)
    return call("glm", signal, **options).outputs["modulation" if "modulators" in options else "estimates"]


recordings = [simulated(seed) for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 200)]
window_mean = 0.5 * response("spm", np.linspace(5, 16, 1000), [Event(0, 10, "1")]).mean()
for name, (before, options) in CASES.items():
    table = pd.concat(fitted(signal, before, options) for signal in recordings)
    active = table.channel.isin(["S7_D7", "S8_D8"])
    truth = 0 if "modulators" in options else window_mean if name in ("gaussian", "fir") else 0.5
    found = table[active & (table.chromophore == "hbo")].estimate
    print(
        f"{name:20} {(~active).sum():5} tests   p < 0.05: {(table.p[~active] < 0.05).mean():.1%}   "
        f"{truth:.3f} µM is estimated as {found.mean():.3f} (SD {found.std():.3f})",
        flush=True,
    )
