"""Finds the term that an annotation names, among kr's own and those of the loaded vocabularies."""

import warnings
from functools import cached_property

from kr.errors import Refusal
from kr.ontology.graph import Graph
from kr.ontology.loaded import LoadedTerms
from kr.ontology.lookup import folded, nearest_name
from kr.ontology.mappings import mappings
from kr.ontology.reference import glossaries
from kr.store.annotations.record import NEW_TERMS, Triple, vocabulary_of
from kr.terms import DATA, IRI, KR, OWL, RDFS, SKOS

_PARTS = (f"{DATA}/run/", f"{DATA}/study/")


def require_outside(iri: IRI) -> IRI:
    """An export holds one run of one study, and so cannot link to others."""
    if iri.startswith(_PARTS):
        raise Refusal(f"<{iri}> is a part of a study or a run. It can be annotated, or named in a note.")
    return iri


class TermFinder:
    """`described` has the terms that a study's description and earlier annotations carry, such as the lab's own."""

    def __init__(self, installed: Graph, loaded: LoadedTerms, described: Graph) -> None:
        self.installed, self.loaded, self.described = installed, loaded, described

    @cached_property
    def _by_label(self) -> dict[str, IRI]:
        """The terms of kr's that a study may name. They win over a loaded vocabulary's."""
        members = (term for glossary in glossaries(self.installed).values() for term in glossary.members)
        return {folded(self.installed.one(term, RDFS.label, "")): term for term in members}

    @cached_property
    def _by_other_name(self) -> dict[str, IRI]:
        """Weakest first: what kr maps to, its classes, synonyms, and the labels of the terms in use."""
        in_use = [term for term in self.described.subjects(RDFS.label) if not term.startswith((*_PARTS, KR[""]))]
        sources = [
            (mappings(), mappings().subjects(RDFS.label), RDFS.label),
            (self.installed, self.installed.instances(OWL.Class), RDFS.label),
            (self.installed, list(self._by_label.values()), SKOS.notation),
            (self.installed, list(self._by_label.values()), SKOS.altLabel),
            (self.described, in_use, SKOS.altLabel),
            (self.described, in_use, RDFS.label),
        ]
        return {
            folded(str(name)): term
            for graph, terms, naming in sources
            for term in terms
            for name in graph.all(term, naming)
        }

    def _label(self, term: IRI) -> str | None:
        labels = (graph.one(term, RDFS.label) for graph in (self.installed, self.described, mappings()))
        return self.loaded.label(term) or next(filter(None, labels), None)

    def find(self, text: str) -> tuple[IRI, tuple[Triple, ...]]:
        """The term, and what its annotation must carry of it. A label that nothing has makes a new term."""
        if term := self.loaded.iri(text):
            if term.startswith(KR[""]) and term not in self.installed.facts:
                raise Refusal(f"kr's ontology has no term {text}. `kr terms` lists them.")
            if self.loaded.is_obsolete(term):
                warnings.warn(f"{text} is obsolete in its vocabulary.", stacklevel=2)
        elif not folded(text):
            raise Refusal(f"'{text}' cannot be a term: it has no letter or digit.")
        else:
            term = self._by_label.get(folded(text)) or self.loaded.find(text) or self._by_other_name.get(folded(text))
        if not term:
            return self._new(text.strip())
        known = vocabulary_of(self.loaded.with_ancestors([term]), require_outside(term))
        return term, known or vocabulary_of(self.described, term) or vocabulary_of(mappings(), term)

    def _new(self, label: str) -> tuple[IRI, tuple[Triple, ...]]:
        prefix, colon, _ = label.partition(":")
        if colon and not any(character.isspace() for character in label):
            raise Refusal(
                f"The prefix {prefix}: is not known. Give the whole IRI, or `kr terms --load` its vocabulary."
            )
        by_name = self._by_other_name | self._by_label
        name = nearest_name(label, by_name)
        near = self._label(by_name[name]) if name else self.loaded.nearest(label)
        advice = f"Did you mean '{near}'?" if near else "`kr terms --load` adds a vocabulary."
        warnings.warn(f"'{label}' is taken as a new term. {advice}", stacklevel=2)
        term = NEW_TERMS.child(folded(label))
        return term, ((term, RDFS.label, label),)
