"""Error rates on simulated truth: model_calibration.py mixed|clusters [REPEATS]"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.steps.model_tables import cloud, varying_effects
from tests.support import output


def mixed(repeats=1500):
    for seed, (people, spread, kept) in enumerate([(8, 0.3, 1), (12, 0, 0.7), (12, 0.5, 0.7)]):
        table = varying_effects(repeats, people, spread, seed).sample(frac=kept, random_state=seed)
        rates = []
        for given in ({}, {"slopes": []}):
            p = output("mixed_model", table, predictors="side", by="channel", **given).query("term == 'side[right]'").p
            rates.append(f"{(p < 0.05).mean():.3f} ({p.isna().sum()} not estimable)")
        print(f"{people} people, slope SD {spread}, {kept:.0%} of trials: {rates[0]}; intercepts only {rates[1]}")


def clusters(repeats=100):
    for shape in ("normal", "correlated", "wide", "uniform", "skewed", "heavy", "two at 4", "two at 6", "three at 5"):
        tables = [
            pd.DataFrame(cloud(shape, seed)).add_prefix("x").reset_index(names="participant") for seed in range(repeats)
        ]
        for method in ("hierarchical_clustering", "autoclass"):
            given = {"resamples": 0, "max_clusters": 4, "standardize": False}
            found = [
                output(method, t, {"seed": s}, features=list(t)[1:], **given).estimate[0] for s, t in enumerate(tables)
            ]
            print(f"{shape}, {method}: runs with 1 to 4 clusters {np.bincount(np.int_(found), minlength=5)[1:]}")


{"mixed": mixed, "clusters": clusters}[sys.argv[1]](*map(int, sys.argv[2:]))
