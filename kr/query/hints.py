"""Why an answer may be empty, or lack rows."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from kr.errors import Refusal
from kr.ontology.loaded import LoadedTerms
from kr.ontology.lookup import folded
from kr.ontology.mappings import iri_of
from kr.query.binding import NAMES, Ask, bound, is_value_of, select, words_of
from kr.query.questions import Question, left_out_of
from kr.terms import IRI, KR, RDF

_MOST_HINTS = 3


def left_out(question: Question, given: Mapping[str, Any], ask: Ask, loaded: LoadedTerms) -> list[str]:
    """A sentence for each thing that a saved question leaves out with these values."""
    asking_why = left_out_of(question)
    return [str(note) for (note,) in select(ask, bound(asking_why, given, ask, loaded))] if asking_why else []


def _is_text(word: str) -> bool:
    return len(word) > 1 and word[0] in "\"'"


def _comparisons(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each property with a text that is its value, or is compared with the variable that holds its value."""
    holders = {word: before for before, word in pairwise(words) if _holds_value(before, word)}
    brackets = [""]
    for index, word in enumerate(words):
        if word in ("(", "{"):
            brackets.append(word)
        elif word in (")", "}") and brackets[1:]:
            brackets.pop()
        elif _is_text(word) and brackets[-1] == "{":  # in round ones it is a cell of VALUES, or an argument
            yield words[index - 1], word
        elif word in holders:
            after = [later.upper() for later in words[index + 1 : index + 3]]
            if after[:1] == ["="]:
                texts = words[index + 2 : index + 3]
            elif after == ["IN", "("]:
                texts = words[index + 3 : index + 4]
            elif words[index - 1].upper() == "VALUES":
                texts = words[index + 2 : index + 3]
            else:
                texts = words[index - 2 : index - 1] if words[index - 1] == "=" else []
            yield from ((holders[word], text) for text in texts if _is_text(text))


def _holds_value(before: str, word: str) -> bool:
    return word[0] in "?$" and (before == "a" or ":" in before) and not _is_text(before)


def text_for_things(query: str, ask: Ask) -> list[str]:
    """A sentence for each property whose values are things, and that the query compares with text."""
    hints: list[str] = []
    for written, text in dict.fromkeys(_comparisons(words_of(query))):
        try:
            predicate = RDF.type if written == "a" else iri_of(written)
        except Refusal:
            continue
        if not predicate or is_value_of(ask, predicate, text.strip("\"'")):
            continue
        examples = select(ask, "SELECT ?o { ?s ?p ?o } LIMIT 50", p=[predicate])
        if examples and all(isinstance(value, IRI) for (value,) in examples):
            hints.append(_hint(ask, written, predicate, text.strip("\"'")))
        if len(hints) == _MOST_HINTS:
            break
    return hints


def _hint(ask: Ask, written: str, predicate: IRI, text: str) -> str:
    query = f"SELECT ?o ?label ?name {{ {{ SELECT DISTINCT ?o {{ ?s ?p ?o }} }} ?o rdfs:label ?label ; {NAMES} ?name }}"
    rows = select(ask, query, p=[predicate])
    cause = f'The values of {written} are things, so none equals the text "{text}".'
    for thing, label, name in rows:
        if folded(text) in (folded(str(name)), folded(re.split("[#/]", thing)[-1])):
            if thing.startswith(KR[""]):
                return f"{cause} Write {written} kr:{thing.removeprefix(KR[''])}."
            return f'{cause} Write {written}/rdfs:label "{label}".'
    return f'{cause} Compare their labels: {written}/rdfs:label "{text}".'
