"""The group pipeline on other shapes of study, what its record costs, and how it grows: scaling.py [PART ...]"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from harness import GROUP, GROUP_SCENARIO, KR, PEERS, clock, measure, scratch, simulate_study
from threadpoolctl import threadpool_limits

from kr import Project

sys.path.insert(0, str(Path(__file__).parents[1]))

SHAPES = {
    "many short (120 of 2 minutes)": (120, {"duration_s": 120, "long_channels": 16}),
    "few long (4 of 90 minutes at 10 Hz)": (4, {"duration_s": 5400, "sampling_rate": 10}),
    "dense (4 of 400 channels)": (4, {"long_channels": 380, "short_channels": 20, "duration_s": 600}),
    "many conditions (10 with 16)": (10, {"effects": {str(number): 0.3 for number in range(16)}}),
}


def first_run(study):
    store = study.with_name("store")
    shutil.rmtree(store, ignore_errors=True)
    return measure(*KR, "--store", store, "run", GROUP, "--study", study, "--jobs", 2)


def shapes():
    for name, (recordings, changes) in SHAPES.items():
        with scratch() as folder:
            ours = first_run(simulate_study(folder, recordings, replace(GROUP_SCENARIO, **changes), seed=5))
            peer = measure(sys.executable, PEERS / "mne_nirs_group.py", folder)
        print(f"{name:38} kr {ours}; MNE-NIRS {peer}: {peer.seconds / ours.seconds:.1f} times faster", flush=True)


def overhead():
    """In one process with one job. The median leaves out the run that loads the libraries."""
    import pandas as pd

    from tests.support import labelled, output, read

    def bare():
        betas = []
        for path in sorted(Path(folder).glob("*.snirf")):
            signal = labelled(read(path))
            for name in ("optical_density", "scalp_coupling", "tddr", "beer_lambert"):
                signal = output(name, signal)
            betas.append(output("glm", signal, noise="ar", short_channels="mean").assign(participant=path.stem))
        output("one_sample_t", pd.concat(betas), by=["channel", "condition", "chromophore"])

    with scratch() as folder, threadpool_limits(1):
        stores = (Path(folder, f"store-{number}") for number in range(5))
        study = simulate_study(folder, 30)
        recorded, plain = clock(lambda: Project(next(stores)).run(GROUP, study, jobs=1), 5), clock(bare, 5)
    print(f"bare functions {plain:.2f} s; with provenance and cache {recorded:.2f} s: {recorded / plain - 1:.0%} more")


def growth():
    costs = []
    for recordings in (30, 300):
        with scratch() as folder:
            costs.append(first_run(simulate_study(folder, recordings, seed=3)))
    few, many = costs
    print(
        f"30 recordings {few}; 300 {many}: {many.seconds / few.seconds:.1f} in time, {many.megabytes / few.megabytes:.2f} in memory"
    )


for part in sys.argv[1:] or ("shapes", "overhead", "growth"):
    {"shapes": shapes, "overhead": overhead, "growth": growth}[part]()
