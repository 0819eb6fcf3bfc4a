"""Writes data/: sixteen infants watch faces and toys. Only while they look do faces raise HbO over the temporal channels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kr.simulation.coupling import with_cortical_signal
from kr.simulation.physiology import Scenario, simulate
from kr.steps.first_level.hrf import response
from kr.values.recording import Event

QUIET = Scenario(effects={}, long_channels=6, short_channels=0, duration_s=640, sampling_rate=5)
TRIAL_S = 10.0
FUSSY, CRIED, LOOSE_CAP = 4, 9, 13

folder = Path(__file__).parent / "data"
folder.mkdir(exist_ok=True)
random = np.random.default_rng(0)
for number in range(1, 17):
    onsets = 10 + np.cumsum(random.uniform(22, 27, 24)) - 22
    markers = np.concatenate([random.permutation(["faces", "toys"]) for _ in range(12)]).tolist()
    looking = random.beta(4, 1.5, 24).round(2)
    if number == FUSSY:
        looking[2:] = random.uniform(0, 0.5, 22).round(2)
    trials = [
        Event(onset, TRIAL_S, marker, columns={"looking": share})
        for onset, marker, share in zip(onsets.tolist(), markers, looking.tolist(), strict=True)
    ][: 3 if number == CRIED else None]
    recording = simulate(replace(QUIET, uncoupled=(0, 1, 3, 4) if number == LOOSE_CAP else ()), seed=number)
    seen = [trial for trial in trials if trial.marker == "faces" and trial.columns["looking"] >= 0.6]
    if seen:
        faces_um = random.normal(0.6, 0.15) * response("spm", recording.times, seen)
        recording = with_cortical_signal(recording, ["S1_D1", "S2_D2", "S3_D3"], faces_um)
    replace(recording, events=tuple(trials)).save(folder / f"baby{number:02}.snirf")
