"""`kr.Run`, as a user's script meets it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import kr
from kr import Project, Refusal
from kr.runs import signals
from tests import support

ANALYSIS = {
    "analysis": "scripted",
    "steps": {
        "od": {"use": "optical_density"},
        "hb": {"use": "beer_lambert", "ppf": 6},
        "betas": {"use": "glm"},
        "regions": {"use": "region_average"},
        "people": {"use": "average"},
        "group": {"use": "one_sample_t", "tests": "all", "alpha": np.float64(0.01)},
    },
}


@pytest.fixture(scope="module")
def original(simulated, tmp_path_factory):
    """A folder with the study in `data` and its store in `store`, and the run that made the store."""
    home = tmp_path_factory.mktemp("run")
    shutil.copytree(simulated.parent, home / "data")
    return home, Project(home / "store").run(ANALYSIS, home / "data" / simulated.name, jobs=1)


@pytest.fixture
def run(original):
    return original[1]


@pytest.fixture
def copied(original, tmp_path):
    """The same run in a store that may be changed, with no cache, and with its raw files in `data`."""
    shutil.copytree(original[0], tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("cache"))
    return Project(tmp_path / "store").get_run()


def first_recording(run):
    recording = run.described.recordings[0]
    return recording.keys["participant"], Path("data", recording.files[0].path)


def test_the_returned_run_is_the_stored_one(original, run):
    stored = Project(original[0] / "store").get_run("scripted")
    assert isinstance(run, kr.Run) and stored == run and str(run) == run.id and run.status == "complete"
    assert run.steps == list(ANALYSIS["steps"]) and run.verdicts
    for name in ("study", "steps", "executions", "cached", "verdicts", "exclusions", "warnings", "variants_tried"):
        assert getattr(stored, name) == getattr(run, name)
    assert (stored.explain(), stored.methods()) == (run.explain(), run.methods())
    pd.testing.assert_frame_equal(stored.why("group/0"), run.why("group/0"))


def test_a_verdict_leads_to_its_row(run):
    table = run.results("group", iris=True).set_index("result")
    for evidence, verdict in zip(run.evidence, run.verdicts, strict=True):
        assert evidence.result.cells["p_adjusted"] == table.loc[verdict["result"], "p_adjusted"]
        assert run.why(evidence.name).iri[0] == verdict["result"]


def test_editing_a_table_does_not_change_the_run(run):
    table = run.results("group")
    estimates = table.estimate.tolist()
    table.loc[:, "estimate"] = 0.0
    assert run.results("group").estimate.tolist() == estimates


def test_mappings_give_what_their_files_give(project, run, simulated, monkeypatch):
    study = YAML(typ="safe").load(simulated)
    untouched = json.dumps(study)
    monkeypatch.chdir(simulated.parent)
    again = project.run(ANALYSIS, study, jobs=1)
    pd.testing.assert_frame_equal(again.results("group"), run.results("group"), check_exact=True)
    assert again.record.commit.version == run.record.commit.version and json.dumps(study) == untouched


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"use": "beer_lambert", "pff": 6}, r"steps\.hb.*ppf"),
        ({"use": "beer_lambert", "ppf": -1}, r"steps\.hb\.ppf"),
        ({"use": "beer_lambert", "ppf": {6, 5}}, "A set cannot stand here"),
    ],
)
def test_a_fault_in_a_mapping_is_refused_with_its_place(project, simulated, step, message):
    with pytest.raises(Refusal, match=message):
        project.run({"analysis": "faulty", "steps": {"od": {"use": "optical_density"}, "hb": step}}, simulated)


def test_a_signal_is_the_steps_own_output(copied):
    person, file = first_recording(copied)
    intensity = Project().read(file).data
    np.testing.assert_array_equal(copied.signal("study", person, "a").data, intensity)
    expected = -np.log(intensity / intensity.mean(axis=-1, keepdims=True))
    np.testing.assert_allclose(copied.signal("od", participant=person, session="a").data, expected, atol=1e-12)


@pytest.mark.usefixtures("cached_signals")
def test_a_cached_signal_needs_no_raw_file(project, simulated):
    shutil.copytree(simulated.parent, "data")
    steps = {name: ANALYSIS["steps"][name] for name in ("od", "hb")}
    run = project.run({"analysis": "signals", "steps": steps}, Path("data", simulated.name), jobs=1)
    shutil.rmtree("data")
    assert run.signal("hb", first_recording(run)[0], "a").quantity == "haemoglobin"


def test_a_signal_is_refused_without_the_raw_file_that_was_recorded(copied, original):
    person, file = first_recording(copied)
    file.write_bytes(file.read_bytes() + b" ")
    with pytest.raises(Refusal, match="have changed since the run"):
        copied.signal("hb", person, "a")
    file.unlink()
    with pytest.raises(Refusal, match=r"missing from.*`data=`"):
        copied.signal("hb", person, "a")
    assert copied.signal("hb", person, "a", data=original[0] / "data").quantity == "haemoglobin"


@pytest.mark.parametrize(("factor", "accepted"), [(1 + 1e-14, True), (1.001, False)])
def test_a_signal_that_is_computed_again_must_match_the_record(copied, monkeypatch, factor, accepted):
    remake = signals.RecordingJob.signal

    def drifted(job, source):
        source, _, signal = remake(job, source)
        return source, "another digest", signal.from_header(signal.header(), signal.data * factor, signal.aux)

    monkeypatch.setattr(signals.RecordingJob, "signal", drifted)
    if accepted:
        assert copied.signal("hb", first_recording(copied)[0], "a").quantity == "haemoglobin"
    else:
        with pytest.raises(Refusal, match="no longer gives the signal"):
            copied.signal("hb", first_recording(copied)[0], "a")


@pytest.mark.parametrize(
    ("step", "keys", "message"),
    [
        ("hb", {}, "recordings fit.*Say which participant"),
        ("hb", {"participant": "nobody"}, "nobody"),
        ("hb", {"task": "rest"}, "have no task"),
        ("group", {}, "gives a table, not a signal.*od, hb"),
    ],
)
def test_a_signal_that_is_not_one_recordings_is_refused(run, step, keys, message):
    with pytest.raises(Refusal, match=message):
        run.signal(step, **keys)


def test_a_run_in_hand_forgets_with_its_store(copied):
    person, _ = first_recording(copied)
    assert person in set(copied.results("betas").participant)
    Project("store").forget(person)
    assert copied.status == "outdated" and person not in set(copied.results("betas").participant)
    with pytest.raises(Refusal, match=person):
        copied.signal("hb", person, "a")


def test_a_failed_run_can_be_had_and_says_why(project, simulated, monkeypatch):
    monkeypatch.setitem(vars(project.catalogue.step("optical_density")), "function", lambda **_: 1 / 0)
    with pytest.raises(Exception, match="division by zero"):
        project.run(ANALYSIS, simulated, jobs=1)
    failed = project.get_run(project.runs().run[0])
    assert (failed.status, failed.verdicts, failed.exclusions) == ("failed", [], {})
    assert "division by zero" in failed._repr_html_()
    for verb in (failed.explain, failed.methods, failed.report, lambda: failed.results("group")):
        with pytest.raises(Refusal, match="division by zero"):
            verb()


def test_commands_that_read_no_table_load_neither_numpy_nor_pandas(original):
    commands = ["runs", "exclusions", "steps glm", "terms motor", "verify", "query ASK{}", "export run.trig"]
    script = f"""
import sys
from kr.cli import app
for command in {commands}:
    assert not app(["--store", sys.argv[1], *command.split()], standalone_mode=False)
    assert not {{"numpy", "pandas"}} & set(sys.modules), command
"""
    done = subprocess.run([sys.executable, "-c", script, original[0] / "store"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_mypy_sees_the_public_types(monkeypatch):
    api = pytest.importorskip("mypy.api")
    assert Path(kr.__file__).with_name("py.typed").exists()
    monkeypatch.setenv("MYPYPATH", str(support.ROOT))
    script = [
        "import kr",
        "run = kr.Project().run({}, 'study.yaml')",
        "reveal_type(run)",
        "reveal_type(run.signal('hb', participant='01'))",
        "reveal_type(run.verdicts[0]['verdict'])",
        "run.resluts('group')",
        "kr.Projcet",
    ]
    options = ["--follow-imports=silent", "--no-site-packages", "--ignore-missing-imports"]
    said, _, _ = api.run([*options, "-c", "\n".join(script)])
    assert '"kr.run.Run"' in said and '"kr.values.recording.Recording"' in said and 'str"' in said
    assert 'no attribute "resluts"' in said and 'no attribute "Projcet"' in said


def test_a_signal_follows_its_universe_and_its_exclusions(project, simulated):
    study = YAML(typ="safe").load(simulated) | {"exclude": [{"where": {"participant": "p2"}, "reason": "Fell asleep."}]}
    steps = {"od": {"use": "optical_density"}, "hb": {"use": "beer_lambert", "ppf": {"vary": [6, 3]}}}
    run = project.run({"analysis": "varied", "steps": steps}, study, data=simulated.parent, jobs=1)
    six, three = (run.signal("hb", "p1", "a", universe=universe.name) for universe in run.all_universes)
    np.testing.assert_allclose(three.data, 2 * six.data)
    with pytest.raises(Refusal, match=r"p2/a was left out.*Fell asleep"):
        run.signal("hb", "p2", "a")
