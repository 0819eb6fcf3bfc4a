"""SPARQL over the store."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from kr.errors import Refusal, suggest
from kr.ontology.files import ontology
from kr.ontology.graph import native
from kr.query.index import open_view
from kr.query.isolation import Answer, ask
from kr.query.questions import Question, find_question, saved_questions
from kr.terms import IRI, KR, PREFIXES, SH
from kr.verbs.base import Rows, Verbs

if TYPE_CHECKING:
    import pandas as pd
    import rdflib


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
    def _ask(self, query: str, scope: str, endpoint: str | None, timeout: float | None) -> Answer:
        if endpoint is None:
            return ask(self.store, query, scope, timeout_s=timeout)
        if scope != "current":
            raise Refusal(f"A server holds the current view only, and this query needs the scope {scope}.")
        from kr.query.endpoint import Endpoint

        return Endpoint(endpoint, timeout).ask(query)

    def questions(self) -> list[Question]:
        """The saved questions, each with its name, description, scope, parameters and text."""
        return saved_questions()

    def prepared(
        self,
        query: str | Path,
        scope: str | None = None,
        endpoint: str | None = None,
        timeout: float | None = None,
        bind: Mapping[str, Any] | None = None,
    ) -> tuple[str, str]:
        """The SPARQL that `query` would run, with its values, and the scope in which it would."""
        from kr.query.binding import bound

        question = find_question(query)
        scope = scope or question.scope or "current"
        return bound(question, bind or {}, partial(self._ask, scope=scope, endpoint=endpoint, timeout=timeout)), scope

    def unknown_terms(self, query: str) -> list[str]:
        """A sentence for each `kr:` name in a query that the ontology lacks, which is a common cause of an empty answer."""
        graph = ontology()
        terms = (*graph.facts, *(graph.one(shape, SH.path) for shape in graph.subjects(SH.path)))
        known = dict.fromkeys(term.removeprefix(KR[""]) for term in terms if term.startswith(KR[""]))
        names = dict.fromkeys(name for name in re.findall(r"\bkr:(\w+)", query) if name not in known)
        return [
            f"kr:{name} is not in the ontology, though it may be a column of yours. {suggest(name, known)}"
            for name in names
        ]

    def answer(
        self,
        query: str | Path,
        scope: str | None = None,
        endpoint: str | None = None,
        timeout: float | None = None,
        bind: Mapping[str, Any] | None = None,
    ) -> "Rows | bool | list[ox.Triple]":
        """As `query`, but with no library between the store and the caller."""
        answer = self._ask(*self.prepared(query, scope, endpoint, timeout, bind), endpoint, timeout)
        try:
            if isinstance(found := answer.parsed(), ox.QuerySolutions):
                return Rows([each.value for each in found.variables], [[_cell(term) for term in row] for row in found])
            return [quad.triple for quad in found] if answer.triples else bool(found)
        except SyntaxError as error:
            raise Refusal(f"The answer is not valid {answer.media_type}: {error.msg}") from None

    def query(
        self,
        query: str | Path,
        *,
        bind: Mapping[str, Any] | None = None,
        scope: str | None = None,
        endpoint: str | None = None,
        timeout: float | None = None,
    ) -> "pd.DataFrame | bool | rdflib.Graph":
        """A DataFrame for SELECT, a bool for ASK, and an rdflib graph for CONSTRUCT and DESCRIBE.

        `query` is SPARQL, a `.rq` file or a saved question's name. `bind` gives values to its parameters or variables.
        `scope` is current, universes or history; by default the question's own, or else current.
        `endpoint` is a server to ask instead of the store. `timeout` is in seconds; by default, 120.
        """
        found = self.answer(query, scope, endpoint, timeout, bind)
        return found.frame() if isinstance(found, Rows) else found if isinstance(found, bool) else as_rdflib(found)

    def graph(self, *, scope: str = "current") -> "rdflib.Graph":
        """All that a query in this scope sees."""
        return as_rdflib(quad.triple for quad in open_view(self.store, scope))
