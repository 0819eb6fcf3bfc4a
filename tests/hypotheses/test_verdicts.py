from pathlib import Path

import numpy as np
import pandas as pd

from tests.support import FIRST_LEVEL, analysis, variant

STUDY = """\
study: verdicts
tables: {data: data.csv}
factors: {group: {varies: between, levels: [control, patient]}, site: {varies: between}}
hypotheses:
  up: {factor: group, levels: [patient, control], expect: positive}
  same: {factor: group, levels: [control, patient], expect: negative}
  down: {factor: group, levels: [patient, control], expect: negative}
  ageing: {against: age, expect: negative}
  sites: {factor: site, levels: [a, b], expect: different}
  above: {expect: positive}
  more_often: {value: high, factor: group, levels: [patient, control], expect: positive}
  less_often: {value: high, factor: group, levels: [patient, control], expect: negative}
  unlike: {value: flat, factor: group, levels: [patient, control], expect: positive}
"""


def test_each_test_gives_the_right_verdicts(project):
    random, patient = np.random.default_rng(0), np.arange(60) % 2
    table = pd.DataFrame({"participant": range(60), "group": np.where(patient, "patient", "control")})
    table = table.assign(site=[*"abc"] * 20, estimate=random.normal(3 * patient), age=random.normal(-3 * patient))
    table.assign(high=np.where(table.estimate > 1.5, "yes", "no"), flat=np.arange(60) // 2).to_csv(
        "data.csv", index=False
    )
    Path("study.yaml").write_text(STUDY)
    group = {"factor": "group", "levels": ["control", "patient"]}
    steps = {name: {"use": name} | group for name in ("two_sample_t", "mann_whitney", "bayes_t", "permutation_test")}
    steps |= {"anova": {"use": "anova", "factors": ["group", "site"]}, "compare": {"use": "compare", "factor": "group"}}
    steps["chosen"] = {"use": "compare", "factor": "group", "scale": "ordinal"}
    expected = {(step, name): "supported" for step in steps for name in ("up", "same")}
    expected |= {(step, "down"): "contradicted" for step in steps} | {("anova", "sites"): "inconclusive"}
    steps |= {
        "shapes": {"use": "kolmogorov_smirnov"} | group,
        "flat": {"use": "bayes_t", "value": "flat"} | group,
        "ageing": {"use": "correlation", "against": "age"},
        "shifted": {"use": "one_sample_t", "mu": 5},
        "normal": {"use": "shapiro_wilk"},
        "alike": {"use": "equivalence_test", "bounds": 9},
    }
    for name in ("up", "same", "down"):
        expected["shapes", name] = "inconclusive"
    for name in ("chi_square", "fisher_exact"):
        steps[name] = {"use": name, "factor": "group", "value": "high"}
        expected |= {(name, "more_often"): "supported", (name, "less_often"): "contradicted"}
    expected["flat", "unlike"] = "no effect"
    expected |= {("ageing", "ageing"): "supported", ("shifted", "above"): "contradicted"}
    run = project.run(
        analysis({k: each | {"from": "study.data", "tests": "all"} for k, each in steps.items()}), "study.yaml"
    )
    assert {(each["step"], each["hypothesis"]): each["verdict"] for each in run.verdicts} == expected


def test_a_factor_of_the_conditions_can_be_compared(simulated, project):
    where = "{region: left_motor, chromophore: hbo}"
    hand = f"  hand: {{where: {where}, factor: side, levels: [right, left], expect: positive}}\n"
    study = variant(simulated, "hypotheses:\n", f"hypotheses:\n{hand}")
    steps = {
        "regions": {"use": "region_average"},
        "people": {"use": "average"},
        "sides": {"use": "paired_t", "factor": "side", "levels": ["left", "right"], "tests": "all"},
        "mixed": {"use": "anova", "from": "people", "factors": ["side", "group"], "tests": "all"},
    }
    run = project.run(analysis(FIRST_LEVEL | steps), **study)
    assert [(each["hypothesis"], each["verdict"]) for each in run.verdicts] == [("hand", "supported")] * 2
    assert project.results("sides").n.tolist() == [6] * 4
