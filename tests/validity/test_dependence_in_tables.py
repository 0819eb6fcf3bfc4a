"""The steps that give a p for a dependence among columns. Each person's values are real noise, which is heavy-tailed."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.support import output
from tests.validity.networks import share
from tests.validity.noise import recordings

STUDIES, PEOPLE = 200, 30
GRAPH = {"causal_graph": [["c", "a"], ["c", "b"], ["a", "b"]]}


@cache
def changes():
    """Changes of HbO over 10 s, as a response would be measured, each in the standard deviations of its channel."""
    pooled = []
    for recording in recordings():
        steps = np.diff(recording.data[:, 0, 20 : -20 : round(10 * recording.sampling_rate)])
        pooled.append((steps / steps.std(axis=1, keepdims=True)).ravel())
    return np.concatenate(pooled)


def studies(count, effect, confounded=False, only_in=None):
    """`b` follows `a` by `effect`. If `confounded`, both follow `c`."""
    a, b, c, d = np.random.default_rng(0).choice(changes(), (4, count * PEOPLE))
    group = np.resize(["x", "y"], len(a))
    a = a + confounded * c
    b = b + confounded * c + effect * a * (only_in is None or group == only_in)
    keys = {"study": np.arange(count).repeat(PEOPLE), "participant": np.arange(len(a)), "group": group}
    return pd.DataFrame(keys | {"a": a, "b": b, "c": c, "d": d})


COLUMNS = ["a", "b", "c", "d"]
CASES = {
    "graphical_model": ({"features": COLUMNS}, {"confounded": True}, "term == 'a' and term_2 == 'b' or term_2 == 'd'"),
    "differential_association": (
        {"features": COLUMNS, "factor": "group", "levels": ["x", "y"]},
        {"only_in": "x"},
        "p == p",
    ),
    "canonical_correlation": ({"features": ["a", "c"], "second_features": ["b", "d"]}, {}, "term == 'component_1'"),
    "causal_effect": ({"treatment": "a", "value": "b"}, {"confounded": True}, "p == p"),
}


@pytest.mark.parametrize("step", CASES)
def test_false_findings_and_power(step):
    given, truth, nulls = CASES[step]
    null = output(step, studies(STUDIES, 0.0, **truth), GRAPH, by=["study"], **given)
    assert share([null.query(nulls).p], f"{step}, no dependence") <= 0.075
    found = output(step, studies(20, 2.0, **truth), GRAPH, by=["study"], **given)
    assert share([found.groupby("study").p.first()], f"{step}, a slope of 2") >= 0.8
