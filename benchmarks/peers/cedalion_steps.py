"""Prints Cedalion's CPU time for each twin of a kr step, as JSON."""

import json
import sys
import time

import cedalion.dataclasses as cdc
import numpy as np
from cedalion import units
from cedalion.sigproc import motion_correct, quality

work = np.load(sys.argv[1])


def series(data, unit):
    names = [f"S{n}D{n}" for n in range(len(data))]
    labels = {"wavelength": [760.0, 850.0], "source": ("channel", names), "detector": ("channel", names)}
    return cdc.build_timeseries(data, ["channel", "wavelength", "time"], work["times"], names, unit, "s", labels)


def least(function):
    times = []
    for _ in range(2):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


light, density = series(work["light"], "V"), series(work["density"], "1")


def still():
    return quality.id_motion(density, stdev_thresh=50.0, amp_thresh=0.12)


twins = {
    "signal_to_noise": lambda: quality.snr(light),
    "windowed_coupling": lambda: quality.sci(light, 10 * units.s, 0.5),
    "peak_power": lambda: quality.psp(light, 10 * units.s, 0.1),
    "reject_trials": still,
    "wavelet": lambda: motion_correct.motion_correct_wavelet(density),
    "spline": lambda: motion_correct.motion_correct_spline(density, still(), 0.99),
    "targeted_pca": lambda: motion_correct.motion_correct_PCA(density, still().all(["channel", "wavelength"])),
}
print(json.dumps({name: least(twin) for name, twin in twins.items()}))
