"""Makes and retracts annotations: one at a time, or a table of them, whole or not at all."""

import re
import uuid
import warnings
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from kr.engine.agent import stated_agent
from kr.errors import Refusal, listing
from kr.notes.targets import Targets, words_of
from kr.notes.terms import TermFinder, require_outside
from kr.ontology.catalogue import Catalogue
from kr.ontology.mappings import iri_of
from kr.progress import counted
from kr.query.annotations import body_text, current_annotations
from kr.store.annotations.files import retract, write_annotations
from kr.store.annotations.record import ANNOTATIONS, NEW_TERMS, Annotation, Target
from kr.store.commit import parse
from kr.store.log import Store
from kr.store.vocabularies import loaded_terms
from kr.terms import IRI
from kr.values.formulas import unguarded

MAX_CHARACTERS = 100_000
_SHORTEST_ID = 4
_ORCID = re.compile(r"(?:(?:https?://)?(?:www\.)?orcid\.org/)?((?:\d{4}-){3}\d{3}[\dX])/?")


@dataclass(frozen=True)
class Request:
    """What a user asks for. Its fields are also the columns of a table of annotations."""

    target: str | None = None
    note: str | None = None
    term: str | None = None
    by: str | None = None
    kind: str | None = None
    study: str | None = None
    run: str | None = None
    universe: str | None = None


@dataclass
class Annotated:
    """An annotation, as a user knows it. `body` is its note or its term's label. `changed` is false if it was there."""

    id: str
    kind: str
    target: str
    body: str
    term: str | None
    changed: bool = True

    @classmethod
    def of(cls, annotation: Annotation, changed: bool = True) -> "Annotated":
        target = annotation.target
        return cls(annotation.id, target.kind, target.address, body_text(annotation), annotation.term, changed)


def _creator(by: str | None) -> str | None:
    if not by and (agent := stated_agent()):
        by = agent.address or agent.name
    name = (by or "").strip()
    if orcid := _ORCID.fullmatch(name):
        return IRI(f"https://orcid.org/{orcid[1]}")
    iri = iri_of(name)
    return require_outside(iri) if iri else name or None


def _gist(annotation: Annotation) -> tuple[str | None, ...]:
    return annotation.target.iri, annotation.note, annotation.term, annotation.creator


class _Annotator:
    def __init__(self, store: Store, catalogue: Catalogue) -> None:
        self.store, self.catalogue, self.targets = store, catalogue, Targets(store, catalogue)
        self.loaded, self.tombstones = loaded_terms(store), store.tombstones().values()
        self.present = {_gist(annotation): annotation for annotation in current_annotations(store)}
        self.new: list[Annotation] = []
        self._terms = cache(self._terms_for)

    def _terms_for(self, study: IRI) -> TermFinder:
        commit = self.targets.descriptions.get(study)
        quads = b"".join(map(self.store.quads, commit.descriptions if commit else ()))
        described = parse(quads)
        for triple in {triple for annotation in self.present.values() for triple in annotation.vocabulary}:
            described.add(*triple)
        return TermFinder(self.catalogue.graph, self.loaded, described)

    def add(self, request: Request) -> list[Annotated]:
        """A note and a term together make two annotations, as a Web Annotation has one kind of body."""
        note = (request.note or "").strip()
        if not request.target or not (note or request.term):
            raise Refusal("An annotation needs a target, and a note or a term.")
        for text in filter(None, (note, request.term, request.by)):
            if len(text) > MAX_CHARACTERS or re.search("[\ud800-\udfff]", text):
                raise Refusal(f"An annotation takes UTF-8 text of at most {MAX_CHARACTERS} characters.")
        target = self.targets.find(request.target, request.kind, request.study, request.run, request.universe)
        bodiless = Annotation(ANNOTATIONS, target, datetime.now(UTC), creator=_creator(request.by))
        annotations = [replace(bodiless, note=note)] if note else []
        if request.term:
            term, vocabulary = self._terms(target.study).find(request.term)
            annotations.append(replace(bodiless, term=term, vocabulary=vocabulary))
        return [self._keep(annotation) for annotation in annotations]

    def _keep(self, annotation: Annotation) -> Annotated:
        if same := self.present.get(_gist(annotation)):
            return Annotated.of(same, changed=False)
        target, text = annotation.target, body_text(annotation)
        people = self.targets.concerned(target, text)
        self._refuse_forgotten(target, words_of(text) - {person.name for person in people})
        annotation = replace(annotation, iri=ANNOTATIONS.child(uuid.uuid4().hex), people=people)
        self.present[_gist(annotation)] = annotation
        # Stored under the IRI that its study's files have, which no later merge changes.
        written = (
            commit.as_stored.study
            for commit in self.targets.commits
            if (commit.study, commit.version.leaf) == (target.study, target.version)
        )
        self.new.append(annotation.of_study(next(written)))
        return Annotated.of(annotation)

    def _refuse_forgotten(self, target: Target, words: set[str]) -> None:
        for tombstone in (tombstone for tombstone in self.tombstones if tombstone.study == target.study):
            if names := sorted(filter(tombstone.knows_loosely, words)):
                raise Refusal(f"{names[0]} was forgotten on {tombstone.time:%Y-%m-%d}. Leave their id out.")

    def write(self) -> None:
        if self.new:
            write_annotations(self.store, self.new)


def carry_out(
    store: Store, catalogue: Catalogue, request: Request, table: str | Path | None, retracted: str | None
) -> list[Annotated]:
    """Make the annotation that is asked for, or those of a table, or retract one."""
    if sum(asked is not None for asked in (request.target, table, retracted)) != 1:
        raise Refusal("Give one of these: a target with a note or a term, a table (--from), or an id (--retract).")
    if retracted is not None:
        return [_retract(store, str(retracted))]
    if table is not None:
        return _annotate_from(store, catalogue, Path(table), request)
    annotator = _Annotator(store, catalogue)
    made = annotator.add(request)
    annotator.write()
    return made


def _annotate_from(store: Store, catalogue: Catalogue, path: Path, defaults: Request) -> list[Annotated]:
    """`defaults` serve where a row's cell is empty. If one row is refused, none is added."""
    annotator, made = _Annotator(store, catalogue), []
    for number, cells in enumerate(counted(_rows(path), "Finding the targets"), 1):
        try:
            made += annotator.add(replace(defaults, **cells))
        except Refusal as refusal:
            raise Refusal(f"Row {number}: {refusal.cause} Nothing was added.", file=str(path)) from None
    annotator.write()
    return made


def _rows(path: Path) -> list[dict[str, str]]:
    """The filled cells of each row. `term_iri`, as `kr query annotations` gives it, wins over the label in `term`."""
    from kr.readers.tables import read_table  # loads NumPy

    columns = [field.name for field in fields(Request)]
    if not path.is_file():
        raise Refusal("There is no such file.", file=str(path))
    table = read_table(path, [*columns, "term_iri"])
    if "target" not in table or not {"note", "term", "term_iri"} & set(table):
        cause = f"It needs the column target, and note or term. It has {listing(table)}."
        raise Refusal(cause, file=str(path))
    if unread := [name for name in table if name not in (*columns, "term_iri", "id", "created")]:
        warnings.warn(f"{path.name}: not read: {listing(unread)}. The columns are {listing(columns)}.", stacklevel=2)
    rows = []
    for cells in zip(*table.values(), strict=True):
        row = {name: unguarded(str(cell)) for name, cell in zip(table, cells, strict=True) if cell}
        if "term_iri" in row and not row["term_iri"].startswith(f"{NEW_TERMS}/"):
            row["term"] = row["term_iri"]
        rows.append({name: cell for name, cell in row.items() if name in columns})
    return rows


def _retract(store: Store, name: str) -> Annotated:
    """`name` is its id, or the start of that, or its IRI."""
    start = name.strip().strip("<>").removeprefix(f"{ANNOTATIONS}/")
    stored = {annotation.iri: annotation for annotation in (*store.annotations(), *current_annotations(store))}
    matches = [iri for iri in stored if len(start) >= _SHORTEST_ID and iri.leaf.startswith(start)]
    if not matches:
        raise Refusal(f"There is no annotation '{name}'. `kr query annotations` lists their ids.")
    if len(matches) > 1:
        raise Refusal(f"'{name}' fits {len(matches)} annotations: {listing(iri.leaf for iri in matches)}.")
    retract(store, [matches[0].leaf])
    return Annotated.of(stored[matches[0]])
