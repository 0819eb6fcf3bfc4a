"""`noise: ar_irls` beside Cedalion's, per series, on ten-minute recordings.

Cedalion pins an old MNE, so give the Python of an environment of its own: ar_irls.py PYTHON
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import PEERS, environment, scratch

from kr.simulation.physiology import Scenario, simulate
from kr.steps.first_level.hrf import response

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import haemoglobin

TIMED = """import sys, time, numpy as np
from kr.steps.first_level.serial_regression import Model
work = np.load(sys.argv[1])
series, design = work["series"], work["design"]
start = time.perf_counter()
found = Model(design, "ar_irls", 31, 7.8).fit(series).contrasts(np.eye(len(design))[:1])
print((time.perf_counter() - start) / len(series), *found[0].ravel())"""

for motions in (0, 2):
    light = simulate(Scenario({"1": 0.5}, long_channels=12, motions_per_minute=motions), 7)
    signal = haemoglobin(light)
    design = np.vstack(
        [response("spm", signal.times, signal.events), np.ones(signal.samples), *signal.data[12:].mean(axis=0)]
    )
    with scratch() as folder:
        np.savez(work := Path(folder, "work.npz"), series=signal.series[:24], design=design)
        ours, theirs = (
            np.array(subprocess.check_output([*command, work], env=environment()).split(), dtype=float)
            for command in ([sys.executable, "-c", TIMED], [sys.argv[1], PEERS / "cedalion_ar_irls.py"])
        )
    print(
        f"{motions} motions a minute: kr {ours[0] * 1e3:.1f} ms, Cedalion {theirs[0] * 1e3:.0f} ms a series: "
        f"{theirs[0] / ours[0]:.0f} times faster. Mean HbO estimate {ours[1::2].mean():.3f} and {theirs[1::2].mean():.3f}."
    )
