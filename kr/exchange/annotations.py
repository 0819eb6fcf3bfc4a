"""Annotations in an export: written beside the run, and taken out again before the rest becomes a commit."""

import uuid
from dataclasses import replace

from kr.errors import Refusal
from kr.store.annotations.files import is_forgotten, retractions, write_annotations
from kr.store.annotations.placing import Placer
from kr.store.annotations.record import ANNOTATIONS, Annotation, read_annotation
from kr.store.commit import Commit, as_quads, parse
from kr.store.log import Store
from kr.store.record import Record
from kr.terms import IRI, KR, OA


def annotation_quads(annotations: list[Annotation], record: Record) -> bytes:
    """Turtle has no graphs, so `kr:bringsTerm` says which terms are no part of the study's description."""
    lines: list[str] = []
    for annotation in annotations:
        graph = annotation.whole()
        terms = dict.fromkeys(term for term, _, _ in annotation.vocabulary)
        graph.add(annotation.iri, KR.bringsTerm, *(term for term in terms if term not in record.description.facts))
        lines += graph.lines()
    return as_quads(dict.fromkeys(lines), record.run.child("annotations"))


def take_annotations(subjects: dict[IRI, dict[str, None]], commit: Commit) -> list[Annotation]:
    """Remove them from an export's triples, which are listed by subject."""
    own = [subject for subject in subjects if subject.startswith(f"{ANNOTATIONS}/")]
    if not own:
        return []
    inside = (f"{commit.run}/", f"{commit.study}/")
    outside = (lines for subject, lines in subjects.items() if not f"{subject}/".startswith(inside))
    graph = parse(as_quads((line for lines in outside for line in lines), ANNOTATIONS))
    annotations = [read_annotation(graph, iri) for iri in graph.instances(OA.Annotation) if iri in own]
    if any(a.target.study != commit.study or a.target.run not in (None, commit.run) for a in annotations):
        raise Refusal("It annotates something that belongs to neither its run nor its study.")
    brought = {term for annotation in annotations for term in graph.all(annotation.iri, KR.bringsTerm)}
    described = {term for annotation in annotations for term, _, _ in annotation.vocabulary}
    for subject in {*own, *(brought & described)}:
        del subjects[subject]
    return annotations


def adopt_annotations(store: Store, annotations: list[Annotation], run: IRI, renamed: bool) -> None:
    """Add those that came with a run, unless they are here already, were retracted, or concern someone forgotten."""
    if not annotations:
        return
    commits = store.commits()
    commit, placer = next(commit for commit in commits if commit.run == run), Placer(store, commits)
    known = retractions(store) | {annotation.iri.leaf for annotation in store.annotations()}
    tombstones, new = store.tombstones().values(), []
    for annotation in annotations:
        target = annotation.of_study(commit.as_stored.study).target
        if placer.commit_of(target) is None:  # it was made on a version that this store lacks
            target = replace(target, version=commit.version.leaf)
        adopted = replace(annotation, target=target)
        if renamed:  # a study of its own has annotations of its own
            name = uuid.uuid5(uuid.NAMESPACE_URL, f"{annotation.iri} {target.study}").hex
            adopted = replace(adopted, iri=ANNOTATIONS.child(name))
        if adopted.iri.leaf not in known and not is_forgotten(adopted, placer, tombstones):
            new.append(adopted)
    if new:
        write_annotations(store, new)
