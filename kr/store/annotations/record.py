"""One annotation, as a W3C Web Annotation."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import pyoxigraph as ox

from kr.errors import Refusal
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import UPWARD
from kr.ontology.vocabulary_files import is_foreign
from kr.store.commit import moved_iri
from kr.terms import DATA, DCTERMS, IRI, KR, OA, RDFS, SKOS

ANNOTATIONS = DATA.child("annotation")
NEW_TERMS = DATA.child("term")
_ID = re.compile("[0-9a-f]{32}")
_ID_SHOWN = 8

Triple = tuple[IRI, IRI, Any]


@dataclass(frozen=True)
class Concerned:
    """A person whom an annotation is about or names, with the hashes by which a tombstone knows their signal files."""

    name: str
    samples: tuple[str, ...] = ()


@dataclass(frozen=True)
class Target:
    """What is annotated, in which `version` of its study.

    A result's `name` is that of its table. Ids change and rows are renumbered, so `fingerprints` has the hashes of a
    person's or a recording's signal files, or the digest of a result's cells.
    """

    iri: IRI
    kind: str
    name: str
    study: IRI
    version: str
    run: IRI | None = None
    fingerprints: tuple[str, ...] = ()

    @property
    def address(self) -> str:
        return f"{self.name}/{self.iri.leaf}" if self.kind == "result" else self.name


@dataclass(frozen=True)
class Annotation:
    """It has a `note` or a `term`. `vocabulary` describes the term and those above it, where they are not kr's own."""

    iri: IRI
    target: Target
    created: datetime
    note: str | None = None
    term: IRI | None = None
    creator: str | None = None
    people: tuple[Concerned, ...] = ()
    vocabulary: tuple[Triple, ...] = ()

    @property
    def id(self) -> str:
        return self.iri.leaf[:_ID_SHOWN]

    def of_study(self, study: IRI) -> "Annotation":
        iri = moved_iri(self.target.iri, self.target.study, study)
        return replace(self, target=replace(self.target, iri=iri, study=study))

    def stated(self) -> Graph:
        """What a query sees."""
        graph, target = Graph(), self.target
        facts = {
            OA.hasTarget: target.iri,
            OA.bodyValue: self.note,
            OA.hasBody: self.term,
            OA.motivatedBy: OA.classifying if self.term else OA.commenting,
            DCTERMS.creator: self.creator,
            DCTERMS.created: self.created,
            DCTERMS.identifier: self.id,
            KR.study: target.study,
            KR.run: target.run,
            KR.targetKind: target.kind,
            KR.targetAddress: target.address,
        }
        graph.describe(self.iri, OA.Annotation, None, facts)
        for triple in self.vocabulary:
            graph.add(*triple)
        return graph

    def whole(self) -> Graph:
        """With what another store needs to follow its target, and to forget its people."""
        graph, target = self.stated(), self.target
        facts = {KR.targetName: target.name, KR.targetVersion: target.version, KR.targetDigest: target.fingerprints}
        graph.describe(self.iri, None, None, facts)
        for index, person in enumerate(self.people):
            facts = {KR.concernedName: person.name, KR.targetDigest: person.samples}
            graph.add(self.iri, KR.concerns, graph.describe(self.iri.child("person", index), None, None, facts))
        return graph

    def encode(self) -> bytes:
        return self.whole().ntriples().encode()

    @classmethod
    def decode(cls, content: bytes) -> "Annotation":
        graph = Graph(ox.parse(content, ox.RdfFormat.N_TRIPLES))
        [iri] = graph.instances(OA.Annotation)
        return read_annotation(graph, iri)


def read_annotation(graph: Graph, iri: IRI) -> Annotation:
    """It may come from an export, so each value is checked."""

    def damaged(what: str) -> Refusal:
        return Refusal(f"The record is damaged: the annotation <{iri}> has no valid {what}.")

    def value(node: IRI, predicate: IRI, *types: type) -> Any:
        stated = graph.one(node, predicate)
        if type(stated) not in types:
            raise damaged(f"<{predicate}>")
        return stated

    def digests(node: IRI) -> tuple[str, ...]:
        return tuple(sorted(map(str, graph.all(node, KR.targetDigest))))

    absent = type(None)
    target = Target(
        iri=value(iri, OA.hasTarget, IRI),
        kind=value(iri, KR.targetKind, str),
        name=value(iri, KR.targetName, str),
        study=value(iri, KR.study, IRI),
        version=value(iri, KR.targetVersion, str),
        run=value(iri, KR.run, IRI, absent),
        fingerprints=digests(iri),
    )
    note, term = value(iri, OA.bodyValue, str, absent), value(iri, OA.hasBody, IRI, absent)
    created, creator = value(iri, DCTERMS.created, datetime), value(iri, DCTERMS.creator, str, IRI, absent)
    sound = {
        "id": iri == ANNOTATIONS.child(iri.leaf) and _ID.fullmatch(iri.leaf),
        "target": f"{target.iri}/".startswith(f"{target.run or target.study}/"),
        "row": target.kind != "result" or (target.run and target.iri.leaf.isdecimal()),
        "body": (note is None) != (term is None),
        "time": created.tzinfo,
    }
    for what, holds in sound.items():
        if not holds:
            raise damaged(what)
    nodes = sorted(graph.all(iri, KR.concerns), key=str)
    people = tuple(Concerned(value(node, KR.concernedName, str), digests(node)) for node in nodes)
    return Annotation(iri, target, created, note, term, creator, people, vocabulary_of(graph, term))


def vocabulary_of(graph: Graph, term: IRI | None) -> tuple[Triple, ...]:
    """The names of a term and of those above it, and their links. It never speaks for kr's own terms."""
    triples: list[Triple] = []
    reached = [term] if term else []
    for node in reached:
        if is_foreign(node) or node.startswith(f"{NEW_TERMS}/"):
            for naming in (RDFS.label, SKOS.altLabel):
                triples += [(node, naming, name) for name in graph.all(node, naming) if type(name) is str]
            for link in UPWARD:
                uppers = [upper for upper in graph.all(node, link) if isinstance(upper, IRI)]
                triples += [(node, link, upper) for upper in uppers]
                reached += [upper for upper in uppers if upper not in reached]
    return tuple(sorted(triples))
