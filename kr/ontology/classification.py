"""Decides membership of the ontology's defined classes, without a reasoner.

It reads the OWL definitions themselves, and takes the facts to be complete: what they do not state is false.
"""

from functools import cache
from typing import Any

from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.terms import IRI, KR, OWL, RDF, RDFS, SH


class Classifier:
    """`terms` holds the classes and their definitions, `facts` the individuals."""

    def __init__(self, terms: Graph, facts: Graph) -> None:
        self.terms, self.facts = terms, facts
        self.defined = terms.subjects(OWL.equivalentClass)

    def is_a(self, thing: Any, kind: IRI) -> bool:
        """`kind` is a named class or a class expression."""
        about = self.terms.facts.get(kind, {})
        if OWL.equivalentClass in about:
            return self.is_a(thing, about[OWL.equivalentClass][0])
        if OWL.intersectionOf in about:
            return all(self.is_a(thing, each) for each in self.terms.members(about[OWL.intersectionOf][0]))
        if OWL.unionOf in about:
            return any(self.is_a(thing, each) for each in self.terms.members(about[OWL.unionOf][0]))
        if OWL.complementOf in about:
            return not self.is_a(thing, about[OWL.complementOf][0])
        if OWL.onProperty in about:
            return self._fits(self.facts.all(thing, about[OWL.onProperty][0]), about)
        return any(kind in ancestors(self.terms, stated) for stated in self.facts.all(thing, RDF.type))

    def _fits(self, values: list[Any], restriction: dict[IRI, list[Any]]) -> bool:
        if OWL.hasValue in restriction:
            return restriction[OWL.hasValue][0] in values
        if OWL.someValuesFrom in restriction:
            return any(self.is_a(value, restriction[OWL.someValuesFrom][0]) for value in values)
        if OWL.allValuesFrom in restriction:
            return all(self.is_a(value, restriction[OWL.allValuesFrom][0]) for value in values)
        fitting = sum(self.is_a(value, restriction[OWL.onClass][0]) for value in values)
        return fitting >= restriction[OWL.minQualifiedCardinality][0]

    def classes(self, thing: IRI) -> list[IRI]:
        """The defined classes to which `thing` belongs."""
        return [kind for kind in self.defined if self.is_a(thing, kind)]

    def clashes(self, kinds: list[IRI]) -> list[tuple[IRI, IRI]]:
        """The pairs among `kinds` that nothing can be at once."""
        return [(one, other) for one in kinds for other in self.terms.all(one, OWL.disjointWith) if other in kinds]


def main_kinds(terms: Graph, step: IRI) -> tuple[list[IRI], list[IRI]]:
    """The kinds of data that a class of steps may take at its first input, and give at its first output."""
    lineage = ancestors(terms, step)

    def kinds(predicate: IRI) -> list[IRI]:
        ports = next((found for kind in lineage if (found := terms.all(kind, predicate))), [])
        return terms.all(min(ports, key=lambda port: terms.one(port, SH.order, 0)), KR.kind) if ports else []

    return (takes := kinds(KR.takes)), kinds(KR.gives) or takes


@cache
def step_classes(terms: Graph) -> dict[IRI, list[IRI]]:
    """For each implemented step, the defined classes that it falls under."""
    facts = Graph()
    classifier = Classifier(terms, facts)
    classifier.defined = [kind for kind in classifier.defined if KR.Step in ancestors(terms, kind)]
    by_ports: dict[Any, list[IRI]] = {}
    found = {}
    for step in terms.subjects(KR.implementedBy):
        takes, gives = (kinds[:1] for kinds in main_kinds(terms, step))
        if (ports := (*takes, None, *gives)) not in by_ports:
            facts.describe(step, KR.Step, None, {KR.takesData: takes, KR.givesData: gives})
            for kind in (*takes, *gives):
                facts.add(kind, RDF.type, kind)  # each kind stands for some data of that kind
            by_ports[ports] = classifier.classes(step)
        found[step] = by_ports[ports]
    return found


def inferred_hierarchy(terms: Graph) -> Graph:
    inferred = Graph()
    for step, kinds in step_classes(terms).items():
        inferred.add(step, RDFS.subClassOf, *kinds)
    return inferred
