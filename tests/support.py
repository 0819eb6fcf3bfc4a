"""What tests share: a simulated study, and short ways to call a step, the engine and the command."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

from kr.cli import main
from kr.engine.calling import call_function, complete
from kr.ontology.catalogue import catalogue
from kr.ontology.checking import check_fields, with_defaults
from kr.readers.recordings import read_recording
from kr.report.templating import environment
from kr.testing.study import STUDY, simulate_study  # noqa: F401 (tests take them from here)
from kr.values.design import Design
from kr.values.recording import Recording

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
FIRST_LEVEL = {
    "density": {"use": "optical_density"},
    "hb": {"use": "beer_lambert"},
    "betas": {"use": "glm", "noise": "ar"},
}


def need(available, what):
    """Skip on a user's machine, and fail in CI."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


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


def copy_first_participant(name, folder):
    """Copy a public BIDS study into `folder`, without its other participants. Returns the copy."""
    source = SHARED / "data/bids" / name
    if source.is_dir():
        others = sorted(path.name for path in source.glob("sub-*"))[1:]
        return shutil.copytree(
            source,
            folder / name,
            ignore=lambda parent, _: others if parent == str(source) else (),
            copy_function=shutil.copyfile,
        )
    with tarfile.open(SHARED / f"data/published/{name}.tar.xz", "r|xz") as archive:
        people = set()
        for member in archive:
            people.update(part for part in Path(member.name).parts[1:2] if part.startswith("sub-"))
            if len(people) > 1:
                break
            if member.isfile():
                archive.extract(member, folder, filter="data")
    return folder / name


def report_text(run):
    """The report's page, without the time that it takes to draw its figures."""
    return environment(source=lambda figure: figure.name).get_template("report.html").render(view=run.view())


def call(name, data, facts=None, further_inputs=None, **given):
    """Call a step as the engine does, with the ontology's defaults. Returns an Outcome whose tables are DataFrames."""
    step = catalogue().step(name)
    arguments = with_defaults(step, check_fields(step, given, ()), ())
    arguments.pop("where", None)
    if "by" in arguments:
        arguments["by"] = arguments["by"] or []
    known = {"design": Design(), "regions": [], "contrasts": {}, "covariates": {}, "seed": 0, "partner": None} | (
        facts or {}
    )
    arguments |= {step.inputs[0].name: data} | (further_inputs or {})
    arguments |= {fact: known.get(fact, {}) for fact in step.facts}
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


def kr(*arguments, **variables):
    """Run the command in this process, which spares it a second of imports. Returns what `kr_process` does."""
    command = ["kr", *map(str, arguments)]
    stdin, stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(3))
    with (
        patch.multiple(sys, argv=command, stdin=stdin, stdout=stdout, stderr=stderr),
        patch.dict(os.environ, variables),
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    printed = (stream.buffer.getvalue().decode().replace("\r\n", "\n") for stream in (stdout, stderr))
    return subprocess.CompletedProcess(command, ending.value.code, *printed)


def kr_process(*arguments, **variables):
    """Run the command in a process of its own, as a user would."""
    command = [sys.executable, "-m", "kr", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | variables, timeout=300)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def count(project, pattern, scope=None):
    return project.query(f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}", scope=scope).n[0]
