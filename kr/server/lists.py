"""The pages that list: studies, runs, hypotheses, the ontology's terms, and what a search finds."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from kr.runs.listing import list_runs
from kr.runs.qualifiers import Qualifiers
from kr.runs.recorded import word_for
from kr.server.addresses import short
from kr.server.responses import page, served
from kr.server.served import Served
from kr.terms import IRI, KR, OWL, RDF, RDFS, SKOS

_STUDIES = """SELECT ?study ?name ?title ?goal ?participants ?recordings {
  ?study a kr:Study ; rdfs:label ?name OPTIONAL { ?study kr:title ?title } OPTIONAL { ?study kr:goal ?goal }
  OPTIONAL { SELECT ?study (COUNT(*) AS ?participants) { ?study kr:hasParticipant ?each } GROUP BY ?study }
  OPTIONAL { SELECT ?study (COUNT(*) AS ?recordings) { ?study kr:hasRecording ?each } GROUP BY ?study }
} ORDER BY ?name"""
_HYPOTHESES = """SELECT ?study ?name ?hypothesis ?claim {
  ?study kr:hasHypothesis ?hypothesis ; rdfs:label ?name . ?hypothesis kr:position ?position
  OPTIONAL { ?hypothesis kr:claim ?claim }
} ORDER BY ?name ?position"""
_EVIDENCE = """SELECT * {
  ?evidence kr:verdict ?verdict ; kr:hypothesis ?tested ; kr:run ?run . ?run kr:analysis ?analysis ; kr:study ?study
  OPTIONAL { ?tested prov:specializationOf ?present }
  OPTIONAL { ?run kr:outdatedBecause ?outdated }
  OPTIONAL { ?evidence kr:reason ?reason }
  OPTIONAL { ?evidence kr:standing ?standing }
  LATERAL { OPTIONAL {
    ?evidence kr:run ?run ; kr:hypothesis/rdfs:label ?name ; prov:wasGeneratedBy/kr:stage/rdfs:label ?stage .
    ?summary kr:supportedShare ?supported ; a kr:Robustness ; kr:run ?run ; rdfs:label ?name ; kr:name ?stage ;
             kr:universeCount ?universes
  } }
  LATERAL { OPTIONAL {
    ?evidence kr:result ?result
    LATERAL { OPTIONAL { ?result kr:step ?step } }
    LATERAL { OPTIONAL { ?result kr:estimate ?estimate } }
    LATERAL { OPTIONAL { ?result kr:n ?n } }
    LATERAL { OPTIONAL { ?result kr:unit ?unit } }
    LATERAL { OPTIONAL { ?result kr:adjustedPValue ?p } }
  } }
} ORDER BY DESC(?run) ?evidence"""


def studies_of(project: Served) -> list[dict[str, Any]]:
    return project.select(_STUDIES)


def runs_of(project: Served) -> list[dict[str, Any]]:
    studies = {commit.run.leaf: commit.study for commit in project.store.commits() if commit.run}
    return [run | {"study_iri": studies.get(run["run"])} for run in reversed(list_runs(project.store).records())]


def hypotheses_of(project: Served) -> list[dict[str, Any]]:
    """Each with its tests in the current runs."""
    tests: dict[IRI, list[dict[str, Any]]] = {}
    participants = {study["study"]: study["participants"] for study in studies_of(project)}
    for test in project.select(_EVIDENCE):
        qualifiers = Qualifiers(
            is_outdated=bool(test["outdated"]),
            standing=test["standing"] and word_for(test["standing"], project.catalogue.graph),
            universes=test["universes"],
            supported=test["supported"],
            n=test["n"],
            participants=participants.get(test["study"]),
        )
        word = "outdated" if test["outdated"] else word_for(test["verdict"], project.catalogue.graph)
        tests.setdefault(test["present"] or test["tested"], []).append(
            test | {"verdict": word, "qualifiers": qualifiers}
        )
    return [
        hypothesis | {"tests": tests.get(hypothesis["hypothesis"], [])} for hypothesis in project.select(_HYPOTHESES)
    ]


def front(request: Request) -> Response:
    project = served(request)
    return page("front", studies=studies_of(project), runs=runs_of(project), hypotheses=hypotheses_of(project))


def studies(request: Request) -> Response:
    return page("studies", studies=studies_of(served(request)))


def runs(request: Request) -> Response:
    return page("runs", runs=runs_of(served(request)))


def hypotheses(request: Request) -> Response:
    return page("hypotheses", hypotheses=hypotheses_of(served(request)))


def ontology(request: Request) -> Response:
    catalogue = served(request).catalogue
    graph = catalogue.graph
    groups: dict[str, list[tuple[str, IRI]]] = {"Steps": [], "Classes": [], "Properties": [], "Individuals": []}
    for term in graph.subjects(SKOS.definition):
        kinds = graph.all(term, RDF.type)
        if OWL.Class in kinds:
            group = "Steps" if catalogue.is_a(term, KR.Step) else "Classes"
        else:
            group = "Properties" if any(kind.endswith("Property") for kind in kinds) else "Individuals"
        groups[group].append((graph.one(term, RDFS.label, short(term)), term))
    return page(
        "ontology", groups={name: sorted(terms, key=lambda p: p[0].casefold()) for name, terms in groups.items()}
    )
