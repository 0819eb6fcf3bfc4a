"""Where the site shows each IRI, and what it calls one that has no label."""

import re
from typing import Any
from urllib.parse import quote, unquote, urlencode

from kr.terms import DATA, PREFIXES

_PLACES = {f"{DATA}/": "/id/", PREFIXES["kr"]: "/term/"}
# A path that a browser would send as it stands: it resolves dots, and escapes much else.
_PLAIN = re.compile(r"(?!(.*/)?(\.|%2e){1,2}(/|$))[\w.~%/-]+", re.ASCII | re.IGNORECASE)


def address(iri: str) -> str:
    for base, place in _PLACES.items():
        if iri.startswith(base) and _PLAIN.fullmatch(rest := iri.removeprefix(base)):
            return place + rest
    return f"/iri?iri={quote(iri, safe='')}"


def iri_at(raw_path: str) -> str:
    """The path must still have its escapes, as they are part of the IRI."""
    return next((base + raw_path.removeprefix(at) for base, at in _PLACES.items() if raw_path.startswith(at)), "")


def short(iri: str) -> str:
    for prefix, base in PREFIXES.items():
        if iri.startswith(base):
            return f"{prefix}:{iri.removeprefix(base)}"
    if iri.startswith(f"{DATA}/"):
        return unquote(iri.removeprefix(f"{DATA}/").split("/", 2)[-1])
    return iri


def worded(iri: str) -> str:
    """`rdfs:subClassOf` as `sub class of`."""
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", re.split("[#/]", iri)[-1]).lower()


def is_result(iri: str) -> bool:
    """Whether it has the form of a row of a run's table."""
    return iri.startswith(f"{DATA}/run/") and bool(re.search(r"/rows/[^/]+/[^/]+/[0-9]{1,12}$", iri))


def with_query(path: str, parameters: dict[str, Any]) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")})
    return f"{path}?{query}" if query else path
