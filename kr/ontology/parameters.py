"""The OWL property behind each parameter and each key of a study file. It follows from the shapes, which declare it once."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kr.ontology.graph import Graph
from kr.ontology.shapes import Field, Shape
from kr.terms import IRI, KR, OWL, RDF, SH, XSD

PROPERTY_KINDS = (OWL.ObjectProperty, OWL.DatatypeProperty, OWL.AnnotationProperty)
_DATATYPES = {str: XSD.string, int: XSD.integer, float: XSD.double, bool: XSD.boolean}


@dataclass
class KeyProperty:
    """`owners` are the shapes that have the key. `values` are datatypes, or owl:Thing for a term, a list or a map."""

    key: str
    owners: list[IRI] = field(default_factory=list)
    values: set[IRI] = field(default_factory=set)
    descriptions: list[str] = field(default_factory=list)

    @property
    def kind(self) -> IRI:
        """OWL has no property that takes both 6.0 and a list, as `ppf` does, but an annotation."""
        if OWL.Thing not in self.values:
            return OWL.DatatypeProperty
        return OWL.ObjectProperty if len(self.values) == 1 else OWL.AnnotationProperty


def _values(shape: Shape) -> Iterator[IRI]:
    if shape.member or shape.entry or shape.fields:
        yield OWL.Thing
    elif shape.record:
        yield from _values(shape.record)
    elif shape.choices:
        for value in shape.choices.values():
            yield OWL.Thing if isinstance(value, IRI) else getattr(value, "datatype", None) or _DATATYPES[type(value)]
    elif shape.datatype:
        yield shape.graph.one(shape.node, SH.datatype)
    for option in shape.options:
        yield from _values(option)


def key_properties(ontology: Graph) -> dict[IRI, KeyProperty]:
    """Those that the ontology does not declare by hand."""
    # A class may hold a key within an alternative of its sh:or.
    holders = {option.node: kind for kind in ontology.subjects(SH["or"]) for option in Shape(ontology, kind).options}
    properties: dict[IRI, KeyProperty] = {}
    for owner in ontology.subjects(SH.property):
        for key in (Field(ontology, node) for node in ontology.all(owner, SH.property)):
            if set(PROPERTY_KINDS).isdisjoint(ontology.all(key.path, RDF.type)):
                stated = properties.setdefault(key.path, KeyProperty(key.key))
                if ontology.one(key.node, SH.maxCount) != 0:
                    stated.owners.append(holders.get(owner, owner))
                    stated.values.update(_values(key))
                    stated.descriptions += ontology.all(key.node, SH.description)
    return {path: stated for path, stated in properties.items() if path.startswith(KR[""])}
