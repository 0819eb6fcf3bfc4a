"""What a query sees beyond the stored triples: superclasses, and the threats that are left open.

Subclass entailment works on N-Triples text, so that result rows need never be parsed for it.
"""

import re
from functools import cache

import pyoxigraph as ox

from kr.ontology.classification import inferred_hierarchy, step_classes
from kr.ontology.files import ONTOLOGIES, ontology, quads
from kr.ontology.hierarchy import ancestors
from kr.ontology.parameters import key_properties
from kr.terms import IRI, PREFIXES, RDF

_TYPE = f" <{RDF.type}> ".encode()
_TYPED = re.compile(rb"^(<[^>]*>)" + re.escape(_TYPE) + rb"<([^>]*)> \.$", re.MULTILINE)


@cache
def _superclasses(kind: bytes) -> list[bytes]:
    named = IRI(kind.decode())
    above = [*ancestors(ontology(), named)[1:], *step_classes(ontology()).get(named, ())]
    return [b"%s<%s> .\n" % (_TYPE, each.encode()) for each in above]


def with_superclasses(triples: bytes) -> bytes:
    """The triples, and a type triple for each superclass of each stated type."""
    return triples + b"".join(
        subject + tail for subject, kind in _TYPED.findall(triples) for tail in _superclasses(kind)
    )


@cache
def entailed_ontology() -> bytes:
    """The installed ontologies as N-Triples, with each step placed under the defined classes that it fits."""
    stated = ox.serialize((quad.triple for quad in quads()), format=ox.RdfFormat.N_TRIPLES) or b""
    inferred = inferred_hierarchy(ontology()).ntriples()
    inferred += "".join(f"<{path}>{_TYPE.decode()}<{key.kind}> .\n" for path, key in key_properties(ontology()).items())
    return with_superclasses(stated + inferred.encode())


def settle_threats(view: ox.Store) -> None:
    """Bring kr:hasOpenThreat up to date. It depends on the runs in view, so no commit can hold it."""
    view.update((ONTOLOGIES / "open_threats.ru").read_text("utf-8"), prefixes=PREFIXES)
