"""The 30-recording group study: kr, with all provenance, beside MNE-NIRS. Needs the `benchmark` extra."""

import argparse
import shutil
import sys
from pathlib import Path

from harness import GROUP, KR, PEERS, measure, scratch, simulate_study, typical

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--recordings", type=int, default=30)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

with scratch() as folder:
    study, store = simulate_study(folder, options.recordings, seed=options.seed), Path(folder, "store")
    run = [*KR, "--store", store, "run", GROUP, "--study", study, "--jobs", 2]
    rounds = []
    for _ in range(options.repeats):
        shutil.rmtree(store, ignore_errors=True)
        own = [measure(*run), measure(*run), measure(*KR, "--store", store, "reproduce", "--jobs", 2)]
        rounds.append([*own, measure(sys.executable, PEERS / "mne_nirs_group.py", folder)])
first, again, reproduced, peer = map(typical, zip(*rounds, strict=True))
print(f"MNE-NIRS          {peer}")
print(f"kr, empty cache   {first}   {peer.seconds / first.seconds:.1f} times faster")
print(f"kr, rerun         {again}   {again.seconds / first.seconds:.2f} of the first run")
print(f"kr, reproduce     {reproduced}   {reproduced.seconds / first.seconds:.2f} of the first run")
