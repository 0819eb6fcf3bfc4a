"""A small graph of Python values, and the one conversion between those values and RDF terms."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from json.encoder import encode_basestring
from operator import attrgetter
from typing import Any

import pyoxigraph as ox

from kr.errors import Refusal
from kr.ontology.datatypes import TypedFloat, TypedInt
from kr.terms import IRI, RDF, RDFS, XSD

_DOUBLE_WORDS = {"inf": "INF", "-inf": "-INF", "nan": "NaN"}
_WHOLE = "integer int long short byte nonNegativeInteger positiveInteger nonPositiveInteger negativeInteger".split()  # noqa: SIM905
_READERS: dict[str, Callable[[str], Any]] = {
    **{XSD[name]: int for name in _WHOLE},
    **{XSD[name]: float for name in ("double", "float", "decimal")},
    XSD.boolean: lambda text: text in ("true", "1"),
    XSD.dateTime: datetime.fromisoformat,
    XSD.base64Binary: b64decode,
}


def double_literals(values: Iterable[float], before: str = "", after: str = "") -> list[str]:
    """Many at once, each between two texts, as a table has tens of thousands."""
    after = f'"^^<{XSD.double}>{after}'
    return [f'{before}"{_DOUBLE_WORDS.get(text, text)}{after}' for text in map(float.__repr__, values)]


def ntriples_term(value: Any) -> str:
    """A value as an N-Triples term. Doubles keep every bit."""
    if isinstance(value, IRI):
        return value if value.startswith("_:") else f"<{value}>"
    if isinstance(value, str):
        return encode_basestring(value)  # JSON's escapes are a subset of N-Triples'
    if isinstance(value, (TypedFloat, TypedInt)):
        return f'"{Decimal(repr(value)):f}"^^<{value.datatype}>'  # xsd:decimal has no exponent
    if isinstance(value, float):
        return double_literals([value])[0]
    if isinstance(value, bool):
        return f'"{str(value).lower()}"^^<{XSD.boolean}>'
    if isinstance(value, int):
        return f'"{value}"^^<{XSD.integer}>'
    if isinstance(value, datetime):
        return f'"{value.isoformat()}"^^<{XSD.dateTime}>'
    if isinstance(value, bytes):
        return f'"{b64encode(value).decode()}"^^<{XSD.base64Binary}>'
    return ntriples_term(value.item())  # a NumPy scalar


def native(term: Any) -> Any:
    """A pyoxigraph term as a Python value."""
    if isinstance(term, ox.NamedNode):
        return IRI(term.value)
    if isinstance(term, ox.Literal):
        try:
            return _READERS.get(term.datatype.value, str)(term.value)
        except ValueError:
            return term.value
    return None if term is None else IRI(str(term))


class Graph:
    """Triples by subject and predicate, in the order in which they were added."""

    def __init__(self, quads: Iterable[Any] = ()) -> None:
        self.facts: dict[IRI, dict[IRI, list[Any]]] = {}
        self.load(quads)

    def load(self, quads: Iterable[Any]) -> None:
        predicates: dict[str, IRI] = {}  # they repeat, and are converted once
        for subject, statements in groupby(quads, attrgetter("subject")):
            facts = self.facts.setdefault(native(subject), {})
            for quad in statements:
                name = quad.predicate.value
                predicate = predicates.get(name) or predicates.setdefault(name, IRI(name))
                facts.setdefault(predicate, []).append(native(quad.object))

    def add(self, subject: IRI, predicate: IRI, *values: Any) -> None:
        """State each of `values` that is not None."""
        if stated := [value for value in values if value is not None]:
            self.facts.setdefault(subject, {}).setdefault(predicate, []).extend(stated)

    def describe(
        self, subject: IRI, kind: IRI | None, label: str | None = None, facts: dict[IRI, Any] | None = None
    ) -> IRI:
        """Give `subject` a class, a label and facts; a list or tuple is several values."""
        known = self.facts.get(subject, {})
        for predicate, value in ((RDF.type, kind), (RDFS.label, label), *(facts or {}).items()):
            for member in value if isinstance(value, (list, tuple)) else (value,):
                if member is not None:
                    known.setdefault(predicate, []).append(member)
        if known:
            self.facts[subject] = known
        return subject

    def add_list(self, name: IRI, members: list[Any]) -> IRI:
        """An rdf:List whose cells have IRIs under `name`, as the store holds no blank nodes."""
        cells = [*(name.child("list", index) for index in range(len(members))), RDF.nil]
        for cell, member, rest in zip(cells, members, cells[1:], strict=False):
            self.describe(cell, None, None, {RDF.first: member, RDF.rest: rest})
        return cells[0]

    def all(self, subject: IRI, predicate: IRI) -> list[Any]:
        return list(dict.fromkeys(self.facts.get(subject, {}).get(predicate, ())))

    def one(self, subject: IRI, predicate: IRI, default: Any = None) -> Any:
        values = self.facts.get(subject, {}).get(predicate)
        return values[0] if values else default

    def need(self, subject: IRI, predicate: IRI) -> Any:
        values = self.all(subject, predicate)
        if len(values) != 1:
            raise Refusal(f"The record is damaged: <{subject}> needs one <{predicate}> and has {len(values)}.")
        return values[0]

    def subjects(self, predicate: IRI, value: Any = None) -> list[IRI]:
        return [
            subject
            for subject, facts in self.facts.items()
            if predicate in facts and (value is None or value in facts[predicate])
        ]

    def instances(self, kind: IRI) -> list[IRI]:
        return self.subjects(RDF.type, kind)

    def is_list(self, value: Any) -> bool:
        return isinstance(value, IRI) and (value == RDF.nil or RDF.first in self.facts.get(value, ()))

    def members(self, cell: IRI) -> list[Any]:
        members: list[Any] = []
        while cell != RDF.nil:
            if len(members) > len(self.facts):
                raise Refusal(f"The list at <{cell}> never ends.")
            members.append(self.need(cell, RDF.first))
            cell = self.need(cell, RDF.rest)
        return members

    def __iter__(self) -> Iterator[tuple[IRI, IRI, Any]]:
        for subject, facts in self.facts.items():
            for predicate, values in facts.items():
                for value in values:
                    yield subject, predicate, value

    def lines(self) -> Iterator[str]:
        """Each distinct triple in N-Triples, less its final full stop."""
        for node, facts in self.facts.items():
            subject = ntriples_term(node)
            for predicate, values in facts.items():
                terms = map(ntriples_term, values)
                for term in terms if len(values) == 1 else dict.fromkeys(terms):
                    yield f"{subject} <{predicate}> {term}"

    def ntriples(self) -> str:
        return "".join(f"{line} .\n" for line in self.lines())
