"""A commit's content without one participant, and with the results that pooled their data marked as outdated."""

import csv
import io
import json
from dataclasses import dataclass, replace

import numpy as np

from kr import digest
from kr.ontology.files import ontology
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.store.commit import Draft, StoredGraph, ending, parse
from kr.store.comparisons import read_comparison
from kr.store.erasure.person import Person
from kr.store.erasure.result_rows import RowErasure
from kr.store.erasure.roster import Roster
from kr.store.erasure.tombstone import frozen_rows
from kr.store.row_table import RowTable
from kr.store.rows import rows_iri
from kr.terms import IRI, KR, PROV, RDF
from kr.values.packing import length, pack, unpack

_SHARED_BYTES = 2**26  # of erased files that are kept for later runs


@dataclass(frozen=True)
class Traces:
    """Where one commit has a person: under which `names`, and in which of its `tables`, by their files' IRIs.

    `source` is what its frozen answers call the person's study.
    """

    names: frozenset[str]
    tables: frozenset[IRI]
    source: str


def erased(draft: Draft, traces: Traces) -> Draft:
    """A copy of the draft without the person."""
    return _Erasure(draft, traces).result()


def _links(table: RowTable) -> set[IRI]:
    return {IRI(term[1:-1]) for term in table.terms() if term.startswith("<")}


class _Erasure:
    def __init__(self, draft: Draft, traces: Traces) -> None:
        self.old, self.traces, commit = draft, traces, draft.commit
        self.new = Draft(replace(commit, graphs=[], files=[], rewrote=dict(commit.rewrote)))
        self.roster = Roster.of(draft)
        self.person = Person(self.roster, set(traces.names))
        others = [stored for stored in commit.graphs if stored.role not in ("description", "rows")]
        self.parts = {stored: self._load(stored) for stored in others}
        self.graph = Graph()
        for part in self.parts.values():
            for subject, facts in part.facts.items():
                self.graph.facts[subject] = self.graph.facts.get(subject, {}) | facts
        self.outputs = {
            rows_iri(self.graph.need(node, KR.stage), self.graph.need(node, KR.name)): node
            for node in self.graph.instances(KR.Output)
        }
        self.reached, self.pooled = self._stages()
        self.deleted_rows: dict[IRI, np.ndarray] = {}  # their numbers, by table
        self.kept_links: set[IRI] = set()  # what the rows that stay link to
        self.lost_links: set[IRI] = set()
        self.comparisons = set(self.graph.instances(KR.TestedComparison))
        self.their_comparisons = {
            node for node in self.comparisons if self.person.in_comparison(read_comparison(self.graph, node))
        }

    def _load(self, stored: StoredGraph) -> Graph:
        return parse(stored.read(self.old.content[stored.digest]))

    def _stages(self) -> tuple[set[IRI], set[IRI]]:
        """The table stages that their data may have reached, and those in which it bears on other people's rows."""
        graph = self.graph
        tables = [node for node in graph.instances(KR.Execution) if not graph.one(node, KR.recording)]
        reached: set[IRI] = set()
        pooled: set[IRI] = set()
        for node in sorted(tables, key=lambda node: graph.need(graph.need(node, KR.stage), KR.position)):
            stage, used = graph.need(node, KR.stage), graph.all(node, PROV.used)
            sources = {graph.one(graph.one(entity, PROV.wasGeneratedBy), KR.stage) for entity in used}
            files = (graph.one(entity, PROV.wasRevisionOf, entity) for entity in used)
            reads_table = not self.traces.tables.isdisjoint(files)
            if reads_table or sources & reached or any(map(self.person.owns, used)):
                reached.add(stage)
                kinds = ancestors(ontology(), graph.one(graph.need(node, KR.executes), RDF.type))
                if sources & pooled or not (reads_table or KR.Aggregation in kinds):
                    pooled.add(stage)
        return reached, pooled

    def _set(self, subject: IRI, predicate: IRI, value: object) -> None:
        self.graph.facts[subject][predicate] = [value]

    def _rows(self, stored: StoredGraph) -> None:
        output, packed = self.outputs[stored.iri], self.old.content[stored.digest]
        stage, table = self.graph.need(output, KR.stage), stored.table(packed)
        rows = RowErasure(table, self.person, self.their_comparisons, stage in self.reached, stage in self.pooled)
        self.deleted_rows[stored.iri] = rows.deleted
        kept_links = _links(rows.left)
        self.kept_links |= kept_links
        if rows.left is table:
            self.new.commit.graphs.append(stored)
            self.new.content[stored.digest] = packed
            return
        self.lost_links |= _links(table) - kept_links
        if rows.outdates:
            layout = [column for column in json.loads(self.graph.need(output, KR.layout)) if column[1] != KR.outdated]
            self._set(output, KR.layout, digest.canonical([*layout, ["outdated", KR.outdated, "boolean"]]).decode())
            self._outdate(output)
        self._set(output, KR.rowCount, rows.left.row_count)
        if stored.rows is None:  # the store may be of format 1 still, if only a merge brought the tombstone
            self.new.add_quads(stored.iri, stored.role, stored.scope, rows.left.triples(end=ending(stored.iri)))
        else:
            self.new.add_rows(stored.scope, rows.left)

    def _outdate(self, node: IRI) -> None:
        assert self.new.commit.run
        self.new.commit.outdated = True
        for subject in (node, self.new.commit.run):
            self._set(subject, KR.outdated, True)

    def _erased_file(self, name: str, stages: set[IRI]) -> tuple[bytes, int, bool]:
        """A stored table without the person, its number of rows, and whether it is outdated."""
        table = self.person.remove_from_table(unpack(self.old.content[name]))
        if stages & self.reached and {"layer_kind", "part"} <= set(table):
            # A kernel or tree model is stored as its training rows, which do not say whose they are.
            fitted = ~np.isin(table["part"], ["points", "labels"])
            table = {column: cells[fitted] for column, cells in table.items()}
        is_outdated = bool(
            stages & self.pooled or (stages & self.reached and table.keys().isdisjoint(self.person.columns))
        )
        if is_outdated:
            table["outdated"] = np.ones(length(table), dtype=bool)
        return pack(table), length(table), is_outdated

    def _file(self, name: str) -> None:
        outputs = [node for node in self.outputs.values() if self.graph.one(node, KR.digest) == name]
        stages = {self.graph.need(node, KR.stage) for node in outputs}
        key = (
            digest.of_bytes(self.old.content[name]),
            self.traces,
            bool(stages & self.reached),
            bool(stages & self.pooled),
        )
        erased_files = self.roster.files_without
        if sum(len(packed) for packed, _, _ in list(erased_files.values())) > _SHARED_BYTES:  # threads may share it
            erased_files.clear()
        erased_files[key] = erased_file = erased_files.get(key) or self._erased_file(name, stages)
        packed, row_count, is_outdated = erased_file
        now = self.new.add_file(packed)
        if now != name:
            self.new.commit.rewrote[name] = now
        for node in outputs:
            self._set(node, KR.digest, now)
            self._set(node, KR.rowCount, row_count)
            if is_outdated:
                self._outdate(node)
        for stage in self.graph.subjects(KR.preview, name):
            self._set(stage, KR.preview, now)

    def _provenance(self) -> None:
        graph = self.graph
        for node in graph.instances(KR.Evidence):
            if graph.one(graph.one(node, PROV.wasGeneratedBy), KR.stage) in self.reached:
                self._outdate(node)
        for facts in graph.facts.values():
            if KR.result in facts:
                facts[KR.result] = [self._moved(row) for row in facts[KR.result]]
        self._drop_digest_of_exclusions()
        labels = {subject for stored, part in self.parts.items() if stored.role == "names" for subject in part.facts}
        unlinked = (self.lost_links - self.kept_links) & (labels | self.comparisons)
        unused = self.their_comparisons | {node for node in unlinked if not self.person.owns(node)}
        holder = self.old.commit.version.child("rows")  # stands in for the rows that stay, so that their labels do
        graph.add(holder, RDF.value, *(labels - unused))
        self.person.remove_from_graph(graph, unused)
        for stored, part in self.parts.items():
            part.facts = {subject: graph.facts[subject] for subject in part.facts if subject in graph.facts}
            self.new.add_graph(stored.iri, stored.role, stored.scope, part)

    def _moved(self, row: IRI) -> IRI | None:
        """A row's new IRI. Rows are numbered without gaps, so those that stay move up."""
        table = IRI(row.rpartition("/")[0])
        if table not in self.deleted_rows:
            return row
        number, deleted = int(row.leaf), self.deleted_rows[table]
        return None if number in deleted else table.child(number - int((deleted < number).sum()))

    def _drop_digest_of_exclusions(self) -> None:
        """It could confirm a guess at a rule about the person, and would show the rule's removal as an edit."""
        run = self.old.commit.run
        if run and (stated := self.graph.one(run, KR.settingDigests)):
            kept = {key: short for key, short in json.loads(stated).items() if key != "exclude"}
            self._set(run, KR.settingDigests, digest.canonical(kept).decode())

    def _erased_description(self, stored: StoredGraph) -> Draft:
        graph, part = self._load(stored), Draft(replace(self.old.commit, graphs=[]))
        for file in self.traces.tables.intersection(graph.subjects(KR.frozenRows)):
            rows = frozen_rows(graph, file)
            kept = [row for row in rows if self.traces.source not in row or self.traces.names.isdisjoint(row)]
            if kept != rows:
                text = io.StringIO()
                csv.writer(text, lineterminator="\n").writerows(kept)
                graph.facts[file][KR.frozenRows] = [text.getvalue()]
        self.person.remove_from_graph(graph, set())
        part.add_graph(stored.iri, stored.role, stored.scope, graph)
        return part

    def _description(self, stored: StoredGraph) -> None:
        key = stored, self.traces
        if key not in self.roster.without:
            self.roster.without[key] = self._erased_description(stored)
        part = self.roster.without[key]
        self.new.commit.graphs += part.commit.graphs
        self.new.content |= part.content
        if (now := part.commit.graphs[0].digest) != stored.digest:
            self.new.commit.rewrote[stored.digest] = now

    def result(self) -> Draft:
        for stored in self.old.commit.graphs:
            if stored.role == "rows":
                self._rows(stored)
            elif stored.role == "description":
                self._description(stored)
        for name in self.old.commit.files:
            self._file(name)
        self._provenance()
        return self.new
