"""Runs a user's SPARQL: queries only, and never over the network."""

import os
import re
from typing import Any

import pyoxigraph as ox

from kr.errors import Refusal
from kr.query.syntax import located
from kr.terms import PREFIXES

MAX_QUERY_CHARACTERS = 100_000
_SERVICE = re.compile(
    "".join(rf"({c}|\\(?:u|U0000)00(?:{ord(c):x}|{ord(c.upper()):x}))" for c in "service"), re.IGNORECASE
)
_UPDATE = re.compile(r"^\s*(INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD|WITH)\b", re.IGNORECASE | re.MULTILINE)


def _calls_service(query: str) -> bool:
    """Lets the parser decide: a query that still parses with the word misspelt does not use it as a keyword.

    The word may be written with escapes. They are matched where they stand, so that none is ever decoded twice.
    """
    noise = "".join(chr(ord("a") + byte % 26) for byte in os.urandom(12))
    misspelt, count = _SERVICE.subn(lambda word: word[1] + noise + "".join(word.groups()[1:]), query)
    try:
        if count:
            ox.Store().query(misspelt, prefixes=PREFIXES)
    except SyntaxError:
        return True
    return False


def check_text(query: str) -> None:
    """Refuse a query that is too long, or is not valid text."""
    if len(query) > MAX_QUERY_CHARACTERS:
        raise Refusal(f"The query is longer than the limit of {MAX_QUERY_CHARACTERS} characters.")
    if re.search("[\ud800-\udfff]", query):
        raise Refusal("The query is not UTF-8 text.")


def evaluate(view: ox.Store, query: str) -> Any:
    """pyoxigraph's solutions, boolean or triples. A user's query can crash the engine: see `isolation.ask`."""
    check_text(query)
    if _calls_service(query):
        raise Refusal("The query is not valid SPARQL, or it uses SERVICE, which would reach the network.")
    try:
        return view.query(query, prefixes=PREFIXES)
    except SyntaxError as error:
        if _UPDATE.search(query):
            raise Refusal("Only queries can be run. A store changes through add, run and import.") from None
        raise located(query, error) from None
