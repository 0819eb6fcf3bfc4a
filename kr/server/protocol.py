"""`/sparql`: the query operation of the SPARQL 1.1 Protocol."""

from collections.abc import Mapping
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from kr.errors import Refusal, listing
from kr.server.negotiation import HTML, RESULTS, TRIPLES, best
from kr.server.responses import served

MAX_REQUEST_BYTES = 2**20
_FORM, _QUERY, _UPDATE = "application/x-www-form-urlencoded", "application/sparql-query", "application/sparql-update"


async def _parameters(request: Request) -> MultiDict:
    sent, body = request.headers.get("content-type", "").partition(";")[0].strip().lower(), bytearray()
    if request.method == "POST":
        if sent not in (_FORM, _QUERY, _UPDATE):
            raise HTTPException(415, f"Send a query as {_QUERY} or {_FORM}.")
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                raise HTTPException(413, "The request is larger than the limit of 1 MB.")
    try:
        pairs = parse_qsl(request.scope["query_string"].decode(), errors="strict")
        if request.method == "POST":
            text = body.decode("utf-8-sig")
            pairs += parse_qsl(text, errors="strict") if sent == _FORM else [(sent.rpartition("-")[2], text)]
    except UnicodeError:
        raise Refusal("The query is not UTF-8 text.") from None
    return MultiDict(pairs)


def bindings(parameters: Mapping[str, str]) -> dict[str, str]:
    """`$name=value` gives a value to a parameter of the query."""
    return {name[1:]: value for name, value in parameters.items() if name.startswith("$") and value}


async def sparql(request: Request) -> Response:
    given, accept = await _parameters(request), request.headers.get("accept")
    if "update" in given:
        raise HTTPException(403, "This endpoint is read-only. A store changes through add, run and import.")
    if not given and request.method != "POST" and best(accept, (*RESULTS, HTML)) == HTML:
        return RedirectResponse("/query", 303)
    if len(given.getlist("query")) != 1:
        raise Refusal("Give exactly one query: as the parameter `query`, or as the body of a POST.")
    if "default-graph-uri" in given or "named-graph-uri" in given:
        raise Refusal("This endpoint has no named graphs. Choose what a query sees with the parameter `scope`.")
    results, triples = best(accept, RESULTS), best(accept, TRIPLES)
    answer = await run_in_threadpool(
        served(request).asked_by_visitor,
        given["query"],
        given.get("scope"),
        bindings(given),
        results_type=RESULTS[results or "application/json"],
        triples_type=TRIPLES[triples or "text/turtle"],
    )
    if not (chosen := triples if answer.triples else results):
        offers = listing(TRIPLES if answer.triples else RESULTS)
        raise HTTPException(406, f"The Accept header fits none of the forms that this answer has: {offers}.")
    return Response(answer.content, headers={"Vary": "Accept"}, media_type=chosen)
