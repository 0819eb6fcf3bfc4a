"""Which stored study a description continues."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from kr import Project
from kr.annotation.study_id import dataset_doi, normalised
from kr.errors import Refusal
from kr.syntax.yaml import read_yaml
from tests.store.labs import REGIONAL, Lab, merge

ONE, OTHER = "7d444840-9dc0-11d1-b245-5ffdce74fad2", "https://example.org/studies/2"


def studies(project):
    return {commit.study: commit.study_name for commit in project.store.commits()}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("doi:10.18112/openneuro.ds005930.v1.0.1", "10.18112/openneuro.ds005930"),
        (" https://doi.org/10.18112/OpenNeuro.DS005930 ", "10.18112/openneuro.ds005930"),
        (f"urn:uuid:{ONE.upper()}", ONE),
        (OTHER, OTHER),
        *(
            (text, None)
            for text in ("n/a", "my study", "10.xxxx/xxxx", "doi:10.0.2.3/dfjj.10", "doi:10.1234/TODO", "0" * 32)
        ),
    ],
)
def test_an_id_has_one_spelling_and_a_placeholder_is_none(typed, meant):
    Path("dataset_description.json").write_text(json.dumps({"DatasetDOI": typed}))
    assert dataset_doi(Path()) == (meant if str(meant).startswith("10.") else None)
    if meant:
        assert normalised(typed) == meant
    else:
        with pytest.raises(Refusal, match="not a DOI, an IRI or a UUID"):
            normalised(typed)


def test_a_bids_folder_has_its_doi_and_init_writes_a_fresh_id_without_one(project, simulated):
    def drafted_id(output):
        return read_yaml(project.init("bids", output=output), "study").data["id"]

    Path("bids/sub-01/nirs").mkdir(parents=True)
    shutil.copy(simulated.parent / "p1/a.snirf", "bids/sub-01/nirs/sub-01_task-tap_nirs.snirf")
    Path("bids/dataset_description.json").write_text('{"DatasetDOI": "n/a"}')
    assert drafted_id("a.yaml") != drafted_id("b.yaml")
    Path("bids/dataset_description.json").write_text('{"DatasetDOI": "doi:10.18112/openneuro.ds000001.v2.0.0"}')
    project.add("bids")
    assert project.store.commits()[0].study_id == drafted_id("c.yaml") == "10.18112/openneuro.ds000001"


@pytest.mark.parametrize("study_id", [None, ONE])
def test_neither_the_same_bytes_nor_the_same_id_are_evidence(project, study_id):
    ours, theirs = (Lab(number, study_id, more={"title": "Draft"}) for number in range(2))
    assert ours.write().read_bytes() == theirs.write().read_bytes()
    project.add(ours.write())
    with pytest.raises(Refusal, match=r"(?s)id of its own.*--continues recordings"):
        project.add(theirs.write())
    assert not project.check(study=theirs.write()).passed

    Project("apart").add(theirs.write())
    assert not studies(Project("apart")).keys() & studies(project).keys()
    merge("store", "continued")
    Project("continued").add(theirs.write(), continues="recordings")
    assert studies(Project("continued")) == studies(project)
    assert project.add(replace(theirs, id=OTHER).write()).study.startswith("recordings@") and len(studies(project)) == 2


@pytest.mark.parametrize("study_id", [None, ONE])
def test_a_study_stays_one_through_new_data_a_move_and_new_names(project, study_id):
    lab = Lab(0, study_id)
    run = project.run(REGIONAL, lab.write())
    lab = replace(lab, people=lab.people[1:])
    project.add(lab.write())  # no file is the same, and the path is
    project.add(lab.write("copy"))  # the other way round
    assert "is now called second" in project.add(replace(lab, name="second").write("copy")).warnings[-1]
    shutil.rmtree("copy")
    project.add(replace(lab, name="third").write("moved"))
    project.add(replace(lab, name="third", id="10.1234/published").write("moved"))
    assert studies(project) == {run.study_iri: "third"} and project.get_run(run).study == "third"
    assert project.answer("SELECT ?name { ?s a kr:Study ; rdfs:label ?name }", "history").rows == [["third"]]
    project.add(replace(lab, name="fourth", id=None).write("beside"))
    assert sorted(studies(project).values()) == ["fourth", "third"]


def test_after_a_merge_a_command_asks_which_namesake(project):
    project.run(REGIONAL, Lab(0, ONE).write())
    theirs = Project("theirs").run(REGIONAL, Lab(1, ONE).write())
    merge("theirs", "store")
    assert list(project.query("hypotheses").supported) == [1, 1]
    with pytest.raises(Refusal, match=r"2 studies are called recordings\. Say which: recordings@\w{8}, recordings@"):
        project.query("evidence", bind={"study": "recordings"})
    with pytest.raises(Refusal, match="Choose with --study"):
        project.forget("sub-01", study="recordings")
    label = project.get_run(theirs).study
    assert list(project.query("studies", bind={"study": label}).title) == ["lab1"]


def test_a_study_that_two_stores_began_apart_is_one_after_their_merge(project):
    lab = Lab(0, ONE)
    project.run(REGIONAL, lab.write())
    theirs = Project("theirs")
    theirs.add(replace(lab, people=lab.people[1:], name="early").write("their-folder"))
    run = theirs.run(REGIONAL | {"analysis": "theirs"}, lab.write("their-folder"))
    assert studies(theirs).keys() != studies(project).keys()
    merge("theirs", "store")
    assert len(studies(project)) == 1 and list(project.query("hypotheses").supported) == [2]
    project.forget("sub-03")
    assert "sub-03" not in set(project.get_run(run).results("regions").participant) and project.verify()
