"""What the tests of learning steps share."""

import numpy as np
import pandas as pd

from kr.engine.calling import call_function, complete
from kr.ontology.catalogue import catalogue
from kr.ontology.checking import check_fields, with_defaults
from kr.values.design import Design


def people(points, **columns):
    table = pd.DataFrame(points).add_prefix("x")
    return table.assign(participant=[f"p{n}" for n in range(len(table))], **columns)


def named(table):
    return [name for name in table if name.startswith("x")]


def figure(table, term):
    return table.set_index("term").estimate[term]


def trials(seed=0, participants=10, each=20, width=4, shift=2.0, classes="ab", prefix="p"):
    """Classes differ by `shift` on x0, so the best accuracy for two is Φ(shift / 2)."""
    codes = np.arange(participants * each) % len(classes)
    points = np.random.default_rng(seed).normal(size=(len(codes), width)) + shift * np.outer(codes, np.eye(width)[0])
    table = people(points, label=np.array(list(classes))[codes])
    return table.assign(participant=np.repeat([f"{prefix}{n}" for n in range(participants)], each))


def fingerprints(seed):
    """Each participant's rows are nearly identical, and the label says nothing of them."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(20, 10)).repeat(8, axis=0) + random.normal(0, 0.01, (160, 10))
    table = people(points, label=np.repeat(["a", "b"], 80), row=np.arange(160))
    return table.assign(participant=np.arange(20).repeat(8))


def with_model(name, table, inputs, **given):
    """Call a step that has further inputs."""
    step = catalogue().step(name)
    arguments = with_defaults(step, check_fields(step, dict.fromkeys(inputs, "given") | given, ()), ())
    arguments |= inputs | {"table": table, "by": arguments["by"] or [], "design": Design(), "seed": 0}
    return complete(step, arguments, call_function(step, arguments))
