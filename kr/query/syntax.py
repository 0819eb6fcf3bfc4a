"""Finds the word at which a query stops being SPARQL, and says what is likely wrong there."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

import pyoxigraph as ox

from kr.errors import Refusal, suggest
from kr.terms import PREFIXES

_TOKEN = re.compile(
    r"""\#[^\r\n]* | <[^<>"{}|^`\x00-\x20]*> | [?$]\w+ | (?:[\w:%-]|\\.|\.(?=\w))+
    | (\"{3}|'{3}) (?:\\.|[^\\])*? \1 | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | \S""",
    re.VERBOSE | re.DOTALL,
)
# The parser fails as many characters past a fault as the longest keyword that it tried there. With this much space
# between the words, that place is still before the next word.
_GAP = " " * 24
_STANDS_ALONE = set("{}(),;")
_CLOSERS = {"{": "}", "(": ")", "[": "]"}


class InvalidQuery(Refusal):
    """`start` and `end` are the offsets, in the query's text, of what is at fault."""

    def __init__(self, cause: str, start: int, end: int) -> None:
        super().__init__(cause)
        self.start, self.end = start, end


def tokens_of(query: str) -> Iterator[re.Match[str]]:
    """Its words, texts and signs, without the comments."""
    return (token for token in _TOKEN.finditer(query) if token[0][0] != "#")


def located(query: str, error: SyntaxError) -> Refusal:
    """The refusal of a query that the parser has turned down with `error`."""
    tokens = list(tokens_of(query))
    if not tokens:
        return Refusal("The query is not valid SPARQL: it is empty.")
    index, advice = _fault(tokens, str(error))
    token = tokens[index]
    line = query.count("\n", 0, token.start()) + 1
    return InvalidQuery(f"The query is not valid SPARQL: line {line}, at `{token[0][:40]}`. {advice}", *token.span())


def _fault(tokens: list[re.Match[str]], complaint: str) -> tuple[int, str]:
    """The index of the token at fault, and advice."""
    words = [token[0] for token in tokens]
    for index, word in enumerate(words):
        if word in ("'", '"'):
            return index, "This text has no closing quote."
    if "variable that is unbound" in complaint:
        index = next((index for index, word in enumerate(words) if word.upper() == "SELECT"), 0)
        return index, "Each variable that is selected beside a COUNT, AVG or the like must be under GROUP BY."
    index = _failing_token(tokens)
    if index < len(words):
        return index, _advice(words, index)
    unclosed: list[int] = []
    for index, word in enumerate(words):
        if word in _CLOSERS:
            unclosed.append(index)
        elif word in _CLOSERS.values() and unclosed:
            unclosed.pop()
    if unclosed:
        return unclosed[-1], f"It is never closed by `{_CLOSERS[words[unclosed[-1]]]}`."
    return len(words) - 1, "The query ends too early."


def _failing_token(tokens: list[re.Match[str]]) -> int:
    """Its index, or the number of tokens if the parser wanted more."""
    pieces = []
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        is_joined = following and following.start() == token.end() and not {token[0], following[0]} & _STANDS_ALONE
        pieces.append(token[0] if is_joined else token[0] + _GAP)
    spaced = "".join(pieces)
    try:
        ox.Store().query(spaced, prefixes=PREFIXES)
    except SyntaxError as error:
        if place := re.match(r"error at (\d+):(\d+)", str(error)):  # the parser gives it in no other form
            offset = sum(len(line) + 1 for line in spaced.split("\n")[: int(place[1]) - 1]) + int(place[2]) - 1
            return bisect_right(list(accumulate(map(len, pieces))), offset)
    return 0


def _advice(words: list[str], index: int) -> str:
    word, before = words[index], words[index - 1].upper() if index else ""
    prefix, colon, _ = word.partition(":")
    is_term = word[0] in "?$<\"'" or bool(colon)
    if colon and prefix.isidentifier() and prefix not in PREFIXES and f"{prefix}:" not in words[:index]:
        return f"The prefix {prefix}: is not declared. {suggest(prefix, PREFIXES)}"
    if before in ("ORDER", "GROUP"):
        return f"Write {before} BY."
    if before in ("FILTER", "BIND", "HAVING"):
        return f"What follows {before} stands in round brackets."
    if word == ",":
        return "Variables are separated by spaces, and a decimal is written 0.05."
    if word.isidentifier() and word != "a":
        return "It is no keyword that can stand here. A variable begins with ?, a term with kr:, and text has quotes."
    if is_term and "{" in words[:index] and before not in ".;{}(":
        return "A `.` or `;` may be missing before it: a pattern is a subject, a property and a value."
    if word in ".;}":
        return "Something is missing before it, or it is one too many."
    return "It cannot stand here."
