"""The steps' parameters in SHACL 1.0 Core, on which any validator judges a run's plan as kr does.

The blocks themselves use the list terms of SHACL 1.2 and kr:entryShape, which pySHACL passes over. Here those are
spelt out as paths, and each step has all its parameters, so that a validator needs no class hierarchy.
"""

from collections.abc import Iterable
from itertools import count
from typing import Any

from kr.ontology.catalogue import StepType
from kr.ontology.datatypes import typed
from kr.ontology.graph import Graph
from kr.ontology.shapes import Shape
from kr.terms import IRI, KR, RDF, SH

_SAME_IN_BOTH = (
    *(SH.datatype, SH.minInclusive, SH.minExclusive, SH.maxInclusive, SH.maxExclusive),
    *(SH.minLength, SH.maxLength, SH.pattern, SH.flags),
)


def portable_shapes(steps: Iterable[StepType]) -> str:
    """A shape for each of `steps`, as N-Triples, which is also Turtle."""
    writer = _Writer()
    for step in steps:
        writer.node({RDF.type: SH.NodeShape, SH.targetClass: step.node, SH.property: writer.keys(step)})
    return writer.graph.ntriples()


class _Writer:
    def __init__(self) -> None:
        self.graph, self._numbers = Graph(), count()

    def node(self, facts: dict[IRI, Any]) -> IRI:
        return self.graph.describe(IRI(f"_:shape{next(self._numbers)}"), None, None, facts)

    def listed(self, members: list[Any]) -> IRI:
        rest = RDF.nil
        for member in reversed(members):
            rest = self.node({RDF.first: member, RDF.rest: rest})
        return rest

    def keys(self, shape: Shape) -> list[IRI]:
        """A property shape for each key of a map."""
        return [
            self.node(
                self._on_the_value(self.constraints(field))
                | {
                    SH.path: field.path,
                    SH.minCount: 1 if field.required else None,
                    SH.maxCount: 1,
                    SH.lessThan: field.below,
                    SH.lessThanOrEquals: field.not_above,
                }
            )
            for field in shape.fields.values()
        ]

    def _on_the_value(self, constraints: dict[IRI, Any]) -> dict[IRI, Any]:
        """Under sh:node, a fault within a list or a map is reported of the key that holds it."""
        return {SH.node: self.node(constraints)} if SH.property in constraints else constraints

    def constraints(self, shape: Shape) -> dict[IRI, Any]:
        if shape.options:
            return {SH["or"]: self.listed([self.node(self.constraints(option)) for option in shape.options])}
        if shape.record:
            return self.constraints(shape.record)
        if shape.member:
            return self._list(shape, shape.member)
        if shape.entry:
            values = self.node(self.constraints(shape.entry) | {SH.path: self.listed([KR.entry, RDF.value])})
            return self._map([values])
        if shape.fields:
            return self._map(self.keys(shape))
        if shape.choices:
            return {SH["in"]: self.listed(list(shape.choices.values()))}
        stated = {term: shape.graph.one(shape.node, term) for term in _SAME_IN_BOTH}
        # A bound gets the value's own datatype, since to pySHACL the double 0.1 is above the decimal 0.1.
        return {
            term: typed(float(value), stated[SH.datatype])
            if isinstance(value, float) and shape.datatype is float
            else value
            for term, value in stated.items()
        }

    def _map(self, properties: list[IRI]) -> dict[IRI, Any]:
        no_list = self.node({SH.path: RDF.first, SH.maxCount: 0})
        not_nil = self.node({SH.hasValue: RDF.nil})
        return {SH.nodeKind: SH.BlankNodeOrIRI, SH["not"]: not_nil, SH.property: [*properties, no_list]}

    def _list(self, shape: Shape, member: Shape) -> dict[IRI, Any]:
        least, most = shape.lengths
        # A list of n items has n + 1 cells, counting the rdf:nil that ends it.
        cells = {SH.hasValue: RDF.nil, SH.minCount: least + 1, SH.maxCount: None if most is None else most + 1}
        items = self.listed([self._cells(), RDF.first])
        properties = [
            self.node(cells | {SH.path: self._cells()}),
            self.node(self.constraints(member) | {SH.path: items}),
        ]
        if shape.unique:
            later = self.listed([self.node({SH.oneOrMorePath: RDF.rest}), RDF.first])
            distinct = self.node({SH.path: later, SH.disjoint: RDF.first})
            properties.append(self.node({SH.path: self._cells(), SH.property: distinct}))
        return {SH.property: properties}

    def _cells(self) -> IRI:
        return self.node({SH.zeroOrMorePath: RDF.rest})
