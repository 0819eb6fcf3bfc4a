"""A SPARQL server: queries by the SPARQL 1.1 protocol, and whole graphs by the Graph Store protocol."""

import json
import os
import re
from functools import cached_property
from urllib.parse import urlencode, urlsplit
from urllib.request import Request

import pyoxigraph as ox

from kr.errors import Refusal
from kr.query.http import Client, Response
from kr.query.isolation import Answer, checked_timeout
from kr.query.sparql import check_text
from kr.terms import DATA, PREFIXES

_TRIPLES = "application/n-triples"
_JSON = "application/sparql-results+json"
_AS_RESULTS, _AS_TRIPLES = f"{_JSON}, application/sparql-results+xml;q=0.9", f"{_TRIPLES}, text/turtle;q=0.9"
_GAP = r"(?:\s|#[^\n\r]*)*+"
_FIRST_WORD = re.compile(rf"(?:{_GAP}(?:PREFIX{_GAP}[^\s:]*:|BASE){_GAP}<[^>]*>)*+{_GAP}([a-z]*)", re.IGNORECASE)
_VIRTUOSO_BLANK = re.compile(rb'("type": "bnode", "value": ")nodeID://')
_LAST_LIMIT = re.compile(r"^[^#\n]*\bLIMIT\s+(\d+)(\s+OFFSET\s+\d+)?\s*\Z", re.IGNORECASE | re.MULTILINE)
_ACCEPT = {"SELECT": _AS_RESULTS, "ASK": _AS_RESULTS, "CONSTRUCT": _AS_TRIPLES, "DESCRIBE": _AS_TRIPLES}


def _services(url: str) -> tuple[str, str]:
    """The addresses for queries and for graphs, as Oxigraph, RDF4J and Fuseki lay them out."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/")
    base = re.sub("/(query|sparql|store|data)$", "", path)
    graphs = f"{base}/rdf-graphs/service" if "/repositories/" in base else f"{base}/data" if base else "/store"
    queries = f"{base}/query" if not path or path == graphs else path
    return parts._replace(path=queries).geturl(), parts._replace(path=graphs).geturl()


class Endpoint:
    def __init__(self, url: str, timeout_s: float | None = None) -> None:
        self._client = Client(checked_timeout(timeout_s))
        self._queries, self._usual_graphs = _services(self._client.checked(url))
        stated = os.environ.get("KR_ENDPOINT_GRAPH_STORE")
        self._stated_graphs = self._client.checked(stated) if stated else None
        self._stated_view = os.environ.get("KR_ENDPOINT_GRAPH") or None

    @cached_property
    def _is_virtuoso(self) -> bool:
        self.ask("ASK {}", view=False)
        return self._client.product.startswith("Virtuoso")

    @property
    def view_graph(self) -> str | None:
        """The graph for the current view, or None for the default graph. Virtuoso has none: it joins all graphs."""
        return self._stated_view or (DATA.child("view") if self._is_virtuoso else None)

    def _post(self, query: str, graph: str | None, accept: str = _AS_RESULTS) -> tuple[Request, Response]:
        form = {"query": query} | ({"default-graph-uri": graph} if graph else {})
        request = Request(self._queries, urlencode(form).encode(), {"Accept": accept})
        return request, self._client.send(request)

    def ask(self, query: str, view: bool = True) -> Answer:
        """`view` asks the graph that holds the current view, rather than the whole dataset."""
        check_text(query)
        first_word = _FIRST_WORD.match(query)
        if not first_word or first_word[1].upper() not in _ACCEPT:
            raise Refusal("Only queries can be run: SELECT, ASK, CONSTRUCT or DESCRIBE. A server changes through push.")
        declared = set(re.findall(r"(?i)PREFIX\s+(\w+):", first_word[0]))
        wanted = (name for name in PREFIXES if f"{name}:" in query and name not in declared)
        text = "".join(f"PREFIX {name}: <{PREFIXES[name]}> " for name in wanted) + query
        request, response = self._post(text, self.view_graph if view else None, _ACCEPT[first_word[1].upper()])
        self._require_whole(query, request, response)
        media_type = response.headers.get_content_type()
        if "json" in media_type:
            is_ask = first_word[1].upper() == "ASK"
            content = _standard_boolean(response.content) if is_ask else _VIRTUOSO_BLANK.sub(rb"\1", response.content)
            return Answer(content, _JSON, False)
        if "sparql-results" in media_type:
            return Answer(response.content, "application/sparql-results+xml", False)
        if media_type in (_TRIPLES, "text/turtle"):
            answer = Answer(response.content, media_type, True)
            if self._client.product.startswith("Virtuoso"):
                # It cuts triples at the same limit without saying so. A table of as many rows shows if it was reached.
                probe = f"SELECT (1 AS ?n) {{ ?s ?p ?o }} LIMIT {sum(1 for _ in answer.parsed()) or 1}"
                self._require_whole("", *self._post(probe, None))
            return answer
        cause = f"It answers with {media_type}, not SPARQL results. Is this the query address?"
        raise self._client.refusal(request, cause)

    def _require_whole(self, query: str, request: Request, response: Response) -> None:
        """Virtuoso answers 200 when it reaches a limit of its own, and says so in a header."""
        rows, asked = response.headers.get("X-SPARQL-MaxRows"), _LAST_LIMIT.search(query)
        if rows and not (asked and asked[1] == rows):
            raise self._client.refusal(
                request,
                f"The server cut the answer at its limit of {rows} rows. Narrow the query, ask for it in parts with "
                "LIMIT and OFFSET, or have ResultSetMaxRows raised in virtuoso.ini.",
            )
        if response.headers.get("X-SQL-State") == "S1TAT":
            raise self._client.refusal(request, "The server ran out of time, and gave only a part of the answer.")

    def select(self, query: str, view: bool = True) -> list[list[str]]:
        try:
            return [[term.value for term in row] for row in self.ask(query, view).parsed()]
        except (SyntaxError, AttributeError, TypeError):
            raise Refusal("The server's answer is not valid SPARQL results.") from None

    def _graph(self, name: str | None) -> str:
        address = self._stated_graphs or self._usual_graphs
        if self._is_virtuoso and not self._stated_graphs:
            address = re.sub("/sparql(-auth)?$", "", self._queries.partition("?")[0]) + "/sparql-graph-crud-auth"
        return address + ("&" if "?" in address else "?") + (urlencode({"graph": name}) if name else "default")

    def get(self, graph: str) -> list[ox.Quad]:
        """A named graph. A server may cut a large one short without a word, so check what you get."""
        request = Request(self._graph(graph), headers={"Accept": _AS_TRIPLES})
        try:
            return list(ox.parse(self._client.send(request).content, ox.RdfFormat.TURTLE))  # N-Triples is a part of it
        except SyntaxError:
            raise self._client.refusal(request, "The server's answer is not valid RDF.") from None

    def put(self, graph: str | None, triples: bytes) -> None:
        """Replace a named graph, or the default one, in one request."""
        self._client.send(Request(self._graph(graph), triples, {"Content-Type": _TRIPLES}, method="PUT"))


def _standard_boolean(content: bytes) -> bytes:
    """Virtuoso answers ASK with a table that has one row for yes, and none for no."""
    if b"__ASK_RETVAL" not in content:
        return content
    return json.dumps({"head": {}, "boolean": bool(re.search(rb'"value"\s*:\s*"1"', content))}).encode()
