"""Gives a query's variables their values. Each is one RDF term in a VALUES block, which any server understands."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kr.errors import Refusal, listing, unknown
from kr.ontology.graph import native, ntriples_term
from kr.ontology.loaded import LoadedTerms
from kr.ontology.lookup import folded, nearest_name
from kr.ontology.mappings import iri_of
from kr.query.isolation import Answer
from kr.query.questions import Question
from kr.query.sparql import check_text
from kr.query.syntax import tokens_of
from kr.terms import DATA, IRI

Ask = Callable[[str], Answer]

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
NAMES = "rdfs:label|skos:prefLabel|skos:altLabel|skos:notation|skos:closeMatch|kr:name"
_OF_NO_STUDY = f'FILTER (!STRSTARTS(STR(?term), "{DATA}/run/") && !STRSTARTS(STR(?term), "{DATA}/study/"))'
_MOST_CHOICES = 20


def words_of(query: str) -> list[str]:
    return [token[0] for token in tokens_of(query)]


def _as_sparql(value: Any) -> str:
    # Some servers decode \u before they parse, also after an escaped backslash.
    return re.sub(r"(?<=\\)[uU](?<=\\\\.)", lambda letter: f"\\U{ord(letter[0]):08X}", ntriples_term(value))


@dataclass
class _Group:
    start: int
    is_pattern: bool
    names: set[str] = field(default_factory=set)


def _groups(query: str) -> list[_Group]:
    """The group patterns, each with the variables that it names."""
    groups: list[_Group] = []
    nested, before, data = [_Group(0, False)], ["", ""], False
    for token in tokens_of(query):
        word = token[0].upper()
        if word == "{":
            template = before[1] == "CONSTRUCT" or before == ["CONSTRUCT", "WHERE"]
            group, data = _Group(token.end(), not (template or data)), False
            if not nested[-1].is_pattern and before[1] != "EXISTS":
                group.names = nested[-1].names  # a WHERE clause also serves the SELECT or template around it
            groups.append(group)
            nested.append(group)
        elif word == "}" and len(nested) > 1:
            nested.pop()
        elif word == "SELECT":
            nested[-1].is_pattern, nested[-1].names = False, set()
        elif word[0] in "?$":
            nested[-1].names.add(token[0][1:])
        before, data = [before[1], word], data or word == "VALUES"
    return [group for group in groups if group.is_pattern]


def with_values(query: str, values: Mapping[str, list[Any]]) -> str:
    """The query with a VALUES block in each group that names a variable, so that filters and subqueries get it too."""
    blocks = {name: f" VALUES ?{name} {{ {' '.join(map(_as_sparql, terms))} }} " for name, terms in values.items()}
    groups = _groups(query)
    # CONSTRUCT WHERE and a bare DESCRIBE have no group that could take a block.
    last = "".join(f"\n{block}" for name, block in blocks.items() if not any(name in group.names for group in groups))
    for group in reversed(groups):
        needed = "".join(block for name, block in blocks.items() if name in group.names)
        query = query[: group.start] + needed + query[group.start :]
    return query + last


def select(ask: Ask, query: str, **values: list[Any]) -> list[list[Any]]:
    """The rows of a SELECT query, with `values` for its variables."""
    return [[native(term) for term in row] for row in ask(with_values(query, values)).parsed()]


def is_value_of(ask: Ask, predicate: IRI, text: str) -> bool:
    """Ask this first: for an example of any value, the index takes in that column of every result table."""
    return bool(ask(with_values("ASK { ?s ?p ?o }", {"p": [predicate], "o": [str(text)]})).parsed())


def _number(text: str) -> int | float | None:
    if not _NUMBER.fullmatch(text):
        return None
    return int(text) if re.fullmatch(r"[+-]?\d{1,18}", text) else float(text)


def _named(ask: Ask, members: list[str], name: str, text: str, labels: bool = False) -> list[Any]:
    """The members that are called `text`, or their labels. An exact label wins over a synonym or another spelling."""
    pattern = " UNION ".join(
        f"{{ {membership} ?term {NAMES} ?name OPTIONAL {{ ?term rdfs:label ?label }} }}" for membership in members
    )
    rows = select(ask, f"SELECT DISTINCT ?name ?label {'' if labels else '?term'} {{ {pattern} }}")
    candidates = [
        (re.split("[#/]", word)[-1] if isinstance(word, IRI) else str(word), label or word, (*term, label or word)[0])
        for word, label, *term in rows
    ]
    matches = [term for _, label, term in candidates if label == text]
    matches = matches or [term for word, _, term in candidates if folded(word) == folded(text) != ""]
    # Studies of one name are labelled name@handle.
    namesakes = sorted(
        {str(label) for _, label, _ in candidates if re.fullmatch(re.escape(text) + "@[0-9a-f]{8}", str(label))}
    )
    if len(namesakes) > 1:
        raise Refusal(f"{len(namesakes)} studies are called {text}. Say which: {listing(namesakes)}.")
    if not matches:
        raise Refusal(f"There is no {name} '{text}'. {_advice(text, {word for word, _, _ in candidates})}".strip())
    return sorted(set(matches))


def _advice(text: str, names: set[str]) -> str:
    by_folded = {folded(name): name for name in sorted(names, reverse=True)}
    if near := nearest_name(text, by_folded):
        return f"Did you mean '{by_folded[near]}'?"
    return f"Choose from: {listing(sorted(names), _MOST_CHOICES)}." if 0 < len(names) <= _MOST_CHOICES else ""


def _term(ask: Ask, loaded: LoadedTerms, name: str, text: str) -> list[Any]:
    """The terms that are called `text`: those in view, or those of a loaded vocabulary, which nothing may use yet."""
    if iri := loaded.iri(text):
        return [iri]
    called = loaded.all_called(text)
    try:
        return [*called, *_named(ask, [_OF_NO_STUDY], name, text)]
    except Refusal:
        if called:
            return called
        raise


def _declared(ask: Ask, loaded: LoadedTerms, name: str, kind: str, value: Any) -> list[Any]:
    """The RDF terms that a value stands for, as a saved question's parameter of this kind."""
    text = str(value).strip()
    if kind == "text":
        return [str(value)]
    if kind == "term":
        return _term(ask, loaded, name, text)
    if kind in ("number", "iri"):
        term = _number(text) if kind == "number" else iri_of(text)
        if term is None:
            raise Refusal(f"{name} takes {'a number' if kind == 'number' else 'an IRI'}, not '{text}'.")
        return [term]
    how, _, of = kind.rstrip(")").rpartition("(")
    iri = None if how == "name" else iri_of(text)
    if iri:
        return [iri]
    link = "rdfs:subClassOf*" if how == "subclass" else "a"
    members = [f"?term {link} {class_name} ." for class_name in of.split(",")]
    return _named(ask, members, name, text, labels=how == "name")


def _undeclared(ask: Ask, query: str, name: str, value: Any) -> list[Any]:
    """Text is read as what the variable's place calls for: a thing by its name, a number, or text."""
    if not isinstance(value, str):
        if not isinstance(value, int | float) and not hasattr(value, "item") and not hasattr(value, "tzinfo"):
            raise Refusal(f"{name} takes text, a number, an IRI, or a list of these.")
        return [value]
    if len(value) > 1 and value[0] == value[-1] == '"':
        return [value[1:-1]]
    if iri := iri_of(value):
        return [iri]
    words = words_of(query)
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        if word not in (f"?{name}", f"${name}"):
            continue
        predicate = iri_of(before)
        if predicate and is_value_of(ask, predicate, value):
            return [str(value)]
        examples = select(ask, "SELECT ?o { ?s ?p ?o } LIMIT 1", p=[predicate]) if predicate else []
        if examples:
            example = examples[0][0]
            if isinstance(example, IRI):
                return _named(ask, [""], name, value)
            if isinstance(example, str):
                return [str(value)]
            number = _number(value)
            if number is not None:  # a pattern matches 5.0 only as 5.0
                return [float(number) if isinstance(example, float) else number]
        elif (
            before == "a"
            or (before in "{.}" and (after == "a" or iri_of(after)))
            or (before in "*+" and after in ".;}")
        ):
            return _named(ask, [""], name, value)
    number = {"true": True, "false": False}.get(value, _number(value))
    return [str(value) if number is None else number]


def bound(question: Question, given: Mapping[str, Any], ask: Ask, loaded: LoadedTerms) -> str:
    """The question's text with these values. A list gives a variable several. `ask` and `loaded` look names up."""
    check_text(question.text)
    declared = {parameter.name: parameter for parameter in question.parameters}
    given = {name.lstrip("?$"): value for name, value in given.items() if value is not None}
    names = declared or {token[0][1:] for token in tokens_of(question.text) if token[0][0] in "?$"}
    values = {}
    for name, value in (
        {parameter.name: parameter.default for parameter in declared.values() if parameter.default} | given
    ).items():
        if name not in names:
            raise unknown("parameter", name, sorted(names))
        terms = []
        for member in value if isinstance(value, list | tuple) else [value]:
            kind = declared[name].kind if declared else None
            if kind:
                terms += _declared(ask, loaded, name, kind, member)
            else:
                terms += _undeclared(ask, question.text, name, member)
        values[name] = list(dict.fromkeys(terms))
    for name, parameter in declared.items():
        if parameter.required and name not in values:
            raise Refusal(f"The question needs a value for {name} (--bind {name}=…). {parameter.description}")
    return with_values(question.text, values) if values else question.text
