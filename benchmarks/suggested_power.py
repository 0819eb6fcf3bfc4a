"""The power that suggested samples reach in simulation."""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

sys.path.insert(0, str(Path(__file__).parents[1]))
from kr.advice.sample_size import size_for
from tests.advice.test_sample_size import DESIGNS, experiments, pilot, promise

random = np.random.default_rng(0)
print("Power in 2,000 experiments of the suggested size, if the cautious effect is the true one")
for design in DESIGNS:
    figures, power = promise(design, 2000, random)
    print(f"  {design:14} effect {figures['effect_size']:.2f}  n {figures['n']:4}  power {power:.1%}")


def exact(effect: float, n: np.ndarray) -> np.ndarray:
    return stats.nct.sf(stats.t.isf(0.025, n - 1), n - 1, effect * np.sqrt(n))


print("Mean power for the true effect, after the inconclusive ones of 600 one-sample pilots of 12")
for effect in (0.2, 0.35, 0.5):
    table, rows = experiments("one sample", effect, 12, 600, random)
    rows = rows[table["p"].to_numpy()[rows] > 0.05]
    cautious, named = (
        np.array(
            [
                size_for(pilot("one sample", table, row), 1, 0.8, smallest, picked=False).figures.get("n", 0)
                for row in rows
            ]
        )
        for smallest in (None, effect)
    )
    given = cautious > 0
    naive = np.ceil((2.8 / table["effect_size"].to_numpy()[rows][given]) ** 2 + 2)
    print(
        f"  d {effect}: a size for {given.mean():.0%}, with power {exact(effect, cautious[given]).mean():.0%}"
        f" (from the pilot's own d: {exact(effect, naive).mean():.0%});"
        f" named as the smallest effect: {exact(effect, named[named > 0]).mean():.0%}"
    )
