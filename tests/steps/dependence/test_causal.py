from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import integrate, stats

from kr import Refusal
from kr.steps.dependence.causal import adjustment_set
from tests.support import analysis, output

EELWORMS = [edge.split(">") for edge in "Z0>X Z0>Z1 Z0>B Z1>Z2 X>Z2 Z2>Z3 B>Z3 X>Y Z2>Y Z3>Y".split()]  # noqa: SIM905


def eelworms(rows):
    """Every edge weighs 0.8, so X's total effect on Y is 0.8 + 0.8² + 0.8³."""
    random, columns = np.random.default_rng(0), {}
    for name in ("Z0", "X", "Z1", "B", "Z2", "Z3", "Y"):
        columns[name] = random.normal(size=rows) + 0.8 * sum(
            columns[cause] for cause, effect in EELWORMS if effect == name
        )
    return pd.DataFrame(columns).assign(participant=range(rows))


def test_which_sets_close_cochrans_back_doors():
    for valid in (["Z0"], ["Z1", "B"]):
        assert adjustment_set(EELWORMS, "X", "Y", [], valid) == valid
    for invalid, message in [(["Z1"], "leaves a back-door path"), (["Z0", "Z2"], "Z2 cannot be adjusted for")]:
        with pytest.raises(Refusal, match=message):
            adjustment_set(EELWORMS, "X", "Y", [], invalid)
    with pytest.raises(Refusal, match="Not measured: B, Z0"):
        adjustment_set(EELWORMS, "X", "Y", ["X", "Y", "Z1", "Z2", "Z3"], None)


@pytest.fixture
def study():
    """Z0 is not measured, and B is a covariate."""
    table = eelworms(1500)
    table.drop(columns=["Z0", "B"]).to_csv("plots.csv", index=False)
    table[["participant", "B"]].to_csv("birds.csv", index=False)
    Path("study.yaml").write_text(
        f"study: s\ntables: {{plots: plots.csv}}\ncovariates: birds.csv\ncausal_graph: {EELWORMS}"
    )
    return "study.yaml"


def test_the_total_effect_is_recovered_without_z0(study, project):
    project.run(
        analysis({"it": {"use": "causal_effect", "from": "study.plots", "treatment": "X", "value": "Y"}}), study
    )
    row = project.results("it").iloc[0]
    assert (row.term, row.inference_level) == ("effect", "intervention")
    assert row.ci_low < 0.8 + 0.8**2 + 0.8**3 < row.ci_high < row.ci_low + 0.25
    assert project.query('SELECT ?set { ?n a kr:Note ; kr:name "adjusted_for" ; rdf:value ?set }').set.item() == "B, Z1"


def test_a_regression_is_warned_of_mediators_and_colliders_only(study, project):
    models = {"mediated": ("Y", ["X", "Z2"]), "collided": ("Z2", ["X", "Y"]), "sound": ("Y", ["X", "Z1", "B"])}
    steps = {
        name: {"use": "linear_regression", "from": "study.plots", "value": y, "predictors": x}
        for name, (y, x) in models.items()
    }
    warnings = project.run(analysis(steps), study).warnings
    said = {(each.partition(":")[0], word) for each in warnings for word in ("mediator", "collider") if word in each}
    assert said == {("mediated", "mediator"), ("collided", "collider")}


def test_the_graphical_model_of_a_chain_has_its_links_and_the_p_of_a_regression():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)).cumsum(axis=1), columns=list("abcd"))
    edges = output("graphical_model", table.assign(participant=range(300)), features=list("abcd"))
    assert (edges.term + edges.term_2)[edges.edge].tolist() == ["ab", "bc", "cd"]
    np.testing.assert_allclose(edges.p[:3], sm.OLS(table.a, sm.add_constant(table[list("bcd")])).fit().pvalues[1:])


def test_only_the_pair_that_differs_between_groups_is_found():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd")).assign(
        participant=range(200), g=[*"xy"] * 100
    )
    table["b"] += table.a * (table.g == "x")
    table["d"] += table.c
    edges = output("differential_association", table, features=list("abcd"), factor="g", levels=["x", "y"])
    assert (edges.term + edges.term_2)[(edges.p_adjusted < 0.05) | (edges.bayes_factor > 10)].tolist() == ["ab"]
    gap = np.subtract(*(np.arctanh(rows.c.corr(rows.d)) for _, rows in table.groupby("g")))
    likelihood = stats.norm(gap, np.sqrt(2 / 97)).pdf
    averaged = integrate.quad(lambda each: likelihood(each) * stats.norm.pdf(each, scale=0.5), -3, 3)[0]
    assert edges.bayes_factor.iloc[-1] == pytest.approx(averaged / likelihood(0))
