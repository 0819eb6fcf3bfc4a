"""The design chooses each hypothesis's model, and a key of the path can be a factor."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kr import Project
from kr.errors import Refusal
from kr.terms import KR
from kr.values.design import Design
from tests.interpretation.checks import check_example
from tests.support import ROOT, analysis, output, report_text
from tests.validity.designs import BETWEEN, CHANGE, WITHIN, chosen_steps

FACTORS = {
    "arm": BETWEEN | {"levels": ["control", "training"], "role": "manipulated"},
    "site": BETWEEN | {"levels": ["x", "y", "z"]},
    "session": WITHIN | {"levels": ["pre", "post"], "baseline": "pre"},
    "side": {"levels": ["left", "right"]},
}
STUDY = {
    "study": "s",
    "recordings": "{participant}/{session}.snirf",
    "factors": FACTORS,
    "conditions": {side: {"factors": {"side": side}} for side in ("left", "right")},
    "contrasts": {"change": {"session": {"post": 1, "pre": -1}}},
    "variables": {"rating": {"scale": "ordinal"}},
}
CELL = {"session": "post", "condition": "left"}
AGE = {"factors": FACTORS | {"age": {"role": "nuisance", "scale": "ratio"}}}
LEFT_CHANGE = CHANGE | {"side": "left"}


def steps_for(hypothesis, **keys):
    return chosen_steps(STUDY | keys | {"hypotheses": {"h": {"expect": "different"} | hypothesis}})[0]


@pytest.mark.parametrize(
    ("hypothesis", "keys", "steps", "predictors"),
    [
        ({"where": CELL}, AGE, "average one_sample_t", None),
        ({"where": CELL | {"region": "r"}}, {}, "region_average average one_sample_t", None),
        ({"where": CELL | {"area": "a", "hemisphere": "left"}}, {}, "area_average average one_sample_t", None),
        ({"where": CELL | {"area": "a"}, "factor": "hemisphere", "levels": ["left", "right"]}, {},
         "area_average average paired_t", None),
        ({"where": {"side": "left"}, "factor": "session"}, AGE, "average paired_t", None),
        ({"where": {"session": "pre"}, "factor": "condition", "levels": ["left", "right"]}, {}, "average paired_t", None),
        ({"where": CELL, "factor": "arm"}, {}, "average two_sample_t", None),
        ({"where": CELL, "factor": "site"}, {}, "average anova", None),
        ({"where": CELL, "factor": "arm"}, AGE, "average linear_regression", "arm age"),
        ({"where": CELL, "factor": "arm", "adjust_for": []}, AGE, "average two_sample_t", None),
        ({"where": LEFT_CHANGE, "factor": "arm"}, {}, "average contrast two_sample_t", None),
        ({"where": LEFT_CHANGE, "factor": "arm"}, {"randomised": True}, "average contrast linear_regression", "arm baseline_estimate"),
        ({"where": CELL, "against": "age"}, AGE, "average linear_regression", "age arm site"),
        ({"where": CELL, "against": "score", "adjust_for": []}, {}, "average correlation", None),
        ({"where": CELL | {"term": "arm:site"}}, {}, "average linear_regression", "arm site arm:site"),
        ({"where": {"side": "left", "term": "session:arm"}}, {}, "average mixed_model", "session arm session:arm"),
        ({"where": {"session": "pre"}, "factor": "arm"}, {}, "average mixed_model", "arm side arm:side"),
        ({"where": LEFT_CHANGE | {"participant": "p1"}}, {}, "average contrast individual_t", None),
        ({"value": "rating", "factor": "session"}, {}, "average wilcoxon", None),
    ],
)  # fmt: skip
def test_the_factors_choose_the_model(hypothesis, keys, steps, predictors):
    chosen = steps_for(hypothesis, **keys)
    assert [step.type.name for step in chosen] == steps.split()
    assert chosen[-1].parameters.get("predictors") == (predictors and predictors.split())
    assert all(step.because and "{" not in step.because for step in chosen)


@pytest.mark.parametrize(
    ("hypothesis", "keys", "message"),
    [
        ({"where": {"side": "left"}}, {}, "several levels of session.*Name one"),
        ({"where": CELL, "factor": "sex"}, {}, "whether sex changes within a participant"),
        ({"where": CELL, "factor": "arm"}, {"factors": FACTORS | {"age": {"role": "nuisance"}}}, "scale: ratio"),
        ({"where": CELL | {"run": "1"}}, {}, "averaged over run, unless it is a factor"),
        ({"where": {"participant": "p1", "session": "pre"}, "factor": "side"}, {}, "For one participant"),
        ({"where": {"contrast": "chnage"}}, {}, "change"),
    ],
)
def test_what_the_description_leaves_open_is_refused(hypothesis, keys, message):
    with pytest.raises(Refusal, match=message):
        steps_for(hypothesis, **keys)


def test_a_score_is_contrasted_only_along_what_changes_it():
    cells = pd.MultiIndex.from_product([["p1", "p2"], ["pre", "post"], ["l", "r"]])
    table = cells.to_frame(index=False, name=["participant", "session", "region"]).astype(object)
    table = table.assign(estimate=[1.0, 3, 2, 9, 0, 1, 5, 5], score=[10, 10, 14, 14, 7, 7, np.nan, np.nan])
    contrasts = {"c": {"session": {"post": 1, "pre": -1}, "region": {"r": 1, "l": -1}}}
    given = {"by": ["participant", "session", "region"], "carry": ["score", "age"], "baseline": {"session": "pre"}}
    facts = {"contrasts": contrasts, "design": Design()}
    result = output("contrast", table.assign(age=[30.0] * 4 + [40] * 4), facts, **given)
    expected = [[5, 4, 30, 2], [-1, np.nan, 40, 1]]
    np.testing.assert_array_equal(result[["estimate", "score", "age", "baseline_estimate"]], expected)


def test_a_wider_family_is_never_smaller_than_the_steps_own():
    table = pd.DataFrame({"participant": np.arange(40) % 10, "channel": np.arange(40) // 10})
    table["estimate"] = np.random.default_rng(0).normal(2, 1, 40)
    for size, factor in ((2, 4), (6, 6)):
        tests = output("one_sample_t", table, by=["channel"], correction="bonferroni", family_size=size)
        np.testing.assert_allclose(tests.p_adjusted, factor * tests.p)
    with pytest.raises(Refusal, match="bonferroni"):
        output("one_sample_t", table, by=["channel"], family_size=6)


def write_scores(**hypotheses):
    """A study of one table: 20 people's scores before and after."""
    scores = np.random.default_rng(0).normal([0, 1], size=(20, 2))
    table = {"participant": [f"p{n // 2}" for n in range(40)], "session": ["pre", "post"] * 20, "score": scores.ravel()}
    pd.DataFrame(table).to_csv("scores.csv", index=False)
    stated = {name: {"value": "score", "expect": "positive"} | keys for name, keys in hypotheses.items()}
    study = {"study": "s", "tables": {"scores": "scores.csv"}, "factors": {"session": FACTORS["session"]}}
    Path("study.yaml").write_text(json.dumps(study | {"contrasts": STUDY["contrasts"], "hypotheses": stated}))
    return scores


def test_chosen_steps_are_registered_printed_and_chosen_anew_after_an_edit(project):
    rise = {"factor": "session", "levels": ["post", "pre"]}
    scores = write_scores(rise=rise, change={"where": CHANGE})
    Path("scores.csv").rename("later.csv")
    project.register("hypotheses", "study.yaml")
    Path("later.csv").rename("scores.csv")
    run = project.run("hypotheses", "study.yaml")
    assert run.registered
    for name in ("rise", "change"):
        assert run.results(name).p_adjusted[0] == pytest.approx(2 * stats.ttest_rel(*scores.T).pvalue)
    printed = project.analysis()
    assert "use: paired_t" in printed
    assert "their own control" in printed
    Path("mine.yaml").write_text(printed)
    assert project.run("mine.yaml", "study.yaml").registered

    project.run("hypotheses", "study.yaml")
    write_scores(rise={"where": {"session": "post"}})
    project.add("study.yaml")
    project.run_outdated()
    assert "rise: {use: one_sample_t" in project.analysis()


def test_a_hypothesis_that_is_added_after_registering_spoils_only_itself(project):
    rise, change = {"factor": "session", "levels": ["post", "pre"]}, {"where": CHANGE}

    def standings(**hypotheses):
        write_scores(**hypotheses)
        run = project.run("hypotheses", "study.yaml")
        evidence = run.graph.instances(KR.Evidence)
        confirmed = [node for node in evidence if run.graph.one(node, KR.standing) == KR.Confirmatory]
        return {run.graph.need(node, KR.hypothesis).leaf for node in confirmed}, len(run.departures)

    write_scores(rise=rise, level={"where": {"session": "post"}})
    project.register("hypotheses", "study.yaml")
    assert standings(change=change, rise=rise, level={"where": {"session": "post"}}) == ({"rise", "level"}, 1)
    assert not standings(rise=rise)[0]  # a smaller family is a milder correction


def test_a_test_takes_two_declared_levels_from_the_study(project):
    scores = write_scores()
    step = {"use": "paired_t", "from": "study.scores", "value": "score", "factor": "session"}
    tests = project.run(analysis({"test": step}), "study.yaml").results("test")
    assert tests.estimate[0] == pytest.approx(np.diff(scores).mean())
    with pytest.raises(Refusal, match="needs `levels`"):
        project.run(analysis({"test": step | {"factor": "participant"}}), "study.yaml")


def run_example(name, folder):
    folder = shutil.copytree(ROOT / "examples" / name, folder / name, ignore=shutil.ignore_patterns("data"))
    runpy.run_path(str(folder / "simulate.py"))
    project = Project(folder / "store")
    run = project.run("hypotheses", folder / "study.yaml", jobs=1)
    check_example(run)
    return project, folder / "study.yaml", run, {row["hypothesis"]: row["verdict"] for row in run.verdicts}


def covers(run, step, term, truth):
    (row,) = run.results(f"{step}.effects").query("term == @term").itertuples()
    return row.ci_low < truth < row.ci_high


def test_the_trial_example_finds_its_truth(tmp_path):
    project, study, run, verdicts = run_example("pre-post-trial", tmp_path)
    assert verdicts == {"training": "supported", "spread": "inconclusive", "gains": "supported"}
    assert covers(run, "training", "arm", 0.5)
    assert covers(run, "gains", "score", 1 / 20)
    assert "were randomised" in run.report().read_text()
    people = run.results("people").query("region == 'right' and chromophore == 'hbo'")
    drawn = [line.get_ydata() for line in run.figure("spread.interaction").matplotlib().axes[0].lines]
    np.testing.assert_allclose(drawn, people.pivot_table("estimate", "arm", "session")[["pre", "post"]])
    labels = [label.get_text() for label in run.figure("people").matplotlib().axes[0].get_yticklabels()]
    assert all(label.endswith(("control", "training")) for label in labels)
    activation = project.run("activation", study, jobs=1)
    assert activation.results("group").session.unique().tolist() == ["pre", "post"]
    assert "kr run hypotheses" in activation.explain("group")
    assert any("kr run hypotheses" in warning for warning in activation.warnings)

    where = "{participant: p02, region: left, contrast: change, chromophore: hbt}"
    study.write_text(f"{study.read_text()}  patient: {{where: {where}, expect: different}}\n")
    run = project.run("hypotheses", study, jobs=1)
    sessions = run.results("people").query("participant == 'p02' and region == 'left' and chromophore == 'hbt'")
    t = (sessions.estimate * np.where(sessions.session == "post", 1, -1)).sum() / np.hypot(*sessions.standard_error)
    assert run.results("patient").statistic[0] == pytest.approx(t)
    assert "cortical HbT seldom" in report_text(run) and run.figure("patient").svg()


def test_the_clinical_example_finds_its_truth(tmp_path):
    _, _, run, verdicts = run_example("clinical-groups", tmp_path)
    assert verdicts == {"effort": "supported", "deficit": "supported", "temporal": "inconclusive"}
    assert covers(run, "deficit", "group", -0.5)
    assert covers(run, "temporal", "age", -0.02)
    temporal = run.results("people").query("region == 'temporal' and chromophore == 'hbo'")
    means = temporal.groupby(["group", "participant"]).estimate.mean()
    assert stats.ttest_ind(means["patient"], means["control"]).pvalue < 0.05  # what age alone makes it seem
    assert "adjusted for age and sex" in run.report().read_text()
    assert "18 control and 14 patient" in run.methods()
