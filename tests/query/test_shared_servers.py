"""Two labs push to one Oxigraph, and to one Virtuoso."""

import shutil
import socket
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from kr import Project, Refusal
from kr.exchange.rdf_files import export_quads
from kr.exchange.remote import fetch_run
from kr.query.endpoint import Endpoint
from kr.store.record import Record
from kr.terms import DATA, KR, RDF
from tests.exchange.test_withholding import study
from tests.query.test_servers import server  # noqa: F401 (a fixture)
from tests.store.test_forgetting import MEAN
from tests.support import analysis, need

MAX_ROWS = 10_000  # as Debian sets it
CONFIGURATION = """[Database]
DatabaseFile = virtuoso.db
[Parameters]
ServerPort = 127.0.0.1:{}
DisableUnixSocket = 1
NumberOfBuffers = 10000
[HTTPServer]
ServerPort = 127.0.0.1:{}
ServerThreads = 4
[SPARQL]
ResultSetMaxRows = {}
"""
PEOPLE = (
    "SELECT ?study ?who { ?s a kr:Study ; rdfs:label ?study ; kr:hasParticipant/rdfs:label ?who } ORDER BY ?study ?who"
)
EVERYTHING = "SELECT * { ?s ?p ?o }"


@pytest.fixture
def virtuoso(tmp_path, monkeypatch):
    need(shutil.which("virtuoso-t"), "Virtuoso")
    with socket.create_server(("127.0.0.1", 0)) as sql, socket.create_server(("127.0.0.1", 0)) as http:
        ports = sql.getsockname()[1], http.getsockname()[1]
    folder = tmp_path / "virtuoso"
    folder.mkdir()
    (folder / "virtuoso.ini").write_text(CONFIGURATION.format(*ports, MAX_ROWS))
    for name in ("USER", "PASSWORD"):
        monkeypatch.setenv(f"KR_ENDPOINT_{name}", "dba")  # the account of any new database
    command = ["virtuoso-t", "+foreground", "+configfile", "virtuoso.ini"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            assert any(b"Server online" in line for line in process.stdout)
            yield f"http://127.0.0.1:{ports[1]}/sparql"
        finally:
            process.kill()


def lab(name, first_value):
    """A store with a study that was run, one that was only described, and one that was only registered."""
    project = Project(name)
    for kind in ("run", "described", "registered"):
        folder = Path(f"{name}-{kind}")
        folder.mkdir()
        values = [first_value + len(kind), 2.25, 4.5]
        pd.DataFrame({"participant": ["ann1", "bob2", "zelda7"], "estimate": values}).to_csv(
            folder / "t.csv", index=False
        )
        text = f"study: {folder}\ntables: {{t: t.csv}}\nhypotheses: {{rise: {{expect: positive}}}}"
        (folder / "study.yaml").write_text(text)
    steps = analysis(MEAN | {"group": MEAN["group"] | {"tests": "all"}})
    run = project.run(steps, f"{name}-run/study.yaml")
    project.add(f"{name}-described/study.yaml")
    project.register(steps, f"{name}-registered/study.yaml")
    return project, run


@pytest.mark.parametrize("kind", ["server", "virtuoso"])
def test_both_labs_keep_everything_and_no_answer_is_cut_in_silence(request, kind, monkeypatch):
    url = request.getfixturevalue(kind)
    (north, north_run), (south, south_run) = lab("north", 1.5), lab("south", 7.5)

    def everyone():
        return pd.concat([north.query(PEOPLE), south.query(PEOPLE)], ignore_index=True)

    for project in (north, south):
        project.push(url)
    pd.testing.assert_frame_equal(north.query(PEOPLE, endpoint=url), everyone())
    assert len(everyone()) == 12 and len(north.query("SELECT * { ?r a kr:Registration }", endpoint=url)) == 2

    north.forget("zelda7", study="north-run")
    north.forget("bob2", study="north-described")
    assert north.push(url).sent == [north_run.id]
    pushed = south.push(url)  # which lacks the tombstones, and has people of the same names
    assert (pushed.sent, pushed.runs, len(everyone())) == ([], 2, 10)
    pd.testing.assert_frame_equal(south.query(PEOPLE, endpoint=url), everyone())
    assert b"zelda7" not in export_quads(Record.drafted(fetch_run(url, north_run.id)))
    assert Project("elsewhere").reproduce(south_run.id, endpoint=url, data="south-run").verdict == "identical"

    assert north.query("# movement.\n# Delete nothing.\nASK { ?r a kr:Run }", endpoint=url) is True
    assert north.query("ASK { ?r a kr:Tombstone }", endpoint=url) is False
    assert len(north.query("CONSTRUCT WHERE { ?r a kr:Run }", endpoint=url)) == 2
    assert pushed.triples > MAX_ROWS
    if kind == "server":
        assert len(north.query(EVERYTHING, endpoint=url)) > MAX_ROWS
        return
    for query in (EVERYTHING, "CONSTRUCT WHERE { ?s ?p ?o }"):
        with pytest.raises(Refusal, match="cut the answer at its limit of 10000 rows"):
            north.query(query, endpoint=url)
    assert len(north.query(f"{EVERYTHING} LIMIT {MAX_ROWS}", endpoint=url)) == MAX_ROWS
    monkeypatch.setenv("KR_ENDPOINT_PASSWORD", "mistyped")
    with pytest.raises(Refusal, match="Access is refused"):
        north.push(url)


def test_a_push_keeps_what_0_1_0_described_and_sends_no_identifying_column(project, server, monkeypatch):  # noqa: F811
    old = f'<{DATA}/study/old> <{RDF.type}> <{KR.Study}> .\n<{DATA}/view> <{KR.tripleCount}> "2" .\n'
    Endpoint(server).put(None, old.encode())
    files = study()
    with monkeypatch.context() as patch:
        patch.setattr("kr.engine.sources.identifying_columns", lambda *_: [])
        project.add("study.yaml")
        project.run(*files)
    for _ in range(2):
        project.push(server)
    assert len(project.query("SELECT * { ?s a kr:Study }", endpoint=server)) == 2
    assert len(project.query("SELECT * { ?p kr:income ?x }", endpoint=server)) == 4
    assert not project.query('ASK { ?s ?p ?o FILTER(CONTAINS(STR(?o), "Archer")) }', endpoint=server)
    assert b"Archer" not in export_quads(Record.drafted(fetch_run(server)))
