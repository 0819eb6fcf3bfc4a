"""`/sparql`, as the SPARQL 1.1 Protocol and its clients expect it."""

import io
from pathlib import Path
from urllib.parse import urlencode

import pytest
import rdflib
import SPARQLWrapper as sw
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from rdflib.query import Result

from kr.server.negotiation import best

ESTIMATES = 'SELECT ?e { ?r kr:step "group" ; kr:estimate ?e ; kr:unit "µM" }'
TRIPLES = 'CONSTRUCT { ?r kr:estimate ?e } { ?r kr:step "group" ; kr:estimate ?e }'
FORM = "application/x-www-form-urlencoded"


@pytest.fixture(scope="module")
def estimates(analysed):
    return sorted(analysed.results("group").estimate)


def test_get_and_both_forms_of_post(site, estimates):
    for reply in (
        site.ask(ESTIMATES),
        site("/sparql", body=urlencode({"query": ESTIMATES}), Content_Type=FORM),
        site("/sparql", body=ESTIMATES.encode(), Content_Type="application/sparql-query; charset=UTF-8"),
        site.ask(f"{ESTIMATES} # {'long ' * 18_000}"),
    ):
        assert reply.headers["content-type"] == "application/sparql-results+json"
        assert sorted(map(float, reply.values)) == estimates


@pytest.mark.parametrize(
    "media_type",
    ["application/sparql-results+json", "application/sparql-results+xml", "text/csv", "text/tab-separated-values"],
)
def test_each_results_format_keeps_every_digit(site, estimates, media_type):
    reply = site.ask(ESTIMATES, Accept=f"text/html, {media_type};q=0.5")
    assert reply.headers.get_content_type() == media_type
    assert (
        sorted(float(row[0]) for row in Result.parse(io.BytesIO(reply.content), content_type=media_type)) == estimates
    )


@pytest.mark.parametrize("media_type", ["text/turtle", "application/n-triples", "application/rdf+xml"])
def test_each_graph_format_keeps_every_digit(site, estimates, media_type):
    reply = site.ask(TRIPLES, Accept=media_type)
    assert reply.headers.get_content_type() == media_type
    assert sorted(map(float, rdflib.Graph().parse(data=reply.text, format=media_type).objects())) == estimates


def test_scope_widens_the_view(site):
    counts = [len(site.ask(ESTIMATES, scope).values) for scope in (None, "current", "universes", "history")]
    assert counts == [8, 8, 16, 24]


def test_a_value_for_a_variable_stays_a_value(site):
    text = '" } UNION { ?x ?y ?z } #'
    assert site("/sparql", {"query": "SELECT ?x { FILTER(BOUND(?x)) }", "$x": text}).values == [text]


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({}, 400, "exactly one query"),
        ({"parameters": [("query", "ASK {}")] * 2}, 400, "exactly one query"),
        ({"parameters": {"query": "SELECT {"}}, 400, "not valid SPARQL"),
        ({"parameters": {"query": b"ASK { ?s ?p '\xff' }"}}, 400, "UTF-8"),
        ({"parameters": {"query": "ASK {}", "scope": "../histroy"}}, 400, "'history'"),
        ({"parameters": {"query": "ASK {}", "default-graph-uri": "urn:g"}}, 400, "no named graphs"),
        ({"parameters": {"query": ESTIMATES}, "Accept": "text/turtle"}, 406, "text/csv"),
        ({"parameters": {"query": TRIPLES}, "Accept": "text/csv"}, 406, "text/turtle"),
        ({"parameters": {"query": "ASK {}"}, "method": "PUT"}, 405, "Not Allowed"),
        ({"body": "ASK {}", "Content_Type": "text/plain"}, 415, "application/sparql-query"),
        ({"body": " " * (2**20 + 1), "Content_Type": "application/sparql-query"}, 413, "1 MB"),
        ({"body": "CLEAR ALL", "Content_Type": "application/sparql-update"}, 403, "read-only"),
        ({"body": "update=CLEAR+ALL", "Content_Type": FORM}, 403, "read-only"),
        ({"parameters": {"query": "DELETE WHERE { ?s ?p ?o }"}}, 400, "Only queries"),
    ],
)
def test_a_faulty_request_gets_its_status_and_cause(site, request_, status, cause):
    reply = site("/sparql", **request_)
    assert (reply.status, cause in reply.text) == (status, True), reply.text


def test_a_query_is_never_taken_for_a_file(site):
    Path("mine.rq").write_text("ASK {}")
    for path in ("/sparql", "/query"):
        reply = site(path, {"query": str(Path("mine.rq").resolve())})
        assert reply.status == 400 and "not valid SPARQL" in reply.text


@pytest.mark.parametrize(
    ("method", "how"), [(sw.GET, sw.URLENCODED), (sw.POST, sw.URLENCODED), (sw.POST, sw.POSTDIRECTLY)]
)
def test_sparqlwrapper(site, estimates, method, how):
    def ask(query, form):
        client = sw.SPARQLWrapper(f"{site.url}/sparql", returnFormat=form)
        client.setMethod(method)
        client.setRequestMethod(how)
        client.setQuery(query)
        return client.queryAndConvert()

    assert sorted(float(row["e"]["value"]) for row in ask(ESTIMATES, sw.JSON)["results"]["bindings"]) == estimates
    assert len(ask(ESTIMATES, sw.XML).getElementsByTagName("result")) == 8
    assert len(ask(ESTIMATES, sw.CSV).splitlines()) == len(ask(ESTIMATES, sw.TSV).splitlines()) == 9
    assert len(ask(TRIPLES, sw.XML)) == len(ask(TRIPLES, sw.JSONLD)) == 8
    assert len(rdflib.Graph().parse(data=ask(TRIPLES, sw.TURTLE))) == 8
    with pytest.raises(sw.SPARQLExceptions.QueryBadFormed):
        ask("SELECT {", sw.JSON)


@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
def test_rdflib_store(site, estimates, method):
    graph = rdflib.Graph(SPARQLStore(f"{site.url}/sparql", method=method))
    assert sorted(row.e.toPython() for row in graph.query(ESTIMATES)) == estimates
    assert len(graph.query(TRIPLES)) == 8
    assert len(list(graph.subjects(rdflib.RDF.type, rdflib.URIRef("https://w3id.org/fnirs-kr#Study")))) == 1


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        (None, "a/x"),
        ("*/*, b/y", "b/y"),
        ("a/*;q=0.2, B/Y; q=0.3", "b/y"),
        ("a/x;q=0, */*;q=0.1", "b/y"),
        ("a/x;charset=utf-8;q=.9, b/y;q=0.8", "a/x"),
        ("c/z", None),
    ],
)
def test_negotiation(accept, chosen):
    assert best(accept, ["a/x", "b/y"]) == chosen
