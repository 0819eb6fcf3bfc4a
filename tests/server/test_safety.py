"""The guards. Every address here is a loopback one, of a socket that the test has opened."""

import socket
import subprocess
import sys
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest

from kr import Refusal
from kr.server import guard, served
from tests.server.client import Client

TOKEN = "a-token-for-the-tests"
ENDLESS = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("127.0.0.1", 200),
        ("[::1]:80", 200),
        ("other.example", 400),
        ("127.0.0.1.example", 400),
        ("", 400),
    ],
)
def test_the_host_header_is_checked(site, host, status):
    assert site("/runs", Host=host).status == status


@pytest.mark.parametrize("path", ["/", "/sparql?query=ASK%7B%7D", "/nowhere", "/static/editor.js"])
def test_no_cors_and_a_strict_policy(site, path):
    for method in ("GET", "OPTIONS"):
        headers = site(path, method=method, Origin="https://other.example").headers
        assert not [name for name in headers if name.lower().startswith("access-control")]
        assert headers["content-security-policy"].startswith("default-src 'none'")
        assert "unsafe" not in headers["content-security-policy"]


def test_another_site_may_link_but_not_fetch(site):
    assert site("/runs", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    assert site.ask("ASK {}", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="empty").status == 403


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "lab.example", "localhost.example"])
def test_the_rule_for_other_addresses(host):
    """The rule alone, which opens no socket."""
    with pytest.raises(Refusal, match="needs a token"):
        guard.check_exposure(host, None)
    with pytest.raises(Refusal, match="at least 16"):
        guard.check_exposure(host, "short")
    guard.check_exposure(host, TOKEN)


def test_an_address_that_counts_as_exposed_serves_only_with_the_token(project, monkeypatch):
    monkeypatch.setattr(guard, "is_loopback", lambda host: False)
    with pytest.raises(Refusal, match="needs a token"):
        project.serve(port=0)
    with project.serve(port=0, token=TOKEN) as server:
        site, basic = Client(server.url), b64encode(f"anyone:{TOKEN}".encode()).decode()
        for path in ("/runs", "/static/site.css", "/sparql?query=ASK%7B%7D"):
            offers = ("", "Bearer wrong", "Basic é!", f"Bearer {TOKEN}", f"Basic {basic}")
            assert [site(path, Authorization=each).status for each in offers] == [401, 401, 401, 200, 200]


def test_service_and_load_reach_nothing(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        target = f"<http://127.0.0.1:{listener.getsockname()[1]}/>"
        for query in (f"SELECT * {{ SERVICE {target} {{ ?s ?p ?o }} }}", f"LOAD {target}"):
            assert site.ask(query).status == site("/query", {"query": query}).status == 400
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_slow_large_or_crashing_query_gets_an_error_while_others_go_on(project, monkeypatch):
    monkeypatch.setattr(served, "MAX_BYTES", 10_000)
    with project.serve(port=0, timeout=2) as server, ThreadPoolExecutor() as threads:
        site = Client(server.url)
        slow, meanwhile = threads.submit(site.ask, ENDLESS), []
        while not slow.done():
            meanwhile.append(site.ask("ASK {}").status)
            time.sleep(0.05)
        assert slow.result().status == 503 and "time limit of 2 s" in slow.result().text
        assert len(meanwhile) > 3 and set(meanwhile) == {200}
        large = site.ask("SELECT * { ?s ?p ?o }")
        assert large.status == 400 and "Add a LIMIT" in large.text
        deep = site.ask(f"ASK {{ FILTER({'(' * 40_000}1{')' * 40_000}) }}")
        assert deep.status == 400 and "gave up" in deep.text
        assert site.ask("ASK {}").status == 200
    assert not project.store.root.exists()


def test_eight_clients_at_once(site, analysed):
    run = analysed.record().run.leaf
    paths = ["/", f"/results/{run}/betas", "/search?q=motor", "/term/HbO", "/sparql?query=ASK%7B%7D"]
    paths += [f"/id/run/{run}/rows/group/tests/{row}" for row in range(3)]
    with ThreadPoolExecutor(8) as clients:
        replies = list(clients.map(site, paths * 5))
    assert {each.status for each in replies} == {200}
    assert len({each.content for each in replies}) == len(paths)


def test_the_command_binds_loopback_refuses_a_taken_port_and_stops_cleanly():
    command = [sys.executable, "-m", "kr", "serve", "--port"]
    with subprocess.Popen([*command, "0"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), server.stderr.read()
            assert "There is no study yet" in Client(url)("/").text
            second = subprocess.run([*command, url.rpartition(":")[2]], capture_output=True, text=True, timeout=60)
            assert second.returncode == 2 and "cannot listen" in second.stderr
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 0
