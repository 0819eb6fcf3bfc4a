"""The RO-Crate, PROV, and exports from strangers."""

import json
import random
import re
import shutil
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import h5py
import pandas as pd
import pytest
from prov.model import ProvDocument
from rocrate.rocrate import ROCrate

from kr import Project, Refusal
from kr.terms import DATA
from tests.support import FIRST_LEVEL, analysis

STEPS = FIRST_LEVEL | {"curves": {"use": "block_average", "from": "hb"}}
LONG_PREFIXES = f"@prefix a: <a:{'x' * 10**5}> . @prefix r: <https://w3id.org/fnirs-kr/id/run/r/rows/a/b/> .\n"
STUDY = "urn:its-study"  # `edited` puts the IRI in its place


@pytest.fixture(scope="module")
def folder(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    for name in ("p1", "p2"):
        shutil.copy(simulated.parent / name / "a.snirf", folder / f"{name}.snirf")
    (folder / "study.yaml").write_text('study: two\ninvestigation: motor\nrecordings: "{participant}.snirf"\n')
    return folder


@pytest.fixture(scope="module")
def original(folder, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("store"))
    project.run(analysis(STEPS, folder=folder), folder / "study.yaml")
    return project


def edited(project, pattern, replacement):
    replacement = replacement.replace(STUDY, project.record().commit.study)
    text, edits = re.subn(pattern, replacement, project.export("run.ttl").read_text("utf-8"))
    assert edits
    Path("run.ttl").write_text(text, "utf-8")
    return "run.ttl"


def rezipped(path, changes, prefix=""):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile("again.zip", "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in ({name: old.read(name) for name in old.namelist()} | changes).items():
            new.writestr(prefix + name, content)
    return "again.zip"


def test_rocrate_opens_the_zip_and_its_tables_keep_every_digit(original):
    crate = ROCrate(original.export("run.zip"))
    assert crate.root_dataset["conformsTo"].id == "https://w3id.org/ro/wfrun/process/0.5"
    (action,) = crate.get_by_type("CreateAction")
    assert action["instrument"].type == "SoftwareApplication"
    assert {"run.ttl", "tables/curves.curves.csv"} <= {each.id for each in action["result"]}
    with zipfile.ZipFile("run.zip") as archive:
        assert {each.id for each in crate.data_entities} == set(archive.namelist()) - {"ro-crate-metadata.json"}
        assert "ontology/core.ttl" in archive.namelist() and not any(".snirf" in name for name in archive.namelist())
        table = pd.read_csv(archive.open("tables/betas.estimates.csv"), converters={"estimate": float})
    assert table.estimate.tolist() == original.results("betas").estimate.tolist()


@pytest.mark.filterwarnings("ignore")
def test_prov_recognises_entities_activities_and_relations(original):
    document = ProvDocument.deserialize(str(original.export("run.ttl")), format="rdf", rdf_format="turtle")
    kinds = Counter(type(each).__name__ for each in document.get_records())
    executions = 2 * (1 + len(STEPS))
    assert (kinds["ProvActivity"], kinds["ProvUsage"], kinds["ProvAssociation"]) == (
        executions + 1,
        executions,
        executions + 1,
    )
    assert kinds["ProvAgent"] == 1 and kinds["ProvEntity"] > kinds["ProvGeneration"] > len(original.results("betas"))


def test_a_zip_with_data_is_enough_even_when_zipped_again_in_a_folder(original, project):
    path = rezipped(original.export("run.zip", with_data=True), {"../../outside.txt": b"x"}, prefix="run/")
    assert project.reproduce(path).verdict == "identical"
    assert sorted(each.name for each in Path().iterdir()) == ["again.zip", "run.zip", "store"]


def test_with_data_stops_at_a_name_in_a_header(folder, project):
    with h5py.File(Path(shutil.copytree(folder, "copy"), "p2.snirf"), "r+") as file:
        file["nirs/metaDataTags/DateOfBirth"] = "1990-01-02"
    project.run(analysis({"density": {"use": "optical_density"}}), "copy/study.yaml")
    with pytest.raises(Refusal, match=r"p2\.snirf \(DateOfBirth\)"):
        project.export("run.zip", with_data=True)
    assert not Path("run.zip").exists()
    assert (
        "data/p2.snirf" in zipfile.ZipFile(project.export("run.zip", with_data=True, allow_identifying=True)).namelist()
    )


@pytest.mark.parametrize("member", ["run.ttl", "data/p1.snirf"])
def test_a_zip_that_swells_is_refused(original, project, member):
    with pytest.raises(Refusal, match="would unpack to"):
        project.reproduce(
            rezipped(original.export("run.zip"), {member: b" " * 80_000_000, "padding": random.randbytes(10**6)})
        )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.zip", "not a zip", "zip cannot be read"),
        ("a.ttl", f"@prefix a: <a:{'x' * 10**5}> .\n" + "a:a a:a a:a .\n" * 10**4, "passes the limit"),
        ("a.ttl", LONG_PREFIXES + "".join(f"r:{row} a:a a:{row} .\n" for row in range(600)), "passes the limit"),
        ("a.ttl", "<a:s> <a:p> " + "<<( <a:s> <a:p> " * 10**5 + "1" + " )>>" * 10**5 + " .", "quoted triples"),
        ("a.jsonld", '{"a:p":' * 500 + "1" + "}" * 500, "nested too deeply"),
        ("a.ttl", "<a:s> <a:p> 1 .\n<a:s> <a:p> ;", r"a\.ttl:2: This is not valid Turtle"),
    ],
    ids=range(6),
)
def test_what_is_no_export_is_refused(project, name, content, message, monkeypatch):
    monkeypatch.setenv("KR_IMPORT_MB", "50")
    Path(name).write_text(content)
    with pytest.raises(Refusal, match=message):
        project.import_(name)


def test_a_json_ld_context_is_never_fetched(project):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        Path("a.jsonld").write_text(json.dumps({"@context": f"http://127.0.0.1:{server.server_port}/", "@id": "a:s"}))
        with pytest.raises(Refusal, match="not valid JSON-LD"):
            project.import_("a.jsonld")
        server.shutdown()
    assert asked == []


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"\Z", "kr:Result rdfs:subClassOf kr:Study .", "statements about"),
        (r"\Z", 'kr:HbO rdfs:label "HbR" .', "statements about"),
        (r"\Z", f'<{DATA}/study/other> rdfs:label "mine" .', "statements about"),
        (r"\Z", f"<{STUDY}/x> a kr:Result ; kr:study <{DATA}/study/other> .", "links to"),
        (r"\Z", f'<{STUDY}/x> a kr:Study ; rdfs:label "other" .', "one study"),
        (r"\Z", f'<{STUDY}> rdfs:label "other" .', "must be called two"),
        (r"\Z", "[] a kr:Result .", "blank node"),
        (r'endedAtTime "\d+', 'endedAtTime "9999', "future"),
        (r"studyVersion <[^>]*>", "studyVersion kr:Study", "study version"),
        (r'kr:preview "\w+"', 'kr:preview "../format"', "lacks the stored file"),
        (r"kr:position 1\b", 'kr:position "one"', "wrong sort"),
    ],
)
def test_an_export_speaks_of_itself_alone_and_is_whole(original, project, pattern, replacement, message):
    with pytest.raises(Refusal, match=message):
        project.import_(edited(original, pattern, replacement))
    assert not project.store.commits()


def test_an_export_adds_nothing_to_terms_that_the_ontology_or_another_study_has(original, folder, project):
    project.add(folder / "study.yaml")
    added = f'<{DATA}/investigation/motor> rdfs:label "x" . prov:Entity rdfs:label "x" . <urn:lab:cap> rdfs:label "x" .'
    for _ in range(2):
        project.import_(edited(original, r"\Z", added), name="theirs")
    assert project.query('SELECT ?s { ?s rdfs:label "x" }').s.tolist() == ["urn:lab:cap"]


def test_an_export_cannot_replace_a_study_by_claiming_its_version(original, folder, project):
    project.add(folder / "study.yaml")
    with pytest.raises(Refusal, match="--as"):
        project.import_(edited(original, r"\Z", f'<{STUDY}> kr:title "Forged" .'))
    project.import_(original.export("run.ttl"))
    assert project.reproduce().verdict == "identical"


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("a kr:BeerLambert", 'kr:implementedBy "math:sqrt" ; a kr:Mine', "no installed step class 'Mine'"),
        (r"kr:rowCount \d+", "kr:rowCount 1000000000000", "should have"),
        (r'kr:layout "\[', 'kr:layout "', "cannot be read"),
        (r'kr:fingerprint "\{', 'kr:digest "0" ; kr:fingerprint "', "damaged"),
    ],
)
def test_an_export_names_no_code_and_its_claims_are_checked(original, folder, project, pattern, replacement, message):
    with pytest.raises(Refusal, match=message):
        project.reproduce(edited(original, pattern, replacement), data=folder)


def test_no_path_or_link_leads_out_of_the_named_folders(original, folder, project):
    Path("named").mkdir()
    shutil.copy(folder / "p1.snirf", "named")
    shutil.copy(folder / "p2.snirf", ".")
    for path in ("../p2.snirf", Path("p2.snirf").resolve().as_posix()):
        with pytest.raises(Refusal, match="missing"):
            project.reproduce(edited(original, 'kr:path "p2.snirf"', f'kr:path "{path}"'), data="named")
    Path("named/p2.snirf").symlink_to(folder / "p2.snirf")
    with pytest.raises(Refusal, match="is a link"):
        project.reproduce(original.export("run.ttl"), data="named")
    assert project.reproduce("run.ttl", data=["named", folder])
