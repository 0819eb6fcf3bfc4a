"""Writes data/: ten people at rest for five minutes. Only S1_D1 and S4_D4 share a cortical signal."""

from pathlib import Path

import numpy as np

from kr.simulation.coupling import slow_wave, with_cortical_signal
from kr.simulation.physiology import Scenario, simulate

REST = Scenario(effects={}, long_channels=4, short_channels=2, duration_s=300, sampling_rate=5)

folder = Path(__file__).parent / "data"
folder.mkdir(exist_ok=True)
random = np.random.default_rng(0)
for number in range(1, 11):
    recording = simulate(REST, seed=number)
    shared_um = 0.2 * slow_wave(recording, random)
    with_cortical_signal(recording, ["S1_D1", "S4_D4"], shared_um).save(folder / f"p{number:02}.snirf")
