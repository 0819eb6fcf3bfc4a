"""Finds terms by what people call them: label, synonym, name or outside identifier."""

import re
from difflib import get_close_matches

from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.terms import IRI, RDF, RDFS, SKOS


def folded(text: str) -> str:
    """Case, spacing, punctuation and British or American spelling make no difference."""
    return re.sub(r"[\W_]", "", text.casefold()).replace("iz", "is").replace("our", "or").replace("artif", "artef")


class Glossary:
    """The members of one class, by every name that they have."""

    def __init__(self, terms: Graph, kind: IRI) -> None:
        self.terms = terms
        kinds = {each for each in [kind, *terms.subjects(RDFS.subClassOf)] if kind in ancestors(terms, each)}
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

    def nearest(self, text: str, cutoff: float = 0.6) -> str | None:
        """The label of the term whose name is most like `text`."""
        close = get_close_matches(folded(text), self._by_name, n=1, cutoff=cutoff)
        return self.label(self._by_name[close[0]]) if close else None
