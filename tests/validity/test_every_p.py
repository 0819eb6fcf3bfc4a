"""Every step that gives a p holds its level where there is nothing to find, and finds what is there."""

import re
from importlib import import_module
from inspect import getsource
from pathlib import Path

import numpy as np
import pytest

from kr.ontology.catalogue import catalogue
from kr.terms import KR
from tests.steps.null_tables import DISCRETE, family_rate
from tests.validity.estimates import SCENARIOS, real, with_effect

# Experiments for the steps that fit one at a time, or whose rates lie far below the level; the others get 1,500.
COUNTS = dict.fromkeys(DISCRETE, 300) | {"mixed_model": 150, "logistic_regression": 300, "meta_analysis": 400}
# Their null hypotheses do not hold for real estimates, which are not normal, or do not concern them.
NOT_ON_ESTIMATES = {"shapiro_wilk", "chi_square", "fisher_exact", "mcnemar", "beta_binomial", "logistic_regression"}


def rate(p):
    assert not np.isnan(p).any()
    return (p <= 0.05).mean()


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_test_holds_its_level(name):
    scenario = SCENARIOS[name]
    least, most = (0.005, 0.075) if name in COUNTS else (0.028, 0.068)
    assert least < rate(scenario.p(scenario.table(COUNTS.get(name, 1500)))) < most


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name not in NOT_ON_ESTIMATES])
def test_each_test_holds_its_level_on_estimates_from_real_noise(name):
    scenario = SCENARIOS[name]
    assert rate(scenario.p(scenario.table(min(COUNTS.get(name, 600), 600), real))) <= 0.075


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_test_finds_a_large_effect(name):
    scenario = SCENARIOS[name]
    table = with_effect(scenario.table(30, real))
    if name == "shapiro_wilk":
        table["estimate"] = np.exp(table.other)
    if name == "reliability":
        table["estimate"] += table.participant % 5
    assert rate(scenario.p(table)) >= 0.7


@pytest.mark.parametrize("correction", ["bonferroni", "holm", "fdr_bh", "fdr_by", "max_t"])
def test_each_correction_holds_its_level(correction):
    assert (0.003 if correction == "fdr_by" else 0.02) < family_rate(correction, 500) < 0.075


def gives_a_p(step):
    """An inference or a clustering does by its kind. Any other does if its module names that column."""
    if {KR.Inference, KR.Clustering} & set(step.lineage):
        return True
    module = (step.graph.one(step.node, KR.implementedBy) or "").partition(":")[0]
    return bool(module and re.search(r'"p"|\bp=|t_statistics\(|effect_table\(', getsource(import_module(module))))


def test_no_step_that_gives_a_p_lacks_a_scenario():
    suite = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("*.py") if path != Path(__file__))
    covered = {scenario.step for scenario in SCENARIOS.values()} | set(re.findall(r'"(\w+)"', suite))
    with_p = {name for name, step in catalogue().steps.items() if gives_a_p(step)}
    assert {"glm", "granger", "k_means"} <= with_p
    assert with_p - covered <= {"apply_model"}  # which only shares a module with a step that gives one
