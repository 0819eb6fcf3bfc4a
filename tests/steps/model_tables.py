"""Random tables, and the steps on them that regression/models_from_r.R repeats in R."""

import numpy as np
import pandas as pd

TERMS = {"value": "y", "predictors": ["age", "group", "site", "age:group", "group:site"]}
PLAIN = {"value": "y", "predictors": ["age", "x1", "x2", "x3"]}
MIXED = {"value": "y", "predictors": ["load", "group", "load:group"], "simplify": False}
POINTS = {"features": ["x1", "x2", "x3"], "clusters": 3, "resamples": 0}
CHECKS = {
    "lm": ("people", "linear_regression", TERMS),
    "lm_nested": ("people", "linear_regression", {"value": "y", "predictors": ["group:site", "group", "age:site"]}),
    "glm": ("people", "logistic_regression", {"value": "event", "predictors": ["age", "group", "x1", "age:group"]}),
    "lasso": ("people", "lasso", PLAIN | {"penalty": 0.1}),
    "elastic_net": ("people", "elastic_net", PLAIN | {"penalty": 0.2, "l1_ratio": 0.3}),
    "bayes": ("people", "bayesian_regression", PLAIN),
    "intercepts": ("trials", "mixed_model", MIXED | {"slopes": []}),
    "slopes": ("trials", "mixed_model", MIXED),
    "numeric_slope": ("trials", "mixed_model", {"value": "y", "predictors": ["dose", "group"], "simplify": False}),
    "meta": ("people", "meta_analysis", {"value": "y"}),
    "k_means": ("people", "k_means", POINTS | {"clusters": 4}),
    "ward": ("people", "hierarchical_clustering", POINTS),
    "average": ("people", "hierarchical_clustering", POINTS | {"linkage": "average", "distance": "manhattan"}),
    "mixture": ("people", "gaussian_mixture", POINTS | {"covariance": "tied"}),
}


def tables(seed):
    """`people` has a row for each participant, and `trials` unequally many. Both have gaps."""
    random = np.random.default_rng(seed)
    n = random.integers(45, 90)
    people = pd.DataFrame({"participant": [f"p{index}" for index in range(n)], "age": random.uniform(20, 70, n)})
    people["group"] = np.where(np.arange(n) % 5 < 2, "patient", "control")
    people["site"] = np.array(["a", "b", "c", "a"])[np.arange(n) % 4]
    people[["x1", "x2", "x3"]] = random.normal(size=(n, 3)) + 4 * np.eye(3)[random.integers(3, size=n)]
    people["y"] = random.normal(people.age / 40 + people.x1 / 3 + (people.group == "patient"))
    people["event"] = np.where(random.logistic(people.x1 / 3 - 0.5) > 0, "yes", "no")
    people["standard_error"] = random.uniform(0.3, 2, n)
    loads = pd.DataFrame({"load": ["a", "b", "c"] * 6})
    trials = people[["participant", "group"]][: random.integers(10, 25)].merge(loads, how="cross")
    who, load = pd.factorize(trials.participant)[0], pd.factorize(trials.load)[0]
    trials["dose"] = random.uniform(0, 10, len(trials))
    own = random.normal(size=(n, 5))[who]
    trials["y"] = random.normal(load / 3 + own[:, 3] + own[np.arange(len(who)), load] + own[:, 4] * trials.dose / 8)
    for table, column in ((people, "y"), (people, "age"), (people, "x2"), (trials, "y")):
        table.loc[random.choice(len(table), 2), column] = np.nan
    return {"people": people, "trials": trials.sample(frac=0.75, random_state=seed)}


def varying_effects(channels, people, spread, seed=0):
    """Eight trials a side, with no mean effect. Each participant's own effect has the standard deviation `spread`."""
    random = np.random.default_rng(seed)
    channel, person, side, _ = np.indices((channels, people, 2, 8)).reshape(4, -1)
    level, effect = random.normal(size=(2, channels, people))[:, channel, person]
    values = random.normal(level + spread * effect * (side - 0.5))
    sides = np.array(["left", "right"])[side]
    return pd.DataFrame({"channel": channel, "participant": person, "side": sides, "estimate": values})


def cloud(shape, seed, n=45):
    """One cloud of a named shape, or, as in "two at 4", normal clusters so many standard deviations apart."""
    random = np.random.default_rng(1000 + seed)
    points = random.normal(size=(n, 60 if shape == "wide" else 3))
    if " at " in shape:
        count, _, gap = shape.split()
        return points + np.eye(3)[np.arange(n) % {"two": 2, "three": 3}[count]] * int(gap) / np.sqrt(2)
    return {
        "correlated": points + 2 * random.normal(size=(n, 1)),
        "uniform": random.uniform(size=(n, 3)),
        "skewed": np.exp(points * 0.6),
        "heavy": random.standard_t(4, (n, 3)),
    }.get(shape, points)
