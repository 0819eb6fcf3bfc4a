"""A plain HTTP client for the tests' own servers. It follows no redirect and uses no proxy."""

import csv
import io
import json
import re
from dataclasses import dataclass
from html import unescape
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit


@dataclass
class Reply:
    status: int
    headers: object
    content: bytes

    @property
    def text(self):
        return self.content.decode("utf-8-sig")

    @property
    def links(self):
        return [unescape(each) for each in re.findall(r'href="([^"]*)"', self.text)]

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.text)))

    @property
    def values(self):
        """Of the only variable, in SPARQL's JSON."""
        return [cell["value"] for row in json.loads(self.text)["results"]["bindings"] for cell in row.values()]


@dataclass
class Client:
    url: str

    def __call__(self, path, parameters=None, *, method=None, body=None, **headers):
        connection = HTTPConnection(urlsplit(self.url).netloc, timeout=120)
        path += f"?{urlencode(parameters)}" if parameters else ""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        try:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def ask(self, query, scope=None, **headers):
        return self("/sparql", {"query": query} | ({"scope": scope} if scope else {}), **headers)
