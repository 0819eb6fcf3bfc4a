"""A recorded value, with the place in the graph that it comes from."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from kr.ontology.graph import Graph
from kr.terms import IRI


@dataclass(frozen=True)
class Fact:
    """A stored value as the text shows it. `derived` says how a number that is not itself stored follows from the store."""

    text: str
    value: Any
    iri: IRI
    property: IRI
    derived: str | None = None
    members: tuple[IRI, ...] = ()


def shown(value: Any) -> str:
    """Three significant digits, but every digit before the point."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d}"
    if not isinstance(value, float):
        return str(value)
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:.3g}"


def stated(graph: Graph, iri: IRI, term: IRI) -> Fact | None:
    value = graph.one(iri, term)
    return None if value is None else Fact(shown(value), value, iri, term)
