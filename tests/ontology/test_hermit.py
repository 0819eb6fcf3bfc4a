"""HermiT is the independent answer for what kr infers."""

import shutil
from pathlib import Path

import pyoxigraph as ox
import pytest

from kr.annotation.review import BRIDGE
from kr.ontology.classification import main_kinds, step_classes
from kr.ontology.files import ontology, parse, quads
from kr.ontology.graph import Graph
from kr.ontology.hermit import closure, excerpt, is_consistent, reason
from kr.terms import DATA, KR, OWL, RDF
from tests.annotation.designs import DESIGNS, design_study
from tests.support import need, variant


@pytest.fixture(autouse=True)
def _java():
    need(shutil.which("java"), "Java")


def triples(*sources):
    return ox.serialize((quad.triple for source in sources for quad in source), format=ox.RdfFormat.N_TRIPLES)


def text(graph):
    return graph.ntriples().encode()


def test_ontology_bridge_expo_and_a_real_run_are_consistent(tapping, shared):
    expo = ox.parse(path=shared / "data/vocabularies/EXPO.owl", format=ox.RdfFormat.RDF_XML, rename_blank_nodes=True)
    ontologies = triples(quads(), parse(BRIDGE), expo)
    assert is_consistent(ontologies + triples(parse(Path(tapping.export("run.ttl")))))
    found = reason(ontologies)
    assert len(found.unsatisfiable) == 18 and all("EXPO" in kind for kind in found.unsatisfiable)  # EXPO's own


def test_hermit_classifies_studies_and_steps_as_kr_does(project, simulated):
    project.add(simulated)
    for index, (design, _) in enumerate(DESIGNS):
        project.add(design_study(design, f"s{index}"))
    terms = ontology()
    defined, stated, ours = set(terms.subjects(OWL.equivalentClass)), Graph(), {}
    for subject, predicate, value in Graph(project.answer("CONSTRUCT WHERE { ?s ?p ?o }")):
        if predicate == RDF.type and value in defined:
            ours.setdefault(subject, set()).add(value)
        elif subject.startswith(DATA):
            stated.add(subject, predicate, value)
    things = [*stated.instances(KR.Study), *stated.instances(KR.Factor)]
    closed = closure(stated, things, [KR.hasFactor, KR.role])
    stated = excerpt(stated, terms, things)
    for step in {str(main_kinds(terms, step)): step for step in step_classes(terms)}.values():
        node = stated.describe(DATA.child("example", step), step)
        for predicate, data in zip((KR.takesData, KR.givesData), main_kinds(terms, step), strict=True):
            if data:
                stated.add(node, predicate, stated.describe(node.child(predicate), data[0]))
        ours[node] = set(step_classes(terms)[step])
        things.append(node)
    found = reason(triples(quads()) + text(stated) + text(closed), things)
    assert {each: kinds & defined for each, kinds in found.classes.items()} == {t: ours.get(t, set()) for t in things}


def test_check_finds_a_planted_contradiction_only_with_the_reasoner(project, simulated):
    edited = variant(simulated)
    assert project.check(**edited, reasoner="hermit").passed
    Path("terms.ttl").write_text(
        "@prefix kr: <https://w3id.org/fnirs-kr#> . <https://example.org/a> a kr:LightSource, kr:LightDetector ."
    )
    assert project.check(**edited).passed
    checked = project.check(**edited, reasoner="hermit")
    assert not checked.passed and "contradicts the ontology" in checked.remarks[0].message
