"""Cluster permutation over channels and times beside MNE, in CPU time. Needs the `benchmark` extra.

kr's time includes reading the long table, and each test's own p, interval and assumption checks.
"""

import argparse
import sys
from pathlib import Path
from time import process_time

import numpy as np
from mne.stats import spatio_temporal_cluster_1samp_test
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1]))
from kr.values.design import ChannelPlace
from tests.steps.hypothesis_tests.test_cluster_permutation import as_table, clustered

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--participants", type=int, default=20)
parser.add_argument("--channels", type=int, default=40)
parser.add_argument("--times", type=int, default=200)
parser.add_argument("--permutations", type=int, default=5000)
options = parser.parse_args()

# A strip in which each source reaches three detectors.
ends = [(f"S{index // 3}", f"D{index // 3 + index % 3}") for index in range(options.channels)]
probe = {f"{source}_{detector}": ChannelPlace(source, detector) for source, detector in ends}
adjacency = sparse.coo_array([[one.shares_optode_with(other) for other in probe.values()] for one in probe.values()])
white = np.random.default_rng(0).normal(size=(options.participants, options.channels, options.times))

for name, values in (("Smooth curves", gaussian_filter1d(white, 8)), ("White noise", white)):
    table = as_table(values, list(probe))
    with threadpool_limits(1):
        clustered(table[table.time < 2], probe, permutations=10)  # loads the step
        start = process_time()
        clusters = clustered(table, probe, permutations=options.permutations).outputs["clusters"]
        ours, start = process_time() - start, process_time()
        given = {"n_permutations": options.permutations, "adjacency": adjacency, "seed": 0, "verbose": False}
        p = spatio_temporal_cluster_1samp_test(values.swapaxes(1, 2), **given)[2]
        theirs = process_time() - start
    print(f"{name}: MNE {theirs:.2f} s, kr {ours:.2f} s, {theirs / ours:.1f} times faster")
    print(f"  clusters: MNE {len(p)}, kr {len(clusters)}; least p: MNE {p.min():.3f}, kr {clusters.p.min():.3f}")
