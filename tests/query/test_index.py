"""The index of a large store holds only what queries have needed, and follows the store."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from kr import Project, Refusal
from kr.query import index, index_writer
from kr.query.index_writer import Holdings, read_state
from kr.query.jobs import Job, Status
from kr.query.view_graphs import View
from kr.query.worker import Worker
from kr.terms import PREFIXES
from tests.query.partial_views import answer_of
from tests.support import analysis

ESTIMATES = 'SELECT ?r ?x { ?r kr:step "%s" ; kr:estimate ?x }'
NOTED = "SELECT ?p ?o { [] oa:hasTarget ?row . ?row ?p ?o }"
EVERYTHING = "SELECT * { ?s ?p ?o FILTER (CONTAINS(STR(?s), '/run/')) }"
MEANS = {"use": "average", "from": "study.t"}


def write_study(first=0, rows=6):
    Path("t.csv").write_text("participant,estimate\n" + "".join(f"p{n},{n + first}\n" for n in range(rows)))
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv}")
    return "study.yaml"


@pytest.fixture
def partial(monkeypatch):
    monkeypatch.setattr(index, "IN_MEMORY_TRIPLES", 0)
    monkeypatch.setattr(index, "ALL_AT_ONCE_TRIPLES", 0)


def held(project):
    """Of each table that is not whole, by its step: how many columns, and how many rows."""
    tables = Holdings.decode(read_state(project.store.root / "index/current")).partial
    return {iri.split("/")[-2]: (len(table.held), len(table.rows)) for iri, table in tables.items()}


def check(project, *queries):
    view = View.of(project.store, "current")
    whole = index.Reader()._in_memory(view)
    for query in queries:
        assert answer_of(index.Reader().open(view, query), query) == answer_of(whole, query) != {}


def test_it_grows_with_the_queries_and_follows_the_store(project, partial):
    project.run(analysis({"a": MEANS, "b": MEANS, "c": MEANS}, "large"), write_study())
    run = project.run(analysis({"d": MEANS}, "small"), "study.yaml")
    check(project, ESTIMATES % "a", ESTIMATES % "d", f"DESCRIBE <{run.iri}/rows/d/table/1>")
    assert held(project) == {"a": (2, 0), "b": (0, 0), "c": (0, 0), "d": (2, 1)}
    project.annotate("d/2", note="odd")
    check(project, NOTED)
    project.run(analysis({"d": MEANS}, "small"), "study.yaml")
    check(project, "SELECT ?r { ?r kr:estimate [] }")
    assert held(project) == {"a": (2, 0), "b": (1, 0), "c": (1, 0), "d": (1, 0)}
    check(project, EVERYTHING)
    assert held(project) == {}
    project.add(write_study(first=1))
    check(project, "SELECT ?r { ?r kr:outdated true }", EVERYTHING)


@pytest.mark.parametrize("deletion", ["remove", "forget"])
def test_a_query_that_a_deletion_overtakes_answers_from_what_is_left(project, partial, deletion):
    project.run(analysis({"a": MEANS}, "kept"), write_study())
    run = project.run(analysis({"b": MEANS}, "other"), "study.yaml")
    earlier = View.of(project.store, "current")
    project.remove(run.id) if deletion == "remove" else project.forget("p1")
    rows = "SELECT ?r ?x { ?r kr:estimate ?x }"
    graph = index.Reader().built(earlier, rows)
    assert len(list(graph.query(rows, prefixes=PREFIXES))) == {"remove": 6, "forget": 10}[deletion]


def test_a_query_that_is_asked_again_is_neither_parsed_nor_indexed_for(project, partial, monkeypatch):
    project.run(analysis({"a": MEANS, "b": MEANS}), write_study())
    rows = project.answer(ESTIMATES % "a").rows
    with pytest.raises(Refusal, match="not valid SPARQL"):
        project.answer("SELECT * { ?s ?p }")
    assert held(project) == {"a": (2, 0), "b": (0, 0)}
    with monkeypatch.context() as patch:
        patch.setattr("kr.query.needs.needs_of", None)
        assert index.Reader().ready(View.of(project.store, "current"), ESTIMATES % "a") is not None
    with monkeypatch.context() as patch:
        patch.setattr(index_writer.Writer, "publish", lambda writer: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            index.open_view(project.store, "current", ESTIMATES % "b")
    check(project, ESTIMATES % "b")
    shutil.rmtree("store/index")
    Path("store/index").touch()  # as good as a read-only disk
    assert sorted(Project().answer(ESTIMATES % "a").rows) == sorted(rows)


def test_a_kept_worker_adds_to_the_index(project):
    project.run(analysis({"a": MEANS, "b": MEANS}), write_study(rows=10_000))

    def answer(query):
        return worker.answer(Job(query, "text/csv", "application/n-triples", 60, 2**24))

    with closing(Worker.spawned(project.store, "current")) as worker:
        assert answer("SELECT * { ?s ?p }").status == Status.INVALID and held(project) == {}
        assert answer("ASK { ?s a kr:Study }").content == b"true"
        assert held(project) == {"a": (0, 0), "b": (0, 0)}
        assert answer(ESTIMATES % "b").content.count(b"\n") == 10_001
        assert held(project) == {"a": (0, 0), "b": (2, 0)}
