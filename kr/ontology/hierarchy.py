"""Walks up the hierarchy of classes, and that of other people's terms."""

from collections.abc import Iterable

from kr.ontology.graph import Graph
from kr.terms import IRI, KR, RDFS, SKOS

UPWARD = (RDFS.subClassOf, SKOS.broader, KR.partOf)


def ancestors(graph: Graph, kind: IRI) -> list[IRI]:
    """`kind`, then its named superclasses, the nearest first."""
    found = [kind]
    for each in found:
        found += [p for p in graph.all(each, RDFS.subClassOf) if p not in found and not p.startswith("_:")]
    return found


def descendants(graph: Graph, kind: IRI) -> set[IRI]:
    """`kind` and all its subclasses."""
    children: dict[IRI, list[IRI]] = {}
    for child, facts in graph.facts.items():
        for parent in facts.get(RDFS.subClassOf, ()):
            children.setdefault(parent, []).append(child)
    reached = [kind]
    for parent in reached:
        reached += children.pop(parent, ())
    return set(reached)


def terms_at_or_above(graph: Graph, terms: Iterable[IRI]) -> set[IRI]:
    """Those that the graph describes, of these terms and all above them."""
    reached, waiting = set(), list(terms)
    for term in waiting:
        if term in graph.facts and term not in reached:
            reached.add(term)
            waiting += [upper for link in UPWARD for upper in graph.all(term, link)]
    return reached


def drop_unused_terms(graph: Graph, terms: Iterable[IRI]) -> None:
    """Delete these terms and those above them, unless something else in the graph still leads to them."""
    if doubtful := terms_at_or_above(graph, terms):
        used = (value for subject, _, value in graph if value in doubtful and subject not in doubtful)
        for term in doubtful - terms_at_or_above(graph, used):
            del graph.facts[term]
