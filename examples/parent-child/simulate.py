"""Writes data/: eight dyads. While `together`, the child's S1_D1 and the parent's S2_D2 share a cortical signal."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kr.simulation.coupling import slow_wave, with_cortical_signal
from kr.simulation.physiology import Scenario, simulate
from kr.steps.first_level.hrf import response
from kr.values.recording import Event

QUIET = Scenario(effects={}, long_channels=2, short_channels=1, duration_s=520, sampling_rate=5)
BLOCK_S = 180.0

folder = Path(__file__).parent / "data"
folder.mkdir(exist_ok=True)
random = np.random.default_rng(0)
for dyad in range(1, 9):
    together_s, alone_s = (40.0, 300.0) if dyad % 2 else (300.0, 40.0)  # the order is counterbalanced
    blocks = (Event(together_s, BLOCK_S, "together"), Event(alone_s, BLOCK_S, "alone"))
    child, parent = (simulate(QUIET, seed) for seed in (2 * dyad, 2 * dyad + 1))
    task_um = 0.5 * response("spm", child.times, blocks)
    shared_um = 0.3 * slow_wave(child, random) * response("spm", child.times, blocks[:1])
    for role, recording, coupled in (("child", child, "S1_D1"), ("parent", parent, "S2_D2")):
        recording = with_cortical_signal(recording, ["S1_D1", "S2_D2"], task_um)
        recording = with_cortical_signal(recording, [coupled], shared_um)
        replace(recording, events=blocks).save(folder / f"d{dyad}_{role}.snirf")
