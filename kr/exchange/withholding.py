"""What a run leaves behind when it goes out of the store: columns that it did not need, and any that identify people."""

import json
from dataclasses import replace
from typing import Any

from kr import digest
from kr.errors import without_folders
from kr.ontology.catalogue import catalogue
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import drop_unused_terms, terms_at_or_above
from kr.query.columns import columns_named, parameter_texts, texts_in
from kr.store.commit import Draft, StoredGraph, parse
from kr.store.erasure.roster import Roster
from kr.store.record import Record
from kr.store.rows import Vocabulary, rows_iri
from kr.syntax.records import read_fields
from kr.terms import IRI, KR
from kr.values.people import identifying_columns


def for_export(record: Record) -> Record:
    """The run with only those participant columns that it read or that its study declares."""
    description = _Description(record.description, record.commit.study)
    description.withhold(description.unread_by(record.graph))
    is_fit = not description.changed and record.commit.status != KR.Failed
    return record if is_fit else _Outgoing(record, description).record()


def has_identifying_columns(description: Graph, study: IRI) -> bool:
    """Only a description of format 1 can have any."""
    return bool(_Description(description, study).identifying)


def for_server(draft: Draft) -> Draft:
    """The draft without identifying columns, or the very same draft if it has none."""
    commit = draft.commit
    description = _Description(Roster.of(draft).graph, commit.study)
    if not description.changed and commit.status != KR.Failed:
        return draft
    # A description alone is treated as a run without steps.
    outgoing = _Outgoing(
        Record.drafted(Draft(replace(commit, run=commit.run or commit.version), draft.content)), description
    )
    outgoing.record()
    return Draft(replace(outgoing.draft.commit, run=commit.run), draft.content | outgoing.draft.content)


def add_participant_columns(description: Graph, other: Graph, study: IRI) -> bool:
    """Give a description the columns that only another has, of a file that both have. False if there are none."""
    added = False
    for file in description.all(study, KR.hasCovariateFile):
        if description.one(file, KR.sha256) != other.one(file, KR.sha256):
            continue
        for column in sorted(set(other.all(file, KR.hasColumn)) - set(description.all(file, KR.hasColumn))):
            added, vocabulary = True, Vocabulary.of(other, study, catalogue())
            terms = {vocabulary.property(column), *_traits(other, study, {column})}
            description.add(file, KR.hasColumn, column)
            description.facts = vocabulary.names.facts | description.facts
            for person in description.all(study, KR.hasParticipant):
                for term in (term for term in terms if term not in description.facts.get(person, {})):
                    description.add(person, term, *other.all(person, term))
            for term in _diagnoses(other, study) if KR.hasDiagnosis in terms else ():
                description.facts.setdefault(term, other.facts[term])
    return added


def _traits(description: Graph, study: IRI, columns: set[str]) -> set[IRI]:
    """The properties, such as kr:hasSex, whose values follow from these columns."""
    nodes = (node for node in description.all(study, KR.hasTraitColumn) if description.one(node, KR.name) in columns)
    traits = (trait for node in nodes for trait in description.all(node, KR.isAbout))
    return {catalogue().graph.one(trait, KR.statedBy) for trait in traits}


def _diagnoses(description: Graph, study: IRI) -> set[IRI]:
    """Those that the description itself labels, and the terms above them, which would give them away."""
    people = description.all(study, KR.hasParticipant)
    return terms_at_or_above(description, (term for one in people for term in description.all(one, KR.hasDiagnosis)))


def _copy(graph: Graph) -> Graph:
    copied = Graph()
    copied.facts = {subject: dict(facts) for subject, facts in graph.facts.items()}
    return copied


class _Description:
    """A copy of a description, from which the identifying columns have gone."""

    def __init__(self, graph: Graph, study: IRI) -> None:
        self.graph, self.study, self.changed = _copy(graph), study, False
        self.property = Vocabulary.of(graph, study, catalogue()).property
        self.people = graph.all(study, KR.hasParticipant)
        self.covariate_files = graph.all(study, KR.hasCovariateFile)
        keys = (graph.one(key, KR.key) for key in graph.subjects(KR.key) if key.startswith(f"{study}/recording/"))
        declared = {*(factor.leaf for factor in graph.all(study, KR.hasFactor)), *keys}
        self.identifying = {
            column
            for file in graph.subjects(KR.hasColumn)
            if graph.one(file, KR.fileRole) != "query"
            for column in identifying_columns(self._cells(file), declared)
        }
        self.withhold(self.identifying)

    def _cells(self, file: IRI) -> dict[str, list[Any]]:
        terms = {column: self.property(column) for column in self.graph.all(file, KR.hasColumn)}
        return {column: [self.graph.one(person, term) for person in self.people] for column, term in terms.items()}

    def _columns(self) -> set[str]:
        return {column for file in self.covariate_files for column in self.graph.all(file, KR.hasColumn)}

    def unread_by(self, run: Graph) -> set[str]:
        """The columns of covariates that no key of the study and no parameter of a step names."""
        declared = read_fields(self.graph, self.study, catalogue().shape(KR.Study), ("study",))
        # To say what a column's codes mean is not to ask that it be shared.
        declared["variables"] = {
            name: stated
            for name, stated in declared.get("variables", {}).items()
            if not {"about", "codes"} & set(stated)
        }
        columns = self._columns() - set(catalogue().columns_with(KR.Source))
        return columns - columns_named(columns, (*parameter_texts(run), *texts_in(list(declared.values()))))

    def withhold(self, columns: set[str]) -> None:
        graph = self.graph
        terms = {self.property(column) for column in columns}
        terms -= {self.property(column) for column in self._columns() - columns}
        terms |= _traits(graph, self.study, columns)
        diagnoses = _diagnoses(graph, self.study) if KR.hasDiagnosis in terms else set()
        for person in self.people:
            for term in terms & set(graph.facts.get(person, ())):
                del graph.facts[person][term]
        drop_unused_terms(graph, diagnoses)
        for term in terms & set(graph.facts):
            del graph.facts[term]
        for file in self.covariate_files:
            graph.facts[file][KR.hasColumn] = [name for name in graph.all(file, KR.hasColumn) if name not in columns]
        self.changed |= bool(columns)


class _Outgoing:
    """A record with that description, and without what its results copied from the identifying columns."""

    def __init__(self, original: Record, description: _Description) -> None:
        self.original, self.description = original, description
        self.graph = _copy(original.graph)
        self.draft = Draft(replace(original.commit, graphs=[], files=[]))
        self.dropped_terms: dict[IRI, list[str]] = {}  # by graph of rows
        self.new_files: dict[str, str] = {}

    def _strip_output(self, output: IRI) -> None:
        from kr.values.packing import pack, unpack

        graph, identifying = self.graph, self.description.identifying
        if stated := graph.one(output, KR.layout):
            layout = json.loads(stated)
            rows = rows_iri(graph.need(output, KR.stage), graph.need(output, KR.name))
            self.dropped_terms[rows] = [term for column, term, _ in layout if column in identifying]
            kept = [column for column in layout if column[0] not in identifying]
            graph.facts[output][KR.layout] = [digest.canonical(kept).decode()]
        elif name := graph.one(output, KR.digest):
            table = unpack(self.original.file(name))
            packed = pack({column: cells for column, cells in table.items() if column not in identifying})
            self.new_files[name] = self.draft.add_file(packed)
            graph.facts[output][KR.digest] = [self.new_files[name]]

    def _add(self, stored: StoredGraph) -> None:
        place = stored.iri, stored.role, stored.scope
        if stored.role == "description":
            self.draft.add_graph(*place, self.description.graph)
        elif stored.role == "run":
            part = parse(self.original.quads(stored))
            part.facts = {subject: self.graph.facts[subject] for subject in part.facts}
            self.draft.add_graph(*place, part)
        elif terms := self.dropped_terms.get(stored.iri):
            table = stored.table(self.original.packed(stored))
            self.draft.add_rows(stored.scope, replace(table, columns=table.columns_of({*table.predicates} - {*terms})))
        else:
            self.draft.commit.graphs.append(stored)

    def record(self) -> Record:
        original, draft, graph = self.original, self.draft, self.graph
        if failure := graph.one(original.run, KR.failure):
            graph.facts[original.run][KR.failure] = [without_folders(failure)]
        for output in graph.instances(KR.Output) if self.description.identifying else ():
            self._strip_output(output)
        for stored in original.commit.graphs:
            self._add(stored)
        draft.commit.files += [name for name in original.commit.files if name not in self.new_files]

        def packed(stored: StoredGraph) -> bytes:
            return draft.content.get(stored.digest) or original.packed(stored)

        outgoing = Record(draft.commit, packed, lambda name: draft.content.get(name) or original.file(name))
        outgoing.graph, outgoing.description = graph, self.description.graph  # saves parsing them back
        return outgoing
