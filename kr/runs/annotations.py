"""Annotations as a report, a page or `kr why` shows them."""

from dataclasses import dataclass

from kr.query.annotations import body_text
from kr.store.annotations.record import Annotation
from kr.terms import IRI


@dataclass(frozen=True)
class Shown:
    """`body` is the note, or the term's label. `signature` says who made it, and when."""

    iri: IRI
    target: IRI
    kind: str
    address: str
    body: str
    term: IRI | None
    signature: str

    @classmethod
    def of(cls, annotation: Annotation) -> "Shown":
        target, body = annotation.target, body_text(annotation)
        signature = ", ".join(filter(None, (annotation.creator, f"{annotation.created:%Y-%m-%d}")))
        return cls(annotation.iri, target.iri, target.kind, target.address, body, annotation.term, signature)
