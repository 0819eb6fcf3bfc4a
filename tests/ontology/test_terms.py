import re
from datetime import UTC, datetime

import numpy as np
import pyoxigraph as ox
from hypothesis import given
from hypothesis import strategies as st

from kr.ontology.files import PACKAGE, ontology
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
