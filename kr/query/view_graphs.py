"""The graphs of a view, each with what makes it true beside the others: names, former definitions and outdated marks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kr import digest
from kr.errors import unknown
from kr.ontology.entailment import with_superclasses
from kr.ontology.files import ontology_digest
from kr.ontology.graph import ntriples_term
from kr.query.annotations import beside_commits
from kr.query.former import former_definitions, relinked
from kr.query.outdated import Currency
from kr.query.scopes import SCOPES, current_runs
from kr.store.commit import Commit, StoredGraph, ending
from kr.store.log import Store
from kr.terms import KR, RDF, RDFS

_TRUE, _FALSE = (f" <{KR.outdated}> {ntriples_term(value)} .\n".encode() for value in (True, False))
_FINDINGS = "|".join(re.escape(kind) for kind in (KR.Run, KR.Output, KR.Result, KR.Evidence, KR.Robustness))
_FINDING = re.compile(rf"^(<[^>]*>) <{re.escape(RDF.type)}> <(?:{_FINDINGS})> \.$".encode(), re.MULTILINE)


@dataclass(frozen=True)
class ViewGraph:
    """A stored graph as a view has it.

    `label` is its study's name, where the graph has another or none. `former_parts` get IRIs under `version`. Of a
    description that is not the current one, only those are shown: for its runs' results to link to or, if `whole`,
    as the history of the study. `reason` says why its run is outdated, and `all_outdated` that each result is.
    """

    stored: StoredGraph
    study: str = ""
    label: str | None = None
    version: str = ""
    former_parts: tuple[str, ...] = ()
    whole: bool = False
    reason: str | None = None
    all_outdated: bool = False

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> "ViewGraph":
        graph = cls(**fields)
        return replace(graph, stored=StoredGraph(**fields["stored"]), former_parts=tuple(graph.former_parts))

    def triples(self, store: Store) -> Iterator[bytes]:
        """N-Triples with superclasses. A table's come in blocks, so that a large one is never whole as text."""
        stored = self.stored
        blocks = stored.blocks(store.packed(stored)) if stored.role == "rows" else [store.quads(stored)]
        for quads in blocks:
            yield with_superclasses(self.shown(quads.replace(ending(stored.iri).encode(), b" .\n")))

    def shown(self, text: bytes) -> bytes:
        """The stored graph's N-Triples, or any of a table's, as the view has them."""
        if self.version and self.stored.role == "description":
            text = former_definitions(text, self.study, self.version, self.former_parts, self.whole)
        elif self.version:
            text = relinked(text, self.study, self.version, self.former_parts)
        if self.label:
            labelled = f"<{self.study}> <{RDFS.label}> ".encode()
            text = re.sub(b"(?m)^" + re.escape(labelled) + b".*\n", b"", text)
            text += labelled + f"{ntriples_term(self.label)} .\n".encode()
        if self.all_outdated:
            text = text.replace(_FALSE, _TRUE) + b"".join(subject + _TRUE for subject in _FINDING.findall(text))
        if self.reason:
            text += f"<{self.stored.iri}> <{KR.outdatedBecause}> {ntriples_term(self.reason)} .\n".encode()
        return text


@dataclass(frozen=True)
class View:
    """What a scope sees of a store at one moment: `graphs`, and the triples `beside` them. `key` stands for it all."""

    store: Store
    scope: str
    graphs: list[ViewGraph]
    beside: bytes
    key: str

    @classmethod
    def of(cls, store: Store, scope: str) -> "View":
        graphs, beside = view_graphs(store, scope), beside_commits(store)
        return cls(store, scope, graphs, beside, digest.of_data([ontology_digest(), graphs, digest.of_bytes(beside)]))

    @property
    def folder(self) -> Path:
        """That of the scope's index."""
        return self.store.root / "index" / self.scope


def view_graphs(store: Store, scope: str) -> list[ViewGraph]:
    """What a query in this scope sees, each graph once."""
    if scope not in SCOPES:
        raise unknown("scope", scope, SCOPES)
    currency, is_history = Currency(store), scope == "history"
    commits, present = currency.commits, currency.descriptions
    if is_history:  # which also has the studies that were only reproduced here, or whose runs all failed
        present = {commit.study: commit for commit in commits if commit.descriptions} | present
    graphs = [_named(commit, graph) for commit in present.values() for graph in commit.descriptions]
    for commit in commits if is_history else current_runs(commits):
        if is_history and commit.descriptions:
            graphs += _earlier_version(currency, commit, present[commit.study])
        if commit.run:
            graphs += _of_run(currency, commit, scope)
    graphs += [_named(commit, graph) for commit in commits for graph in commit.graphs if graph.role == "registration"]
    return list(dict.fromkeys(graphs))


def _named(commit: Commit, graph: StoredGraph) -> ViewGraph:
    has_label = graph.role == "description" and commit.study_name == commit.as_stored.study_name
    return ViewGraph(graph) if has_label else ViewGraph(graph, commit.study, commit.study_name)


def _earlier_version(currency: Currency, commit: Commit, present: Commit) -> list[ViewGraph]:
    then, now = commit.descriptions[0], present.descriptions[0]
    if then == now:
        return []
    parts = tuple(currency.unlike(then, now, commit.study))
    return [ViewGraph(then, commit.study, version=commit.version, former_parts=parts, whole=True)]


def _of_run(currency: Currency, commit: Commit, scope: str) -> list[ViewGraph]:
    parts, all_outdated = tuple(currency.drift(commit).former_parts), currency.has_changed_inputs(commit)
    former: dict[str, Any] = {"study": commit.study, "version": commit.version, "former_parts": parts} if parts else {}
    graphs = [ViewGraph(graph, **former) for graph in commit.descriptions if parts and scope != "history"]
    for graph in commit.graphs:
        if graph.role != "description" and graph.scope in SCOPES[: SCOPES.index(scope) + 1]:
            reason = currency.reason(commit) if graph.iri == commit.run else None
            graphs.append(ViewGraph(graph, reason=reason, all_outdated=all_outdated, **former))
    return graphs
