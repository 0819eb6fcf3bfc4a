"""Prints Cedalion's CPU time for each twin of a kr step, as JSON."""

import json
import sys
import time

import cedalion.dataclasses as cdc
import numpy as np
import pandas as pd
from cedalion import units
from cedalion.math.ar_irls import ar_irls_GLM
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
}
seconds = {name: least(twin) for name, twin in twins.items()}
# AR-IRLS fits each series by itself, so the time of four is scaled up.
haemoglobin, design = work["hb"].reshape(-1, len(work["times"])), pd.DataFrame(work["design"].T)
four = least(lambda: [ar_irls_GLM(pd.Series(samples), design, pmax=31) for samples in haemoglobin[:4]])
print(json.dumps(seconds | {"glm": four * len(haemoglobin) / 4}))
