"""What tests share: a simulated study, and short ways to call a step, the engine and the command."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kr.engine.calling import call_function, complete
from kr.ontology.catalogue import catalogue
from kr.ontology.checking import check_fields, with_defaults
from kr.readers.recordings import read_recording
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from kr.values.design import Design
from kr.values.recording import Recording

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
STUDY = """\
study: small
recordings: "{participant}/{session}.snirf"
participants: participants.tsv
tables: {cohort: cohort.csv, repeated: repeated.csv}
factors:
  side: {varies: within, role: manipulated, levels: [left, right]}
  group: {varies: between, role: observed, levels: [control, patient]}
  site: {varies: between, role: observed}
  load: {varies: within, role: manipulated, levels: [low, mid, high]}
conditions:
  left: {marker: "1", factors: {side: left}}
  right: {marker: "2", factors: {side: right}}
regions:
  left_motor: {channels: [S1_D1, S2_D2]}
  right_motor: {channels: [S3_D3, S4_D4]}
contrasts:
  right_minus_left: {condition: {right: 1, left: -1}}
  crossover: {side: {right: 1, left: -1}, region: {left_motor: 1, right_motor: -1}}
hypotheses:
  rise: {where: {region: left_motor, condition: right, chromophore: hbo}, expect: positive}
causal_graph: [[age, group], [age, score], [group, score]]
"""
FIRST_LEVEL = {
    "density": {"use": "optical_density"},
    "hb": {"use": "beer_lambert"},
    "betas": {"use": "glm", "noise": "ar"},
}


def need(available, what):
    """Skip on a user's machine, and fail in CI."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def simulate_study(folder, times=1):
    """Six participants with two sessions each. HbO rises by 0.8 µM opposite the tapping hand, and not beside it.

    `times` multiplies the participants, and the rows of the tables.
    """
    effects = {"1": [0, 0, 0.8, 0.8], "2": [0.8, 0.8, 0, 0]}
    scenario = Scenario(effects=effects, long_channels=4, duration_s=240, sampling_rate=5)
    names = [f"p{number}" for number in range(1, 6 * times + 1)]
    for index, (name, session) in enumerate((name, session) for name in names for session in "ab"):
        write_snirf(simulate(scenario, index), folder / name / f"{session}.snirf", name)
    people = {
        "participant": names,
        "group": ["control", "patient"] * 3 * times,
        "age": [23, 61, 35, 47, 52, 29] * times,
    }
    pd.DataFrame(people).to_csv(folder / "participants.tsv", sep="\t", index=False)
    rows = 36 * times
    random = np.random.default_rng(0)
    cohort = pd.DataFrame({"participant": [f"c{n}" for n in range(rows)], "group": ["control", "patient"] * 18 * times})
    cohort = cohort.assign(
        site=["a", "b", "c"] * 12 * times,
        age=random.uniform(20, 70, rows),
        responder=random.choice(["no", "yes"], rows),
    )
    cohort[["x1", "x2", "x3"]] = random.normal(size=(rows, 3)) + 5 * np.eye(3)[np.arange(rows) % 3]
    cohort.assign(score=random.normal(cohort.age / 50)).to_csv(folder / "cohort.csv", index=False)
    repeated = cohort[["participant", "group"]][: 12 * times].merge(
        pd.DataFrame({"load": ["low", "mid", "high"]}), how="cross"
    )
    repeated.assign(score=random.normal(np.arange(rows) % 3 / 2 + random.normal(size=12 * times).repeat(3))).to_csv(
        folder / "repeated.csv", index=False
    )
    (folder / "study.yaml").write_text(STUDY)
    return folder / "study.yaml"


def analysis(steps, name="test", folder=None):
    """Write an analysis file from a dict of steps."""
    path = Path(folder or ".", f"{name}.yaml")
    path.write_text(json.dumps({"analysis": name, "steps": steps}, indent=1))
    return path


def variant(study, old="", new="", extra=""):
    """The arguments for `add` and `run` of a study file with one edit, on the same data."""
    text = study.read_text()
    assert old in text
    Path("study.yaml").write_text(text.replace(old, new) + extra)
    return {"study": Path("study.yaml"), "data": study.parent}


def call(name, data, facts=None, **given):
    """Call a step as the engine does, with the ontology's defaults. Returns an Outcome whose tables are DataFrames."""
    step = catalogue().step(name)
    arguments = with_defaults(step, check_fields(step, given, ()), ())
    arguments.pop("where", None)
    if "by" in arguments:
        arguments["by"] = arguments["by"] or []
    known = {"design": Design(), "regions": [], "contrasts": {}, "covariates": {}, "seed": 0, "partner": None} | (
        facts or {}
    )
    arguments |= {step.inputs[0].name: data} | {fact: known.get(fact, {}) for fact in step.facts}
    outcome = complete(step, arguments, call_function(step, arguments))
    outcome.outputs = {k: v if isinstance(v, Recording) else pd.DataFrame(v) for k, v in outcome.outputs.items()}
    return outcome


def output(name, data, facts=None, **given):
    """A step's main output."""
    return call(name, data, facts, **given).outputs[catalogue().step(name).outputs[0].name]


def read(path, **corrections):
    return read_recording({"signal": [Path(path)]}, corrections)


def labelled(recording, **changes):
    """The recording with each marker as a condition."""
    events = (replace(event, condition=event.marker, trial=n, **changes) for n, event in enumerate(recording.events, 1))
    return replace(recording, events=tuple(events))


def haemoglobin(recording):
    return labelled(output("beer_lambert", output("optical_density", recording)))


def kr(*arguments, **environment):
    """Run the command as a user would."""
    command = [sys.executable, "-m", "kr", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | environment, timeout=300)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def count(project, pattern, scope=None):
    return project.query(f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}", scope=scope).n[0]
