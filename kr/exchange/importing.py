"""Adds an exported run to a store."""

from dataclasses import replace
from pathlib import Path

from kr.errors import Refusal
from kr.exchange.opening import vetted
from kr.exchange.rdf_files import read_export, same_facts
from kr.exchange.vetting import deferring
from kr.query.scopes import current_descriptions
from kr.store.commit import Commit, Draft, StoredGraph
from kr.store.log import Store
from kr.store.record import Record


def import_run(store: Store, file: Path, study_name: str | None) -> str:
    """Returns the run's id. Importing it again changes nothing."""
    draft = read_export(file, study_name)
    vetted(draft, file)
    draft = store.without_forgotten(draft)
    incoming, commits = Record.drafted(draft), store.commits()
    present = next((commit for commit in commits if commit.run == incoming.run), None)
    if present:
        if not same_facts(Record.stored(store, present), incoming, ("run", "rows", "description")):
            cause = f"The store already has run {incoming.run.leaf} (of {present.study.leaf}), with other content."
            raise Refusal(cause, file=str(file))
        return incoming.run.leaf
    versions = [c for c in commits if c.study == draft.commit.study and _descriptions(c) and not c.reproduces]
    if versions:
        _use_stored_description(store, draft, incoming, versions, file)
    else:
        others = (graph for commit in current_descriptions(commits).values() for graph in _descriptions(commit))
        draft = deferring(draft, map(store.quads, others))
    store.write(draft)
    return incoming.run.leaf


def _descriptions(commit: Commit) -> list[StoredGraph]:
    return [graph for graph in commit.graphs if graph.role == "description"]


def _use_stored_description(store: Store, draft: Draft, incoming: Record, versions: list[Commit], file: Path) -> None:
    """An export can claim any version of a study that the store knows, so the descriptions themselves are compared."""
    twin = next((commit for commit in versions if commit.version == draft.commit.version), None)
    if not twin or not same_facts(Record.stored(store, replace(twin, run=incoming.run)), incoming, ("description",)):
        cause = f"The store has a different study called {draft.commit.study.leaf}."
        raise Refusal(f"{cause} Give this one another name with --as.", file=str(file))
    draft.commit.graphs = [graph for graph in draft.commit.graphs if graph.role != "description"]
    for graph in _descriptions(twin):
        draft.add_quads(graph.iri, graph.role, graph.scope, store.quads(graph))
