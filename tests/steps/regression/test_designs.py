"""What marginal means, covariates, reliability and a binary outcome refuse, and how a run reports them."""

from pathlib import Path

import numpy as np
import pytest

from kr import Project, Refusal
from kr.values.comparison import COMPARISON, Held
from tests.steps.regression.robust_from_r import tables
from tests.support import call

TABLES = tables()
MIXED = {"predictors": ["load", "group", "dose"], "slopes": []}


@pytest.mark.parametrize(
    ("step", "table", "given", "message"),
    [
        ("mixed_model", "trials", MIXED | {"means": "dose"}, "dose is a number here"),
        ("mixed_model", "trials", MIXED | {"means": "participant"}, "factor among the predictors"),
        ("anova", "people", {"factors": "group", "covariates": "group"}, "cannot be a covariate too"),
        ("anova", "cells", {"factors": "load", "value": "age", "covariates": "y"}, "changes within a participant"),
        ("reliability", "people", {"factor": "group"}, "No participant is measured at more than one group"),
    ],
)
def test_a_question_that_the_table_cannot_answer_is_refused(step, table, given, message):
    with pytest.raises(Refusal, match=message):
        call(step, TABLES[table], **{"value": "y"} | given)


def test_a_covariate_that_follows_from_the_factor_leaves_no_test():
    table = TABLES["people"].assign(dose=lambda rows: 0.1 + 0.2 * (rows.group == "patient"))
    tests = call("anova", table, value="y", factors="group", covariates="dose").outputs["tests"]
    assert tests.p.isna().all() and tests.not_estimable.str.contains("follows from the factors").all()


@pytest.mark.parametrize(("step", "key"), [("linear_regression", "predictors"), ("anova", "factors")])
def test_a_group_of_one_has_no_variance_of_its_own(step, key):
    table = TABLES["people"].dropna().assign(kind=lambda rows: np.where(np.arange(len(rows)), rows.group, "lone"))
    given = {key: "kind", "equal_variance": False} | ({"covariates": "age"} if step == "anova" else {})
    pairs = call(step, table, value="y", **given).outputs["pairwise" if step == "anova" else "effects"]
    assert pairs.p.isna().tolist() == pairs.compared.str.contains("lone").tolist()


def test_a_simple_effect_says_where_it_holds():
    outputs = call("mixed_model", TABLES["trials"], value="y", means=["group", "load"], **MIXED).outputs
    row = outputs["contrasts"].set_index("compared").loc["patient - control at load b"]
    assert row[COMPARISON].held == (Held("load", "b"),) and row[COMPARISON].adjusted_for == ("dose",)


def test_a_binary_outcome_is_refused_unless_that_is_waived():
    TABLES["trials"].assign(correct=(TABLES["trials"].y > 0) * 1).to_csv("trials.csv", index=False)
    Path("study.yaml").write_text("study: answers\ntables: {trials: trials.csv}\n")
    step = {"use": "mixed_model", "from": "study.trials", "value": "correct", "means": ["group"]} | MIXED
    project = Project("store")
    with pytest.raises(Refusal, match=r"only two values.*waive: \{binary_outcome"):
        project.run({"analysis": "refused", "steps": {"model": step}}, "study.yaml")
    step["waive"] = {"binary_outcome": "The shares are near one half."}
    run = project.run({"analysis": "waived", "steps": {"model": step}}, "study.yaml")
    assert run.results("model.means").group.tolist() == ["control", "patient"]
