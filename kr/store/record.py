"""One run as it was recorded, whether it lies in a store or came from an export."""

import gzip
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from kr.errors import Refusal, unknown
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import Graph
from kr.store.commit import Commit, Draft, StoredGraph, parse
from kr.store.log import Store
from kr.store.rows import read_rows
from kr.terms import IRI, KR

if TYPE_CHECKING:
    from kr.values.packing import Columns


class Record:
    def __init__(self, commit: Commit, quads: Callable[[StoredGraph], bytes], file: Callable[[str], bytes]) -> None:
        assert commit.run is not None
        self.commit, self.run, self.quads, self.file = commit, commit.run, quads, file
        self.graphs = {graph.iri: graph for graph in commit.graphs}

    @classmethod
    def stored(cls, store: Store, commit: Commit) -> "Record":
        return cls(commit, store.quads, store.file)

    @classmethod
    def drafted(cls, draft: Draft) -> "Record":
        return cls(draft.commit, lambda graph: gzip.decompress(draft.content[graph.digest]), draft.content.__getitem__)

    def _load(self, role: str) -> Graph:
        return parse(b"".join(self.quads(graph) for graph in self.commit.graphs if graph.role == role))

    @cached_property
    def graph(self) -> Graph:
        """The plan and its provenance, in every universe, without the result rows."""
        return self._load("run")

    @cached_property
    def description(self) -> Graph:
        return self._load("description")

    def _by_position(self, nodes: list[IRI]) -> list[IRI]:
        return sorted(nodes, key=lambda node: self.graph.need(node, KR.position))

    @cached_property
    def universes(self) -> list[IRI]:
        return self._by_position(self.graph.instances(KR.Universe))

    def stages(self, universe: IRI | None = None) -> list[IRI]:
        """Of one universe, or of all, each after those that it reads."""
        return self._by_position(self.graph.all(universe, KR.hasStage) if universe else self.graph.instances(KR.Stage))

    def step_name(self, stage: IRI) -> str:
        return self.graph.need(self.graph.need(stage, KR.executes), KR.name)

    @cached_property
    def _of_stage(self) -> dict[tuple[IRI, IRI], list[IRI]]:
        found: dict[tuple[IRI, IRI], list[IRI]] = {}
        for kind in (KR.Execution, KR.Output):
            for node in self.graph.instances(kind):
                found.setdefault((self.graph.need(node, KR.stage), kind), []).append(node)
        return found

    def executions(self, stage: IRI) -> list[IRI]:
        return self._of_stage.get((stage, KR.Execution), [])

    def outputs(self, stage: IRI) -> dict[str, IRI]:
        """The stage's tables by name, the main one first."""
        return {
            self.graph.need(node, KR.name): node
            for node in self._by_position(self._of_stage.get((stage, KR.Output), []))
        }

    def rows_graph(self, output: IRI) -> IRI:
        return rows_iri(self.graph.need(output, KR.stage), self.graph.need(output, KR.name))

    def row_quads(self, output: IRI) -> bytes:
        stored = self.graphs.get(self.rows_graph(output))
        return self.quads(stored) if stored else b""

    def table(self, output: IRI, catalogue: Catalogue) -> "Columns":
        from kr.values.packing import unpack

        if not (layout := self.graph.one(output, KR.layout)):
            return unpack(self.file(self.graph.need(output, KR.digest)))
        rows = self.graph.need(output, KR.rowCount)
        return read_rows(self.rows_graph(output), parse(self.row_quads(output)), layout, rows, catalogue)


def rows_iri(stage: IRI, output: str) -> IRI:
    """The graph of an output's rows, which is also the stem of their IRIs."""
    return IRI("/rows/".join(stage.rsplit("/stage/", 1))).child(output)


def find_run(store: Store, name: str | None = None) -> Record:
    """The run with this IRI, id or part of an id, or the latest of this analysis; by default, the latest of all."""
    runs = [commit for commit in store.commits() if commit.run]
    proper = [commit for commit in runs if commit.status == KR.Complete and not commit.reproduces]
    if name is None:
        if not proper:
            raise Refusal(f"The store {store.root} has no run yet. Make one with `kr run`, or try `kr demo`.")
        return Record.stored(store, proper[-1])
    ids = {commit.run.leaf: commit for commit in runs if commit.run}
    found = (
        [commit for each, commit in ids.items() if name in (each, commit.run)]
        or [commit for commit in proper if commit.analysis == name][-1:]
        or [commit for each, commit in ids.items() if each.startswith(name) or each.endswith(name)]
    )
    if len(found) > 1:
        raise Refusal(f"'{name}' fits {len(found)} runs. `kr runs` lists their ids.")
    if not found:
        raise unknown("run", name, [*ids, *(commit.analysis for commit in proper)])
    return Record.stored(store, found[0])
