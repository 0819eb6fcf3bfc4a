"""Finds terms by what people call them: label, synonym, name or outside identifier."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from kr.ontology.graph import Graph
from kr.ontology.hierarchy import descendants
from kr.terms import IRI, RDF, RDFS, SKOS

_NEAR = 0.8


def folded(text: str) -> str:
    """Case, spacing, punctuation and British or American spelling make no difference."""
    return re.sub(r"[\W_]", "", text.casefold()).replace("iz", "is").replace("our", "or").replace("artif", "artef")


def nearest_name(text: str, names: Iterable[str], cutoff: float = _NEAR) -> str | None:
    """The folded name of which `text` could be a misspelling. Another number makes another term: BA46 is not BA4."""
    wanted = folded(text)
    numbers = re.findall(r"\d+", wanted)
    names = list(names)
    # In a short name, two swapped letters already cost more than the cutoff allows.
    swapped = {wanted[:at] + wanted[at + 1] + wanted[at] + wanted[at + 2 :] for at in range(len(wanted) - 1)}
    close = [*get_close_matches(wanted, names, n=20, cutoff=cutoff), *sorted(swapped.intersection(names))]
    return next((name for name in close if re.findall(r"\d+", name) == numbers), None)


class Glossary:
    """The members of one class, by every name that they have."""

    def __init__(self, terms: Graph, kind: IRI) -> None:
        self.terms = terms
        kinds = descendants(terms, kind)
        self.members = [term for term, facts in terms.facts.items() if not kinds.isdisjoint(facts.get(RDF.type, ()))]
        self._by_name: dict[str, IRI] = {}
        for predicate in (RDFS.label, SKOS.prefLabel, SKOS.altLabel, SKOS.notation, SKOS.closeMatch, None):
            for term in self.members:
                for name in terms.all(term, predicate) if predicate else [term]:
                    short = re.split("[#/]", name)[-1] if isinstance(name, IRI) else str(name)
                    self._by_name.setdefault(folded(short), term)

    def label(self, term: IRI) -> str:
        return self.terms.one(term, RDFS.label, term)

    def find(self, text: str) -> IRI | None:
        return self._by_name.get(folded(text))

    def with_iri(self, iri: IRI) -> IRI | None:
        """The member that has this IRI, or that matches the outside term which has it."""
        return next((term for term in self.members if iri in (term, *self.terms.all(term, SKOS.closeMatch))), None)

    def nearest(self, text: str, cutoff: float = _NEAR) -> str | None:
        """The label of the term whose name is most like `text`, if any is near."""
        name = nearest_name(text, self._by_name, cutoff)
        return self.label(self._by_name[name]) if name else None
