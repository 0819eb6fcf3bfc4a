"""Finds an annotation's target as things are now: after merges, changes of id, and rows that forgetting renumbered."""

from dataclasses import replace
from functools import cache
from typing import Any

from kr import digest
from kr.store.annotations.record import Annotation, Target
from kr.store.commit import Commit, StoredGraph, parse
from kr.store.erasure.roster import Roster
from kr.store.folder import StoreFolder
from kr.store.row_table import RowTable
from kr.terms import IRI, KR, RDF

_UNSTABLE = (RDF.type, KR.study, KR.outdated, KR.notEstimable)  # what a merge, an import or forgetting may alter


def row_fingerprint(table: RowTable, row: IRI) -> str | None:
    """A digest of a result's cells. None if the table has no such row."""
    import numpy as np

    if not row.leaf.isdecimal():
        return None
    cells = parse(b"".join(table.triples(rows=np.arange(table.row_count) == int(row.leaf)))).facts.get(row)
    return _digest(cells) if cells else None


def _digest(cells: dict[IRI, list[Any]]) -> str:
    def plain(cell: Any) -> str:
        return cell.leaf if isinstance(cell, IRI) else f"{cell:e}" if isinstance(cell, float) else str(cell)

    stable = ((term, values) for term, values in cells.items() if term not in _UNSTABLE)
    return digest.of_data(sorted([term.leaf, plain(cell)] for term, values in stable for cell in values))


def samples_of(roster: Roster, kind: str) -> dict[IRI, set[str]]:
    """The hashes of the signal files of each participant, or of each recording."""
    graph = roster.graph
    if kind == "participant":
        return {person: roster.samples(person.leaf) for person in graph.all(roster.study, KR.hasParticipant)}
    return {
        recording: samples & {graph.one(file, KR.sha256) for file in graph.all(recording, KR.hasFile)}
        for name, recordings in roster.recordings.items()
        for samples in [roster.samples(name)]
        for recording in recordings
    }


class Placer:
    """`commits` are resolved, oldest first."""

    def __init__(self, store: StoreFolder, commits: list[Commit]) -> None:
        self.commits, self.runs = commits, {commit.run: commit for commit in commits if commit.run}
        self._quads, self._samples = cache(store.quads), cache(self._samples_in)
        self._table = cache(store.table)
        self._commit_for = cache(self._find_commit)

    def _find_commit(self, study: IRI, version: str) -> Commit | None:
        known = [commit for commit in self.commits if study in (commit.study, commit.as_stored.study)]
        of_version = [commit for commit in known if commit.version.leaf == version]
        if not of_version and len({commit.study for commit in known}) > 1:
            return None  # namesakes of format 1, neither of which is known to be the one
        return (of_version or known)[-1] if known else None

    def commit_of(self, target: Target) -> Commit | None:
        """The commit of its run, or one of its study. None if the store has neither."""
        return self.runs.get(target.run) if target.run else self._commit_for(target.study, target.version)

    def _samples_in(self, description: StoredGraph, study: IRI, kind: str) -> dict[IRI, set[str]]:
        return samples_of(Roster(study, self._quads(description)), kind)

    def row_now(self, target: Target, commit: Commit) -> IRI | None:
        """None if the row went when someone was forgotten. Rows only ever move up."""
        stem = target.iri.rpartition("/")[0]
        for table in (self._table(graph) for graph in commit.graphs if graph.iri == stem and graph.role == "rows"):
            if row_fingerprint(table, target.iri) in target.fingerprints:
                return target.iri
            rows = (row for block in table.triples() for row in parse(block).facts.items())
            if same := [row for row, cells in rows if _digest(cells) in target.fingerprints]:
                return min(same, key=lambda row: abs(int(row.leaf) - int(target.iri.leaf)))
        return None if commit.honours or commit.outdated else target.iri

    def _followed(self, target: Target, described: Commit) -> Target:
        """A person or a recording, under the id that their signal files have in this description."""
        for description in described.descriptions if described.version.leaf != target.version else ():
            samples = self._samples(description, described.study, target.kind)
            holders = [iri for iri, hashes in samples.items() if hashes.intersection(target.fingerprints)]
            if len(holders) == 1:
                return replace(target, iri=holders[0], name=holders[0].leaf)
        return target

    def placed(self, annotation: Annotation, descriptions: dict[IRI, Commit]) -> Annotation | None:
        """With its target as these descriptions of the studies have it. None if its study, run or row has gone."""
        commit = self.commit_of(annotation.target)
        if not commit:
            return None
        annotation = annotation.of_study(commit.study)
        target = annotation.target
        if target.kind == "study":
            target = replace(target, name=commit.study_name)
        elif target.kind == "result":
            if not (row := self.row_now(target, commit)):
                return None
            target = replace(target, iri=row)
        elif target.fingerprints and commit.study in descriptions:
            target = self._followed(target, descriptions[commit.study])
        return replace(annotation, target=target)
