"""A commit's content without one participant, and with the results that pooled their data marked as outdated."""

import gzip
import json
from dataclasses import replace
from typing import Any

import numpy as np

from kr import digest
from kr.ontology.files import ontology
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.store.commit import Draft, StoredGraph, parse
from kr.store.comparisons import read_comparison
from kr.store.erasure.person import Person
from kr.store.erasure.tombstone import text_of
from kr.store.rows import rows_iri
from kr.terms import IRI, KR, PROV, RDF
from kr.values.packing import length, pack, unpack


def erased(draft: Draft, names: set[str]) -> Draft:
    """A copy of the draft without the participant who has these names in it."""
    return _Erasure(draft, names).result()


class _Erasure:
    def __init__(self, draft: Draft, names: set[str]) -> None:
        self.old, commit = draft, draft.commit
        self.new = Draft(replace(commit, graphs=[], files=[], rewrote=dict(commit.rewrote)))
        self.description = parse(text_of(draft, "description"))
        self.person = Person(commit.study, names, self.description.facts)
        others = [stored for stored in commit.graphs if stored.role not in ("description", "rows")]
        self.parts = {stored: self._load(stored) for stored in others}
        self.graph = Graph()
        for part in self.parts.values():
            for subject, predicate, value in part:
                self.graph.add(subject, predicate, value)
        self.outputs = {
            rows_iri(self.graph.need(node, KR.stage), self.graph.need(node, KR.name)): node
            for node in self.graph.instances(KR.Output)
        }
        self.reached, self.pooled = self._stages()
        self.moved: dict[IRI, IRI | None] = {}
        self.linked_by_kept: set[IRI] = set()
        self.linked_by_deleted: set[IRI] = set()
        self.comparisons = set(self.graph.instances(KR.TestedComparison))
        self.their_comparisons = {
            node for node in self.comparisons if self.person.in_comparison(read_comparison(self.graph, node))
        }

    def _load(self, stored: StoredGraph) -> Graph:
        return parse(gzip.decompress(self.old.content[stored.digest]))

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
            reads_table = any(self.description.one(file, KR.fileRole) == "table" for file in files)
            if reads_table or sources & reached or any(map(self.person.owns, used)):
                reached.add(stage)
                kinds = ancestors(ontology(), graph.one(graph.need(node, KR.executes), RDF.type))
                if sources & pooled or not (reads_table or KR.Aggregation in kinds):
                    pooled.add(stage)
        return reached, pooled

    def _set(self, subject: IRI, predicate: IRI, value: object) -> None:
        self.graph.facts[subject][predicate] = [value]

    def _is_theirs(self, facts: dict[IRI, list[Any]]) -> bool:
        """Whether a result row names the person: in a cell, or as a level that it compares."""
        cells = (cell for term, values in facts.items() if term not in (KR.step, KR.output) for cell in values)
        return (
            any(map(self.person.in_cell, cells))
            or not self.their_comparisons.isdisjoint(facts.get(KR.testsComparison, ()))
            or any(map(self.person.in_text, facts.get(KR.comparedLevels, ())))  # all that a row of format 1 has
        )

    def _rows(self, stored: StoredGraph) -> None:
        """Rows are numbered without gaps, so those that stay move up."""
        output, kept = self.outputs[stored.iri], Graph()
        stage, rows = self.graph.need(output, KR.stage), self._load(stored).facts
        for row in sorted(rows, key=lambda row: int(row.leaf)):
            facts = rows[row]
            links = {cell for values in facts.values() for cell in values if isinstance(cell, IRI)}
            of_group = stage in self.reached and KR.participant not in facts
            if self._is_theirs(facts) or (of_group and facts.get(KR.n) == [1]):
                self.linked_by_deleted |= links
                self.moved[row] = None
                continue
            self.linked_by_kept |= links
            if KR.notEstimable in facts:
                facts[KR.notEstimable] = [self.person.redacted(row, KR.notEstimable, facts[KR.notEstimable][0])]
            if of_group or stage in self.pooled:
                facts[KR.outdated] = [True]
            place = stored.iri.child(len(kept.facts))
            self.moved[row], kept.facts[place] = place, facts
        if any(KR.outdated in facts for facts in kept.facts.values()):
            for facts in kept.facts.values():
                facts.setdefault(KR.outdated, [False])
            layout = [column for column in json.loads(self.graph.need(output, KR.layout)) if column[1] != KR.outdated]
            self._set(output, KR.layout, digest.canonical([*layout, ["outdated", KR.outdated, "boolean"]]).decode())
            self._outdate(output)
        self._set(output, KR.rowCount, len(kept.facts))
        self.new.add_graph(stored.iri, stored.role, stored.scope, kept)

    def _outdate(self, node: IRI) -> None:
        assert self.new.commit.run
        self.new.commit.outdated = True
        for subject in (node, self.new.commit.run):
            self._set(subject, KR.outdated, True)

    def _file(self, name: str) -> None:
        table = self.person.remove_from_table(unpack(self.old.content[name]))
        outputs = [node for node in self.outputs.values() if self.graph.one(node, KR.digest) == name]
        for node in outputs:
            stage = self.graph.need(node, KR.stage)
            if stage in self.reached and {"layer_kind", "part"} <= set(table):
                # A kernel or tree model is stored as its training rows, which do not say whose they are.
                fitted = ~np.isin(table["part"], ["points", "labels"])
                table = {column: cells[fitted] for column, cells in table.items()}
            if stage in self.pooled or (stage in self.reached and "participant" not in table):
                table["outdated"] = np.ones(length(table), dtype=bool)
                self._outdate(node)
        now = self.new.add_file(pack(table))
        if now != name:
            self.new.commit.rewrote[name] = now
        for node in outputs:
            self._set(node, KR.digest, now)
            self._set(node, KR.rowCount, length(table))
        for stage in self.graph.subjects(KR.preview, name):
            self._set(stage, KR.preview, now)

    def _provenance(self) -> None:
        graph = self.graph
        for node in graph.instances(KR.Evidence):
            if graph.one(graph.one(node, PROV.wasGeneratedBy), KR.stage) in self.reached:
                self._outdate(node)
        for facts in graph.facts.values():
            for predicate, values in facts.items():
                facts[predicate] = [self.moved.get(v, v) if isinstance(v, IRI) else v for v in values]
        labels = {subject for stored, part in self.parts.items() if stored.role == "names" for subject in part.facts}
        holder = self.old.commit.version.child("rows")  # stands in for the rows that stay, so that their labels do
        graph.add(holder, RDF.value, *self.linked_by_kept)
        unused = self.linked_by_deleted - self.linked_by_kept
        self.person.remove_from_graph(graph, unused & (labels | self.comparisons))
        for stored, part in self.parts.items():
            part.facts = {subject: graph.facts[subject] for subject in part.facts if subject in graph.facts}
            self.new.add_graph(stored.iri, stored.role, stored.scope, part)

    def result(self) -> Draft:
        for stored in self.old.commit.graphs:
            if stored.role == "rows":
                self._rows(stored)
            elif stored.role == "description":
                graph = self._load(stored)
                self.person.remove_from_graph(graph, set())
                self.new.add_graph(stored.iri, stored.role, stored.scope, graph)
                now = self.new.commit.graphs[-1].digest
                if now != stored.digest:
                    self.new.commit.rewrote[stored.digest] = now
        for name in self.old.commit.files:
            self._file(name)
        self._provenance()
        return self.new
