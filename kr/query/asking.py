"""Asks a user's question of the store or of a server, and gives the answer as Python values."""

import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from kr.errors import Refusal, suggest
from kr.ontology.files import ontology
from kr.ontology.graph import native
from kr.query.binding import bound, words_of
from kr.query.hints import left_out, text_for_things
from kr.query.isolation import Answer, ask
from kr.query.questions import find_question
from kr.rows import Rows
from kr.store.log import Store
from kr.store.vocabularies import loaded_terms
from kr.terms import IRI, KR, PREFIXES, SH

if TYPE_CHECKING:
    import pandas as pd
    import rdflib

# To SELECT, to ASK, and to CONSTRUCT or DESCRIBE.
PlainAnswer = Rows | bool | list[ox.Triple]


def _ask(store: Store, query: str, scope: str, endpoint: str | None, timeout: float | None) -> Answer:
    if endpoint is None:
        return ask(store, query, scope, timeout_s=timeout)
    if scope != "current":
        raise Refusal(f"A server holds the current view only, and this query needs the scope {scope}.")
    from kr.query.endpoint import Endpoint

    return Endpoint(endpoint, timeout).ask(query)


def prepared(
    store: Store,
    query: str | Path,
    scope: str | None = None,
    endpoint: str | None = None,
    timeout: float | None = None,
    bind: Mapping[str, Any] | None = None,
) -> tuple[str, str]:
    """The SPARQL that would run, with its values bound, and the scope in which it would."""
    question = find_question(query)
    scope = scope or question.scope or "current"
    asker = partial(_ask, store, scope=scope, endpoint=endpoint, timeout=timeout)
    return bound(question, bind or {}, asker, loaded_terms(store)), scope


def answer(
    store: Store,
    query: str | Path,
    scope: str | None = None,
    endpoint: str | None = None,
    timeout: float | None = None,
    bind: Mapping[str, Any] | None = None,
) -> PlainAnswer:
    """`query` is SPARQL, a `.rq` file or a saved question's name. Neither pandas nor rdflib is loaded."""
    text, scope = prepared(store, query, scope, endpoint, timeout, bind)
    asker = partial(_ask, store, scope=scope, endpoint=endpoint, timeout=timeout)
    plain = _plain(asker(text))
    hints = text_for_things(text, asker) if _says_nothing(plain) else []
    for hint in hints + left_out(find_question(query), bind or {}, asker, loaded_terms(store)):
        warnings.warn(hint, stacklevel=3)
    return plain


def _says_nothing(plain: PlainAnswer) -> bool:
    """No row, no triple, false, or a count of 0."""
    return not any(cell for row in plain.rows for cell in row) if isinstance(plain, Rows) else not plain


def _plain(reply: Answer) -> PlainAnswer:
    try:
        parsed = reply.parsed()
        if isinstance(parsed, ox.QuerySolutions):
            names = [variable.value for variable in parsed.variables]
            return Rows(names, [[_cell(term) for term in solution] for solution in parsed])
        return [quad.triple for quad in parsed] if reply.triples else bool(parsed)
    except SyntaxError as error:
        raise Refusal(f"The answer is not valid {reply.media_type}: {error.msg}") from None


def _cell(term: Any) -> Any:
    value = native(term)
    return str.__str__(value) if isinstance(value, IRI) else value


def for_libraries(plain: PlainAnswer) -> "pd.DataFrame | bool | rdflib.Graph":
    if isinstance(plain, Rows):
        return plain.frame()
    return plain if isinstance(plain, bool) else as_rdflib(plain)


def as_rdflib(triples: Iterable[ox.Triple]) -> "rdflib.Graph":
    """By way of N-Triples, in which every double keeps all its digits."""
    import rdflib

    graph = rdflib.Graph().parse(data=ox.serialize(triples, format=ox.RdfFormat.N_TRIPLES) or b"\n", format="nt")
    for prefix, base in PREFIXES.items():
        graph.bind(prefix, base)
    return graph


def unknown_terms(query: str) -> dict[str, str]:
    """A sentence for each `kr:` name in a query that the ontology lacks, which is a common cause of an empty answer."""
    graph = ontology()
    terms = (*graph.facts, *(graph.one(shape, SH.path) for shape in graph.subjects(SH.path)))
    known = dict.fromkeys(term.removeprefix(KR[""]) for term in terms if term.startswith(KR[""]))
    written = (word.removeprefix("kr:") for word in words_of(query) if word.startswith("kr:"))
    names = dict.fromkeys(name for name in written if name and name not in known)
    return {
        f"kr:{name}": f"kr:{name} is not in the ontology, though it may be a column of yours. {suggest(name, known)}"
        for name in names
    }
