"""A SPARQL 1.1 server: queries through SPARQLWrapper, and whole graphs by the Graph Store protocol."""

import os
import re
import time
import warnings
from base64 import b64encode
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import pyoxigraph as ox
from SPARQLWrapper import POST, SPARQLWrapper

from kr.errors import Refusal
from kr.query.isolation import MAX_BYTES, Answer, checked_timeout
from kr.query.sparql import check_text
from kr.terms import PREFIXES

_TRIPLES = "application/n-triples"
_RESULTS = "application/sparql-results+json, application/sparql-results+xml;q=0.9"


class _NoRedirects(HTTPRedirectHandler):
    """urllib would send the credentials on to wherever a redirect points."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


def _authorization() -> str | None:
    token, user, password = (os.environ.get(f"KR_ENDPOINT_{name}", "") for name in ("TOKEN", "USER", "PASSWORD"))
    token = token.strip()
    if token:
        if not re.fullmatch("[!-~]+", token):
            raise Refusal("KR_ENDPOINT_TOKEN has spaces or other characters that no token has.")
        return f"Bearer {token}"
    return f"Basic {b64encode(os.fsencode(f'{user}:{password}')).decode()}" if user else None


def _checked(url: str, secret: bool) -> str:
    url = url.strip()
    if "@" in url.partition("?")[0]:
        raise Refusal("Give credentials in KR_ENDPOINT_USER and KR_ENDPOINT_PASSWORD, not in the address.")
    if not re.fullmatch(r"(?i)https?://(\[[\da-f:]+\]|[\w.-]+)(:\d{1,5})?([/?][!-~]*)?", url, re.ASCII):
        raise Refusal("A server's address looks like https://example.org/dataset/query.")
    parts = urlsplit(url)
    if secret and parts.scheme != "https" and not re.fullmatch(r"localhost|::1|127(\.\d+){3}", parts.hostname or ""):
        raise Refusal("Credentials are sent only over https, or to this machine.")
    return url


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
        self._authorization, self.timeout_s = _authorization(), checked_timeout(timeout_s)
        secret = bool(self._authorization)
        self._queries, graphs = _services(_checked(url, secret))
        self._graphs = _checked(os.environ.get("KR_ENDPOINT_GRAPH_STORE") or graphs, secret)
        self.view_graph = os.environ.get("KR_ENDPOINT_GRAPH") or None

    def _refusal(self, request: Request, cause: str) -> Refusal:
        secrets = [os.environ.get("KR_ENDPOINT_PASSWORD"), (self._authorization or "").partition(" ")[2]]
        for secret in filter(None, secrets):  # a server may echo what it was sent
            cause = cause.replace(secret, "***")
        return Refusal(re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", cause)[:400], file=request.full_url.partition("?")[0])

    def _send(self, request: Request) -> tuple[bytes, str]:
        if self._authorization:
            request.add_unredirected_header("Authorization", self._authorization)
        deadline, body = time.monotonic() + self.timeout_s, bytearray()
        try:
            try:
                response = build_opener(_NoRedirects).open(request, timeout=self.timeout_s)
            except HTTPError as error:
                with error:
                    raise self._refusal(request, _explained(error)) from None
            with response:
                while chunk := response.read1(2**20):
                    body += chunk
                    if len(body) > MAX_BYTES:
                        raise self._refusal(request, f"The answer is larger than the limit of {MAX_BYTES >> 20} MB.")
                    if time.monotonic() > deadline:
                        raise TimeoutError
                if response.length:
                    raise ConnectionError("the answer was cut short")
                return bytes(body), response.headers.get_content_type()
        except (OSError, HTTPException, OverflowError) as error:
            reason = getattr(error, "reason", error)
            late = f"The server did not answer within {self.timeout_s:g} s."
            cause = late if isinstance(reason, TimeoutError) else f"The server cannot be reached: {reason}"
            raise self._refusal(request, cause) from None

    def ask(self, query: str, view: bool = True) -> Answer:
        """`view` asks the graph that holds the current view, rather than the whole dataset."""
        check_text(query)
        declared = set(re.findall(r"(?i)PREFIX\s+(\w+):", query))
        wanted = (name for name in PREFIXES if f"{name}:" in query and name not in declared)
        wrapper = SPARQLWrapper(self._queries, defaultGraph=self.view_graph if view else None, agent="kr")
        with warnings.catch_warnings(action="ignore"):  # of a query whose type it cannot tell: the server will say why
            wrapper.setQuery(query)
        if wrapper.isSparqlUpdateRequest():
            raise Refusal("Only queries can be run. A server changes through push.")
        wrapper.queryString = "".join(f"PREFIX {name}: <{PREFIXES[name]}> " for name in wanted) + query
        wrapper.setMethod(POST)
        wrapper.setOnlyConneg(True)
        wrapper.addCustomHttpHeader("Accept", f"{_RESULTS}, {_TRIPLES}, text/turtle;q=0.9")
        # Its own sending follows redirects with the credentials, and has no limit on size or total time.
        request = wrapper._createRequest()
        content, media_type = self._send(request)
        if "json" in media_type or "sparql-results" in media_type:
            return Answer(content, f"application/sparql-results+{'json' if 'json' in media_type else 'xml'}", False)
        if media_type in (_TRIPLES, "text/turtle"):
            return Answer(content, media_type, True)
        raise self._refusal(request, f"It answers with {media_type}, not SPARQL results. Is this the query address?")

    def select(self, query: str, view: bool = True) -> list[list[str]]:
        try:
            return [[term.value for term in row] for row in self.ask(query, view).parsed()]
        except (SyntaxError, AttributeError, TypeError):
            raise Refusal("The server's answer is not valid SPARQL results.") from None

    def _graph(self, name: str | None) -> str:
        return (
            self._graphs + ("&" if "?" in self._graphs else "?") + (urlencode({"graph": name}) if name else "default")
        )

    def get(self, graph: str) -> list[ox.Quad]:
        request = Request(self._graph(graph), headers={"Accept": f"{_TRIPLES}, text/turtle"})
        content, _ = self._send(request)
        try:
            return list(ox.parse(content, ox.RdfFormat.TURTLE))  # of which N-Triples is a part
        except SyntaxError:
            raise self._refusal(request, "The server's answer is not valid RDF.") from None

    def put(self, graph: str | None, triples: bytes) -> None:
        """Replace a named graph, or the default one, in one request."""
        self._send(Request(self._graph(graph), triples, {"Content-Type": _TRIPLES}, method="PUT"))


def _explained(error: HTTPError) -> str:
    if 300 <= error.code < 400:
        target = error.headers.get("Location", "").partition("?")[0]
        return f"The server redirects to {target}. kr follows no redirect: give that address if you trust it."
    if error.code in (401, 403):
        return f"Access is refused ({error.code}). Set KR_ENDPOINT_USER and KR_ENDPOINT_PASSWORD, or KR_ENDPOINT_TOKEN."
    hint = " If graphs have another address, set KR_ENDPOINT_GRAPH_STORE." if error.code in (404, 405) else ""
    return f"The server answers {error.code}.{hint} {error.read1(2**16).decode(errors='replace')}"
