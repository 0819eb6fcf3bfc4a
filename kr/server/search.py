"""Finds things by their names, in either spelling, by the field's abbreviations, and runs by their ids."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from kr.server.addresses import address, short
from kr.server.lists import runs_of
from kr.server.responses import page, served
from kr.server.served import Served
from kr.terms import DATA, IRI, PREFIXES, run_iri

_FOUND = 100
_ABBREVIATION = 4  # a word of at most so many letters must begin a word: ROI is not in "centroid"
_NAMES = ("rdfs:label", "skos:altLabel", "skos:hiddenLabel", "skos:notation", "kr:analysis")
_ABOUT = ("skos:definition", "kr:claim", "kr:goal", "kr:analysis")
_SPELLINGS = {"haem": "hem", "artef": "artif", "iz": "is", "yz": "ys", "our": "or", "centre": "center", "lling": "ling"}


def _plain(text: str) -> str:
    """Its words, in one case and one spelling."""
    text = " ".join(re.findall(r"[^\W_]+", text.casefold()))
    for one, other in _SPELLINGS.items():
        text = text.replace(one, other)
    return text


@dataclass
class _Thing:
    """`texts` are by property."""

    iri: IRI
    texts: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def first(self, *properties: str) -> str:
        return next((text for name in properties for text in self.texts.get(name, ())), "")

    @cached_property
    def names(self) -> set[str]:
        prefixed = [] if self.iri.startswith(DATA) else [short(self.iri)]
        return {_plain(text) for text in (*prefixed, *(text for name in _NAMES for text in self.texts.get(name, ())))}

    @cached_property
    def words(self) -> str:
        said = " ".join([*self.names, *(_plain(text) for texts in self.texts.values() for text in texts)])
        return f" {said} {' '.join(name.replace(' ', '') for name in self.names)}"  # bandpass, for band-pass

    def has(self, word: str) -> bool:
        return (f" {word}" if len(word) <= _ABBREVIATION else word) in self.words

    def rank(self, asked: str) -> tuple[bool, bool, bool, bool, bool, int, str]:
        label = _plain(self.first("rdfs:label"))
        is_inside_a_run = self.iri.startswith(f"{DATA}/run/") and "kr:analysis" not in self.texts
        is_named = asked in self.names
        is_own = self.iri.startswith(DATA)
        return is_inside_a_run, not is_named, asked != label, asked not in label, not is_own, len(label), self.iri


def _things(project: Served) -> list[_Thing]:
    properties = dict.fromkeys((*_NAMES, *_ABOUT, "kr:title", "kr:sha256"))
    parts = " UNION ".join(f'{{ ?thing {term} ?text BIND("{term}" AS ?by) }}' for term in properties)
    things: dict[str, _Thing] = {}
    for thing, by, text in project.asked(f"SELECT ?thing ?by ?text {{ {parts} FILTER(isIRI(?thing)) }}").parsed():
        things.setdefault(thing.value, _Thing(IRI(thing.value))).texts[by.value].append(text.value)
    for run in runs_of(project):  # the current view lacks those that failed or were replaced
        texts = {"rdfs:label": [run["run"]], "kr:analysis": [run["analysis"] or ""]}
        things.setdefault(run_iri(run["run"]), _Thing(run_iri(run["run"]), texts))
    return list(things.values())


def search(request: Request) -> Response:
    project, asked = served(request), request.query_params.get("q", "").strip()[:500]
    if (iri := asked.strip("<>")).startswith((f"{DATA}/", PREFIXES["kr"])):
        return RedirectResponse(address(iri), 303)
    plain = _plain(asked)
    matches = project.kept("search", lambda: _things(project)) if plain else []
    for word in set(plain.split()):
        matches = [thing for thing in matches if thing.has(word)]
    hits = [
        {
            "iri": thing.iri,
            "name": thing.first("kr:title", "rdfs:label") or short(thing.iri),
            "place": thing.iri.removeprefix(f"{DATA}/") if thing.iri.startswith(DATA) else short(thing.iri),
            "about": thing.first(*_ABOUT),
        }
        for thing in sorted(matches, key=lambda thing: thing.rank(plain))[:_FOUND]
    ]
    return page("search", asked=asked, hits=hits, total=len(matches))
