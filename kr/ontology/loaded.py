"""The terms of the vocabularies that a user has loaded, by name, and with what lies above them."""

from collections.abc import Callable, Iterable
from functools import cached_property

from kr.errors import Refusal, listing
from kr.ontology.graph import Graph
from kr.ontology.lookup import folded, nearest_name
from kr.ontology.mappings import iri_of
from kr.ontology.vocabulary_files import Term, Vocabulary
from kr.terms import IRI, SKOS


class LoadedTerms:
    """`read` gives the vocabularies, oldest first. It is called only when one of them is needed."""

    def __init__(self, read: Callable[[], list[Vocabulary]] = list) -> None:
        self._read = read

    @cached_property
    def vocabularies(self) -> list[Vocabulary]:
        return self._read()

    @cached_property
    def _entries(self) -> dict[str, list[Term]]:
        """Ontologies quote each other's terms, often bare. The fullest entry comes first."""
        entries: dict[str, list[Term]] = {}
        for vocabulary in self.vocabularies:
            for iri, term in vocabulary.terms.items():
                entries.setdefault(iri, []).append(term)
        for terms in entries.values():
            terms.sort(key=lambda term: (not term.definition, not term.synonyms, not term.above))
        return entries

    def _index(self, names_of: Callable[[str, Term], Iterable[str]]) -> dict[str, list[IRI]]:
        by_name: dict[str, list[IRI]] = {}
        for iri, terms in self._entries.items():
            if not any(term.obsolete for term in terms):
                for name in {folded(name) for term in terms for name in names_of(iri, term)} - {""}:
                    by_name.setdefault(name, []).append(IRI(iri))
        return by_name

    @cached_property
    def _by_label(self) -> dict[str, list[IRI]]:
        return self._index(lambda iri, term: [term.label, iri.rpartition("/")[2]])

    @cached_property
    def _by_synonym(self) -> dict[str, list[IRI]]:
        return self._index(lambda _, term: term.synonyms)

    def label(self, iri: str) -> str | None:
        return self._entries[iri][0].label if iri in self._entries else None

    def is_obsolete(self, iri: str) -> bool:
        return any(term.obsolete for term in self._entries.get(iri, ()))

    def iri(self, text: str) -> IRI | None:
        """The IRI that `text` is, in full or with a prefix that kr or a vocabulary declares."""
        if ":" not in text:
            return None
        return iri_of(text) or iri_of(text, {p: base for v in self.vocabularies for p, base in v.prefixes.items()})

    def all_called(self, text: str, outside: tuple[str, ...] = ()) -> list[IRI]:
        """The terms with this label or, failing that, this synonym."""
        labelled, synonymous = (
            [iri for iri in by_name.get(folded(text), ()) if not iri.startswith(outside)]
            for by_name in (self._by_label, self._by_synonym)
        )
        return labelled or synonymous

    def find(self, text: str, outside: tuple[str, ...] = ()) -> IRI | None:
        """The one term that is called `text`, `outside` these namespaces. If several are, it asks which."""
        called = self.all_called(text, outside)
        called = [iri for iri in called if self.label(iri) == text.strip()] or called
        if len(called) > 1:
            choices = listing((f"<{iri}> ({self.label(iri)})" for iri in sorted(called)), 6)
            raise Refusal(f"'{text}' names {len(called)} terms. Give the IRI of one: {choices}.")
        return next(iter(called), None)

    def nearest(self, text: str, outside: tuple[str, ...] = ()) -> str | None:
        names = self._by_synonym | self._by_label
        by_name = {name: iris for name, iris in names.items() if not iris[0].startswith(outside)}
        name = nearest_name(text, by_name)
        return self.label(by_name[name][0]) if name else None

    def with_ancestors(self, iris: Iterable[str]) -> Graph:
        """What is known of these terms, and of every term above them."""
        graph, waiting = Graph(), [IRI(iri) for iri in iris]
        for iri in waiting:
            if iri in self._entries and iri not in graph.facts:
                fullest = self._entries[iri][0]
                graph.describe(iri, None, fullest.label, {SKOS.altLabel: fullest.synonyms})
                for link, upper in sorted({pair for term in self._entries[iri] for pair in term.above}):
                    graph.add(iri, IRI(link), IRI(upper))
                    waiting.append(IRI(upper))
        return graph
