"""The SPARQL editor's page, its answers and downloads, and the words that it completes."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import pyoxigraph as ox
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from kr.errors import Refusal
from kr.ontology.graph import native
from kr.query.asking import unknown_terms
from kr.query.hints import left_out, text_for_things
from kr.query.isolation import Answer
from kr.query.questions import read_question, saved_question, saved_questions
from kr.query.scopes import SCOPES
from kr.query.syntax import InvalidQuery, tokens_of
from kr.report.tables import Table
from kr.server.addresses import short
from kr.server.parameters import meant, offers, shown_in_answer
from kr.server.protocol import bindings
from kr.server.responses import download, page, served, spreadsheet, status_of
from kr.server.served import Served
from kr.store.vocabularies import loaded_terms
from kr.terms import IRI, PREFIXES, RDFS, SKOS

SHOWN = 200
_MOST_MISSPELT = 10
_EXAMPLE = """\
SELECT ?analysis ?step ?result ?estimate ?p {
  ?result kr:run/kr:analysis ?analysis ;
          kr:step ?step ;
          kr:estimate ?estimate ;
          kr:adjustedPValue ?p .
}
LIMIT 50"""


def _table(answer: Answer) -> tuple[list[str], Iterator[list[Any]]]:
    parsed = answer.parsed()
    if answer.triples:
        return ["subject", "predicate", "object"], ([native(term) for term in quad.triple] for quad in parsed)
    if isinstance(parsed, ox.QuerySolutions):
        return [variable.value for variable in parsed.variables], ([native(term) for term in row] for row in parsed)
    return ["answer"], iter([[bool(parsed)]])


def _misspelt(project: Served, text: str, scope: str) -> dict[str, str]:
    """The query's terms that neither the ontology nor the store has. Under OPTIONAL, one only empties a column."""
    unknown = list(unknown_terms(text).items())[:_MOST_MISSPELT]
    used = "ASK {{ {{ ?s {0} ?o }} UNION {{ ?s ?p {0} }} }}"
    return {term: hint for term, hint in unknown if not project.asked(used.format(term), scope).parsed()}


def _fault_in(project: Served, text: str) -> list[tuple[int, int]]:
    """Where the text, as it was typed, is invalid. The query that ran had its parameters' values written into it."""
    try:
        project.asked(text)
    except Refusal as refusal:
        return [(refusal.start, refusal.end)] if isinstance(refusal, InvalidQuery) else []
    return []


def _in_utf16(text: str, spans: list[tuple[int, int]]) -> list[list[int]]:
    """Offsets as a browser counts them."""
    return [[len(text[:offset].encode("utf-16-le")) // 2 for offset in span] for span in spans]


def _answered(project: Served, text: str, scope: str, answer: Answer) -> dict[str, Any]:
    columns, rows = _table(answer)
    first = list(islice(rows, SHOWN))
    misspelt = _misspelt(project, text, scope)
    as_text = [] if any(map(any, first)) else text_for_things(text, partial(project.asked, scope=scope))
    return {
        "columns": columns,
        "rows": first,
        "numeric": Table(columns, list(first)).numeric,
        "total": max(len(first), answer.content.count(b"\n") - (not answer.triples)),
        "triples": answer.triples,
        "hints": [*misspelt.values(), *as_text],
        "faults": _in_utf16(text, [token.span() for token in tokens_of(text) if token[0] in misspelt]),
    }


def _left_out(project: Served, text: str, scope: str, bind: dict[str, str]) -> list[str]:
    """What the query leaves out, if it is a saved question's text. The form sends no more than that."""
    asker, loaded = partial(project.asked, scope=scope), loaded_terms(project.store)
    saved = (question for question in saved_questions() if question.text.strip() == text.strip())
    return [note for question in saved for note in left_out(question, bind, asker, loaded)]


def _downloaded(answer: Answer, name: str) -> Response:
    if answer.triples:
        return download(answer.content, answer.media_type, f"{name}.ttl")
    columns, rows = _table(answer)
    return spreadsheet(chain([columns], rows), name)


def editor(request: Request) -> Response:
    project, given = served(request), dict(request.query_params)
    saved = saved_question(given["question"]) if given.get("question") else None
    text = (given.get("query") or (saved.text if saved else _EXAMPLE)).replace("\r\n", "\n")
    status = 200
    shown: dict[str, Any] = {"parameters": {}, "error": None, "columns": None, "hints": [], "faults": []}
    try:
        question, typed = read_question(text), bindings(given)
        shown["parameters"] = {parameter: offers(project, parameter) for parameter in question.parameters}
        # A field of the last query may still be in the form.
        filled = [parameter for parameter in question.parameters if parameter.name in typed]
        bind = {parameter.name: meant(project, parameter, typed[parameter.name]) for parameter in filled}
        is_complete = all(parameter in filled for parameter in question.parameters if parameter.required)
        if "query" in given or (saved and is_complete):
            scope = given.get("scope") or question.scope or "current"
            if "download" in given:
                answer = project.asked_by_visitor(text, scope, bind, triples_type="text/turtle")
                return _downloaded(answer, saved.name if saved else "answer")
            shown |= _answered(project, text, scope, project.asked_by_visitor(text, scope, bind))
            shown["hints"] += _left_out(project, text, scope, bind)
    except Refusal as refusal:
        shown["error"], status = str(refusal), status_of(refusal)
        if isinstance(refusal, InvalidQuery):
            shown["faults"] = _in_utf16(text, _fault_in(project, text))
    questions = saved_questions()
    return page(
        "query", status, text=text, given=given, questions=questions, scopes=SCOPES, named=shown_in_answer, **shown
    )


def vocabulary(request: Request) -> Response:
    """The prefixes, and each term that the ontology defines or uses, with what it means."""
    project = served(request)

    def words() -> dict[str, Any]:
        graph = project.catalogue.graph
        used = {term for triple in graph for term in triple if isinstance(term, IRI)}
        # Those with a hyphen are the shapes of single parameters.
        named = {short(iri): iri for iri in used if iri.startswith(tuple(PREFIXES.values())) and "-" not in short(iri)}
        terms = {name: graph.one(iri, SKOS.definition) or graph.one(iri, RDFS.label, "") for name, iri in named.items()}
        return {"prefixes": PREFIXES, "terms": dict(sorted(terms.items()))}

    return JSONResponse(project.kept("vocabulary", words))
