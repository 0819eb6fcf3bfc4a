"""Many paired tests beside Pingouin, and max-t permutations beside MNE. Needs the `benchmark` extra."""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import KR, PEERS, clock, measure, scratch, typical
from mne.stats import permutation_t_test
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import call

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--tests", type=int, default=2000)
parser.add_argument("--participants", type=int, default=40)
parser.add_argument("--permutations", type=int, default=10_000)
parser.add_argument("--repeats", type=int, default=5)
options = parser.parse_args()

values = np.random.default_rng(0).normal(size=(options.participants, options.tests, 2))
keys = {
    "participant": [f"p{each}" for each in range(options.participants)],
    "channel": [f"c{each}" for each in range(options.tests)],
    "side": ["left", "right"],
}
table = pd.Series(values.ravel(), pd.MultiIndex.from_product(keys.values(), names=list(keys))).reset_index(
    name="estimate"
)

with scratch() as folder:
    data, study, analysis, store = (Path(folder, name) for name in ("data.csv", "study.yaml", "paired.yaml", "store"))
    table.to_csv(data, index=False)
    study.write_text("study: speed\ntables: {data: data.csv}\nfactors: {side: {varies: within}}\n")
    analysis.write_text(
        "analysis: paired\nsteps: {it: {use: paired_t, from: study.data, factor: side, levels: [right, left]}}\n"
    )
    rounds = []
    for _ in range(options.repeats):
        shutil.rmtree(store, ignore_errors=True)
        own = measure(*KR, "--store", store, "run", analysis, "--study", study)
        rounds.append([own, measure(sys.executable, PEERS / "pingouin_paired.py", data)])
own, peer = map(typical, zip(*rounds, strict=True))
print(f"Pingouin loop     {peer}")
print(f"kr run, recorded  {own}   {peer.seconds / own.seconds:.1f} times faster")

given = {"factor": "side", "levels": ["right", "left"], "by": "channel", "correction": "max_t"}
differences = values[..., 1] - values[..., 0]
with threadpool_limits(1):
    ours = clock(lambda: call("permutation_test", table, permutations=options.permutations, **given), options.repeats)
    theirs = clock(lambda: permutation_t_test(differences, options.permutations, verbose=False), options.repeats)
print(f"MNE max-t         {theirs:.3f} s")
print(f"kr max-t step     {ours:.3f} s   {theirs / ours:.1f} times faster")
