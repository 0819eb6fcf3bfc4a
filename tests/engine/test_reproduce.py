import re
import shutil
from pathlib import Path

import h5py
import pandas as pd
import pytest

from kr import Project, Refusal
from tests.support import count, kr, variant


@pytest.fixture(scope="module")
def original(simulated, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("store"))
    project.run("activation", simulated)
    return project


@pytest.fixture
def data(simulated):
    """The raw files alone, somewhere else."""
    return Path(shutil.copytree(simulated.parent, "elsewhere", ignore=shutil.ignore_patterns("*.yaml", "*.csv")))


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


def test_an_edited_result_is_found(original, data, project):
    done = project.reproduce(edited(original, r"kr:adjustedPValue [^ ;]+", "kr:adjustedPValue 0.987e0"), data=data)
    assert not done and done.first_difference.step == "group" and "p_adjusted" in done.first_difference.detail


def test_a_changed_or_missing_raw_file_is_named(original, data, project):
    with h5py.File(data / "p4/a.snirf", "r+") as file:
        file["nirs/data1/dataTimeSeries"][500, 0] *= 1.01
    done = project.reproduce(original.export("run.trig"), data=data)
    assert (done.verdict, done.changed_files, done.first_difference.step) == ("different", ["p4/a.snirf"], "study")
    (data / "p5/b.snirf").unlink()
    with pytest.raises(Refusal, match=r"missing.*p5/b\.snirf"):
        project.reproduce("run.trig", data=data)


def test_an_export_cannot_point_at_code(original, data, project):
    with pytest.raises(Refusal, match="no installed step class 'Mine'"):
        project.reproduce(edited(original, "a kr:BeerLambert", 'a kr:Mine ; kr:implementedBy "math:sqrt"'), data=data)


@pytest.mark.parametrize("suffix", [".nq", ".trig", ".ttl", ".jsonld"])
def test_import_restores_every_fact_and_bit_and_is_idempotent(original, project, suffix):
    for _ in range(2):
        project.import_(original.export(f"run{suffix}"))
    assert len(project.store.commits()) == 1
    pd.testing.assert_frame_equal(project.results("betas"), original.results("betas"), check_exact=True)
    everything = "SELECT * { ?s ?p ?o FILTER(STRSTARTS(STR(?s), 'https://w3id.org/fnirs-kr/id/')) }"
    assert {tuple(row) for row in project.answer(everything).rows} == {
        tuple(row) for row in original.answer(everything).rows
    }


def test_a_different_study_of_the_same_name_needs_another_name(original, simulated, project):
    project.add(**variant(simulated, extra="title: Another"))
    with pytest.raises(Refusal, match="--as"):
        project.import_(original.export("run.trig"))
    project.import_("run.trig", name="theirs")
    assert project.query("SELECT DISTINCT ?n { ?r a kr:Result ; kr:study/rdfs:label ?n }").n.tolist() == ["theirs"]
    assert project.reproduce(data=simulated.parent).verdict == "identical"
