"""Pairwise Granger tests and coherence over 48 channels, beside loops over statsmodels and scipy."""

import warnings
from itertools import combinations, permutations

import numpy as np
from harness import clock
from scipy import signal
from statsmodels.tsa.stattools import grangercausalitytests
from threadpoolctl import threadpool_limits

from kr.steps.dependence.granger import pairwise
from kr.steps.dependence.measures import coherency

RATE, ORDER, MOST = 7.8, 8, 31
series = signal.lfilter([1], [1, -1.3, 0.36], np.random.default_rng(0).normal(size=(48, 4680)))
usable = np.ones(series.shape[1], dtype=bool)
warnings.simplefilter("ignore")
threadpool_limits(1)


def granger_loop(lags, pairs):
    """Seconds for all pairs, from the first `pairs` of them."""
    every = list(permutations(range(48), 2))
    return (
        clock(lambda: [grangercausalitytests(series[list(pair)].T, lags) for pair in every[:pairs]], 1)
        * len(every)
        / pairs
    )


def report(name, ours, theirs):
    print(f"{name:32} kr {ours:.3f} s, peer {theirs:.2f} s: {theirs / ours:.0f} times faster")


report(f"Granger, order {ORDER}", clock(lambda: pairwise(series, usable, ORDER, False)), granger_loop([ORDER], 2256))
report(f"Granger, BIC up to {MOST} lags", clock(lambda: pairwise(series, usable, MOST, True)), granger_loop(MOST, 20))
report(
    "coherence",
    clock(lambda: abs(coherency(series, RATE, 60, 0.01, 0.08)(series)) ** 2),
    clock(lambda: [signal.coherence(a, b, RATE, nperseg=468) for a, b in combinations(series, 2)], 1),
)
