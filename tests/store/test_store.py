import socket
from pathlib import Path

import pandas as pd
import pytest
import rdflib

from kr import Project, Refusal
from kr.query import index
from tests.support import FIRST_LEVEL, analysis, count, variant


@pytest.mark.parametrize("on_disk", [False, True])
def test_doubles_reach_queries_and_rdflib_whole(project, monkeypatch, on_disk):
    monkeypatch.setattr(index, "IN_MEMORY_TRIPLES", 0 if on_disk else 10**9)
    values = [0.1 + 0.2, 1e-300, 5e-324, 1.7e308, -1 / 3, 123456789.12345679]
    pd.DataFrame({"participant": list("abcdef"), "estimate": values}).to_csv("t.csv", index=False)
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv}")
    project.run(analysis({"mean": {"use": "average", "from": "study.t"}}), "study.yaml")
    assert sorted(project.query("SELECT ?x { ?r kr:estimate ?x }").x) == sorted(values)
    graph = project.query("CONSTRUCT WHERE { ?r kr:estimate ?x }")
    assert isinstance(graph, rdflib.Graph) and sorted(each.toPython() for each in graph.objects()) == sorted(values)


def test_the_disk_index_follows_every_change_as_a_fresh_load_does(simulated, project, monkeypatch):
    def facts(limit):
        monkeypatch.setattr(index, "IN_MEMORY_TRIPLES", limit)
        return sorted(map(str, project.answer("SELECT * { ?s ?p ?o FILTER(!isBlank(?s) && !isBlank(?o)) }").rows))

    small = {"test": {"use": "one_sample_t", "from": "study.cohort", "value": "score"}}
    for change in [
        lambda: project.run(analysis(FIRST_LEVEL, "large"), simulated),
        lambda: project.run(analysis(small), simulated),
        lambda: project.run(analysis(small), simulated),
        lambda: project.add(**variant(simulated, "right_motor", "other")),
        lambda: [path.write_bytes(b"damaged") for path in (project.store.root / "index").rglob("CURRENT")],
    ]:
        change()
        assert facts(0) == facts(10**9)


def test_results_keep_their_labels_when_the_description_moves_on(simulated, project):
    project.run(analysis(FIRST_LEVEL | {"regions": {"use": "region_average"}}), simulated)
    assert not project.add(simulated).changed and project.add(**variant(simulated, "right_motor", "other")).changed
    assert count(project, '?r kr:step "regions" ; kr:region/rdfs:label ?name') == len(project.results("regions"))
    assert set(project.query("SELECT ?name { ?r a kr:Region ; rdfs:label ?name }").name) == {"left_motor", "other"}
    assert count(project, "?s a kr:Conversion") == 2 and count(project, "?p a kr:Participant") == 42


@pytest.mark.parametrize(
    "form", ["SERVICE <{}> {{ ?s ?p ?o }}", "?a ?b ?c .service<{}>{{?s ?p ?o}}", "SERVICE SILENT <{}> {{}}", "LOAD"]
)
def test_a_query_never_reaches_the_network(project, form):
    with socket.create_server(("127.0.0.1", 0)) as mock:
        address = f"http://127.0.0.1:{mock.getsockname()[1]}/"
        with pytest.raises(Refusal, match=r"SERVICE|Only queries"):
            project.query(f"LOAD <{address}>" if form == "LOAD" else f"SELECT * {{ {form.format(address)} }}")
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()


def test_the_word_service_is_still_a_word(project):
    assert (
        project.query('SELECT ?service { BIND("SERVICE <x> {}" AS ?service) } # service').service[0] == "SERVICE <x> {}"
    )


def test_a_folder_with_other_files_or_a_newer_format_is_refused_untouched():
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("")
    with pytest.raises(Refusal, match="neither empty nor a kr store"):
        Project("mine")
    Path("mine/format").write_text("99")
    with pytest.raises(Refusal, match="format 99"):
        Project("mine")
