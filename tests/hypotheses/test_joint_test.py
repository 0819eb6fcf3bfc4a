"""The multiverse's summary, and verdicts, for each kind of hypothesis."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kr.steps.hypothesis_tests.joint_test import joint_test
from tests.support import analysis

STUDY = """\
study: kinds
tables: {data: data.csv}
factors: {group: {varies: between, levels: [control, patient]}, side: {varies: within}}
hypotheses:
  lower: {factor: group, levels: [control, patient], expect: negative}
  hand: {factor: side, levels: [left, right], expect: negative}
  ageing: {against: age, expect: positive}
  above: {expect: positive}
"""
LEFT = {"where": {"side": "left"}}


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {"participant": range(30), "group": ["control", "patient"] * 15, "iq": random.normal(size=30)}
    )
    people["age"] = people.iq + random.normal(0, 0.5, 30)
    table = people.merge(pd.DataFrame({"side": ["left", "right"]}), how="cross")
    table["estimate"] = random.normal(4 * (table.group == "patient") + 2 * (table.side == "right") + 2 * table.iq)
    table = table.assign(high=np.where(table.estimate > 2, "yes", "no"), standard_error=1.0)
    table.to_csv("data.csv", index=False)
    Path("study.yaml").write_text(STUDY)
    return table


def summarised(project, name, **step):
    step |= {"from": "study.data", "tests": [name], "correction": {"vary": ["holm", "fdr_bh"]}}
    run = project.run(analysis({"it": step}), "study.yaml")
    return run.verdicts[0]["verdict"], project.robustness()[0], project.results("it")


@pytest.mark.parametrize(
    ("name", "step", "term", "sign", "verdict"),
    [
        ("ageing", {"use": "correlation", "against": "age", "controlling": ["iq"]} | LEFT, None, 1, "inconclusive"),
        ("ageing", {"use": "linear_regression", "predictors": ["age", "group"]} | LEFT, "age", 1, "supported"),
        (
            "lower",
            {"use": "linear_regression", "predictors": ["iq", "group"]} | LEFT,
            "group[patient]",
            -1,
            "supported",
        ),
        (
            "lower",
            {"use": "two_sample_t", "factor": "group", "levels": ["patient", "control"]} | LEFT,
            None,
            -1,
            "supported",
        ),
        ("hand", {"use": "compare", "factor": "side"}, None, -1, "supported"),
        ("hand", {"use": "mixed_model", "predictors": ["side", "group"]}, "side[right]", -1, "supported"),
        ("above", {"use": "meta_analysis"} | LEFT, "pooled", 1, "supported"),
    ],
)
def test_the_joint_test_makes_the_steps_own_comparison(table, project, name, step, term, sign, verdict):
    found, summary, results = summarised(project, name, **step)
    row = results[results.term == term].iloc[0] if term else results.iloc[0]
    assert found == verdict and (summary["joint_p"] < 0.05) == (verdict == "supported")
    assert summary["mean_t"] == pytest.approx(sign * row.statistic, rel=1e-4)
    assert summary["ranges"][0]["median"] == pytest.approx(sign * row.estimate)


@pytest.mark.parametrize(
    "step",
    [
        {"use": "fisher_exact", "factor": "group", "value": "high"} | LEFT,
        {"use": "anova", "factors": ["group", "side"]},
    ],
)
def test_counts_and_marginal_means_keep_the_hypothesis_direction(table, project, step):
    verdict, summary, _ = summarised(project, "lower", **step)
    assert verdict == "supported" and summary["joint_p"] < 0.05
    assert summary["mean_t"] < 0 and summary["ranges"][0]["median"] < 0


def test_each_factor_of_an_interaction_is_judged_by_its_average_effect(table, project):
    step = {"use": "mixed_model", "from": "study.data", "predictors": ["side", "group", "side:group"], "tests": "all"}
    run = project.run(analysis({"it": step}), "study.yaml")
    means = table.groupby("group").estimate.mean()
    assert {row["hypothesis"]: row["verdict"] for row in run.verdicts} == {"lower": "supported", "hand": "supported"}
    (lower,) = (evidence for evidence in run.evidence if evidence.name == "lower")
    assert abs(lower.result.cells["estimate"]) == pytest.approx(means.patient - means.control)


def test_a_model_that_predicts_from_the_response_is_no_evidence_on_it(table, project):
    step = {"use": "linear_regression", "from": "study.data", "value": "iq", "predictors": ["estimate", "group"]}
    assert not project.run(analysis({"it": step | LEFT | {"tests": "all"}}), "study.yaml").verdicts


def test_the_joint_test_holds_its_rate_when_a_control_drives_both_columns():
    random, hits = np.random.default_rng(0), []
    for seed in range(150):
        control = random.normal(size=12)
        values = 3 * control + random.normal(size=12) + 0.3 * random.normal(size=(2, 12))
        hits.append(joint_test(values, 3 * control + random.normal(size=12), seed, [control[:, None]] * 2)[1] <= 0.05)
    assert 0.01 < np.mean(hits) < 0.1
