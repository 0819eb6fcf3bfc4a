"""Many simulated experiments in one table, and every test with the data that it takes."""

import numpy as np
import pandas as pd

from kr.ontology.catalogue import catalogue
from kr.planning.decisions import decision_table
from tests.support import call

TWO, ALL = {"factor": "level", "levels": ["a", "b"]}, {"factor": "level"}
COIN = {"value": "coin"}
# The step, the groups' sizes, whether the levels are paired, and its parameters.
TESTS = {
    "z_test": ("z_test", [15], False, {"sigma": 1}),
    "one_sample_t": ("one_sample_t", [15], False, {}),
    "paired_t": ("paired_t", [15, 15], True, TWO),
    "two_sample_t": ("two_sample_t", [12, 20], False, TWO),
    "equivalence_test": ("equivalence_test", [20], False, {"bounds": [0, 3]}),
    "wilcoxon": ("wilcoxon", [20, 20], True, TWO),
    "mann_whitney": ("mann_whitney", [12, 20], False, TWO),
    "kruskal_wallis": ("kruskal_wallis", [12, 15, 18], False, ALL),
    "friedman": ("friedman", [20, 20, 20], True, ALL),
    "anova, between": ("anova", [12, 15, 18], False, {"factors": "level"}),
    "anova, within": ("anova", [15, 15, 15], True, {"factors": "level"}),
    "kolmogorov_smirnov": ("kolmogorov_smirnov", [19, 24], False, TWO),
    "shapiro_wilk": ("shapiro_wilk", [15], False, {}),
    "pearson": ("correlation", [15], False, {"against": "other"}),
    "spearman": ("correlation", [15], False, {"against": "other", "method": "spearman"}),
    "permutation, signs": ("permutation_test", [15], False, {"permutations": 499}),
    "permutation, groups": ("permutation_test", [12, 20], False, TWO | {"permutations": 499}),
    "bootstrap_test": ("bootstrap_test", [20, 30], False, TWO | {"resamples": 499}),
    "chi_square": ("chi_square", [20, 25, 30], False, ALL | COIN),
    "compare": ("compare", [12, 20], False, TWO),
}
# Their statistics take few values, so their rates lie below alpha.
DISCRETE = {
    "kendall": ("correlation", [15], False, {"against": "other", "method": "kendall"}),
    "fisher_exact": ("fisher_exact", [15, 20], False, TWO | COIN),
    "mcnemar": ("mcnemar", [40, 40], True, TWO | COIN),
    "beta_binomial": ("beta_binomial", [40], False, COIN),
}
SHAPES = {
    "normal": lambda random, size: random.normal(size=size),
    "exponential": lambda random, size: random.exponential(size=size) - 1,
    "lognormal": lambda random, size: (random.lognormal(size=size) - np.exp(0.5)) / np.sqrt(np.e**2 - np.e),
}


def experiments(count, sizes, paired=False, spreads=1, shape="normal", seed=0):
    """`count` channels, each an experiment in which every level has the mean 0. `shape` is in SHAPES, or like those."""
    random, rows = np.random.default_rng(seed), sum(sizes)
    people = np.concatenate([np.arange(size) for size in sizes]) if paired else np.arange(rows)
    values = SHAPES.get(shape, shape)(random, (count, rows)) * np.repeat(np.broadcast_to(spreads, len(sizes)), sizes)
    columns = {
        "channel": np.arange(count).repeat(rows),
        "participant": np.tile(people, count),
        "level": np.tile(np.repeat([*"abc"][: len(sizes)], sizes), count),
        "estimate": values.ravel(),
        "other": random.normal(size=count * rows),
        "coin": random.integers(2, size=count * rows).astype(float),
    }
    return pd.DataFrame(columns)


def outcome(step, table, **given):
    return call(step, table, {"decisions": decision_table(catalogue())}, **{"by": "channel"} | given)


def results(step, table, **given):
    return outcome(step, table, **given).outputs["tests"]


def null_rate(name, count):
    step, sizes, paired, given = (TESTS | DISCRETE)[name]
    return (results(step, experiments(count, sizes, paired), **given).p <= 0.05).mean()


def family_rate(correction, families):
    """How often a family of ten correlated null tests has a discovery."""
    table = experiments(10 * families, [12]).assign(task=lambda each: each.channel // 10)
    table["estimate"] += 0.5 * np.random.default_rng(1).normal(size=(families, 12))[table.task, table.participant]
    step, given = ("permutation_test", {"permutations": 199}) if correction == "max_t" else ("one_sample_t", {})
    tests = results(step, table, by=["task", "channel"], family="task", correction=correction, **given)
    return (tests.groupby("task").p_adjusted.min() <= 0.05).mean()
