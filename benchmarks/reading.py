"""Reading SNIRF beside MNE, and the memory that a very large recording takes: reading.py [RECORDINGS [CHANNELS]]"""

import sys
from dataclasses import replace
from pathlib import Path

import mne
import numpy as np
from harness import KR, clock, measure, scratch, simulate_study

from kr.readers.recordings import read_file
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate

recordings, channels = [*map(int, sys.argv[1:]), *(30, 2000)[len(sys.argv) - 1 :]]

with scratch() as folder:
    simulate_study(folder, recordings)
    paths = sorted(Path(folder).glob("*.snirf"))
    ours = clock(lambda: [read_file(path, {}) for path in paths])
    theirs = clock(lambda: [mne.io.read_raw_snirf(path, preload=True, verbose="error") for path in paths])
    print(f"{recordings} files: kr {ours:.3f} s, MNE {theirs:.3f} s, ratio {theirs / ours:.1f}")

with scratch() as folder:
    small = simulate(Scenario({"1": 0.5}, long_channels=1, short_channels=0, duration_s=3600, sampling_rate=10), 0)
    noise = np.random.default_rng(0).uniform(0.999, 1.001, (channels, 2, small.samples))
    noise *= small.data
    many = [
        replace(small.channels[0], name=f"S{n}_D{n}", source=f"S{n}", detector=f"D{n}") for n in range(1, channels + 1)
    ]
    write_snirf(replace(small, data=noise, channels=tuple(many)), path := Path(folder, "large.snirf"), "p1")
    del noise
    size = path.stat().st_size / 1e6
    Path(folder, "study.yaml").write_text("study: large\nrecordings: large.snirf\n")
    Path(folder, "analysis.yaml").write_text(
        "analysis: large\nsteps: {od: {use: optical_density}, hb: {use: beer_lambert}, betas: {use: glm}}\n"
    )
    run = ["run", f"{folder}/analysis.yaml", "--study", f"{folder}/study.yaml", "--store", f"{folder}/store"]
    for name, command in {"inspect": ["inspect", path], "run to the GLM": run}.items():
        cost = measure(*KR, *command)
        print(
            f"{channels} channels for an hour ({size:.0f} MB), {name}: {cost}, {cost.megabytes / size:.1f} times its size"
        )
