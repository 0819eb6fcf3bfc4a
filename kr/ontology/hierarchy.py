"""Walks up the class hierarchy."""

from kr.ontology.graph import Graph
from kr.terms import IRI, RDFS


def ancestors(graph: Graph, kind: IRI) -> list[IRI]:
    """`kind`, then its named superclasses, the nearest first."""
    found = [kind]
    for each in found:
        found += [p for p in graph.all(each, RDFS.subClassOf) if p not in found and not p.startswith("_:")]
    return found
