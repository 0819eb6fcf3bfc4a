import pyoxigraph as ox
import pytest
import rdflib
from hypothesis import example, given
from hypothesis import strategies as st

from kr.query.binding import with_values
from tests.query.test_servers import server  # noqa: F401
from tests.store.test_forgetting import table_study

NUMBERS = ox.Store()
NUMBERS.update("INSERT DATA { <a:s> <a:p> 1, 2, 3 }")


@given(st.lists(st.sampled_from([*"\"'\\{}#<>\n?xé ", "\\u0022", "u005c", "\\U00000022"])).map("".join))
@example('" } ?s ?p ?o . VALUES ?y { "')
def test_text_stays_one_term_in_two_engines(text):
    query = with_values("SELECT ?x { BIND (?x AS ?y) }", {"x": [text]})
    assert (
        [row[0].value for row in NUMBERS.query(query)] == [str(row[0]) for row in rdflib.Graph().query(query)] == [text]
    )


@pytest.mark.parametrize(
    "query",
    [
        "SELECT ?n { ?s ?p ?n FILTER (?n > $x) }",
        "SELECT ?n # {\n{ { ?s ?p ?n FILTER(?n>?x) } UNION { ?n ?q '} ?x {' } }",
        "SELECT ?n { { SELECT ?n { ?s ?p ?n FILTER (?n > ?x) } } }",
        "SELECT ?n { { SELECT (?x + 1 AS ?n) { } } }",
        "SELECT ?n { ?s ?p ?n FILTER NOT EXISTS { ?s ?p ?n FILTER (?n <= ?x) } }",
        "SELECT ?n { VALUES ?n { 1 3 } FILTER (?n > ?x) }",
        "SELECT (?x + 1 AS ?n) { } VALUES ?y { 1 }",
        "CONSTRUCT { ?s ?p ?n } { ?s ?p ?x BIND (?x + 1 AS ?n) }",
    ],
)
def test_a_value_reaches_every_part_of_a_query(query):
    assert [list(row)[-1].value for row in NUMBERS.query(with_values(query, {"x": [2]}))] == ["3"]


def test_a_query_with_no_group_for_values_takes_them_at_its_end():
    assert len(list(NUMBERS.query(with_values("CONSTRUCT WHERE { ?s ?p ?x } # all", {"x": [2]})))) == 1


def test_names_are_looked_up_on_a_server(project, server):  # noqa: F811
    project.run(*table_study())
    project.push(server)
    found = project.query("runs-by-method", bind={"method": "Aggregation"}, endpoint=server)
    assert list(found.use) == ["average"]
