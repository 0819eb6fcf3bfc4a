"""What a user waits for under default settings, as whole processes with all provenance. Needs the `benchmark` extra.

The ready `activation` is timed beside MNE-NIRS.
"""

import argparse
import shutil
import sys
from dataclasses import replace

from harness import GROUP_SCENARIO, KR, PEERS, measure, scratch, simulate_study, typical

SHAPES = {
    "group": (30, {}),
    "short": (120, {"duration_s": 120, "long_channels": 16}),
    "wide": (4, {"long_channels": 380, "short_channels": 20, "duration_s": 600}),
}


def first_run(study):
    store = study.with_name("store")
    shutil.rmtree(store, ignore_errors=True)
    return measure(*KR, "--store", store, "run", "activation", "--study", study)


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


def growth():
    costs = []
    for recordings in (30, 300):
        with scratch() as folder:
            costs.append(first_run(simulate_study(folder, recordings, seed=3)))
    few, many = costs
    print(f"30 recordings {few}; 300 {many}: {many.megabytes / few.megabytes:.2f} times the memory")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=[*SHAPES, "growth"])
options = parser.parse_args()
for part in options.parts:
    if part == "growth":
        growth()
    else:
        beside_mne_nirs(part)
