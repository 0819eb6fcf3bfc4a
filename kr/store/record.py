"""One run as it was recorded, whether it lies in a store or came from an export."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from kr.errors import Refusal, listing, unknown
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import Graph
from kr.store.commit import Commit, Draft, StoredGraph, parse
from kr.store.comparisons import read_comparison
from kr.store.log import Store
from kr.store.row_table import RowTable
from kr.store.rows import rows_iri
from kr.terms import DATA, IRI, KR, PROV, RDF, RDFS, SKOS
from kr.values.comparison import Comparison

if TYPE_CHECKING:
    from kr.values.packing import Columns


class Setting(NamedTuple):
    """A recorded parameter: its value as YAML would show it (None if it had none), and whether the user chose it."""

    value: str | None
    unit: str | None
    chosen: bool


class RawFile(NamedTuple):
    path: str
    sha256: str
    size: int


class Record:
    """A run's commit, with its graphs parsed when first needed. `packed` and `file` fetch the content."""

    def __init__(self, commit: Commit, packed: Callable[[StoredGraph], bytes], file: Callable[[str], bytes]) -> None:
        assert commit.run is not None
        self.commit, self.run, self.packed, self._file = commit, commit.run, packed, file
        self._last_rows: RowTable | None = None
        self.graphs = {graph.iri: graph for graph in commit.graphs}
        self.annotation_quads = b""  # no part of the run; an export has them beside it

    def file(self, name: str) -> bytes:
        """A stored file. The name comes from RDF, so only one that the commit lists is ever made into a path."""
        if name not in self.commit.files:
            raise Refusal(f"The record is damaged: it lacks the stored file {name}.")
        return self._file(name)

    @classmethod
    def stored(cls, store: Store, commit: Commit) -> "Record":
        return cls(commit, store.packed, store.file)

    @classmethod
    def drafted(cls, draft: Draft) -> "Record":
        return cls(draft.commit, lambda graph: draft.content[graph.digest], draft.content.__getitem__)

    def quads(self, graph: StoredGraph) -> bytes:
        return graph.read(self.packed(graph))

    def blocks(self, graph: StoredGraph) -> Iterator[bytes]:
        return graph.blocks(self.packed(graph))

    def _load(self, role: str) -> Graph:
        return parse(b"".join(self.quads(graph) for graph in self.commit.graphs if graph.role == role))

    @cached_property
    def graph(self) -> Graph:
        """The plan and its provenance, in every universe, without the result rows."""
        return self._load("run")

    @cached_property
    def description(self) -> Graph:
        """The study, in the version on which the run was made."""
        return self._load("description")

    def _by_position(self, nodes: list[IRI]) -> list[IRI]:
        return sorted(nodes, key=lambda node: self.graph.need(node, KR.position))

    @cached_property
    def universes(self) -> list[IRI]:
        return self._by_position(self.graph.instances(KR.Universe))

    def stages(self, universe: IRI | None = None) -> list[IRI]:
        """The stages of one universe, or of all, each after those that it reads."""
        return self._by_position(self.graph.all(universe, KR.hasStage) if universe else self.graph.instances(KR.Stage))

    def step_name(self, stage: IRI) -> str:
        return self.graph.need(self.graph.need(stage, KR.executes), KR.name)

    @cached_property
    def _first_universe(self) -> dict[IRI, IRI]:
        return {
            stage: universe for universe in reversed(self.universes) for stage in self.graph.all(universe, KR.hasStage)
        }

    def universe_name(self, stage: IRI) -> str | None:
        """The choices of the first universe that has this stage, unless that is the primary one."""
        universe = self._first_universe.get(stage)
        return None if universe is None or universe == self.universes[0] else self.graph.one(universe, RDFS.label)

    def mapping(self, node: IRI, predicate: IRI) -> dict[str, Any]:
        """A value that is stated as a JSON object, such as the digests of a step's settings."""
        with damaged(f"<{predicate}> of <{node}>"):
            return dict(json.loads(self.graph.one(node, predicate, "{}")))

    def parameters(self, step: IRI, catalogue: Catalogue) -> dict[str, "Setting"]:
        """A step's parameters by name, as they were recorded, and the former values of those that it has gained since.

        The step need not be installed, and today's defaults play no part.
        """
        graph = self.graph
        settings = {
            graph.need(node, KR.name): Setting(
                _as_yaml(graph, graph.one(step, graph.need(node, KR.property)), catalogue, {step}),
                graph.one(node, KR.unit),
                graph.one(node, KR.origin) == KR.Chosen,
            )
            for node in graph.all(step, KR.hasParameter)
        }
        if kind := catalogue.types.get(self.step_class(step, catalogue)):
            for key in kind.former_values(settings):
                field = kind.fields[key]
                value = _as_yaml(catalogue.graph, catalogue.graph.one(field.node, KR.formerValue), catalogue, set())
                settings[key] = Setting(value, field.unit, False)
        return settings

    def step_class(self, step: IRI, catalogue: Catalogue) -> IRI:
        """The step's own class, and not one of the families that a plug-in's step also states."""
        kinds = self.graph.all(step, RDF.type) or [KR.Step]
        return next((kind for kind in kinds if kind in catalogue.types or kind not in catalogue.graph.facts), kinds[0])

    def method(self, step: IRI, catalogue: Catalogue) -> str:
        """What `use:` calls the step."""
        kind = self.step_class(step, catalogue)
        return catalogue.graph.one(kind, SKOS.notation) or _snake_case(kind)

    @cached_property
    def raw_files(self) -> dict[IRI, "RawFile"]:
        """The study's raw files. In a reproduction, a changed file stands for the one that it revises."""
        revised = {self.graph.one(node, PROV.wasRevisionOf) for node in self.graph.instances(KR.File)}
        return {
            node: RawFile(*(graph.need(node, term) for term in (KR.path, KR.sha256, KR.size)))
            for graph in (self.description, self.graph)
            for node in graph.instances(KR.File)
            if node not in revised
        }

    @cached_property
    def environment(self) -> IRI:
        agents = [agent for agent in self.graph.all(self.run, PROV.wasAssociatedWith) if agent != self.agent]
        return agents[0] if len(agents) == 1 else self.graph.need(self.run, PROV.wasAssociatedWith)

    @property
    def agent(self) -> IRI | None:
        """The person who started the run, if they gave their name."""
        node = self.run.child("agent")
        return node if node in self.graph.facts else None

    @cached_property
    def packages(self) -> dict[str, str]:
        """The version of each library that computed the run."""
        nodes = self.graph.all(self.environment, KR.hasPackage)
        return {node.leaf: self.graph.need(node, KR.version) for node in nodes}

    @cached_property
    def _of_stage(self) -> dict[tuple[IRI, IRI], list[IRI]]:
        nodes: dict[tuple[IRI, IRI], list[IRI]] = {}
        for kind in (KR.Execution, KR.Output):
            for node in self.graph.instances(kind):
                nodes.setdefault((self.graph.need(node, KR.stage), kind), []).append(node)
        return nodes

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

    def rows(self, output: IRI) -> RowTable:
        """An output's results. The last are kept, as their cells and what they compare are often read in turn."""
        iri, table = self.rows_graph(output), self._last_rows
        if not table or table.iri != iri:
            stored = self.graphs.get(iri)
            table = self._last_rows = stored.table(self.packed(stored)) if stored else RowTable(iri, 0, [])
        return table

    def table(self, output: IRI, catalogue: Catalogue) -> "Columns":
        """An output's columns, from its result rows or from its stored file."""
        from kr.store.result_tables import as_columns
        from kr.values.packing import unpack

        layout = self.graph.one(output, KR.layout)
        if not layout:
            with damaged(f"the table <{output}>"):
                return unpack(self.file(self.graph.need(output, KR.digest)))
        rows = self.graph.need(output, KR.rowCount)
        with damaged(f"the table <{output}>"):
            return as_columns(self.rows(output), layout, rows, catalogue)

    def comparisons(self, output: IRI) -> dict[int, Comparison]:
        """What each row of an output tests, for the rows that were recorded with that."""
        by_row: dict[int, Comparison] = {}
        with damaged(f"what <{output}> compares"):
            for column in self.rows(output).columns_of([KR.testsComparison]):
                nodes, places = column.distinct()
                distinct = [None if node is None else read_comparison(self.graph, node) for node in nodes]
                by_row |= {row: tested for row, place in enumerate(places.tolist()) if (tested := distinct[place])}
        return by_row


@contextmanager
def damaged(what: str) -> Iterator[None]:
    """Turn an error in decoding `what`, which may have been edited by hand, into a refusal."""
    try:
        yield
    except (ValueError, SyntaxError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise Refusal(f"The record is damaged: {what} cannot be read.") from None


def _snake_case(term: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", re.split("[#/]", term)[-1]).lower()


def _as_yaml(graph: Graph, value: Any, catalogue: Catalogue, seen: set[IRI]) -> str | None:
    """A value as YAML would write it on one line."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, IRI):
        return repr(value).removesuffix(".0") if isinstance(value, float) else None if value is None else str(value)
    if value == RDF.nil:
        return "[]"
    if value in seen or value not in graph.facts:
        return catalogue.graph.one(value, SKOS.notation, "{}" if value.startswith(DATA) else value)
    seen.add(value)
    if graph.is_list(value):
        return f"[{', '.join(str(_as_yaml(graph, member, catalogue, seen)) for member in graph.members(value))}]"
    entries = sorted(graph.all(value, KR.entry), key=lambda entry: graph.one(entry, KR.position, 0))
    pairs = [(graph.one(entry, KR.key), graph.one(entry, RDF.value)) for entry in entries] or sorted(
        (_snake_case(term), values[0]) for term, values in graph.facts[value].items() if term != RDF.type
    )
    return "{" + ", ".join(f"{key}: {_as_yaml(graph, member, catalogue, seen)}" for key, member in pairs) + "}"


def _latest_of(analysis: str, runs: list[Commit]) -> list[Commit]:
    """Its latest run, if it has one. Between namesakes, the user must choose."""
    theirs = [commit for commit in runs if commit.analysis == analysis]
    name = theirs[-1].as_stored.study_name if theirs else None
    latest = {commit.study_name: commit.run for commit in theirs if commit.as_stored.study_name == name}
    if len(latest) > 1:
        choices = listing(f"{run.leaf} (on {study})" for study, run in latest.items() if run)
        raise Refusal(
            f"{len(latest)} studies are called {name}, and each has a run of {analysis}. Say which: {choices}."
        )
    return theirs[-1:]


def find_run(store: Store, name: str | None = None) -> Record:
    """The run with this IRI, id or part of an id, or the latest of this analysis; by default, the latest of all."""
    runs = [commit for commit in store.commits() if commit.run]
    proper = [commit for commit in runs if commit.status == KR.Complete and not commit.reproduces]
    if name is None:
        if not proper:
            raise Refusal(f"The store {store.root} has no run yet. Make one with `kr run`, or try `kr demo`.")
        return Record.stored(store, proper[-1])
    ids = {commit.run.leaf: commit for commit in runs if commit.run}
    matches = (
        [commit for run_id, commit in ids.items() if name in (run_id, commit.run)]
        or _latest_of(name, proper)
        or [commit for run_id, commit in ids.items() if run_id.startswith(name) or run_id.endswith(name)]
    )
    if len(matches) > 1:
        raise Refusal(f"'{name}' fits {len(matches)} runs. `kr runs` lists their ids.")
    if not matches:
        raise unknown("run", name, [*ids, *(commit.analysis for commit in proper)])
    return Record.stored(store, matches[0])
