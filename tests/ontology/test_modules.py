import csv
import io
import re

import owlready2
import pyoxigraph as ox
import pytest
from ruamel.yaml import YAML

from kr.annotation.review import BRIDGE
from kr.ontology.catalogue import catalogue
from kr.ontology.files import ONTOLOGIES, PACKAGE, modules, ontology, parse
from kr.ontology.graph import Graph
from kr.ontology.lookup import Glossary, folded
from kr.terms import IRI, KR, OWL, PREFIXES, RDF, RDFS, SH, SKOS

STANDARD = ("https://w3id.org/fnirs-kr", "https://creativecommons.org/", "https://opendatacommons.org/", "_:")
STANDARD += tuple(base for prefix, base in PREFIXES.items() if prefix not in ("obo", "prov"))


@pytest.mark.parametrize("path", [*modules(), BRIDGE], ids=lambda path: path.stem)
def test_a_module_loads_alone_in_owlready2(path):
    quads = parse(path)
    text = ox.serialize((quad.triple for quad in quads), format=ox.RdfFormat.N_TRIPLES)
    loaded = owlready2.World().get_ontology("urn:module").load(fileobj=io.BytesIO(text), format="ntriples")
    declared = {kind for kind in Graph(quads).instances(OWL.Class) if not kind.startswith("_:")}
    assert {kind.iri for kind in loaded.classes()} == declared and not loaded.imported_ontologies
    list(loaded.individuals()), list(loaded.properties())


def test_every_outside_iri_is_in_the_checked_sources(shared):
    folder = shared / "data/vocabularies"
    known = {
        row["iri"] for row in csv.DictReader((folder / "terms.tsv").read_text("utf-8").splitlines(), delimiter="\t")
    }
    uberon = re.findall(r"^id: UBERON:(\d+)", (folder / "uberon-nervous-minimal.obo").read_text("utf-8"), re.MULTILINE)
    known |= {f"{PREFIXES['obo']}UBERON_{number}" for number in uberon} | set(Graph(parse(folder / "prov-o.ttl")).facts)
    known |= set(Graph(ox.parse(path=folder / "EXPO.owl", format=ox.RdfFormat.RDF_XML)).instances(OWL.Class))
    used = {each for triple in (*ontology(), *Graph(parse(BRIDGE))) for each in triple if isinstance(each, IRI)}
    assert {each for each in used if not each.startswith(STANDARD)} - known == set()


def test_the_sssom_table_states_what_the_ontologies_do():
    lines = BRIDGE.with_name("kr.sssom.tsv").read_text("utf-8").splitlines()
    prefixes = PREFIXES | YAML().load("\n".join(line[1:] for line in lines if line.startswith("#")))["curie_map"]
    rows = list(csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"))
    table = {
        tuple(
            prefixes[row[key].split(":")[0]] + row[key].split(":")[1]
            for key in ("subject_id", "predicate_id", "object_id")
        )
        for row in rows
    }
    stated = {each for each in Graph(parse(BRIDGE)) if each[1] in (RDFS.subClassOf, SKOS.closeMatch, SKOS.relatedMatch)}
    assert table == stated | {each for each in ontology() if each[1] == SKOS.closeMatch}
    for row in rows:
        assert ontology().one(KR[row["subject_id"][3:]], RDFS.label) == row["subject_label"]


def test_a_name_means_one_term_of_its_kind():
    graph = ontology()
    for kind in {graph.one(field, KR.valuesFrom) for field in graph.subjects(KR.linkedBy)}:
        glossary = Glossary(graph, kind)
        for term in glossary.members:
            for name in (*graph.all(term, RDFS.label), *graph.all(term, SKOS.altLabel)):
                assert glossary.find(name) == term and folded(name)


def test_each_threat_says_what_it_threatens_and_what_mitigates_it():
    graph = ontology()
    for threat in Glossary(graph, KR.Threat).members:
        for predicate, kind in ((KR.threatens, KR.Validity), (KR.mitigatedBy, KR.Mitigation)):
            assert graph.all(threat, predicate) and set(graph.all(threat, predicate)) <= set(graph.instances(kind))


def test_every_term_that_is_pointed_to_is_defined():
    graph = ontology()
    links = (KR.doneBy, KR.shownBy, KR.appliesTo, KR.needsStudy, KR.partOf, KR.violates, KR.linkedBy, KR.restsOn)
    pointed = {value for _, predicate, value in graph if predicate in (*links, RDFS.subClassOf, RDF.type)}
    assert {term for term in pointed if term.startswith(KR[""]) and not graph.one(term, SKOS.definition)} == set()


def test_no_term_is_there_for_show():
    """Each is named by code or a query, is stated of another term, is inferred, can be chosen, or is a step, column or rule."""
    graph = ontology()
    sources = [*PACKAGE.rglob("*.py"), *ONTOLOGIES.rglob("*.r[qu]")]
    used = {KR[name] for path in sources for name in re.findall(r'\b(?:KR\.|KR\["|kr:)(\w+)', path.read_text("utf-8"))}
    used |= {each for _, predicate, value in graph for each in (predicate, value)} | set(
        graph.subjects(OWL.equivalentClass)
    )
    for field in graph.subjects(KR.valuesFrom):
        used |= set(Glossary(graph, graph.one(field, KR.valuesFrom)).members)
    used |= {step.node for step in catalogue().steps.values()} | set(graph.subjects(KR.columnName))
    rules = " ".join(graph.one(each, SH.select) for each in graph.subjects(SH.select))
    used |= {KR[name] for name in re.findall(r"\bkr:(\w+)", rules)} | set(graph.subjects(SH.sparql))
    code = " ".join(path.read_text("utf-8") for path in sources)
    used |= {each for name in re.findall(r"instances\(KR\.(\w+)", code) for each in graph.instances(KR[name])}
    assert set(graph.subjects(SKOS.definition)) - used == set()
