"""The annotations that a reader sees, and what a view holds beside its commits: those, mappings and outside terms."""

from collections.abc import Iterable

from kr import digest
from kr.ontology.files import ontology
from kr.ontology.graph import Graph
from kr.ontology.mappings import mappings
from kr.query.scopes import current_descriptions
from kr.query.snapshot import cached
from kr.store.annotations.placing import Placer
from kr.store.annotations.record import Annotation
from kr.store.commit import parse
from kr.store.log import Store
from kr.store.record import Record
from kr.store.vocabularies import loaded_terms
from kr.terms import RDFS


def current_annotations(store: Store) -> list[Annotation]:
    """Oldest first, each with its target as the study's current description has it."""
    commits, stored = store.commits(), store.annotations()
    placer, descriptions = Placer(store, commits), current_descriptions(commits)
    return list(filter(None, (placer.placed(annotation, descriptions) for annotation in stored)))


def names_in(record: Record) -> Graph:
    """The labels of what a run's rows name. The channels and conditions of a study's tables are in no description."""
    return parse(b"".join(record.quads(graph) for graph in record.commit.graphs if graph.role == "names"))


def annotations_of_run(store: Store, record: Record) -> list[Annotation]:
    """Those on a run and its parts, and on the parts of its study that the run has."""
    commit, placer = record.commit, Placer(store, store.commits())
    named = names_in(record).facts
    placed = (placer.placed(annotation, {commit.study: commit}) for annotation in store.annotations())
    return [
        annotation
        for annotation in placed
        if annotation
        and annotation.target.study == commit.study
        and (
            annotation.target.run == record.run
            or any(annotation.target.iri in part for part in (named, record.description.facts))
        )
    ]


def body_text(annotation: Annotation) -> str:
    """Its note, or the label of its term."""
    if not annotation.term:
        return annotation.note or ""
    labels = (name for term, link, name in annotation.vocabulary if (term, link) == (annotation.term, RDFS.label))
    return next(labels, None) or ontology().one(annotation.term, RDFS.label, str(annotation.term))


def _as_triples(graphs: Iterable[Graph]) -> bytes:
    return "".join(dict.fromkeys(f"{line} .\n" for graph in graphs for line in graph.lines())).encode()


def beside_commits(store: Store) -> bytes:
    """As N-Triples. Of a loaded vocabulary, it has only the terms that are mapped or in use, with their ancestors."""
    annotations = current_annotations(store)
    triples = _as_triples([mappings(), *(annotation.stated() for annotation in annotations)])
    if vocabularies := [path.name for path in store.listed("vocabularies")]:
        used = sorted({*mappings().facts, *(annotation.term for annotation in annotations if annotation.term)})
        triples += cached(
            store.root / "index" / "terms",
            digest.of_data([vocabularies, used]),
            lambda: _as_triples([loaded_terms(store).with_ancestors(used)]),
        )
    return triples
