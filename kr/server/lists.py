"""The pages that list: studies, runs, hypotheses, the ontology's terms, and what a search finds."""

from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from kr.runs.listing import list_runs
from kr.runs.recorded import word_for
from kr.server.addresses import address, short
from kr.server.responses import page, served
from kr.server.served import Served
from kr.terms import DATA, IRI, KR, OWL, PREFIXES, RDF, RDFS, SKOS

_FOUND = 100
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
  ?evidence kr:verdict ?verdict ; kr:hypothesis ?tested ; kr:run ?run . ?run kr:analysis ?analysis
  OPTIONAL { ?tested prov:specializationOf ?present }
  OPTIONAL { ?run kr:outdatedBecause ?outdated }
  OPTIONAL { ?evidence kr:reason ?reason }
  LATERAL { OPTIONAL {
    ?evidence kr:result ?result
    LATERAL { OPTIONAL { ?result kr:step ?step } }
    LATERAL { OPTIONAL { ?result kr:estimate ?estimate } }
    LATERAL { OPTIONAL { ?result kr:unit ?unit } }
    LATERAL { OPTIONAL { ?result kr:adjustedPValue ?p } }
  } }
} ORDER BY DESC(?run) ?evidence"""
_WORDING = "rdfs:label kr:title kr:claim kr:analysis skos:altLabel skos:notation kr:goal skos:definition kr:sha256"


def studies_of(project: Served) -> list[dict[str, Any]]:
    return project.select(_STUDIES)


def runs_of(project: Served) -> list[dict[str, Any]]:
    studies = {commit.run.leaf: commit.study for commit in project.store.commits() if commit.run}
    return [run | {"study_iri": studies.get(run["run"])} for run in reversed(list_runs(project.store).records())]


def hypotheses_of(project: Served) -> list[dict[str, Any]]:
    """Each with its tests in the current runs."""
    tests: dict[IRI, list[dict[str, Any]]] = {}
    for test in project.select(_EVIDENCE):
        word = "outdated" if test["outdated"] else word_for(test["verdict"], project.catalogue.graph)
        tests.setdefault(test["present"] or test["tested"], []).append(test | {"verdict": word})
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


def _entries(project: Served) -> list[tuple[str, IRI, dict[str, Any]]]:
    """All the words of each thing, folded, and its text by property."""
    parts = " UNION ".join(f'{{ ?thing {term} ?text BIND("{term}" AS ?by) }}' for term in _WORDING.split())
    things: dict[IRI, dict[str, Any]] = {}
    words: dict[IRI, str] = {}
    for thing, by, text in project.asked(f"SELECT ?thing ?by ?text {{ {parts} FILTER(isIRI(?thing)) }}").parsed():
        iri = IRI(thing.value)
        things.setdefault(iri, {})[by.value] = text.value
        words[iri] = f"{words.get(iri, '' if iri.startswith(DATA) else short(iri))} {text.value}"
    return [(words[iri].casefold(), iri, texts) for iri, texts in things.items()]


def search(request: Request) -> Response:
    project, asked = served(request), request.query_params.get("q", "").strip()[:500]
    if (iri := asked.strip("<>")).startswith((f"{DATA}/", PREFIXES["kr"])):
        return RedirectResponse(address(iri), 303)
    folded = asked.casefold()
    matches = project.kept("search", lambda: _entries(project)) if asked else []
    for word in set(folded.split()):
        matches = [entry for entry in matches if word in entry[0]]

    def rank(entry: tuple[str, IRI, dict[str, Any]]) -> tuple[Any, ...]:
        _, iri, texts = entry
        name = texts.get("rdfs:label", "").casefold()
        exact = folded in (name, texts.get("skos:notation"), texts.get("kr:analysis"), short(iri).casefold())
        inside_a_run = iri.startswith(f"{DATA}/run/") and "kr:analysis" not in texts
        return inside_a_run, not exact, folded not in name, not iri.startswith(DATA), len(name), iri

    hits = [
        {
            "iri": iri,
            "name": texts.get("kr:title") or texts.get("rdfs:label") or short(iri),
            "place": iri.removeprefix(f"{DATA}/") if iri.startswith(DATA) else short(iri),
            "about": next(filter(None, map(texts.get, ("skos:definition", "kr:claim", "kr:goal", "kr:analysis"))), ""),
        }
        for _, iri, texts in sorted(matches, key=rank)[:_FOUND]
    ]
    return page("search", asked=asked, hits=hits, total=len(matches))
