"""Which runs are outdated, and why.

That a run's inputs have changed is never stored. It follows from the run and its study's current description, so it
is as true after a merge, an import or the undoing of an edit.
"""

import json
from dataclasses import dataclass, field
from functools import cache

from kr import digest
from kr.errors import listing
from kr.ontology.catalogue import catalogue
from kr.ontology.files import ontology_digest
from kr.ontology.graph import Graph
from kr.query.former import Parts, parts_named_in
from kr.query.inputs import changes, inputs_of
from kr.query.scopes import current_descriptions, current_runs
from kr.query.snapshot import cached
from kr.store.commit import Commit, StoredGraph, ending, parse
from kr.store.log import Store
from kr.terms import DATA, IRI, KR, PROV

_FORGOTTEN = "a participant in it has since been forgotten"
_HAS_QUERIES: dict[str, bool] = {}  # by the digest of a description, so that a query need not read each one again


@dataclass(frozen=True)
class Drift:
    """How a run's study has moved on since.

    `changes` are those to what the run read. `former_parts` are the parts of the study that its record links to and
    that must be shown as they were. `pooled` are the runs and studies whose results it took as data.
    """

    changes: list[str] = field(default_factory=list)
    former_parts: list[str] = field(default_factory=list)
    pooled: list[str] = field(default_factory=list)


def triples_of(store: Store, graph: StoredGraph) -> bytes:
    return store.quads(graph).replace(ending(graph.iri).encode(), b" .\n")


class Currency:
    """How each run of a store stands to the studies as they are now. Each answer is worked out when it is asked for."""

    def __init__(self, store: Store) -> None:
        self.store, self.commits = store, store.commits()
        self.descriptions = current_descriptions(self.commits)
        self._runs = {commit.run: commit for commit in self.commits if commit.run}
        # A merge can bring a run twice, once as an import. One from a server has no digest.
        self._reasons: dict[tuple[IRI | None, str], str | None] = {}
        self._drifts: dict[tuple[IRI | None, str], Drift] = {}
        self._graph, self._parts = cache(self._graph_of), cache(self._parts_of)

    def _graph_of(self, description: StoredGraph) -> Graph:
        return parse(self.store.quads(description))

    def _parts_of(self, description: StoredGraph, study: IRI) -> Parts:
        return Parts(triples_of(self.store, description), study)

    def reason(self, commit: Commit) -> str | None:
        """Why a run is outdated, as a sentence. None if it is not."""
        key = commit.run, commit.digest
        if key not in self._reasons:
            self._reasons[key] = None  # records from elsewhere could claim to pool each other
            clauses = [_FORGOTTEN] if commit.outdated else []
            if commit.status == KR.Complete:
                clauses += self.drift(commit).changes + self._outdated_sources(commit)
            sentence = "; ".join(clauses)
            self._reasons[key] = f"{sentence[0].upper()}{sentence[1:]}." if clauses else None
        return self._reasons[key]

    def has_changed_inputs(self, commit: Commit) -> bool:
        """Whether all of the run is outdated. Forgetting alone outdates only what pooled the person."""
        return commit.status == KR.Complete and bool(self.drift(commit).changes or self._outdated_sources(commit))

    def outdated(self) -> list[Commit]:
        """Of the current runs."""
        return [commit for commit in current_runs(self.commits) if self.reason(commit)]

    def _outdated_sources(self, commit: Commit) -> list[str]:
        pooled = set(self.drift(commit).pooled)
        sources = [self._runs[IRI(run)] for run in pooled if run in self._runs]
        if pooled and not any(iri.startswith(f"{DATA}/run/") for iri in pooled):  # its query named only their studies
            earlier = current_runs([other for other in self.commits if other.time < commit.time])
            sources = [run for run in earlier if run.study in pooled]
        studies = sorted({source.study_name for source in sources if self.reason(source)})
        return [f"it pooled results of {listing(studies, 3)} that are outdated"] if studies else []

    def drift(self, commit: Commit) -> Drift:
        key = commit.run, commit.digest
        if key not in self._drifts:
            self._drifts[key] = self._cached_drift(commit) if commit.descriptions else Drift()
        return self._drifts[key]

    def _cached_drift(self, commit: Commit) -> Drift:
        assert commit.run
        then, now = commit.descriptions[0], self.descriptions.get(commit.study, commit).descriptions[0]
        if then == now and not self._has_queries(then):
            return Drift()
        key = digest.of_data([ontology_digest(), commit.study, commit.graphs, now])
        path = self.store.root / "index" / "outdated" / digest.of_data([commit.run, commit.identity])
        return Drift(**json.loads(cached(path, key, lambda: digest.canonical(self._drift(commit, then, now)))))

    def _has_queries(self, description: StoredGraph) -> bool:
        if description.digest not in _HAS_QUERIES:
            _HAS_QUERIES[description.digest] = f"<{KR.frozenRows}>".encode() in self.store.quads(description)
        return _HAS_QUERIES[description.digest]

    def unlike(self, then: StoredGraph, now: StoredGraph, study: IRI) -> list[str]:
        """The parts of one description that are otherwise in a later one."""

        def compare() -> bytes:
            return digest.canonical(sorted(self._parts(then, study).unlike(self._parts(now, study))))

        path = self.store.root / "index" / "outdated" / then.digest
        return list(json.loads(cached(path, digest.of_data([then, now]), compare)))

    def _drift(self, commit: Commit, then: StoredGraph, now: StoredGraph) -> Drift:
        record = b"".join(self.store.quads(graph) for graph in commit.graphs if graph.role == "run")
        inputs, old = inputs_of(parse(record), catalogue()), self._graph(then)
        results = (result for file in inputs.files for result in old.all(file, PROV.wasDerivedFrom))
        pooled = sorted({"/".join(str(result).split("/")[: DATA.count("/") + 3]) for result in results})
        if then == now:
            return Drift(pooled=pooled)
        changed = changes(inputs, commit.study, old, self._graph(now), catalogue())
        before, after = self._parts(then, commit.study), self._parts(now, commit.study)
        # A run that is still right is about the study as it is now, with every correction that it did not read.
        is_right = commit.status == KR.Complete and not changed
        former = before.lines.keys() - after.lines if is_right else set(self.unlike(then, now, commit.study))
        linked = parts_named_in(record, commit.study)
        for graph in commit.graphs:
            if graph.role in ("names", "rows") and former - linked:
                text = " ".join(self.store.table(graph).terms()).encode() if graph.rows else self.store.quads(graph)
                linked |= parts_named_in(text, commit.study)
        return Drift(changed, sorted(before.reached_from(linked, former)), pooled)


def why_outdated(store: Store, commit: Commit) -> str | None:
    return Currency(store).reason(commit)
