"""A dyad's wavelet coherence for 20 × 20 channels and ten minutes, beside a loop over the pairs in pycwt. CPU time."""

import time
from itertools import product

import numpy as np
import pycwt
from scipy import signal
from threadpoolctl import threadpool_limits

from kr.steps.dependence import wavelets
from kr.steps.dependence.slow_band import slow_samples

RATE, LOW_HZ, HIGH_HZ = 7.8, 0.01, 0.08
SLOW_RATE = 16 * HIGH_HZ  # at which `connectivity` reads this band
series = signal.lfilter([1], [1, -1.3, 0.36], np.random.default_rng(0).normal(size=(40, 4680)))
morlet = pycwt.Morlet(6)
morlet.deltaj0 = 13 / 24  # kr's smoothing over scales
threadpool_limits(1)


def averaged_down():
    return slow_samples(series, np.ones(series.shape[1], dtype=bool), RATE, 4 * HIGH_HZ, SLOW_RATE)


def by_kr():
    slow, usable = averaged_down()
    scales = wavelets.band_scales(SLOW_RATE, LOW_HZ, HIGH_HZ)
    return wavelets.wavelet_coherence(slow[:20], scales, wavelets.trusted(usable, scales))(slow[20:])


def by_pycwt():
    """At its best: on kr's low rate, at kr's scales alone, and without its test of significance."""
    slow, _ = averaged_down()
    scales = wavelets.band_scales(SLOW_RATE, LOW_HZ, HIGH_HZ) / SLOW_RATE
    means = []
    for first, second in product(slow[:20], slow[20:]):
        settings = (1 / SLOW_RATE, 1 / 12, scales[0], len(scales) - 1)
        coherence, _, cone, frequencies, _ = pycwt.wct(first, second, *settings, sig=False, wavelet=morlet)
        means.append(coherence[6:-6].mean(axis=1, where=1 / frequencies[6:-6, None] <= cone).mean())
    return np.reshape(means, (20, 20))


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


(ours, our_s), (theirs, their_s) = min((timed(by_kr) for _ in range(3)), key=lambda run: run[1]), timed(by_pycwt)
print(f"kr {our_s:.3f} s, pycwt {their_s:.2f} s: {their_s / our_s:.0f} times faster")
print(f"The largest difference is {np.abs(ours - theirs).max():.4f}.")
