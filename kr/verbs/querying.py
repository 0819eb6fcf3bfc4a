"""SPARQL over the store."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from kr.errors import Refusal
from kr.ontology.graph import native
from kr.store.index import open_view
from kr.store.isolation import Answer, ask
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
    return Path(query).read_text("utf-8-sig", "surrogateescape")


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
    def _ask(self, query: str, scope: str | None, endpoint: str | None, timeout: float | None) -> Answer:
        if endpoint is None:
            return ask(self.store, query, scope or "current", timeout_s=timeout)
        if scope not in (None, "current"):
            raise Refusal(f"A server holds the current view only, and this query needs the scope {scope}.")
        from kr.store.endpoint import Endpoint

        return Endpoint(endpoint, timeout).ask(query)

    def answer(
        self, query: str | Path, scope: str | None = None, endpoint: str | None = None, timeout: float | None = None
    ) -> "Rows | bool | list[ox.Triple]":
        """As `query`, but with no library between the store and the caller."""
        answer = self._ask(_text(query), scope, endpoint, timeout)
        try:
            if isinstance(found := answer.parsed(), ox.QuerySolutions):
                return Rows([each.value for each in found.variables], [[_cell(term) for term in row] for row in found])
            return [quad.triple for quad in found] if answer.triples else bool(found)
        except SyntaxError as error:
            raise Refusal(f"The answer is not valid {answer.media_type}: {error.msg}") from None

    def query(
        self, query: str | Path, *, scope: str | None = None, endpoint: str | None = None, timeout: float | None = None
    ) -> "pd.DataFrame | bool | rdflib.Graph":
        """A DataFrame for SELECT, a bool for ASK, and an rdflib graph for CONSTRUCT and DESCRIBE.

        `query` is SPARQL or a `.rq` file. `scope` is current (the default), universes or history.
        `endpoint` is a server to ask instead of the store. `timeout` is in seconds; by default, 120.
        """
        found = self.answer(query, scope, endpoint, timeout)
        return found.frame() if isinstance(found, Rows) else found if isinstance(found, bool) else as_rdflib(found)

    def graph(self, *, scope: str = "current") -> "rdflib.Graph":
        """All that a query in this scope sees."""
        return as_rdflib(quad.triple for quad in open_view(self.store, scope))
