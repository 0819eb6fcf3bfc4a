import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from kr import Refusal
from kr.query import index, isolation
from kr.query.isolation import ask
from tests.store.test_forgetting import table_study


@pytest.fixture(params=["alone", "in a thread"])
def asked(request, project):
    with ThreadPoolExecutor(1) as pool:
        if request.param == "alone":
            yield lambda query, **options: ask(project.store, query, **options)
        else:
            yield lambda query, **options: pool.submit(ask, project.store, query, **options).result()


def test_a_query_that_crashes_the_engine_or_passes_a_limit_is_a_clear_error(asked):
    for query, options, message in [
        ("ASK " + "{" * 40_000 + "}" * 40_000, {}, "nested too deeply"),
        ("ASK { FILTER(" + "+".join("1" * 45_000) + ") }", {}, "too long an expression"),
        ("SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }", {"timeout_s": 0.2}, "time limit of 0.2 s"),
        ("SELECT * { ?a ?b ?c . ?d ?e ?f }", {"max_bytes": 2**20}, "limit of 1 MB"),
        ("ASK {}", {"scope": "histroy"}, "Did you mean 'history'"),
    ]:
        with pytest.raises(Refusal, match=message):
            asked(query, **options)
    assert asked("SELECT (1 AS ?n) {}", results_type="text/csv").content == b"n\r\n1\r\n"


@pytest.mark.skipif(sys.platform == "win32", reason="no worker is kept there")
def test_where_none_can_fork_one_worker_serves_until_the_store_changes(project, monkeypatch):
    monkeypatch.setattr(isolation, "can_fork", lambda: False)
    monkeypatch.setattr(isolation, "RETIRE_AFTER_S", 60)
    assert not project.answer("ASK { ?s a kr:Study }")
    first = isolation._KEPT[project.store].worker
    assert project.answer("ASK {}") and isolation._KEPT[project.store].worker is first
    project.add(table_study()[1])
    assert project.answer("ASK { ?s a kr:Study }") and not first.alive


@pytest.mark.parametrize(
    "word", [r"\u0053ERVICE", r"ser\U00000076ice", r"\u005Cu0053ERVICE", "SERVICE#\n", "serviceSILENT"]
)
def test_no_spelling_of_service_reaches_the_network(project, word):
    with socket.create_server(("127.0.0.1", 0)) as mock:
        address = f"http://127.0.0.1:{mock.getsockname()[1]}/"
        for target in (f"<{address}>", ":x"):
            with pytest.raises(Refusal, match="not valid SPARQL"):
                project.query(f'PREFIX : <{address}> ASK {{ BIND("service" AS ?a) {word}{target}{{}} }}', timeout=5)
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()


def test_damage_deep_in_the_index_is_repaired_without_a_word(project, monkeypatch, capfd):
    monkeypatch.setattr(index, "IN_MEMORY_TRIPLES", 0)
    project.run(*table_study())
    query = "SELECT (SUM(STRLEN(STR(?o))) AS ?n) { ?s ?p ?o FILTER(isLiteral(?o)) }"
    expected = project.answer(query).rows
    for path in (project.store.root / "index").rglob("*.sst"):
        with path.open("r+b") as file:
            file.seek(path.stat().st_size // 3)
            file.write(b"damaged")
    assert project.answer(query).rows == expected and capfd.readouterr() == ("", "")
