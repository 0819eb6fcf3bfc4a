"""A suggested sample is held to its promise by running kr's own tests on simulated experiments of that size."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kr.advice.pilot import Pilot
from kr.advice.sample_size import size_for, strictest_level
from kr.ontology.catalogue import catalogue
from kr.values.comparison import Comparison
from kr.values.design import Design, Factor
from tests.support import output

TWO = {"factor": "group", "levels": ["a", "b"]}
DESIGNS = {
    "one sample": ("one_sample_t", {}),
    "one-sided": ("one_sample_t", {"alternative": "greater"}),
    "family of 4": ("one_sample_t", {"correction": "fdr_bh", "family": ["experiment"]}),
    "paired": ("paired_t", {"factor": "side", "levels": ["a", "b"]}),
    "two groups": ("two_sample_t", TWO),
    "Welch, 1:3": ("two_sample_t", TWO),
    "correlation": ("correlation", {"against": "age"}),
    "regression": ("linear_regression", {"predictors": ["age", "weight"]}),
    "Wilcoxon": ("wilcoxon", {}),
    "Mann-Whitney": ("mann_whitney", TWO),
    "three groups": ("anova", {"factors": ["group"]}),
}


def experiments(design, effect, n, count, random):
    """The results of so many experiments, and the rows that have the effect, which is a true d, f or r."""
    method, given = DESIGNS[design]
    shape = {"experiment": count, "channel": 4 if "family" in given else 1, "participant": n}
    shape |= {"side": 2} if design == "paired" else {}
    index = dict(zip(shape, np.indices(tuple(shape.values())).reshape(len(shape), -1), strict=True))
    table = pd.DataFrame({k: np.array([f"{k}{i}" for i in range(shape[k])], object)[v] for k, v in index.items()})
    noise, size, person = random.normal(size=len(table)), effect * (index["channel"] == 0), index["participant"]
    factors = {"group": Factor("between")} if "group" in str(given) else {}
    if design == "paired":
        table["side"], factors = np.where(index["side"], "b", "a"), {"side": Factor("within")}
        table["estimate"] = noise / 2**0.5 + size * (1 - index["side"]) + person % 5
    elif design == "correlation":
        table["age"] = random.normal(size=len(table))
        table["estimate"] = effect * table.age + (1 - effect**2) ** 0.5 * noise
    elif design == "regression":
        table["age"], table["weight"] = random.normal(size=(2, len(table)))
        table["estimate"] = effect * table.age + table.weight + noise
    elif design == "three groups":
        table["group"], table["estimate"] = np.array(list("abc"))[person % 3], noise + size * 1.5**0.5 * (person % 3)
    elif design == "Welch, 1:3":
        # The small group spreads twice as widely. d is that of equal groups with the same t.
        first, error = person % 4 == 0, (4 / 0.25 + 1 / 0.75) ** 0.5
        table["group"], table["estimate"] = np.where(first, "a", "b"), noise * (1 + first) + first * size * error / 2
    elif factors:
        table["group"], table["estimate"] = np.where(person % 2, "b", "a"), noise + size * (1 - person % 2)
    else:
        table["estimate"] = noise + size
    given = {"correction": "none", "by": ["experiment", "channel"]} | given
    table = output(method, table, {"design": Design(factors=factors)}, **given)
    has_effect = table.channel == "channel0"
    return table, np.flatnonzero(has_effect & (table.term == "age") if design == "regression" else has_effect)


def pilot(design, table, row):
    method, given = DESIGNS[design]
    comparison = Comparison("estimate", looks=int("alternative" in given))
    family = {"correction": "fdr_bh", "family_size": 4} if "family" in given else {}
    return Pilot(table.iloc[row].dropna().to_dict(), comparison, catalogue().step(method), "test", 0.05, **family)


def reached(design, effect, n, count, random):
    table, rows = experiments(design, effect, n, count, random)
    return (table.p_adjusted[rows] <= 0.05).mean()


def promise(design, count, random):
    """The sample that an inconclusive pilot is told to take, and its power if the cautious effect is the true one."""
    table, rows = experiments(design, 0.3 if design in ("correlation", "three groups") else 0.6, 16, 100, random)
    p = table.p_adjusted
    row = min((row for row in rows if p[row] > 0.05), key=lambda row: p[row])
    figures = size_for(pilot(design, table, row), 0, 0.8, None, picked=False).figures
    return figures, reached(design, figures["effect_size"], figures["n"], count, random)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_suggested_sample_reaches_its_power_and_is_not_wasteful(design):
    _, power = promise(design, 300, np.random.default_rng(1))
    assert 0.74 < power < 0.9  # the standard error is 0.023


def test_the_cautious_effect_is_too_large_one_time_in_five():
    table, rows = experiments("one sample", 0.8, 10, 60, np.random.default_rng(2))
    bounds = [
        size_for(pilot("one sample", table, row), 1, 0.8, None, picked=False).figures["effect_size"] for row in rows
    ]
    highest_fifth = table["statistic"][rows] > stats.nct.isf(0.2, 9, 0.8 * 10**0.5)
    assert highest_fifth.any()
    assert list(np.array(bounds) > 0.8) == list(highest_fifth)


def test_an_effect_the_other_way_is_about_zero_until_a_smallest_one_is_named():
    table, _ = experiments("one sample", 0.7, 10, 1, np.random.default_rng(3))
    plain = size_for(pilot("one sample", table, 0), -1, 0.8, None, picked=False)
    assert "n" not in plain.figures
    assert "about zero" in plain.reason
    # With 9 degrees of freedom, chi-square's 20% point is 5.380. pwr.t.test(d = 0.5, power = 0.8) gives 33.4 for one sample.
    spread = table["standard_error"][0] * 10**0.5 * (9 / 5.380) ** 0.5
    assert size_for(pilot("one sample", table, 0), -1, 0.8, spread / 2, picked=False).figures["n"] == 34
    assert "equivalence_test" in size_for(pilot("one sample", table, 0), -1, 0.8, spread * 2, picked=False).advice


def test_no_sample_helps_a_test_that_looks_the_other_way():
    table, _ = experiments("one-sided", -0.5, 10, 1, np.random.default_rng(3))
    assert "alternative" in size_for(pilot("one-sided", table, 0), -1, 0.8, 0.5, picked=False).advice


def test_the_level_allows_for_the_correction():
    levels = [strictest_level(0.06, each, 3) for each in ("none", "holm", "fdr_by")]
    assert levels == pytest.approx([0.06, 0.02, 0.02 * 6 / 11])
