"""A study file in Turtle: with the properties that queries use, with other vocabularies' too, and as OWL's tools save it."""

from collections.abc import Iterator
from typing import Any

from kr.errors import Place, Refusal
from kr.ontology.graph import Graph
from kr.ontology.shapes import Field, Shape
from kr.syntax.records import fitting, in_order, name_of, thing
from kr.terms import DCTERMS, IRI, KR, OWL, OWL_STAND_INS, PREFIXES, RDF, RDFS

_RDF_WORDS = {stand_in: word for word, stand_in in OWL_STAND_INS.items()}
_CREDIT = {
    KR.authors: DCTERMS.creator,
    KR.licenceName: DCTERMS.license,
    KR.doi: DCTERMS.identifier,
    KR.sourceNames: DCTERMS.source,
}
_STRUCTURE = (RDF.type, RDFS.label, RDF.first, RDF.rest, RDF.value, *_CREDIT.values())
_SYNTAX = tuple(PREFIXES[prefix] for prefix in ("kr", "owl", "rdf", "rdfs", "xsd"))
_LOST = (
    "It has lost its value, as happens to a list in parentheses or to rdf:value when Protégé saves a file. "
    "Repeat the property in place of a list, and write kr:hasValue."
)


class TurtleStudy:
    """`graph` becomes the file's triples in the one form that `read_fields` takes."""

    def __init__(self, written: Graph, study: IRI, shape: Shape) -> None:
        self.study, self.graph = study, Graph()
        self.parts: dict[IRI, tuple[tuple[IRI, str], ...]] = {study: ()}  # each one's way down from the study
        self.records: set[IRI] = set()
        for subject, predicate, value in written:
            value = _RDF_WORDS.get(value, value) if isinstance(value, IRI) else value
            self.graph.add(subject, _RDF_WORDS.get(predicate, predicate), value)
        self.graph.add(study, KR.name, None if self.graph.one(study, KR.name) else self.graph.one(study, RDFS.label))
        self._settle_fields(study, shape, ("study",))

    def _settle_fields(self, node: IRI, shape: Shape, at: Place) -> None:
        facts = self.graph.facts.setdefault(node, {})
        for key, field in shape.fields.items():
            link = shape.graph.one(field.node, KR.linkedBy) or _CREDIT.get(field.path)
            if link in facts and not field.entry:
                stated = self.graph.all(node, field.path)
                listed = [member for value in stated for member in self._members(value)]
                facts[field.path] = [*listed, *(self._text(term, field) for term in facts.pop(link))]
            if field.keyed and field.record:
                for part in self.graph.all(node, field.path):
                    name = name_of(self.graph, part)
                    if node in self.parts:
                        self.parts[part] = (*self.parts[node], (field.record.node, name))
                    self._settle(part, field.record, (*at, key, name))
            elif field.path in facts:
                self._settle_values(node, field.path, field, (*at, key))

    def _members(self, value: Any) -> list[Any]:
        return self.graph.members(value) if self.graph.is_list(value) else [value]

    def _text(self, term: Any, field: Field) -> Any:
        """A term as a study file in YAML would name it."""
        if not isinstance(term, IRI):
            return term
        label = field.graph.one(term, RDFS.label) or self.graph.one(term, RDFS.label)
        if field.path == KR.authors and label and not term.startswith("_:"):
            return self.graph.describe(IRI(f"_:author-{term}"), None, None, {KR.name: label, KR.authorId: str(term)})
        return label if label and (term.startswith("_:") or term in field.graph.facts) else str(term)

    def _settle_values(self, node: IRI, predicate: IRI, shape: Shape, at: Place) -> None:
        """Several values are a list, in the order of their kr:position or else of the alphabet."""
        graph, member = self.graph, fitting(shape, list).member
        values = graph.all(node, predicate)
        placed = [value for value in values if isinstance(value, IRI) and graph.one(value, KR.position) is not None]
        if member and (len(values) > 1 or placed):
            if predicate == KR.levels and placed != values:
                advice = 'Give a list in parentheses, or each as [ rdfs:label "a" ; kr:position 0 ].'
                raise Refusal(f"Their order matters, and Turtle keeps none. {advice}", at=at)
            ordered = in_order(graph, placed) + sorted((value for value in values if value not in placed), key=str)
            self.records.update(placed)
            members = [graph.one(value, RDFS.label, value) if value in placed else value for value in ordered]
            values = graph.facts[node][predicate] = [graph.add_list(IRI(f"_:list{len(graph.facts)}"), members)]
        for value in values:
            self._settle(value, shape, at)

    def _settle(self, value: Any, shape: Shape, at: Place) -> None:
        if not isinstance(value, IRI) or value in self.records or value == RDF.nil:
            return
        graph, record = self.graph, fitting(shape, dict)
        if value.startswith("_:") and value not in graph.facts:
            raise Refusal(_LOST, at=at)
        if graph.is_list(value):
            self.records.add(value)
            for index, member in enumerate(graph.members(value)):
                self._settle(member, fitting(shape, list).member or shape, (*at, index))
        elif record.entry:
            self.records.add(value)
            for pair in graph.all(value, KR.entry):
                self.records.add(pair)
                if not graph.all(pair, RDF.value):
                    raise Refusal(_LOST, at=at)
                self._settle_values(pair, RDF.value, record.entry, (*at, graph.one(pair, KR.key)))
        elif record.fields:
            self.records.add(value)
            self._settle_fields(value, record, at)

    def remarks(self, study: IRI) -> Iterator[tuple[IRI, IRI, Any]]:
        """The triples that are no key of the study, with the file's nodes under their IRIs in `study`."""
        blanks: dict[IRI, IRI] = {}

        def named(node: Any) -> Any:
            if not isinstance(node, IRI):
                return node
            if node in self.parts:
                iri = study
                for kind, name in self.parts[node]:
                    iri = thing(iri, kind, name)
                return iri
            return blanks.setdefault(node, study.child("term", "study", len(blanks))) if node.startswith("_:") else node

        for subject, predicate, value in self.graph:
            is_foreign_class = predicate == RDF.type and not str(value).startswith(_SYNTAX)
            if subject in self.parts:
                is_remark = is_foreign_class or not (predicate in _STRUCTURE or predicate.startswith(KR[""]))
            else:
                is_ours = subject in self.records or subject.startswith(_SYNTAX) or self.graph.is_list(subject)
                is_header = OWL.Ontology in self.graph.all(subject, RDF.type) or subject.startswith("_:author-")
                is_declaration = predicate == RDF.type and str(value).startswith(OWL[""])
                is_remark = not (is_ours or is_header or is_declaration)
            if is_remark:
                yield named(subject), predicate, named(value)
