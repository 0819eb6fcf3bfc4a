"""Adds an exported run to a store."""

from dataclasses import replace
from pathlib import Path

from kr.errors import Refusal
from kr.exchange.annotations import adopt_annotations
from kr.exchange.edits import refuse_edited
from kr.exchange.opening import adopted, vetted
from kr.exchange.rdf_reading import read_export
from kr.exchange.sameness import same_facts
from kr.exchange.seal import require_every_cell
from kr.exchange.vetting import deferring, require_outputs
from kr.exchange.withholding import add_participant_columns
from kr.ontology.catalogue import Catalogue
from kr.query.scopes import current_descriptions
from kr.store.annotations.record import Annotation
from kr.store.commit import Commit, Draft, parse
from kr.store.log import Store
from kr.store.record import Record
from kr.terms import IRI


def import_run(store: Store, file: Path, study_name: str | None, catalogue: Catalogue) -> str:
    """Returns the run's id. Importing it again changes nothing, but for annotations that are new."""
    draft = read_export(file, study_name)
    annotations = [Annotation.decode(content) for content in draft.annotations]
    run = _add_run(store, draft, file, catalogue)
    adopt_annotations(store, annotations, run, renamed=bool(study_name))
    return run.leaf


def _add_run(store: Store, draft: Draft, file: Path, catalogue: Catalogue) -> IRI:
    _require_unchanged(draft, file, catalogue)
    draft.commit.imported = True
    draft = store.without_forgotten(adopted(store, draft))
    incoming, commits = Record.drafted(draft), store.commits()
    present = next((commit for commit in commits if commit.run == incoming.run), None)
    if present:
        if not same_facts(Record.stored(store, present), incoming, ("run", "rows", "description")):
            cause = f"The store already has run {incoming.run.leaf} (of {present.study_name}), with other content."
            raise Refusal(cause, file=str(file))
        return incoming.run
    twins = [c for c in commits if c.version == draft.commit.version and c.descriptions and not c.reproduces]
    if twins:
        _use_stored_description(store, draft, incoming, twins[-1], file)
    else:
        current = current_descriptions(commits).values()
        others = (graph for commit in current if commit.study != draft.commit.study for graph in commit.descriptions)
        draft = deferring(draft, map(store.quads, others))
        _keep_stored_columns(store, draft, current_descriptions(commits).get(draft.commit.study))
    store.write(draft)
    return incoming.run


def _require_unchanged(draft: Draft, file: Path, catalogue: Catalogue) -> None:
    record = vetted(draft, file)
    try:
        require_outputs(record)
        if draft.seal:
            require_every_cell(record, draft.seal)
        refuse_edited(record, draft.seal, catalogue, str(file))
    except Refusal as refusal:
        refusal.file = str(file)
        raise


def _keep_stored_columns(store: Store, draft: Draft, current: Commit | None) -> None:
    """A later version becomes the current one, and must not hide the participant columns that its export left out."""
    if not current or current.time > draft.commit.time:
        return
    (graph,) = draft.commit.descriptions
    description = parse(graph.read(draft.content[graph.digest]))
    if add_participant_columns(description, store.description(current.descriptions[0]), current.study):
        draft.commit.graphs.remove(graph)
        draft.add_graph(graph.iri, graph.role, graph.scope, description)


def _use_stored_description(store: Store, draft: Draft, incoming: Record, twin: Commit, file: Path) -> None:
    """An export can claim any version of a study that the store knows, so the descriptions themselves are compared."""
    if not same_facts(Record.stored(store, replace(twin, run=incoming.run)), incoming, ("description",)):
        cause = f"The store has a different study called {twin.study_name}, under the same IRI and version."
        raise Refusal(f"{cause} Give this one another name with --as.", file=str(file))
    offered = incoming.description
    draft.commit.graphs = [graph for graph in draft.commit.graphs if graph.role != "description"]
    for graph in twin.descriptions:
        stored = parse(store.quads(graph))
        if add_participant_columns(stored, offered, twin.study):
            draft.add_graph(graph.iri, graph.role, graph.scope, stored)
        else:
            draft.add_quads(graph.iri, graph.role, graph.scope, store.quads(graph))
