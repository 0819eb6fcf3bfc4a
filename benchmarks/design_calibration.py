"""How often the models that the design chooses support or contradict any of a study's hypotheses, when none is true.

python benchmarks/design_calibration.py [EXPERIMENTS]
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.steps.null_tables import SHAPES
from tests.validity.designs import DESIGNS, p_values
from tests.validity.estimates import real

experiments = int(sys.argv[1]) if sys.argv[1:] else 1000
for noise, shape in {"normal": SHAPES["normal"], "real": real}.items():
    for name, design in DESIGNS.items():
        corrected = p_values(*design(experiments, shape, np.random.default_rng(1)))
        false = (corrected <= 0.05).any(axis=1).sum()
        alone = ", ".join(f"{key} {rate:.1%}" for key, rate in (corrected <= 0.05 * corrected.shape[1]).mean().items())
        print(f"{name}, {noise} noise: {false} of {experiments}. Each alone: {alone}", flush=True)
