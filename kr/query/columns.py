"""Which of a study's columns a run names. That decides both what outdates it, and what its export may hold."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from kr.ontology.graph import Graph
from kr.terms import KR, RDFS

_NOT_SETTINGS = {KR.name, RDFS.label, KR["from"], KR.tests}


def parameter_texts(run: Graph) -> Iterator[str]:
    """The words in the parameters of a run's steps."""
    steps = tuple(f"{step}/" for step in run.subjects(KR.inPlan))
    for subject, facts in run.facts.items():
        if f"{subject}/".startswith(steps) and KR.origin not in facts:
            for term in facts.keys() - _NOT_SETTINGS:
                yield from (value for value in facts[term] if type(value) is str)


def texts_in(stated: Any) -> Iterator[str]:
    """The keys and words in a value of the study file, at any depth."""
    if isinstance(stated, dict):
        yield from stated
        stated = list(stated.values())
    if isinstance(stated, list):
        yield from (text for member in stated for text in texts_in(member))
    elif isinstance(stated, str):
        yield stated


def columns_named(columns: Iterable[str], texts: Iterable[str]) -> set[str]:
    """Those that one of `texts` is, in any case, or has as a part of a model's term, such as group:age or age^2."""
    lines = "\n".join({text.casefold() for text in texts})
    return {name for name in columns if re.search(rf"(?m)(^|[:*] ?){re.escape(name.casefold())}($| ?[:*^])", lines)}
