"""Error rates on simulated truth: model_calibration.py mixed|variances|meta|lasso|clusters|overlap|pilots [REPEATS]"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.steps.model_tables import cloud, varying_effects
from tests.support import output
from tests.validity import test_advice, test_clusters, test_models, test_unequal_variances
from tests.validity.estimates import real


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


def variances(repeats=1000):
    suite = test_unequal_variances
    for name, scenario in suite.POOLING.items():
        count = repeats // 2 if name == "mixed_model" else repeats
        normal, on_noise = (scenario.table(count, shape, suite.SPREADS, seed=1) for shape in ("normal", real))
        runs = [(True, normal), (False, normal), (False, on_noise)]
        rates = [f"{(suite.with_setting(scenario, pooled).p(table) <= 0.05).mean():.1%}" for pooled, table in runs]
        refused, false = suite.one_by_one(scenario, normal[normal.channel < 200])
        print(f"{name}: pooled, not pooled, on real noise {rates} of {count}; of 200 alone {refused=}, {false=}")


def meta(repeats=1000):
    for size in (3, 5, 10):
        table = test_models.studies(repeats, size, 0.5)
        counts = [test_models.false_findings(table, weights=weights) for weights in ("auto", "inverse_variance")]
        print(f"{size} studies: {counts[0]} of {repeats}; by inverse variance {counts[1]}")


def lasso(repeats=100):
    kept, r_squared = test_models.penalised_fits("lasso", repeats, folds=3)
    print(f"Kept a predictor in {kept.sum():g} of {repeats}; mean R² {r_squared.mean():.3f}")


def overlap(repeats=50):
    suite = test_clusters
    print(
        "An outlier, several:", sum(suite.clustered(suite.with_outlier(seed), seed)[0] > 1 for seed in range(repeats))
    )
    for n in (40, 100, 150):
        counts = [suite.clustered(suite.two_groups(seed, n, 3), seed)[0] for seed in range(repeats)]
        print(f"{n} units 3 SD apart: two in {counts.count(2)} of {repeats}")


def pilots(repeats=3000):
    for effect in (0.3, 0.5, 1.0):
        powers = test_advice.powers_after_significant_pilots(effect, repeats if effect < 0.5 else repeats // 6)
        sized = powers[~np.isnan(powers)]
        print(
            f"d = {effect}: {len(powers)} significant, {len(sized)} sized, {(sized < 0.8).sum()} too small, {sized.mean():.0%}"
        )


MEASURES = {measure.__name__: measure for measure in (mixed, variances, meta, lasso, clusters, overlap, pilots)}
MEASURES[sys.argv[1]](*map(int, sys.argv[2:]))
