"""Subclass entailment, on N-Triples text, so that result rows need never be parsed for it."""

import re
from functools import cache

from kr.ontology.files import ontology
from kr.ontology.hierarchy import ancestors
from kr.terms import IRI, RDF

_TYPE = f" <{RDF.type}> ".encode()
_TYPED = re.compile(rb"^(<[^>]*>)" + re.escape(_TYPE) + rb"<([^>]*)> \.$", re.MULTILINE)


@cache
def _superclasses(kind: bytes) -> list[bytes]:
    return [b"%s<%s> .\n" % (_TYPE, each.encode()) for each in ancestors(ontology(), IRI(kind.decode()))[1:]]


def with_superclasses(triples: bytes) -> bytes:
    """The triples, and a type triple for each superclass of each stated type."""
    return triples + b"".join(
        subject + tail for subject, kind in _TYPED.findall(triples) for tail in _superclasses(kind)
    )
