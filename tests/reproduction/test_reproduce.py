import codecs
import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import rdflib

from kr import Project, Refusal
from tests.support import FIRST_LEVEL, ROOT, analysis, count, kr, kr_process, variant


@pytest.fixture(scope="module")
def original(simulated, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("store"))
    project.run("activation", simulated)
    return project


@pytest.fixture
def data(simulated):
    """The raw files alone, somewhere else."""
    return Path(shutil.copytree(simulated.parent, "elsewhere", ignore=shutil.ignore_patterns("*.yaml", "*.csv")))


@pytest.fixture
def other_kr():
    """A copy of kr in `tree`, to edit, and the environment in which the command uses it."""
    for folder in ("kr", "ontologies"):
        shutil.copytree(ROOT / folder, Path("tree", folder))
    return {"PYTHONPATH": str(Path("tree").resolve())}


def edited(project, pattern, replacement):
    text, edits = re.subn(pattern, replacement, project.export("run.trig").read_text("utf-8"), count=1)
    assert edits
    Path("run.trig").write_text(text, "utf-8")
    return "run.trig"


def test_the_export_and_renamed_raw_files_are_enough(original, data, project):
    (data / "p2").rename(data / "renamed")
    assert project.reproduce(original.export("run.trig"), data=data).verdict == "identical"
    assert count(project, "?r a kr:Result") == 0 < count(project, "?r a kr:Result", "history")


def test_an_edited_parameter_is_what_runs(original, data):
    done = kr("reproduce", edited(original, r"kr:ppf [^ ;]+", "kr:ppf 5"), "--data", data)
    assert done.returncode == 1 and "The first step that differs is hb." in done.stdout
    assert "Likely cause:\n  parameter hb.ppf: edited in the record since the run; it is now 5\n" in done.stdout


def test_an_edited_result_is_found(original, data, project):
    done = project.reproduce(edited(original, r"kr:adjustedPValue [^ ;]+", "kr:adjustedPValue 0.987e0"), data=data)
    assert not done and done.first_difference.step == "group" and "p_adjusted" in done.first_difference.detail
    assert [(each.kind, each.name) for each in done.causes] == [("record", "group")]


def test_a_changed_or_missing_raw_file_is_named(original, data, project):
    with h5py.File(data / "p4/a.snirf", "r+") as file:
        file["nirs/data1/dataTimeSeries"][500, 0] *= 1.01
    done = project.reproduce(original.export("run.trig"), data=data)
    assert (done.verdict, done.changed_files, done.first_difference.step) == ("different", ["p4/a.snirf"], "study")
    (data / "p5/b.snirf").unlink()
    with pytest.raises(Refusal, match=r"missing.*p5/b\.snirf"):
        project.reproduce("run.trig", data=data)


def test_one_sample_changed_by_a_millionth_is_traced_to_its_file(original, data, project):
    with h5py.File(data / "p4/a.snirf", "r+") as file:
        file["nirs/data1/dataTimeSeries"][500, 0] *= 1 + 1e-6
    done = project.reproduce(original.export("run.zip"), data=data)
    assert (done.first_difference.step, done.first_difference.detail) == ("study", "the samples of p4/a")
    assert [(each.kind, each.name) for each in done.causes] == [("input", "p4/a.snirf")]
    asked = "SELECT ?v ?s ?c { ?x kr:agreement/rdfs:label ?v ; kr:firstDifference/rdfs:label ?s ; kr:likelyCause/rdfs:label ?c }"
    assert project.query(asked, scope="history").to_numpy().tolist() == [["different", "study", "p4/a.snirf"]]
    assert len(project.store.commits()) == 1


def test_one_changed_line_of_a_step_is_traced_to_its_file(original, data, other_kr):
    with Path("tree/kr/steps/clustering/k_means.py").open("a") as file:
        file.write("# An edit to a step that this run does not use.\n")
    with Path("tree/kr/steps/signal/optical_density.py").open("a") as file:
        file.write(
            "\n_log = np.log\nnp = type('np', (), vars(np) | {'log': lambda *a, **k: _log(*a, **k).__imul__(1.001)})\n"
        )
    done = kr_process(
        "reproduce",
        original.export("run.nq"),
        "--data",
        data,
        "--format",
        "json",
        **other_kr,
    )
    told = json.loads(done.stdout)
    assert (done.returncode, told["verdict"], told["first_difference"]) == (1, "different", "density")
    assert [each["name"] for each in told["causes"]] == ["kr/steps/signal/optical_density.py"]
    assert len(told["changes"]) == 2


def test_a_changed_verdict_and_an_edited_study_are_named(original, data, project):
    done = project.reproduce(edited(original, r"(kr:expect) [^ ;]+", r"\1 kr:Negative"), data=data)
    assert {step.verdict for step in done.steps} == {"identical"} and not done
    assert [(each.name, each.detail) for each in done.hypotheses] == [("rise (group)", "supported → contradicted")]
    assert [(each.kind, each.name) for each in done.changes] == [("study", "hypotheses")]


def test_recorded_parameters_win_over_todays_defaults(simulated, project, other_kr):
    project.run(analysis({"test": {"use": "one_sample_t", "from": "study.cohort", "value": "score"}}), simulated)
    text = (plan := Path("tree/ontologies/plan.ttl")).read_text("utf-8")
    text = text.replace("sh:defaultValue 0.05", "sh:defaultValue 0.2")
    plan.write_text(text.replace("sh:path kr:by ;", 'sh:path kr:by ; sh:defaultValue ("site") ;'), "utf-8")
    assert kr_process("reproduce", **other_kr).stdout.endswith(": identical.\n")
    kr_process("run", "test.yaml", "--study", simulated, **other_kr)
    assert len(project.results("test")) == 3


def test_a_rule_that_is_newer_than_the_run_does_not_stop_its_reproduction(simulated, project, other_kr):
    Path("tree/ontologies/rules/methods.ttl").unlink()
    filtered = {"low": {"use": "band_pass", "high_hz": 0.05}, "betas": FIRST_LEVEL["betas"]}
    steps = {name: FIRST_LEVEL[name] for name in ("density", "hb")} | filtered
    assert not kr_process("run", analysis(steps), "--study", simulated, **other_kr).returncode
    done = project.reproduce()
    assert done and "predates this rule" in str(done.changes)


def test_all_checks_every_run_and_goes_on_after_one_that_cannot_be(simulated, project):
    study = Path(shutil.copytree(simulated.parent, "copy"), "study.yaml")
    for table in ("repeated", "cohort"):
        project.run(analysis({"mean": {"use": "average", "from": f"study.{table}", "value": "score"}}, table), study)
    Path("copy/repeated.csv").unlink()
    done = kr("reproduce", "--all", "--format", "json")
    assert done.returncode == 1 and [each["verdict"] for each in json.loads(done.stdout)] == [
        "not checked",
        "identical",
    ]


def test_requirements_pin_what_ran_and_carry_no_options(original, project):
    assert f"\nnumpy=={np.__version__}\n" in original.requirements()
    with pytest.raises(Refusal, match="not a library and its version"):
        project.requirements(edited(original, f'"{np.__version__}"', r'"1\\n--no-index"'))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("syntax", ["turtle", "trig"])
def test_an_export_that_rdflib_saved_again_still_reproduces_and_is_the_same_run(original, data, project, syntax):
    path = original.export("run.ttl" if syntax == "turtle" else "run.trig")
    project.import_(path)
    graph = rdflib.Graph() if syntax == "turtle" else rdflib.Dataset()
    graph.parse(path, format=syntax)
    path.write_bytes(codecs.BOM_UTF8 + graph.serialize(format=syntax, encoding="utf-8").replace(b"\n", b"\r\n"))
    assert project.import_(path) == original.record().run.leaf
    done = project.reproduce(path, data=data)
    assert done and {each.kind for each in done.changes} <= {"record"}


def test_a_list_written_by_hand_is_what_runs(original, data, project):
    done = project.reproduce(edited(original, "a kr:OneSampleT", 'kr:family ("region") ; a kr:OneSampleT'), data=data)
    assert [str(each) for each in done.causes] == [
        "parameter group.family: edited in the record since the run; it is now [region]"
    ]


@pytest.mark.parametrize("suffix", [".nq", ".trig", ".ttl", ".jsonld", ".zip"])
def test_import_restores_every_fact_and_bit_and_is_idempotent(original, project, suffix):
    for _ in range(2):
        project.import_(original.export(f"run{suffix}"))
    assert len(project.store.commits()) == 1
    pd.testing.assert_frame_equal(project.results("betas"), original.results("betas"), check_exact=True)
    everything = "SELECT * { ?s ?p ?o FILTER(STRSTARTS(STR(?s), 'https://w3id.org/fnirs-kr/id/')) }"
    assert {tuple(row) for row in project.answer(everything).rows} == {
        tuple(row) for row in original.answer(everything).rows
    }


def test_an_export_can_be_imported_as_a_study_of_its_own(original, simulated, project):
    project.add(**variant(simulated, extra="title: Another"))
    project.import_(original.export("run.trig"), name="theirs")
    assert project.query("SELECT DISTINCT ?n { ?r a kr:Result ; kr:study/rdfs:label ?n }").n.tolist() == ["theirs"]
    assert project.reproduce(data=simulated.parent).verdict == "identical"
