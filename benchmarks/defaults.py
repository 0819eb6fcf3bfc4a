"""What a user waits for under default settings, as whole processes with all provenance. Needs the `benchmark` extra.

The ready `activation` is timed beside MNE-NIRS. With --earlier, the dense study is timed beside another checkout of kr.
"""

import argparse
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from harness import GROUP_SCENARIO, KR, PEERS, measure, scratch, simulate_study, typical

SHAPES = {
    "group": (30, {}),
    "short": (120, {"duration_s": 120, "long_channels": 16}),
    "wide": (4, {"long_channels": 380, "short_channels": 20, "duration_s": 600}),
}
DENSE = replace(GROUP_SCENARIO, long_channels=4900, short_channels=100, duration_s=300)


def first_run(study, **variables):
    store = study.with_name("store")
    shutil.rmtree(store, ignore_errors=True)
    return measure(*KR, "--store", store, "run", "activation", "--study", study, **variables)


def beside_mne_nirs(name):
    recordings, changes = SHAPES[name]
    with scratch() as folder:
        study = simulate_study(folder, recordings, replace(GROUP_SCENARIO, **changes), seed=5)
        routes = ("full rate", "quickest") if name == "group" else ("full rate",)
        our_costs, peer_costs = [], {route: [] for route in routes}
        for _ in range(3):  # in turns, as a machine's speed drifts
            for route in routes:
                our_costs.append(first_run(study))
                peer_costs[route].append(measure(sys.executable, PEERS / "mne_nirs_group.py", folder, route))
                our_costs.append(first_run(study))
        ours = typical(our_costs)
        for route in routes:
            peer = typical(peer_costs[route])
            print(f"{name}: kr {ours}; MNE-NIRS, {route}, {peer}: {peer.seconds / ours.seconds:.1f} times", flush=True)


def dense(earlier):
    with scratch() as folder:
        study = simulate_study(folder, 3, DENSE)
        ours = typical([first_run(study) for _ in range(3)])
        print(f"dense: kr {ours}", flush=True)
        if earlier:
            theirs = first_run(study, PYTHONPATH=str(earlier.resolve()), PYTHONSAFEPATH="1")
            print(f"dense: the earlier kr {theirs}: {theirs.seconds / ours.seconds:.1f} times", flush=True)


def growth():
    costs = []
    for recordings in (30, 300):
        with scratch() as folder:
            costs.append(first_run(simulate_study(folder, recordings, seed=3)))
    few, many = costs
    print(f"30 recordings {few}; 300 {many}: {many.megabytes / few.megabytes:.2f} times the memory")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=[*SHAPES, "dense", "growth"])
parser.add_argument("--earlier", type=Path)
options = parser.parse_args()
for part in options.parts:
    if part == "dense":
        dense(options.earlier)
    elif part == "growth":
        growth()
    else:
        beside_mne_nirs(part)
