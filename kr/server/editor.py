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
from kr.query.hints import text_for_things
from kr.query.isolation import Answer
from kr.query.questions import read_question, saved_question, saved_questions
from kr.query.scopes import SCOPES
from kr.report.tables import Table
from kr.server.addresses import short
from kr.server.protocol import bindings
from kr.server.responses import download, page, served, spreadsheet, status_of
from kr.terms import IRI, PREFIXES, RDFS, SKOS

SHOWN = 200
_EXAMPLE = """\
SELECT ?result ?step ?estimate ?p {
  ?result kr:step ?step ;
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


def editor(request: Request) -> Response:
    project, given = served(request), dict(request.query_params)
    saved = saved_question(given["question"]) if given.get("question") else None
    text = given.get("query") or (saved.text if saved else _EXAMPLE)
    status = 200
    shown: dict[str, Any] = {"parameters": (), "error": None, "columns": None, "hints": []}
    try:
        shown["parameters"] = read_question(text).parameters
        # A field of the last query may still be in the form.
        bind = {name: value for name, value in bindings(given).items() if name in {p.name for p in shown["parameters"]}}
        if "query" in given or (
            saved and all(parameter.name in bind for parameter in shown["parameters"] if parameter.required)
        ):
            turtle = {"triples_type": "text/turtle"} if "download" in given else {}
            answer = project.asked_by_visitor(text, given.get("scope"), bind, **turtle)
            if turtle and answer.triples:
                return download(answer.content, answer.media_type, "answer.ttl")
            columns, rows = _table(answer)
            if "download" in given:
                return spreadsheet(chain([columns], rows), "answer")
            asker = partial(project.asked, scope=given.get("scope") or "current")
            first = list(islice(rows, SHOWN))
            total = max(len(first), answer.content.count(b"\n") - (not answer.triples))
            shown |= {
                "columns": columns,
                "rows": first,
                "numeric": Table(columns, list(first)).numeric,
                "total": total,
                "triples": answer.triples,
                "hints": [] if any(map(any, first)) else text_for_things(text, asker),
            }
    except Refusal as refusal:
        shown["error"], status = str(refusal), status_of(refusal)
    return page("query", status, text=text, given=given, questions=saved_questions(), scopes=SCOPES, **shown)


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
