"""The simulated figures of docs/learning.md: `python -m benchmarks.learning_figures [PART ...]`."""

import sys

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.stats import norm
from sklearn.datasets import load_digits, make_swiss_roll

from tests.steps.learning_support import figure, fingerprints, named, people, trials, with_model
from tests.support import call, output


def manifolds():
    points, angle = make_swiss_roll(1500, random_state=1)
    roll = people(points, along=(angle * np.hypot(1, angle) + np.arcsinh(angle)) / 2, up=points[:, 1])
    for method in ("mle", "two_nn", "correlation", "local_pca"):
        print(method, round(output("intrinsic_dimension", roll, features=named(roll), method=method).estimate[0], 2))
    for method in ("isomap", "pca"):
        found = call("embed", roll, features=named(roll), method=method).outputs
        flat = found["embedding"]
        agreement = np.corrcoef(pdist(flat.filter(like="component")), pdist(flat[["along", "up"]]))[0, 1]
        print(f"{method}: r {agreement:.3f}, trustworthiness {figure(found['summary'], 'trustworthiness'):.3f}")


def pendulum():
    for seed in range(10):
        random = np.random.default_rng(seed)
        table = pd.DataFrame({"length": random.uniform(0.1, 3, 100), "mass": random.uniform(1, 5, 100)})
        period = 2 * np.pi * np.sqrt(table.length / 9.81) + random.normal(0, 0.01, 100)
        table = table.assign(participant=range(100), period=period)
        front = output("symbolic_regression", table, {"seed": seed}, value="period", predictors=["length", "mass"])
        print(front[front.selected].equation.item())


def _summaries(tables, **given):
    found = (output("classify", each, features=named(each), value="label", **given) for each in tables)
    return pd.DataFrame([each.iloc[0] for each in found])


def chance():
    for model in ("lda", "logistic", "svm", "random_forest", "network"):
        tables = [fingerprints(seed) for seed in range(30)]
        whole = _summaries(tables, model=model, permutations=0).estimate
        split = _summaries(tables[:5], model=model, permutations=0, unit_of_analysis="row").estimate
        print(f"{model}: {whole.mean():.3f} ± {whole.sem():.3f}; with participants split {split.mean():.3f}")


def calibration():
    cases = {
        "labels of participants": (fingerprints, 0.5),
        "labels of trials": (lambda seed: trials(seed, shift=0), 0.5),
        "one row a participant": (lambda seed: trials(seed, 40, 1, shift=0), 0.5),
        "a real effect": (trials, norm.cdf(1)),
    }
    for name, (make, truth) in cases.items():
        rows = _summaries(map(make, range(1000, 1200)), permutations=19 if truth == 0.5 else 0)
        covered = ((rows.ci_low <= truth) & (truth <= rows.ci_high)).mean()
        print(f"{name}: covered {covered:.3f}", f"p <= 0.05 in {(rows.p <= 0.05).mean():.3f}" if "p" in rows else "")


def _causes(random):
    """Three hidden causes drive 60 noisy features, and the label is the first one's sign."""
    causes = random.choice([-1, 1], (1200, 3)) + random.normal(0, 0.3, (1200, 3))
    return causes @ random.normal(0, 0.3, (3, 60)) + random.normal(size=(1200, 60)), (causes[:, 0] > 0) * 1


def _hidden(random):
    """As before, but the label lies in one feature that shares nothing with the others."""
    points, labels = _causes(random)[0], random.integers(2, size=1200)
    points[:, 0] = 3 * labels + random.normal(size=1200)
    return points, labels


def _digits(random):
    points, labels = load_digits(return_X_y=True)
    rows = random.permutation(len(labels))[:1200]
    return points[rows], labels[rows]


def pretraining():
    """600 rows to learn from, of which a few of each class have labels, and 600 others to score."""
    rows = []
    for make, few, seed in ((m, f, s) for m in (_causes, _hidden, _digits) for f in (5, 50) for s in range(10)):
        points, labels = make(np.random.default_rng(seed))
        table = people(points, label=labels)
        train, test = table[:600], table[600:]
        train = train.assign(label=train.label.where(train.groupby("label").cumcount() < few))
        given, models = {"features": named(table)}, {}
        for method in ("none", "denoising", "rbm"):
            found = call("autoencoder", train, {"seed": seed}, fine_tune="label", pretraining=method, **given)
            models[method] = found.outputs["classifier"]
        models["lda"] = call("classify", train, value="label", permutations=0, **given).outputs["model"]
        scored = {k: with_model("apply_model", test, {"model": v}, value="label", **given) for k, v in models.items()}
        rows.append(
            {"data": make.__name__, "labels": few} | {k: v.outputs["summary"].estimate[0] for k, v in scored.items()}
        )
    print(pd.DataFrame(rows).groupby(["data", "labels"]).agg(["mean", "sem"]).round(3).to_string())


if __name__ == "__main__":
    known = {each.__name__: each for each in (manifolds, pendulum, chance, calibration, pretraining)}
    for part in sys.argv[1:] or known:
        known[part]()
