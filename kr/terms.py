"""Namespaces, and the IRIs that kr gives to things."""

from functools import lru_cache, partial
from urllib.parse import quote, unquote

_segment = lru_cache(maxsize=1 << 15)(partial(quote, safe=""))


class IRI(str):
    """Text that names a resource, as opposed to a literal."""

    __slots__ = ()

    def child(self, *names: object) -> "IRI":
        return IRI("/".join([self, *map(_segment, map(str, names))]))

    @property
    def leaf(self) -> str:
        """The last name that `child` added."""
        return unquote(self.rpartition("/")[2])


class Namespace:
    def __init__(self, base: str) -> None:
        self._base = base

    def __getitem__(self, name: str) -> IRI:
        return IRI(self._base + name)

    def __getattr__(self, name: str) -> IRI:
        if name.startswith("_"):
            raise AttributeError(name)
        term = self.__dict__[name] = self[name]
        return term


PREFIXES = {
    "kr": "https://w3id.org/fnirs-kr#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "prov": "http://www.w3.org/ns/prov#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "sh": "http://www.w3.org/ns/shacl#",
    "dcterms": "http://purl.org/dc/terms/",
    "obo": "http://purl.obolibrary.org/obo/",
    "oa": "http://www.w3.org/ns/oa#",
}
KR, RDF, RDFS, OWL, XSD, PROV, SKOS, SH, DCTERMS, OBO, OA = (Namespace(base) for base in PREFIXES.values())

# OWL keeps these words of RDF for its own syntax, so a file for its tools has kr's in their place.
OWL_STAND_INS = {RDF.first: KR.listFirst, RDF.rest: KR.listRest, RDF.nil: KR.EmptyList, RDF.value: KR.hasValue}

DATA = IRI("https://w3id.org/fnirs-kr/id")


def study_iri(name: str) -> IRI:
    """As format 1 made it. A new study has this IRI only until the store has recognised it."""
    return DATA.child("study", name)


def run_iri(identifier: str) -> IRI:
    return DATA.child("run", identifier)


def camel(name: str) -> str:
    """`standard_error` as `standardError`."""
    first, *rest = name.replace(" ", "_").split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)
