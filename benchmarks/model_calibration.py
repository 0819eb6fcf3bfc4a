"""Error rates of `mixed_model`, and of `clusters: auto`, on simulated truth: model_calibration.py [REPEATS]"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.steps.model_tables import cloud, varying_effects
from tests.support import output

from kr.steps.cluster_structure import structure_p

repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
for people, spread in ((8, 0.3), (8, 1), (16, 0), (16, 0.5)):
    table = varying_effects(repeats, people, spread)
    rates = []
    for given in ({}, {"slopes": []}):
        found = output("mixed_model", table, predictors="side", by="channel", **given).query("term == 'side[right]'")
        rates.append(f"{(found.p < 0.05).mean():.3f} ({found.p.isna().sum()} not estimable)")
    print(f"mixed_model, {people} people, slope SD {spread}: {rates[0]}; with intercepts only {rates[1]}", flush=True)

runs = repeats // 10
for shape in ("normal", "correlated", "wide", "uniform", "skewed", "heavy", "two at 4", "two at 6", "three at 5"):
    found = np.mean([structure_p(cloud(shape, seed), 8, 0.05, seed) <= 0.05 for seed in range(runs)])
    print(f"structure found in {shape}: {found:.3f} of {runs}", flush=True)

for shape in ("normal", "three at 5"):
    chosen = []
    for seed in range(runs // 4):
        table = pd.DataFrame(cloud(shape, seed), columns=list("abc")).assign(participant=lambda rows: rows.index)
        chosen.append(output("autoclass", table, features=list("abc"), resamples=0, max_clusters=5).estimate[0])
    print(f"autoclass on {shape}: classes {pd.Series(chosen).value_counts().to_dict()}")
