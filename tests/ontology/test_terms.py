import re
from datetime import UTC, datetime

import numpy as np
import pyoxigraph as ox
import pyshacl
import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st

from kr.ontology.files import PACKAGE, modules, ontology
from kr.ontology.graph import native, ntriples_term
from kr.terms import KR, RDFS, SH, SKOS


def test_every_term_has_one_label_and_a_definition():
    for term, facts in ontology().facts.items():
        if term.startswith(KR[""]):
            assert len(facts.get(RDFS.label, [])) == len(facts.get(SKOS.definition, [])) == 1, term


def test_every_term_that_the_code_names_is_defined():
    graph = ontology()
    defined = set(graph.facts) | {graph.one(shape, SH.path) for shape in graph.subjects(SH.path)}
    named = {name for path in PACKAGE.rglob("*.py") for name in re.findall(r"\bKR\.(\w+)", path.read_text("utf-8"))}
    assert {name for name in named if KR[name] not in defined} == set()


@given(
    st.text() | st.floats(allow_nan=False) | st.integers() | st.booleans() | st.binary() | st.just(datetime.now(UTC))
)
def test_a_value_survives_its_spelling(value):
    back = native(next(ox.parse(f"<a:s> <a:p> {ntriples_term(value)} .", ox.RdfFormat.N_TRIPLES)).object)
    assert repr(back) == repr(value)


def test_numpy_scalars_get_plain_datatypes():
    assert [ntriples_term(each) for each in (np.float64(0.1), np.int32(3), np.True_)] == [
        ntriples_term(each) for each in (0.1, 3, True)
    ]


@pytest.mark.parametrize(("threshold", "conforms"), [(0.5, True), (7.0, False)])
def test_pyshacl_reads_the_shapes_as_kr_does(tapping, threshold, conforms):
    shapes, data = rdflib.Graph(), rdflib.Graph().parse(tapping.export("run.ttl"))
    for path in modules():
        shapes.parse(path)
    for shape in set(shapes.subjects(rdflib.RDF.type, rdflib.SH.NodeShape)) & set(
        shapes.subjects(rdflib.RDF.type, rdflib.OWL.Class)
    ):
        shapes.add((shape, rdflib.SH.targetClass, shape))
    step = data.value(None, rdflib.RDF.type, rdflib.URIRef(KR.ScalpCoupling))
    data.set((step, rdflib.URIRef(KR.threshold), rdflib.Literal(threshold)))
    found, _, report = pyshacl.validate(data, shacl_graph=shapes)
    assert found == conforms, report
