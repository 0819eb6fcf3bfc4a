"""Stores that kr 0.1.0 wrote, in two labs that each have the studies `recordings` and `scores`, each with a sub-01.

Both registered before they ran. North has forgotten its sub-01 in both studies.
"""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from kr import Project
from kr.errors import Refusal
from tests.store.labs import merge
from tests.store.test_formats import FIXTURES, shared_files
from tests.support import count

NORTH, SOUTH = ["sub-02", "sub-03", "sub-04"], ["sub-01", "sub-02", "sub-03", "sub-04"]


@pytest.fixture(autouse=True)
def _labs(_own_folder):
    with tarfile.open(FIXTURES / "format-1-labs.tar.xz") as archive:
        archive.extractall(filter="data")


def people(project):
    """By lab and study: who is described, which must be who has results."""
    about = "?s kr:title ?lab ; kr:name ?name . ?p rdfs:label ?who"
    described, analysed = (
        project.answer(f"SELECT DISTINCT ?lab ?name ?who {{ {link} . {about} }} ORDER BY ?lab ?name ?who").rows
        for link in ("?s kr:hasParticipant ?p", "?r a kr:Result ; kr:participant ?p ; kr:study ?s")
    )
    assert described == analysed
    return {(lab, name): [row[2] for row in described if row[:2] == [lab, name]] for lab, name, _ in described}


BOTH = {(lab, name): who for lab, who in (("north", NORTH), ("south", SOUTH)) for name in ("recordings", "scores")}


def test_it_opens_whole_and_takes_new_runs_under_its_old_iris():
    north = Project("north/store")
    assert north.verify() and list(north.runs().status) == ["outdated"] * 2
    assert list(north.query("registrations").study) == ["recordings"]
    again = north.run("north/activation.yaml", "north/recordings.yaml", jobs=1)
    assert again.study_iri == "https://w3id.org/fnirs-kr/id/study/recordings" and again.registered
    assert north.run("north/mean.yaml", "north/scores.yaml").study_iri.endswith("/scores")  # known by its folder alone
    assert people(north) == {key: who for key, who in BOTH.items() if key[0] == "north"}
    assert north.verify() and count(north, "?r kr:outdated true") == 0
    with pytest.raises(Refusal, match="nothing shows that this is the same one"):
        north.add("south/recordings.yaml")


@pytest.mark.parametrize(("source", "target"), [("north", "south"), ("south", "north")])
def test_namesakes_stay_apart_in_a_merge_and_a_tombstone_keeps_to_its_own(source, target):
    shutil.copytree(f"{source}/store", "untouched")
    merge(f"{source}/store", f"{target}/store")
    merged = Project(f"{target}/store")
    assert people(merged) == BOTH and merged.verify()
    assert len(set(merged.query("registrations").study)) == 2
    with pytest.raises(Refusal, match=r"each has a run of mean\. Say which"):
        merged.get_run("mean")
    south = merged.run("south/mean.yaml", "south/scores.yaml")
    assert south.study.startswith("scores@") and list(south.results("each").participant) == SOUTH

    merge("untouched", f"{target}/store")  # as a colleague's older copy would bring it back
    assert people(merged) == BOTH
    with pytest.raises(Refusal, match="--study"):
        merged.forget("sub-02", study="scores")
    with pytest.raises(Refusal, match="sub-01 was already forgotten in scores@"):
        merged.forget("sub-01", study="scores")
    merged.forget("sub-02", study=south.study)
    assert people(merged) == BOTH | {("south", "scores"): ["sub-01", "sub-03", "sub-04"]}


def test_annotations_stay_with_their_own_namesake():
    north, south = Project("north/store"), Project("south/store")
    for lab, project in (("north", north), ("south", south)):
        project.annotate("sub-02", note=lab, study="recordings")
    south.annotate("sub-01", note="south", study="recordings")  # north has forgotten its own sub-01
    merge("south/store", "north/store")
    query = "SELECT ?lab ?note { ?a oa:bodyValue ?note ; oa:hasTarget/kr:study/kr:title ?lab } ORDER BY ?lab"
    assert north.answer(query).rows == [["north", "north"], ["south", "south"], ["south", "south"]]


def test_a_tombstone_that_comes_alone_is_known_by_its_files():
    for tombstone in Path("north/store/tombstones").iterdir():
        if b"/recordings>" in tombstone.read_bytes():
            Path("south/store/tombstones").mkdir()
            shutil.copy(tombstone, "south/store/tombstones")
    south = Project("south/store")
    south.add("south/recordings.yaml")
    assert people(south)["south", "recordings"] == SOUTH
    assert list(south.runs().status) == ["complete"] * 2  # what this kr adds to a description outdates nothing


def test_an_export_of_a_namesake_is_another_study_and_ones_own_is_cleaned():
    north = Project("north/store")
    for _ in range(2):
        north.import_("south/export.nq")
    north.import_("north/export.nq")  # made before the forgetting
    assert people(north) == {key: who for key, who in BOTH.items() if key != ("south", "scores")}
    assert north.get_run("mean").study_iri.endswith("/scores") and len(north.runs()) == 3


@pytest.mark.parametrize(("source", "target"), [("north/store", "new"), ("new", "north/store")])
def test_it_merges_with_a_new_store_that_has_a_namesake_and_the_same_study(source, target):
    new = Project("new")
    new.run("south/mean.yaml", "south/scores.yaml")
    new.add("north/recordings.yaml")
    merge(source, target)
    merged = Project(target)
    assert people(merged) == {key: who for key, who in BOTH.items() if key != ("south", "recordings")}
    assert count(merged, "?s a kr:Study") == 3 and merged.verify()


@pytest.mark.parametrize("analysis", ["activation", "mean"])
def test_removing_a_run_parts_no_study_and_changes_no_iri(analysis):
    south = Project("south/store")
    south.run(f"south/{analysis}.yaml", "south/scores.yaml" if analysis == "mean" else "south/recordings.yaml", jobs=1)
    first = next(commit.run for commit in south.store.commits() if commit.analysis == analysis)
    merge("north/store", "south/store")
    before = {commit.identity: commit.study for commit in south.store.commits() if commit.run != first}
    south.remove(first.leaf)
    assert {commit.identity: commit.study for commit in Project("south/store").store.commits()} == before
    assert people(south) == BOTH and south.verify()


KILLED_AT_EACH_RENAME = """
import itertools, os, shutil, signal
from kr import Project

def run(store):
    Project(shutil.copytree("north/store", store)).run("south/mean.yaml", "south/scores.yaml", cache=False)

run("warm")
for survived in itertools.count(0, 3):
    if not (child := os.fork()):
        renames, rename = itertools.count(), os.replace
        os.replace = lambda *paths: rename(*paths) if next(renames) < survived else os.kill(os.getpid(), signal.SIGKILL)
        run(f"store{survived}")
        os._exit(0)
    if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
        break
"""


@pytest.mark.skipif(os.name == "nt", reason="It forks.")
def test_a_kill_at_any_write_of_the_first_merge_and_run_loses_nothing():
    merge("south/store", "north/store")
    before = shared_files("north/store")
    subprocess.run([sys.executable, "-c", KILLED_AT_EACH_RENAME], check=True, timeout=300)
    *killed, finished = sorted(Path().glob("store[0-9]*"), key=lambda store: int(store.name.removeprefix("store")))
    for store in (*killed, finished):
        project = Project(store)
        assert people(project) == BOTH and project.verify()
    assert len(killed) > 3 and (finished / "format").read_text() == "2\n"
    assert shared_files("north/store") == before
