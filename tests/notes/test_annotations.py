"""Annotations: made, found, carried to other stores, and forgotten."""

import csv
import html
import io
import json
import shutil
import urllib.request
import zipfile
from pathlib import Path

import pyoxigraph as ox
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from kr import Project, Refusal
from kr.cli import app
from kr.errors import StoreDamage
from kr.query import index
from kr.query.annotations import current_annotations
from kr.server.addresses import address
from kr.syntax.spreadsheet import write_csv
from kr.terms import PREFIXES
from kr.values.formulas import unguarded
from tests.query.test_servers import server  # noqa: F401 (a fixture)
from tests.store.labs import DOSED, REGIONAL, Lab, merge
from tests.store.test_forgetting import everything

AWKWARD = (
    '=HYPERLINK("x"), \'one\' """ {{ 7*7 }} {% raw %} } <script>alert(1)</script> &amp; `a` \\u0041 \\ µ\nline two'
)
ORCID = "https://orcid.org/0000-0002-1825-0097"


def command(*words):
    done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def notes(project):
    return {(a.target.kind, a.target.address, a.note) for a in current_annotations(project.store)}


@pytest.fixture
def run(project):
    return project.run(REGIONAL, Lab(0).write())


def test_each_kind_of_target_is_found_and_nothing_is_outdated(project, run):
    commits = [commit.digest for commit in project.store.commits()]
    targets = {"study": "recordings", "participant": "sub-03", "region": "motor", "hypothesis": "rise"}
    targets |= {"run": run.id, "step": "regions", "result": "group/0", "file": "t.csv", "channel": "S1_D1"}
    for kind, name in targets.items():
        project.annotate(name, note=f"A {kind}.", by="0000-0002-1825-0097")
    rows = project.answer("annotations").records()
    assert [(row["kind"], row["target"], row["by"]) for row in rows] == [(*pair, ORCID) for pair in targets.items()]
    described = "SELECT DISTINCT ?a { ?a oa:hasTarget/(a|rdfs:label) ?known ; dcterms:creator ?by FILTER isIRI(?by) }"
    assert len(project.answer(described).rows) == len(targets)
    assert [commit.digest for commit in project.store.commits()] == commits and not run.outdated
    assert not project.add(Lab(0).write()).changed
    assert (run.why("group/0").kind == "annotation").sum() == len(targets)
    assert "A participant." not in str(list(run.why("regions/0").detail))  # that row is sub-01's
    assert not project.annotate("sub-03", note="A participant.", by=ORCID)[0].changed


def test_the_creator_is_the_stated_agent_or_nobody(project, run, monkeypatch):
    monkeypatch.delenv("KR_AGENT", raising=False)
    project.annotate("motor", note="a")
    monkeypatch.setenv("KR_AGENT", f"A Name <{ORCID}>")
    project.annotate("motor", note="b")
    assert [annotation.creator for annotation in current_annotations(project.store)] == [None, ORCID]


def test_unclear_targets_are_refused(project, run):
    project.add(Lab(1, name="motor").write())
    for target, message in [("sub-03", "Choose with --study"), ("sub-3x", "There is no"), ("group/9", "has 1 rows")]:
        with pytest.raises(Refusal, match=message):
            project.annotate(target, note="x")
    with pytest.raises(Refusal, match="Choose with --kind"):
        project.annotate("motor", note="x", study="motor")
    assert project.annotate("motor", note="x", study="motor", kind="region")[0].kind == "region"
    Path("notes.csv").write_text("Target;Note\ngroup/0;Good\nnobody;Bad\n")
    with pytest.raises(Refusal, match=r"Row 2.*Nothing was added"):
        project.annotate(from_="notes.csv")
    assert len(notes(project)) == 1


def test_awkward_text_comes_back_the_same_everywhere(project, run):
    command("annotate", "group/0", "--note", AWKWARD, "--by", "O'Neil <b>")
    assert list(project.query("annotations").note) == [AWKWARD]
    for ending in ("ttl", "trig", "nq", "jsonld", "zip"):
        other = Project(f"other-{ending}")
        for _ in range(2):
            other.import_(run.export(f"run.{ending}"))
        assert current_annotations(other.store) == current_annotations(project.store)
    assert "ontology/mappings/kr.sssom.tsv" in zipfile.ZipFile("run.zip").namelist()
    with project.serve(port=0) as site:
        for iri in (run.iri, run.verdicts[0]["result"], run.record.commit.study):
            page = urllib.request.urlopen(site.url.rstrip("/") + address(iri)).read().decode()
            assert AWKWARD in html.unescape(page) and "<script>alert" not in page and "<b>," not in page
        table = command("query", "annotations", "--format", "csv")
        command("annotate", "--retract", project.query("annotations").id[0])
        assert "alert(1)" not in urllib.request.urlopen(site.url.rstrip("/") + address(iri)).read().decode()
    assert next(csv.DictReader(io.StringIO(table)))["note"] == f"'{AWKWARD}"  # so that no spreadsheet runs it
    Path("notes.csv").write_text(table, "utf-8")
    command("annotate", "--from", "notes.csv")
    [row] = json.loads(command("query", "annotations", "--format", "json"))
    assert (row["note"], row["by"]) == (AWKWARD, "O'Neil <b>")


@given(st.text("'=+-@a1. \t,\"", min_size=1))
def test_the_guard_against_formulas_can_be_undone(text):
    file = io.StringIO()
    write_csv(file, [[text]])
    assert unguarded(next(csv.reader(io.StringIO(file.getvalue())))[0]) == text


def test_a_retraction_holds_against_merges_and_imports(project, run):
    [made] = project.annotate("motor", note="Misplaced")
    export, copy = run.export("run.nq"), Project(shutil.copytree(project.store.root, "copy"))
    project.annotate(retract=made.id)
    project.import_(export)
    merge(copy.store.root, project.store.root)
    merge(project.store.root, copy.store.root)
    for holder in (project, copy):
        assert not notes(holder) and b"Misplaced" not in everything(holder.store.root) and holder.verify()


def test_forgetting_takes_their_annotations_and_others_follow_their_rows(project):
    run = project.run(DOSED, Lab(0).write())
    people = list(run.results("people").participant)
    theirs, anothers = (f"people/{people.index(who)}" for who in ("sub-02", "sub-07"))
    project.annotate("sub-02", note="SECRET fainted", term="obo:MONDO_0005027")
    project.annotate(theirs, note="SECRET row")
    project.annotate("recordings", note="SECRET: Sub-02's cap slipped")
    project.annotate(anothers, note="High")
    project.annotate("sub-04", note="Run 02 was short")
    export, copy = run.export("run.ttl"), Project(shutil.copytree(project.store.root, "copy"))
    project.query("annotations")
    assert project.forget("sub-02").annotations == 4
    assert b"SECRET" not in everything(project.store.root)
    copy.annotate("sub-02", note="SECRET, made elsewhere")
    merge(copy.store.root, project.store.root)
    merge(project.store.root, copy.store.root)
    project.import_(export)
    moved = f"people/{list(run.results('people').participant).index('sub-07')}"
    assert moved != anothers
    for holder in (project, copy):
        assert notes(holder) == {("result", moved, "High"), ("participant", "sub-04", "Run 02 was short")}
        assert not any(secret in everything(holder.store.root) for secret in (b"SECRET", b"MONDO_0005027"))
    with pytest.raises(Refusal, match="was forgotten"):
        project.annotate("recordings", note="sub-02 left")


def test_a_note_follows_its_person_when_ids_are_swapped(project, simulated):
    first, second = sorted(simulated.parent.rglob("*.snirf"))[:2]
    study = {"study": "s", "recordings": "{participant}.snirf"}
    for files in ((first, second), (second, first)):
        for file, name in zip(files, ("p1", "p2"), strict=True):
            shutil.copy(file, f"{name}.snirf")
        project.add(study)
        if not notes(project):
            project.annotate("p1", note="First")
            project.annotate("p2", note="Second", kind="recording")
            project.annotate("S1_D1", note="Hair")
            project.annotate("1", note="Tapping")
    shared = {("channel", "S1_D1", "Hair"), ("condition", "1", "Tapping")}
    assert notes(project) == {("participant", "p2", "First"), ("recording", "p1", "Second"), *shared}
    project.forget("p2")
    assert notes(project) == {("recording", "p1", "Second"), *shared}


def test_an_import_under_another_name_has_the_annotations_and_not_in_its_description(project, run):
    with pytest.warns(UserWarning, match="new term"):
        project.annotate("motor", term="hand knob")
    with pytest.warns(UserWarning, match="Did you mean 'hand knob'"):
        project.annotate(retract=project.annotate("motor", term="hand knobb")[0].id)
    other = Project("other")
    other.import_(run.export("run.ttl"), name="theirs")
    [row] = other.answer("annotated-with", bind={"term": "Hand knob"}).records()
    assert (row["study"], row["target"]) == ("theirs", "motor")
    other.annotate(retract=row["id"])
    assert b"hand knob" not in everything(other.store.root)


def test_an_export_cannot_annotate_another_study(project, run):
    project.annotate("motor", note="x")
    text = run.export("run.nq").read_text()
    Path("run.nq").write_text(text.replace("oa#hasTarget> <https://w3id.org/fnirs-kr/id/", "oa#hasTarget> <urn:x:"))
    with pytest.raises(Refusal, match="no valid target"):
        Project("other").import_("run.nq")


def test_an_index_on_disk_keeps_up(project, run, monkeypatch):
    def seen():
        view = index.open_view(project.store, "current")
        return sorted(row[0].value for row in view.query("SELECT ?n { ?a oa:bodyValue ?n }", prefixes=PREFIXES))

    monkeypatch.setattr(index, "IN_MEMORY_TRIPLES", 0)
    project.annotate("motor", note="a")
    assert seen() == ["a"]
    project.annotate("group/0", note=AWKWARD)
    assert seen() == [AWKWARD, "a"]
    project.run(REGIONAL, Lab(0).write())
    project.remove(run)
    assert seen() == ["a"]


def test_annotations_go_with_a_removed_run_and_come_back_with_its_export(project, run):
    project.annotate("sub-01", note="On a person")
    project.annotate("group/0", note="On a result")
    exported, other = project.export("run.ttl"), Project("other")
    other.import_(exported)
    shutil.copytree("other", "copy")
    name = next(commit.run.leaf for commit in other.store.commits() if commit.run)
    other.remove(name)
    merge("copy", "other")
    assert other.store.annotations() == [] and not other.store.listed("annotations")
    other.import_(exported)
    assert notes(other) == notes(project)
    project.run(DOSED, Lab(0).write())
    project.remove(name)
    assert [annotation.note for annotation in project.store.annotations()] == ["On a person"]


def test_an_altered_annotation_is_named_and_left_out(project, run):
    project.annotate("motor", note="Sound")
    [file] = project.store.listed("annotations")
    assert len(list(ox.parse(file.read_bytes(), ox.RdfFormat.N_TRIPLES))) > 5
    file.write_bytes(file.read_bytes().replace(b"Sound", b"Other"))
    with pytest.warns(StoreDamage):
        assert not notes(project)
    assert [fault.problem for fault in project.verify().faults] == ["altered"]


def test_a_server_has_everybodys_annotations_and_no_retracted_or_forgotten_one(project, run, server):  # noqa: F811
    def served():
        return set(project.query("annotations", endpoint=server).note)

    other = Project(shutil.copytree(project.store.root, "copy"))
    [slip] = project.annotate("motor", note="A slip")
    merge(project.store.root, other.store.root)
    other.annotate("sub-02", note="Theirs")
    other.annotate("group/0", note=AWKWARD)
    other.push(server)
    project.push(server)
    assert served() == {"A slip", "Theirs", AWKWARD}
    project.annotate(retract=slip.id)
    project.forget("sub-02")
    for store in (project, other):  # the other has neither the retraction nor the tombstone
        store.push(server)
        assert served() == {AWKWARD}
