import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import rocrate

from kr import Project
from tests.support import ROOT, need

ORGANISATION = {"name": "The test's laboratory", "url": "https://example.org/"}
ANALYSIS = {"analysis": "a", "steps": {"t": {"use": "one_sample_t", "from": "study.scores", "value": "score"}}}


def run(project, **credit):
    Path("scores.csv").write_text("participant,score\na,1\nb,2\nc,4\n")
    return project.run(ANALYSIS, {"study": "s", "tables": {"scores": "scores.csv"}, **credit})


def complaints(crate):
    """roc-validator's, of what is required or recommended. The context goes into the file, so that it needs no network."""
    zipfile.ZipFile(crate).extractall("crate")
    path = Path("crate/ro-crate-metadata.json")
    metadata = json.loads(path.read_bytes())
    context = json.loads((Path(rocrate.__file__).parent / "data/ro-crate.jsonld").read_bytes())["@context"]
    path.write_text(json.dumps(metadata | {"@context": context | metadata["@context"][1]}))
    places = [str(ROOT / ".venv-roc-validator/bin"), os.environ["PATH"]]
    validator = shutil.which("rocrate-validator", path=os.pathsep.join(places))
    need(validator, "roc-validator, which .ci/needs/roc-validator.sh installs")
    command = [validator, "-y", "validate", "crate", "-p", "process-run-crate", "-l", "recommended", "--offline"]
    command += ["--cache-path", Path("cache").resolve(), "--no-paging", "-f", "json", "-o", "verdict.json"]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert Path("verdict.json").exists(), done.stdout + done.stderr
    return [issue["message"] for issue in json.loads(Path("verdict.json").read_bytes())["issues"]]


def test_a_crate_credits_the_data_and_passes_the_recommended_checks(project, monkeypatch):
    monkeypatch.setenv("KR_AGENT", "Author <https://example.org/author>")
    author = {"name": "Author", "id": "https://example.org/author", "affiliation": ORGANISATION}
    credit = {"license": "CC0", "doi": "10.5281/zenodo.7", "source": "https://example.org/data"}
    run(project, authors=[author], publisher=ORGANISATION, **credit).export("run.zip")
    graph = json.loads(zipfile.ZipFile("run.zip").read("ro-crate-metadata.json"))["@graph"]
    entities = {entity["@id"]: entity for entity in graph}
    data = entities[entities["./"]["isBasedOn"]["@id"]]
    assert (data["@id"], data["url"]) == ("https://doi.org/10.5281/zenodo.7", "https://example.org/data")
    assert entities[data["author"]["@id"]]["name"] == "Author"
    assert complaints("run.zip") == []
    other = Project("other")
    other.import_("run.zip")
    asked = "SELECT ?who { ?run prov:wasAssociatedWith [ a prov:Person ; rdfs:label ?who ] }"
    assert other.query(asked).who.tolist() == ["Author"]


def test_a_run_names_nobody_by_default_and_links_executions_to_their_plans(project, monkeypatch):
    monkeypatch.delenv("KR_AGENT", raising=False)
    run(project)
    found = project.query(
        """SELECT ?plan ?person {
          { ?activity prov:qualifiedAssociation/prov:hadPlan ?p . ?p a prov:Plan ; kr:name ?plan .
            ?activity kr:executes|kr:plan ?p }
          UNION { ?person a prov:Person } }"""
    )
    assert sorted(found.plan) == ["a", "study.scores", "t"] and found.person.isna().all()
