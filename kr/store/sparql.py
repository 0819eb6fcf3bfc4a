"""Runs a user's SPARQL: queries only, and never over the network."""

import os
import re
from typing import Any

import pyoxigraph as ox

from kr.errors import Refusal
from kr.terms import PREFIXES

MAX_QUERY_CHARACTERS = 100_000
_ESCAPE = re.compile(r"\\u(00[4-7][0-9A-Fa-f])|\\U(000000[4-7][0-9A-Fa-f])")
_UPDATE = re.compile(r"^\s*(INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD|WITH)\b", re.IGNORECASE | re.MULTILINE)


def _calls_service(query: str) -> bool:
    """Lets the parser decide: a query that still parses with the word misspelt does not use it as a keyword."""
    letters = _ESCAPE.sub(lambda match: chr(int(match[1] or match[2], 16)), query)
    noise = "".join(chr(ord("a") + byte % 26) for byte in os.urandom(12))
    misspelt, count = re.subn("(?i)(s)(ervice)", rf"\1{noise}\2", letters)
    try:
        if count:
            ox.Store().query(misspelt, prefixes=PREFIXES)
    except SyntaxError:
        return True
    return False


def evaluate(view: ox.Store, query: str) -> Any:
    """pyoxigraph's solutions, boolean or triples."""
    if len(query) > MAX_QUERY_CHARACTERS:
        raise Refusal(f"The query is longer than the limit of {MAX_QUERY_CHARACTERS} characters.")
    if _calls_service(query):
        raise Refusal("The query is not valid SPARQL, or it uses SERVICE, which would reach the network.")
    try:
        return view.query(query, prefixes=PREFIXES)
    except SyntaxError as error:
        if _UPDATE.search(query):
            raise Refusal("Only queries can be run. A store changes through add, run and import.") from None
        raise Refusal(f"The query is not valid SPARQL: {' '.join(str(error).split())[:300]}") from None
