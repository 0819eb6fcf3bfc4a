"""What the store says of one IRI, arranged for its page."""

from dataclasses import dataclass
from typing import Any

from kr.ontology.graph import Graph
from kr.query.scopes import current_runs
from kr.server.served import Served
from kr.terms import DATA, DCTERMS, IRI, KR, OWL, RDF, RDFS
from kr.values.design import natural

SHOWN = 40
_MOST_MENTIONS = 400
_PROPERTY_KINDS = (OWL.ObjectProperty, OWL.DatatypeProperty, OWL.AnnotationProperty, RDF.Property)
_LABELS = "SELECT * { VALUES ?s { %s } LATERAL { ?s rdfs:label ?label } }"
_DEEPEST = 8
_NAMES_A_QUERY = 200


@dataclass
class Facts:
    """A value is a literal, an IRI, a list of values, or a dict of lists of values."""

    iri: IRI
    scope: str
    graph: Graph
    stated: dict[IRI, list[Any]]
    mentions: dict[IRI, list[IRI]]
    more_mentions: bool
    is_property: bool
    labels: dict[IRI, str]


def run_of(iri: str) -> str | None:
    return iri.removeprefix(f"{DATA}/run/").partition("/")[0] if iri.startswith(f"{DATA}/run/") else None


def scopes_for(project: Served, iri: IRI) -> list[str]:
    """Where to look, in order. A wider scope has an index of its own, which is built only if it is needed."""
    commits = project.store.commits()
    if run := run_of(iri):
        if run in {commit.run.leaf for commit in current_runs(commits) if commit.run}:
            return ["universes" if iri.startswith(f"{DATA}/run/{run}/alt/") else "current"]
        return ["history"] if run in {commit.run.leaf for commit in commits if commit.run} else []
    versions = {commit.version for commit in commits if iri.startswith(f"{commit.study}/")}
    return ["current", "history"] if len(versions) > 1 else ["current"]


def _is_part(value: Any, iri: IRI) -> bool:
    """A list or a map, which has an IRI only because the store holds no blank nodes."""
    return isinstance(value, IRI) and value.startswith(f"{iri}/_")


def _stated_by(subject: IRI, predicate: IRI) -> tuple[IRI, IRI]:
    """What a part of a list or a map mentions, its owner does."""
    owner, is_part, _ = subject.partition("/_")
    return (
        (IRI(owner), DCTERMS.references) if is_part and owner.count("/") > DATA.count("/") + 1 else (subject, predicate)
    )


def _described(project: Served, iri: IRI, scope: str) -> Graph:
    """A result has a page of another kind, so no result row is needed here."""
    graph = Graph(project.asked(f"DESCRIBE <{iri}>", scope, seeks_examples=True).parsed())
    for _ in range(_DEEPEST):
        if not (parts := sorted({value for _, _, value in graph if _is_part(value, iri)} - graph.facts.keys())):
            break
        cells = " UNION ".join(f"{{ <{part}> rdf:rest* ?cell }}" for part in parts[:_NAMES_A_QUERY])
        graph.load(project.asked(f"DESCRIBE ?cell {{ {cells} }}", scope, seeks_examples=True).parsed())
    return graph


def facts_of(project: Served, iri: IRI, scope: str) -> Facts:
    graph, named = _described(project, iri, scope), set()

    def value(node: Any, depth: int) -> Any:
        if depth < _DEEPEST and graph.is_list(node):
            return [value(member, depth + 1) for member in graph.members(node)]
        if depth < _DEEPEST and isinstance(node, IRI) and node != iri and node in graph.facts:
            return about(node, depth + 1)
        if isinstance(node, IRI):
            named.add(node)
        return node

    def is_entry(node: Any) -> bool:
        return isinstance(node, IRI) and graph.one(node, KR.key) is not None

    def as_map(entries: list[IRI], depth: int) -> dict[str, list[Any]]:
        ordered = sorted(entries, key=lambda entry: graph.one(entry, KR.position, 0))
        return {graph.one(entry, KR.key): [value(v, depth) for v in graph.all(entry, RDF.value)] for entry in ordered}

    def about(node: IRI, depth: int) -> dict[Any, list[Any]]:
        if depth and (entries := graph.all(node, KR.entry)):
            return as_map(entries, depth)
        by_predicate = {}
        for predicate in sorted(graph.facts.get(node, ()), key=lambda term: (term != RDF.type, term)):
            values = sorted(graph.all(node, predicate), key=natural)
            if predicate in (RDF.type, RDFS.subClassOf):  # a view also holds every wider class
                is_a = project.catalogue.is_a
                values = [a for a in values if a != node and not any(b not in (a, node) and is_a(b, a) for b in values)]
            if values and all(map(is_entry, values)):
                values = [as_map(values, depth + 1)]
            by_predicate[predicate] = [value(target, depth) for target in values[:SHOWN]] + values[SHOWN:]
            named.add(predicate)
        return by_predicate

    stated = about(iri, 0)
    # Millions of results may name a recording or a term. A page does not wait for them to be indexed.
    query = f"SELECT ?s ?p {{ ?s ?p <{iri}> FILTER(isIRI(?s)) }} LIMIT {_MOST_MENTIONS}"
    pointing = project.select(query, scope, seeks_examples=True)
    mentions: dict[IRI, list[IRI]] = {}
    for mention in sorted(pointing, key=lambda row: (row["p"], natural(row["s"]))):
        subject, predicate = _stated_by(mention["s"], mention["p"])
        if subject != iri and subject not in mentions.get(predicate, ()):
            mentions.setdefault(predicate, []).append(subject)
    named |= {*mentions, *(subject for subjects in mentions.values() for subject in subjects[:SHOWN])}
    wanted = sorted(f"<{name}>" for name in named if not name.startswith("_:"))
    labels = {
        row["s"]: row["label"]
        for start in range(0, len(wanted), _NAMES_A_QUERY)
        for values in [" ".join(wanted[start : start + _NAMES_A_QUERY])]
        for row in project.select(_LABELS % values, scope, seeks_examples=True)
    }
    is_property = bool(project.asked(f"ASK {{ ?s <{iri}> ?o }}", scope, seeks_examples=True).parsed())
    more_mentions = len(pointing) == _MOST_MENTIONS
    if project.has_many_results:
        is_property |= any(kind in _PROPERTY_KINDS for kind in graph.all(iri, RDF.type))
        more_mentions |= not is_property
    return Facts(iri, scope, graph, stated, mentions, more_mentions, is_property, labels)


def scope_holding(project: Served, iri: IRI) -> str | None:
    used = f"ASK {{ {{ <{iri}> ?p ?o }} UNION {{ ?s <{iri}> ?o }} UNION {{ ?s ?p <{iri}> }} }}"
    for scope in scopes_for(project, iri):
        if any(project.asked(used, scope, seeks_examples).parsed() for seeks_examples in (True, False)):
            return scope
    return None
