"""The terms that a study may name: the ontology's, those of the lab's own Turtle files, and those of loaded vocabularies."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from kr.errors import Place, Refusal, listing, located
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.ontology.loaded import LoadedTerms
from kr.ontology.lookup import Glossary, folded
from kr.ontology.vocabulary_files import is_foreign
from kr.syntax.files import read_turtle
from kr.terms import DATA, IRI, KR, OWL, RDF, RDFS, SKOS

_ADDABLE = (SKOS.altLabel, KR.mitigatedBy)  # what a lab may say of kr's own terms
_NEAR_MISS = 0.85


class Terms:
    """Finds a study's terms. `local` is what its description must carry: the lab's terms, and those made for unknown names."""

    def __init__(self, installed: Graph, study: IRI) -> None:
        self.installed, self.study = installed, study
        self.graph, self.local = Graph(), Graph()
        self.graph.facts = dict(installed.facts)
        self.loaded = LoadedTerms()
        self.warnings: list[str] = []
        self.glossary = cache(lambda kind: Glossary(self.graph, kind))

    def load(self, path: Path) -> None:
        """Take in a lab's terms. They describe things; they can neither add steps nor change kr's own terms."""
        if not path.is_file():
            raise Refusal("There is no such file.", file=str(path))
        blanks: dict[IRI, IRI] = {}

        def named(node: Any) -> Any:
            if isinstance(node, IRI) and node.startswith("_:"):
                return blanks.setdefault(node, self.study.child("term", path.name, len(blanks)))
            return node

        self.take(((named(s), predicate, named(value)) for s, predicate, value in read_turtle(path)), path)

    def take(self, triples: Iterable[tuple[IRI, IRI, Any]], path: Path) -> None:
        """Take in what a file says of a lab's terms, or of this study in other vocabularies."""
        for subject, predicate, value in triples:
            is_remark = f"{subject}/".startswith(f"{self.study}/")
            if predicate in (KR.implementedBy, OWL.imports, OWL.equivalentClass):
                self.warnings.append(f"{path.name}: {predicate.rpartition('#')[2]} is not followed in a lab's terms.")
            elif (
                not is_remark
                and subject.startswith((KR[""], DATA.child("study"), DATA.child("run")))
                and (predicate not in _ADDABLE or subject not in self.installed.facts)
            ):
                cause = f"<{subject}> is in kr's namespace. Give your own terms a prefix of your own."
                raise Refusal(cause, file=str(path))
            else:
                self.state(subject, predicate, value)
        for subject in list(self.local.facts):
            kinds = [above for kind in self.local.all(subject, RDF.type) for above in ancestors(self.graph, kind)[1:]]
            self.local.add(subject, RDF.type, *kinds)

    def state(self, subject: IRI, predicate: IRI, value: Any) -> None:
        """Say something of a term of the lab's own."""
        self.local.add(subject, predicate, value)
        # A copy, as the installed graph serves every study of this process.
        self.graph.facts[subject] = {
            stated: list(values) for stated, values in self.graph.facts.get(subject, {}).items()
        }
        self.graph.add(subject, predicate, value)

    def find(self, kind: IRI, text: str) -> IRI | None:
        """The term of class `kind` that `text` names: by its IRI, or by what kr, the lab or a vocabulary calls it."""
        glossary = self.glossary(kind)
        iri = self.loaded.iri(text)
        if not iri and (term := glossary.find(text)):
            return term
        iri = iri or self.loaded.find(text, self._of_other_kinds(kind))
        return (glossary.with_iri(iri) or self._adopt(kind, iri)) if iri else None

    def _of_other_kinds(self, kind: IRI) -> tuple[str, ...]:
        """The namespaces whose terms are of another class. An abbreviation in a table of diagnoses may also be a nucleus's."""
        others = (other for other in self.installed.subjects(KR.outsideNamespace) if other != kind)
        return tuple(start for other in others for start in self.installed.all(other, KR.outsideNamespace))

    def _adopt(self, kind: IRI, iri: IRI) -> IRI:
        """An outside term enters the description with those above it. One that nothing describes is labelled by its end."""
        if not is_foreign(iri) or iri.startswith(self._of_other_kinds(kind)):
            raise Refusal(f"<{iri}> is no {self.glossary(kind).label(kind)}. `kr terms` lists those.")
        for triple in self.loaded.with_ancestors([iri]):
            self.state(*triple)
        self.state(iri, RDF.type, kind)
        if not self.graph.one(iri, RDFS.label):
            self.state(iri, RDFS.label, re.split("[#/]", iri.rstrip("#/"))[-1])
            self.warnings.append(f"No vocabulary in this store has <{iri}>. `kr terms --load` gives it its name.")
        elif self.loaded.is_obsolete(iri):
            self.warnings.append(f"<{iri}> is obsolete in its vocabulary.")
        return iri

    def require(self, kind: IRI, text: str, at: Place) -> IRI:
        """The term of class `kind` that `text` names. An unknown one is refused, with the nearest."""
        glossary = self.glossary(kind)
        with located(*at):
            if term := self.find(kind, text):
                return term
        near = glossary.nearest(text) or self.loaded.nearest(text, self._of_other_kinds(kind))
        hint = (
            f"Did you mean '{near}'?" if near else f"Choose from: {listing(map(glossary.label, glossary.members), 40)}."
        )
        raise Refusal(f"There is no {glossary.label(kind)} '{text}'. {hint} A lab can add its own in terms.ttl.", at=at)

    def find_or_create(self, kind: IRI, text: str) -> IRI:
        """The term of class `kind` that `text` names, made if it is new. Studies that spell it alike share it."""
        glossary = self.glossary(kind)
        if term := self.find(kind, text):
            return term
        if near := glossary.nearest(text, _NEAR_MISS) or self.loaded.nearest(text, self._of_other_kinds(kind)):
            self.warnings.append(f"'{text}' is taken as a new {glossary.label(kind)}. Did you mean '{near}'?")
        term = DATA.child(
            kind.rpartition("#")[2].lower(), text.strip() if kind == KR.RivalExplanation else folded(text)
        )
        return term if term in self.local.facts else self.local.describe(term, kind, text)
