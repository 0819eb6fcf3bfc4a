"""SPARQL over the store."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from kr.errors import Refusal
from kr.ontology.graph import native
from kr.store.index import open_view
from kr.store.sparql import evaluate
from kr.terms import IRI, PREFIXES
from kr.verbs.base import Rows, Verbs

if TYPE_CHECKING:
    import pandas as pd
    import rdflib


def _text(query: str | Path) -> str:
    if not isinstance(query, Path) and not query.strip().lower().endswith((".rq", ".sparql")):
        return query
    if not Path(query).is_file():
        raise Refusal("There is no such file.", file=str(query))
    return Path(query).read_text("utf-8-sig")


def _cell(term: Any) -> Any:
    value = native(term)
    return str.__str__(value) if isinstance(value, IRI) else value


def as_rdflib(triples: Any) -> "rdflib.Graph":
    """By way of N-Triples, in which every double keeps all its digits."""
    import rdflib

    graph = rdflib.Graph().parse(data=ox.serialize(triples, format=ox.RdfFormat.N_TRIPLES) or b"\n", format="nt")
    for prefix, base in PREFIXES.items():
        graph.bind(prefix, base)
    return graph


class Querying(Verbs):
    def answer(self, query: str | Path, scope: str | None = None) -> "Rows | bool | list[ox.Triple]":
        """As `query`, but with no library between the store and the caller."""
        found = evaluate(open_view(self.store, scope or "current"), _text(query))
        if isinstance(found, ox.QuerySolutions):
            return Rows(
                [variable.value for variable in found.variables], [[_cell(term) for term in row] for row in found]
            )
        return list(found) if isinstance(found, ox.QueryTriples) else bool(found)

    def query(self, query: str | Path, *, scope: str | None = None) -> "pd.DataFrame | bool | rdflib.Graph":
        """A DataFrame for SELECT, a bool for ASK, and an rdflib graph for CONSTRUCT and DESCRIBE.

        `query` is SPARQL or a `.rq` file. `scope` is current (the default), universes or history.
        """
        found = self.answer(query, scope)
        return found.frame() if isinstance(found, Rows) else found if isinstance(found, bool) else as_rdflib(found)

    def graph(self, *, scope: str = "current") -> "rdflib.Graph":
        """All that a query in this scope sees."""
        return as_rdflib(quad.triple for quad in open_view(self.store, scope))
