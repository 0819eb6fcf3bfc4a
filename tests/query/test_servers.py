import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest

from kr import Project, Refusal
from kr.exchange.rdf_files import export_quads
from kr.exchange.remote import fetch_run
from kr.exchange.sameness import same_facts
from kr.query.endpoint import Endpoint
from kr.store.record import Record, find_run
from tests.store.test_forgetting import MEAN, table_study
from tests.store.test_formats import unpack
from tests.support import analysis, kr, need

QUERY = "SELECT ?step ?x { ?r kr:step ?step ; kr:estimate ?x ; kr:study/rdfs:label ?study } ORDER BY ?step ?x"


@pytest.fixture
def server(request, tmp_path):
    program = shutil.which("oxigraph", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    need(program, "oxigraph")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "serve", "-l", tmp_path / "server", "-b", f"127.0.0.1:{port}", *getattr(request, "param", [])]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            assert b"Listening" in process.stderr.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.parametrize("server", [[], ["--union-default-graph"]], indirect=True)
def test_a_plain_query_on_the_server_is_right_after_each_push(project, server, request, monkeypatch):
    if request.node.callspec.params["server"]:
        monkeypatch.setenv("KR_ENDPOINT_GRAPH", "urn:kr:view")
    for names in (("a1", "b2", "c3"), ("a1", "b2", "c3", "d4")):
        run = project.run(*table_study(names))
        assert project.push(server).sent == [run.id]
        pd.testing.assert_frame_equal(project.query(QUERY, endpoint=f"{server}/query"), project.query(QUERY))
    assert project.push(server).sent == [] and project.query("ASK { ?r a kr:Run }", endpoint=server) is True
    assert len(project.query("CONSTRUCT WHERE { ?r kr:estimate ?x }", endpoint=server)) == 5
    monkeypatch.delenv("KR_ENDPOINT_GRAPH", raising=False)
    assert len(project.query(QUERY, endpoint=server)) == 5
    for name in (None, "test", run.id[-6:], run.iri):
        assert same_facts(Record.drafted(fetch_run(server, name)), project.record())
    assert Project("elsewhere").reproduce(run.id, endpoint=server, data=".").verdict == "identical"


def test_runs_of_both_formats_share_a_server(server):
    unpack(1)
    old, new = Project("store"), Project("new")
    old.push(server)
    new.run(*table_study())
    shutil.copytree("store/tombstones", "new/tombstones")
    assert new.push(server).runs == 3 and old.push(server).sent == []
    assert [fetch_run(server, name).commit.format_version for name in ("fixture", "test")] == [1, 2]
    assert same_facts(Record.drafted(fetch_run(server, "fixture")), find_run(old.store))


def test_stores_share_a_server_and_forgetting_reaches_it(project, server):
    project.run(*table_study())
    other = Project("other")
    theirs = other.run(analysis(MEAN, "theirs"), "study.yaml")
    other.push(server)
    assert kr("push", server).stdout.startswith("Sent 1 runs. The server has 2")
    assert len(kr("query", QUERY, "--endpoint", server, "--format", "csv").stdout.splitlines()) == 11
    project.forget("zelda7")
    assert len(project.push(server).sent) == 2
    assert b"zelda7" not in export_quads(Record.drafted(fetch_run(server, theirs.id)))
    assert not project.query('ASK { ?s ?p ?o FILTER(CONTAINS(STR(?o), "zelda7")) }', endpoint=server)
    other.push(server)  # it lacks the tombstone, and keeps its own copy
    assert b"zelda7" not in export_quads(Record.drafted(fetch_run(server, theirs.id)))
    assert not project.query('ASK { ?s ?p ?o FILTER(CONTAINS(STR(?o), "zelda7")) }', endpoint=server)
    assert len(other.results("each")) == 4
    stranger = Project("stranger")
    stranger.run(*table_study(("x1", "y2", "zelda7")))
    assert stranger.push(server).runs == 3 and len(project.query("SELECT * { ?s a kr:Study }", endpoint=server)) == 2


def test_what_others_keep_on_the_server_is_never_replaced(project, server):
    project.run(*table_study())
    Endpoint(server).put(None, b"<urn:a> <urn:b> <urn:c> .\n")
    with pytest.raises(Refusal, match="would delete them"):
        project.push(server)
    with pytest.raises(Refusal, match="Only queries"):
        project.query("CLEAR ALL", endpoint=server)
    with pytest.raises(Refusal, match="answers 400"):
        project.query("SELECT nonsense", endpoint=server)
    assert len(project.query("SELECT * { ?s ?p ?o }", endpoint=server)) == 1


@contextmanager
def mock(status, headers=(), pause_s=0):
    """A server that echoes the credentials, and the list of those that it was sent."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            if pause_s:
                return time.sleep(pause_s)
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(f"You sent {seen[-1]}".encode())

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        thread = threading.Thread(target=http.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"http://127.0.0.1:{http.server_port}", seen
        finally:
            http.shutdown()
            thread.join()


def test_credentials_go_to_the_named_server_alone_and_are_never_shown(project, monkeypatch):
    def refusal(url, **options):
        with pytest.raises(Refusal) as raised:
            project.query("ASK {}", endpoint=url, **options)
        assert "hunter2" not in str(raised.value) and "bWU6aHVudGVyMg" not in str(raised.value)
        return str(raised.value)

    monkeypatch.setenv("KR_ENDPOINT_USER", "me")
    monkeypatch.setenv("KR_ENDPOINT_PASSWORD", "hunter2")
    with mock(500) as (elsewhere, reached):
        with mock(302, [("Location", elsewhere)]) as (url, seen):
            assert "follows no redirect" in refusal(url) and seen == ["Basic bWU6aHVudGVyMg=="]
        assert "not in the address" in refusal(elsewhere.replace("//", "//me:hunter2@")) and not reached
        monkeypatch.setenv("KR_ENDPOINT_TOKEN", "hunter2\n")
        assert "You sent Bearer ***" in refusal(elsewhere)
    with mock(200, pause_s=0.3) as (url, _):
        assert "within 0.1 s" in refusal(url, timeout=0.1)
    with mock(200, [("Content-Type", "text/html")]) as (url, _):
        assert "Is this the query address?" in refusal(url)
    with pytest.raises(Refusal, match="only over https"):
        Endpoint("http://server.invalid/query")  # making one sends nothing
