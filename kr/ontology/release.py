"""The ontology as one document of OWL 2 DL, alone or with a run's facts, for Protégé and for reasoners.

The modules are its sources. They are also SHACL, which is not OWL, and each leaves the others' terms undeclared.
"""

import re
from importlib import metadata
from itertools import count
from typing import Any

import pyoxigraph as ox

from kr.ontology.files import ontology, parse
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.ontology.mappings import MAPPINGS, mappings
from kr.ontology.parameters import PROPERTY_KINDS, key_properties
from kr.terms import DCTERMS, IRI, KR, OWL, OWL_STAND_INS, PREFIXES, PROV, RDF, RDFS, SH, SKOS, XSD

ROOT_FILE, CATALOGUE_FILE = "kr.owl", "catalog-v001.xml"
ONTOLOGY = IRI("https://w3id.org/fnirs-kr")
_BUILT_IN = tuple(PREFIXES[prefix] for prefix in ("rdf", "rdfs", "owl", "xsd"))
# PROV-O's that kr uses, of the kinds that PROV-O gives them. Other vocabularies' properties become annotations.
_PROV_TIMES = (PROV.startedAtTime, PROV.endedAtTime, PROV.generatedAtTime)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def version_iri() -> IRI:
    return ONTOLOGY.child(metadata.version("fnirs-kr"))


def _is_blank(value: Any) -> bool:
    return isinstance(value, IRI) and value.startswith("_:")


class OwlDocument:
    """Begins as the whole ontology. Its blank nodes are numbered, so that the same ontology gives the same text."""

    def __init__(self) -> None:
        self.graph, self._numbers = Graph(), count()
        self._keys = key_properties(ontology())
        self._add_axioms(ontology())
        self._add_axioms(Graph(parse(MAPPINGS / "bridge.ttl")))
        self._add_axioms(mappings())
        self._add_keys()

    def _blank(self) -> IRI:
        return IRI(f"_:b{next(self._numbers)}")

    def _add_axioms(self, source: Graph) -> None:
        """Without the modules' headers, and without the shapes and the lists that only kr reads."""

        def copied(node: Any) -> Any:
            if not _is_blank(node):
                return node
            copy = self._blank()
            for predicate, values in source.facts[node].items():
                self.graph.add(copy, predicate, *map(copied, values))
            return copy

        for subject, facts in source.facts.items():
            kinds = facts.get(RDF.type, ())
            if _is_blank(subject) and OWL.AllDifferent in kinds:
                copied(subject)
            if _is_blank(subject) or OWL.Ontology in kinds or set(kinds) in ({SH.NodeShape}, {SH.PropertyShape}):
                continue
            for predicate in (predicate for predicate in facts if not predicate.startswith(SH[""])):
                for value in source.all(subject, predicate):
                    is_shape = _is_blank(value) and not predicate.startswith(_BUILT_IN)
                    if not is_shape and value not in (SH.NodeShape, SH.PropertyShape, RDF.nil):
                        self.graph.add(subject, predicate, copied(value))

    def _union(self, classes: list[IRI]) -> IRI:
        if len(classes) == 1:
            return classes[0]
        members = RDF.nil
        for member in reversed(classes):
            members = self.graph.describe(self._blank(), None, None, {RDF.first: member, RDF.rest: members})
        return self.graph.describe(self._blank(), OWL.Class, None, {OWL.unionOf: members})

    def _add_keys(self) -> None:
        graph, terms = self.graph, ontology()
        for path, stated in self._keys.items():
            graph.describe(path, stated.kind, None if graph.one(path, RDFS.label) else stated.key.replace("_", " "))
            graph.add(path, RDFS.comment, *dict.fromkeys(stated.descriptions))
            if stated.kind == OWL.DatatypeProperty and len(stated.values) == 1:
                graph.add(path, RDFS.range, *stated.values)
            owners = list(dict.fromkeys(stated.owners))
            widest = [owner for owner in owners if set(owners).isdisjoint(ancestors(terms, owner)[1:])]
            has_classes = widest and all(OWL.Class in terms.all(owner, RDF.type) for owner in widest)
            # The ontology may also state a parameter of a term, as a rule's own `alpha`.
            if has_classes and not terms.subjects(path) and (stated.kind != OWL.AnnotationProperty or len(widest) == 1):
                graph.add(path, RDFS.domain, self._union(widest))

    def _kind(self, predicate: IRI) -> IRI | None:
        if predicate.startswith(PROV[""]):
            return OWL.DatatypeProperty if predicate in _PROV_TIMES else OWL.ObjectProperty
        return next((kind for kind in self.graph.all(predicate, RDF.type) if kind in PROPERTY_KINDS), None)

    def add_facts(self, facts: Graph) -> None:
        """Statements about individuals, such as a run's. The bytes of stored files are left out."""
        for subject, stated in facts.facts.items():
            classes = {above for kind in stated.get(RDF.type, ()) for above in ancestors(ontology(), kind)}
            for predicate, values in stated.items() if KR.content not in stated else ():
                for value in values:
                    if predicate == RDF.type and value in PROPERTY_KINDS:
                        continue  # a vocabulary's own declaration, which may not be the kind that is given here
                    if isinstance(value, IRI):
                        value = OWL_STAND_INS.get(value, value)
                    elif isinstance(value, str):
                        value = _NOT_IN_XML.sub("\ufffd", value)
                    self.graph.add(
                        subject, self._fitting(OWL_STAND_INS.get(predicate, predicate), classes, value), value
                    )

    def _fitting(self, predicate: IRI, classes: set[IRI], value: Any) -> IRI:
        """A column or a plug-in's parameter that only shares its name with a property of kr's gets another."""
        kind, key = self._kind(predicate), self._keys.get(predicate)
        unfit_kind = OWL.DatatypeProperty if isinstance(value, IRI) else OWL.ObjectProperty
        is_stranger = key and self.graph.one(predicate, RDFS.domain) and classes.isdisjoint(key.owners)
        if kind == unfit_kind or is_stranger or not re.search(r"[^\W\d][\w.-]*$", re.sub("%..", "%", predicate)):
            return IRI(f"{predicate}Value")  # which XML can also write, unlike a name that ends in a sign
        return predicate

    def _declare(self) -> None:
        """Each term as what its use shows."""
        graph = self.graph
        takes_things: dict[IRI, set[bool]] = {}
        classes: dict[IRI, None] = {}
        individuals: dict[IRI, None] = {}
        for subject, predicate, value in graph:
            takes_things.setdefault(predicate, set()).add(isinstance(value, IRI))
            if predicate == RDFS.subClassOf:
                classes |= dict.fromkeys([subject, value])
            elif predicate == RDF.type and not value.startswith(_BUILT_IN):
                classes[value] = individuals[subject] = None
        for predicate, uses in takes_things.items():
            if not predicate.startswith(_BUILT_IN):
                is_column = predicate.startswith(KR[""]) and uses == {False}
                kind = self._kind(predicate) or (OWL.DatatypeProperty if is_column else OWL.AnnotationProperty)
                graph.add(predicate, RDF.type, kind)
        kinds = {predicate: self._kind(predicate) for predicate in takes_things}
        for subject, predicate, value in graph:
            if kinds.get(predicate) in (OWL.ObjectProperty, OWL.DatatypeProperty):
                individuals |= dict.fromkeys([subject, value] if isinstance(value, IRI) else [subject])
        for kind, terms in ((OWL.Class, classes), (OWL.NamedIndividual, individuals)):
            for term in terms:
                if not _is_blank(term) and not term.startswith(_BUILT_IN):
                    graph.add(term, RDF.type, kind)

    def as_xml(self, iri: IRI, header: dict[IRI, Any]) -> bytes:
        self.graph.facts = {iri: {RDF.type: [OWL.Ontology]}} | self.graph.facts
        self.graph.describe(iri, None, None, header)
        self._declare()
        text = self.graph.ntriples()
        # HermiT reads times to the millisecond at most.
        text = re.sub(rf'(\.\d{{3}})\d+([^"]*"\^\^<{XSD.dateTime}>)', r"\1\2", text)
        triples = (quad.triple for quad in ox.parse(text, ox.RdfFormat.N_TRIPLES, lenient=True))
        return ox.serialize(triples, format=ox.RdfFormat.RDF_XML, prefixes=PREFIXES) or b""


def release_files() -> dict[str, bytes]:
    """The root file, and the catalogue by which Protégé finds it when another ontology imports it."""
    header = {
        OWL.versionIRI: version_iri(),
        OWL.versionInfo: version_iri().leaf,
        DCTERMS.title: "kr: fNIRS studies, analyses and their results",
        DCTERMS.license: IRI("https://creativecommons.org/licenses/by/4.0/"),
        SKOS.editorialNote: "Generated from the Turtle modules beside it, which are the files to edit.",
    }
    entries = "".join(f'  <uri name="{name}" uri="{ROOT_FILE}"/>\n' for name in (ONTOLOGY, version_iri()))
    catalogue = f'<catalog prefer="public" xmlns="urn:oasis:names:tc:entity:xmlns:xml:catalog">\n{entries}</catalog>\n'
    return {ROOT_FILE: OwlDocument().as_xml(ONTOLOGY, header), CATALOGUE_FILE: catalogue.encode()}
