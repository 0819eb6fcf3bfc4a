import csv
import json
from pathlib import Path

import pandas as pd
import pytest
import typer

from kr import Project
from kr.cli import app
from tests.support import ROOT, analysis, kr, kr_process


def test_the_main_job_on_real_recordings(shared):
    data = shared / "data/tapping"
    assert kr_process("run", "activation", "--study", data / "study.yaml").returncode == 0
    table = csv.DictReader(kr_process("results", "group", "--format", "csv").stdout.splitlines())
    found = json.loads(
        kr_process("query", "SELECT ?r ?p { ?r a kr:Result ; kr:adjustedPValue ?p }", "--format", "json").stdout
    )
    assert len(found) == 4 and sorted(row["p"] for row in found) == sorted(float(row["p_adjusted"]) for row in table)
    assert kr_process("why", found[0]["r"]).stdout.count(".nirs") == 6
    assert kr_process("export", "run.trig").returncode == 0
    done = kr_process("--store", "other", "reproduce", "run.trig", "--data", data)
    assert done.returncode == 0 and done.stdout.endswith("identical.\n")


def test_the_demo_finds_its_own_truth(project):
    done = kr("demo")
    assert done.returncode == 0 and "simulated" in done.stdout and "identical" in done.stdout
    found = project.results("group").query("region == 'left_motor' and condition == 'right' and chromophore == 'hbo'")
    assert found.estimate.item() == pytest.approx(pd.read_csv("kr-demo/truth.csv").opposite_side_hbo_um.mean(), rel=0.1)
    assert project.results("kinds").set_index("term").estimate["purity"] == 1
    Path("kr-demo/study.yaml").write_text("study: mine")
    assert "overwrite" in kr("demo").stderr and Path("kr-demo/study.yaml").read_text() == "study: mine"


@pytest.mark.parametrize(
    "arguments",
    [
        ["results", "x"],
        ["query", "SELEC"],
        ["why", "x"],
        ["run", "activaton", "--study", "s"],
        ["import", "x.trig"],
        ["steps", "gml"],
    ],
)
def test_refused_input_exits_with_2_and_writes_nothing(arguments):
    done = kr(*arguments)
    assert (
        (done.returncode, done.stdout) == (2, "") and done.stderr.startswith("error: ") and not Path("store").exists()
    )


def test_a_name_cannot_become_a_spreadsheet_formula():
    Path("t.csv").write_text("participant,estimate\n=1+1,-2\n")
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv}")
    Project().run(analysis({"mean": {"use": "average", "from": "study.t"}}), "study.yaml")
    assert kr("results", "mean", "--format", "csv").stdout.splitlines()[1] == "'=1+1,-2.0,1"


def test_every_command_is_documented_and_is_a_method():
    manual = "".join(path.read_text("utf-8") for path in (ROOT / "docs").rglob("*.md"))
    for name in typer.main.get_command(app).commands:
        assert f"kr {name}" in manual, name
        assert name == "serve" or hasattr(Project, name) or hasattr(Project, f"{name}_"), name


def test_an_empty_answer_names_a_misspelt_term():
    done = kr("query", "SELECT ?p { ?r a kr:Result ; kr:pvalue ?p }")
    assert done.returncode == 0 and done.stderr.count("warning") == 1 and "Did you mean 'pValue'?" in done.stderr
