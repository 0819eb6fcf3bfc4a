"""kr's links to other ontologies, and the prefixed names and IRIs by which people refer to terms."""

import csv
import re
from collections.abc import Mapping
from functools import cache

import pyoxigraph as ox

from kr.errors import Refusal
from kr.ontology.files import ONTOLOGIES
from kr.ontology.graph import Graph
from kr.terms import IRI, OBO, PREFIXES, RDFS

MAPPINGS = ONTOLOGIES / "mappings"
_TABLE = MAPPINGS / "kr.sssom.tsv"
_OBO_PREFIXES = (
    "CHEBI",
    "CL",
    "DOID",
    "GO",
    "HP",
    "IAO",
    "MF",
    "MONDO",
    "NBO",
    "NCIT",
    "OBI",
    "PATO",
    "STATO",
    "UBERON",
)


@cache
def _prefixes() -> dict[str, str]:
    declared = re.findall(r"^#  (\w+): (\S+)$", _TABLE.read_text("utf-8"), re.MULTILINE)
    return {prefix: OBO[f"{prefix}_"] for prefix in _OBO_PREFIXES} | dict(declared) | PREFIXES


def iri_of(text: str, more_prefixes: Mapping[str, str] | None = None) -> IRI | None:
    """The IRI that `text` is, in full or with a known prefix. None if it is neither, as a label is."""
    text = text.strip()
    prefixes = {**(more_prefixes or {}), **_prefixes()}
    prefix, _, rest = text.partition(":")
    if re.fullmatch(r"[\w.-]+", rest) and (base := prefixes.get(prefix) or prefixes.get(prefix.upper())):
        full = base + rest
    elif re.match(r"<\w+:.*>$|[A-Za-z][\w+.-]*://|urn:|mailto:", text):
        full = text.removeprefix("<").removesuffix(">")
    else:
        return None
    try:
        return IRI(ox.NamedNode(full).value)
    except ValueError:
        raise Refusal(f"'{text}' is not a valid IRI.") from None


@cache
def mappings() -> Graph:
    """Each link from a term of kr's to another ontology's, and that term's label."""
    lines = (line for line in _TABLE.read_text("utf-8").splitlines() if not line.startswith("#"))
    graph = Graph()
    for row in csv.DictReader(lines, delimiter="\t"):
        subject, link, target = (iri_of(row[f"{part}_id"]) for part in ("subject", "predicate", "object"))
        assert subject and link and target, row
        graph.add(subject, link, target)
        graph.add(target, RDFS.label, row["object_label"] or None)
    return graph
