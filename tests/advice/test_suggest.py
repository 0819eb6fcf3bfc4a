import json
import runpy
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import toeplitz
from sklearn.metrics import roc_auc_score

from kr import Project
from kr.advice.efficiency import Efficiency, improve, longest_run, rests
from kr.advice.proposal import propose
from kr.advice.recovery import placements, with_response
from kr.advice.suggestion import Suggestion
from kr.errors import Refusal
from kr.simulation.physiology import Scenario, simulate
from kr.steps.first_level.hrf import response
from kr.steps.signal.drift import polynomials
from kr.syntax.yaml import read_yaml
from kr.values.recording import Event
from tests.support import FIRST_LEVEL, ROOT, analysis, haemoglobin, kr, labelled, simulate_study

GROUP = FIRST_LEVEL | {
    "regions": {"use": "region_average"},
    "people": {"use": "average"},
    "group": {"use": "one_sample_t", "tests": "all"},
}
HYPOTHESES = """\
  wrong: {where: {region: right_motor, condition: left, chromophore: hbo}, expect: negative, rivals: [caffeine]}
  null_one: {where: {region: left_motor, condition: left, chromophore: hbo}, expect: different}
exclude: [{where: {participant: p6, session: b}, reason: Sneezed}]
causal_graph"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suggest")
    study = simulate_study(folder / "data")
    study.write_text(study.read_text().replace("causal_graph", HYPOTHESES))
    Project(folder / ".kr").run(analysis(GROUP, folder=folder), study)
    return folder


@pytest.fixture(scope="module")
def proposal(home):
    return Project(home / ".kr").suggest(smallest_effect={"null_one": 0.02})


def test_each_verdict_gets_its_advice_and_its_result(home, proposal):
    by_name = {each.subject: each for each in proposal.suggestions}
    assert [by_name[n].kind for n in ("rise", "wrong", "null_one")] == ["confirmation", "confirmation", "sample_size"]
    assert by_name["wrong"].hypothesis["expect"] == "positive"
    assert by_name["null_one"].figures["level"] == 0.05 / 8
    assert by_name["group_left_motor_right_hbr"].hypothesis["expect"] == "negative"
    asked = f"ASK {{ <{by_name['rise'].rests_on}> kr:region/rdfs:label 'left_motor' ; kr:chromophore kr:HbO }}"
    assert Project(home / ".kr").query(asked)


def test_every_open_threat_gets_a_control_and_a_named_rival_comes_first(home, proposal):
    controls = [each for each in proposal.suggestions if each.kind == "control"]
    threats = Project(home / ".kr").query("SELECT ?t { ?s kr:hasOpenThreat ?t }").t
    assert sorted(each.rests_on for each in controls) == sorted(threats)
    assert controls[0].subject == "caffeine"


def test_the_draft_is_a_study_once_its_own_data_exist(home, proposal, tmp_path):
    project, draft = Project(tmp_path / ".kr"), proposal.write(tmp_path / "next.yaml")
    with pytest.raises(Refusal, match="overwrites no"):
        proposal.write(draft)
    project.register(home / "test.yaml", draft)
    with pytest.raises(Refusal, match="cycle-2"):
        project.add(draft, data=home / "data")
    shutil.copytree(home / "data", tmp_path / proposal.folder)
    run = project.run(home / "test.yaml", draft)
    assert {each["hypothesis"] for each in run.verdicts if each["verdict"] != "supported"} == {"null_one"}
    assert {each["standing"] for each in run.verdicts} == {"confirmatory"}
    assert not run.exclusions.get("recording")
    shutil.rmtree(tmp_path / proposal.folder)
    after = project.suggest()
    assert "rise" not in [each.subject for each in after.suggestions]
    assert "timing was not judged" in after.notes[0]
    keys = read_yaml(after.write(tmp_path / "third.yaml"), "study").data
    assert [keys[k] for k in ("study", "investigation", "participants")] == [
        "small-cycle-3",
        "small",
        "cycle-3/participants.tsv",
    ]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.text(min_size=1)
    | st.sampled_from(["null", "no", "1e3", "a\nexclude: x", "x\x85y", "\xa0", "a ", "“a”", "# é: {"])
)
def test_text_stays_text_in_the_draft(tmp_path_factory, text):
    text = unicodedata.normalize("NFC", text)  # as the reader of study files gives it
    declared = {"study": "s", "goal": text, "hypotheses": {"h": {"claim": text, "where": {"task": [text]}}}}
    advice = Suggestion("control", text, text, text, text, table=[{text: text}])
    path = propose("run", declared, [], [advice], []).write(tmp_path_factory.mktemp("draft") / "d.yaml")
    assert read_yaml(path, "study").data == declared | {"study": "s-cycle-2", "investigation": "s", "cycle": "2"}


def test_the_command_writes_a_draft_once(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("small-cycle-2.yaml").write_text("mine")
    done = kr("suggest", "--store", home / ".kr", "--format", "json", "--smallest-effect", "null_one=0.02")
    assert next(each for each in json.loads(done.stdout) if each["subject"] == "null_one")["figures"]["n"] > 6
    assert "left as it is" in done.stderr
    assert Path("small-cycle-2.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"power": 80}, "power"),
        ({"smallest_effect": -1}, "above 0"),
        ({"smallest_effect": {"rize": 1}}, "rise"),
        ({"pipelines": "activation"}, "no pipelines"),
    ],
)
def test_bad_requests_are_refused(home, asked, message):
    with pytest.raises(Refusal, match=message):
        Project(home / ".kr").suggest(**asked)


def schedule():
    trials = [Event(10 + 20.0 * n, 5, "ab"[n % 2], condition="ab"[n % 2]) for n in range(12)]
    contrasts = {"a": {"a": 1}, "a - b": {"a": 1, "b": -1}}
    return trials, Efficiency("spm", np.arange(270.0), polynomials(270, 2), np.array([0.8]), contrasts)


def test_efficiency_is_that_of_generalised_least_squares():
    trials, model = schedule()
    design = np.vstack([*(response("spm", model.times, trials[k::2]) for k in (0, 1)), model.nuisance]).T
    noise = toeplitz(0.8 ** np.arange(270)) / (1 - 0.8**2)
    covariance = np.linalg.inv(design.T @ np.linalg.solve(noise, design))[:2, :2]
    assert model.variances(trials) == pytest.approx([covariance[0, 0], [1, -1] @ covariance @ [1, -1]], rel=0.01)


def test_a_better_timing_keeps_the_trials_and_the_time():
    trials, model = schedule()
    better = improve(model, trials, np.random.default_rng(0))
    ratios = model.variances(better) / model.variances(trials)
    assert ratios.max() <= 1
    assert ratios[1] < 0.95
    assert sorted(each.condition for each in better) == sorted(each.condition for each in trials)
    assert [better[0].onset_s, better[-1].onset_s] == pytest.approx([10, 230])
    assert rests(better).min() >= 7.5 - 1e-9
    assert longest_run(better) <= 3


def test_the_added_response_has_its_size_in_the_channels_that_are_said_to_have_it():
    raw = labelled(simulate(Scenario(duration_s=200), 0))
    altered, truth = with_response(raw, 0.5, np.random.default_rng(0))
    change = haemoglobin(altered).data - haemoglobin(raw).data
    sizes = pd.Series(np.ptp(change[:, 0], axis=1), raw.names)
    active = [name for name, has in truth.items() if has]
    assert len(active) == 4
    assert sizes[active].between(0.5, 0.8).all()  # from the undershoot to the peak
    assert sizes.drop(active).max() < 1e-9
    with pytest.raises(Refusal, match="too short"):
        with_response(replace(raw, data=raw.data[..., :400]), 0.5, np.random.default_rng(0))


def test_the_roc_area_is_scikit_learns():
    scores = np.random.default_rng(0).integers(0, 6, 50) + np.repeat([2, 0], 25)
    assert placements(scores[:25], scores[25:]).mean() == pytest.approx(roc_auc_score(np.repeat([1, 0], 25), scores))


def test_the_best_pipeline_is_calibrated_and_not_the_one_with_the_smallest_p(home, tmp_path):
    varied = {"use": "glm", "noise": {"vary": ["ols", "ar"]}, "short_channels": {"vary": ["none", "mean"]}}
    before = sorted((home / ".kr" / "cache").rglob("*"))
    proposal = Project(home / ".kr").suggest(pipelines=analysis(GROUP | {"betas": varied}, folder=tmp_path), jobs=1)
    best = next(each for each in proposal.suggestions if each.kind == "pipeline")
    assert best.subject == "betas.noise=ar, betas.short_channels=mean"
    assert all(row["false_positive_rate"] > 0.25 for row in best.table if "ols" in row["pipeline"])
    assert sorted((home / ".kr" / "cache").rglob("*")) == before


def test_the_example_revises_its_hypotheses_until_they_are_confirmed(tmp_path):
    history = runpy.run_path(str(ROOT / "examples" / "cycles.py"))["investigate"](tmp_path / "lab")
    assert history[0] == {"motor": "inconclusive, exploratory", "frontal": "contradicted, exploratory"}
    assert [len(verdicts) for verdicts in history] == [2, 2, 3]
    assert set(history[-1].values()) == {"supported, confirmatory"}
    cycles = Project(tmp_path / "lab" / ".kr").query(
        "SELECT ?c { ?c a kr:Cycle ; kr:partOf/kr:partOf ?i . ?i a kr:Investigation }"
    )
    assert len(cycles) == len(history)


def test_a_finding_of_any_kind_of_test_becomes_a_hypothesis_that_the_same_analysis_supports(
    project, simulated, tmp_path
):
    cohort, repeated = {"from": "study.cohort", "value": "x1"}, {"from": "study.repeated", "value": "score"}
    steps = {
        "sites": {"use": "anova", "factors": ["site"]} | cohort,
        "ranks": {"use": "kruskal_wallis", "factor": "site"} | cohort,
        "chosen": {"use": "compare", "factor": "site"} | cohort,
        "related": {"use": "correlation", "against": "x2"} | cohort,
        "pair": {"use": "mann_whitney", "factor": "site", "levels": ["b", "a"]} | cohort,
        "model": {"use": "linear_regression", "predictors": ["x2"]} | cohort,
        "mixed": {"use": "mixed_model", "predictors": ["load"], "alpha": 0.4} | repeated,
        "spread": {"use": "kolmogorov_smirnov", "factor": "site", "levels": ["a", "b"]} | cohort,
    }
    shutil.copytree(simulated.parent, tmp_path / "cycle-2")
    for name, step in steps.items():
        project.run(analysis({name: step}), simulated)
        proposal = project.suggest()
        found = [each for each in proposal.suggestions if each.kind == "confirmation"]
        assert found, name
        asks = "smallest effect that would matter" in found[0].advice
        assert name in ("mixed", "spread") or asks or found[0].figures["n"] >= 12
        tests = [each.subject for each in found if each.hypothesis]
        again = Project(tmp_path / name).run(analysis({name: step | {"tests": tests}}), proposal.write(f"{name}.yaml"))
        assert {each["verdict"] for each in again.verdicts} == {"supported"}, name
