"""What a run read of its study, and how that differs in another version of the study.

Only what the user gave is compared: the study file's keys, recordings, tables and covariates. Facts that kr derives
from these, and annotations, are nobody's input.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kr.errors import listing
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.ontology.shapes import Shape
from kr.ontology.study_keys import keys_behind, study_keys, with_placing_keys
from kr.query.columns import columns_named, parameter_texts, texts_in
from kr.store.rows import Vocabulary
from kr.syntax.file_roles import role_and_probe
from kr.syntax.marks import marks_of
from kr.syntax.records import read_entries, read_fields, thing
from kr.terms import IRI, KR, PROV, RDF


@dataclass(frozen=True)
class Inputs:
    """`keys` are those of the study file that it read whole, and `hypotheses` those that it tested.

    `texts` are its parameters' words, among which are the names of the columns that it read. It is None if a plug-in
    may have read any column.
    """

    keys: frozenset[str]
    hypotheses: frozenset[IRI]
    files: frozenset[IRI]
    has_recordings: bool
    texts: frozenset[str] | None


def inputs_of(run: Graph, catalogue: Catalogue) -> Inputs:
    """From a run's plan and provenance. `catalogue` has kr's own steps; a plug-in counts as having read every fact."""
    executions = run.instances(KR.Execution)
    steps = {run.one(execution, KR.executes) for execution in executions}
    classes = {kind for step in steps for kind in run.all(step, RDF.type)}
    lineage = [family for kind in classes for family in ancestors(catalogue.graph, kind)]
    keys = study_keys(lineage, catalogue) - {"queries"}  # a query's answer is compared as the table that it gave
    has_plugin = any(kind not in catalogue.graph.facts for kind in classes)
    if has_plugin:
        keys |= keys_behind(catalogue.graph.instances(KR.StudyFact), catalogue)
    return Inputs(
        keys=frozenset(keys),
        hypotheses=frozenset(run.one(evidence, KR.hypothesis) for evidence in run.instances(KR.Evidence)),
        files=frozenset(used for execution in executions for used in run.all(execution, PROV.used)),
        has_recordings=any(run.one(execution, KR.recording) for execution in executions),
        texts=None if has_plugin else frozenset(parameter_texts(run)),
    )


def _without_remarks(stated: Any, shape: Shape) -> Any:
    """A value of the study file, less the keys that only comment on it, such as a hypothesis's `conclusion`."""
    if isinstance(stated, list) and shape.member:
        return [_without_remarks(member, shape.member) for member in stated]
    fields = (shape.record or shape).fields
    if isinstance(stated, dict) and fields:
        remarks = shape.graph.all(KR.Study, KR.remarksBy)
        return {key: value for key, value in stated.items() if fields[key].path not in remarks}
    return stated


class _Version:
    """What a run with these inputs would read in one version of a study."""

    def __init__(self, graph: Graph, study: IRI, inputs: Inputs, catalogue: Catalogue) -> None:
        self.graph, self.study, self.inputs, self.catalogue = graph, study, inputs, catalogue
        self.shape = catalogue.shape(KR.Study)
        self.declared = read_fields(graph, study, self.shape, ("study",))

    def definitions(self, key: str) -> dict[str, Any]:
        """The named members of a key such as `regions`, each with the table that it takes its members from."""
        field, members = self.shape.fields[key], {}
        assert field.record
        for name, stated in self.declared.get(key, {}).items():
            node = thing(self.study, field.record.node, name)
            if key in self.inputs.keys or node in self.inputs.hypotheses:
                members[name] = _without_remarks(stated, field), self._content(node)
        return members

    def setting(self, key: str) -> Any:
        stated = _without_remarks(self.declared.get(key), self.shape.fields[key]) or None
        return stated, self._content(self.study.child(key))  # with the files that it names, such as an atlas

    def _content(self, holder: IRI) -> list[tuple[str, str, str]]:
        """Without a recording's nirs.json, which can raise a doubt but changes no number."""
        files = self.graph.all(holder, KR.hasFile)
        content = sorted((*role_and_probe(self.graph, file), self.graph.one(file, KR.sha256)) for file in files)
        return [(role, probe, sha256) for role, probe, sha256 in content if not role.startswith("settings")]

    def recordings(self) -> dict[str, Any]:
        nodes = self.graph.all(self.study, KR.hasRecording) if self.inputs.has_recordings else []
        return {node.leaf: (read_entries(self.graph, node, KR.hasKey), self._content(node)) for node in nodes}

    def marks(self) -> dict[str, list[str]]:
        """By recording. Their order and their reasons change no number, nor does the name of their table."""
        nodes = self.graph.all(self.study, KR.hasRecording)
        return {node.leaf: sorted(repr(mark.effect) for mark in marks_of(self.graph, node)) for node in nodes}

    def tables(self) -> dict[str, Any]:
        def keyed(table: IRI) -> list[tuple[str, list[Any]]]:
            files = self.graph.all(table, KR.hasFile)
            keys = (list(read_entries(self.graph, file, KR.hasKey).items()) for file in files)
            return sorted(zip((self.graph.one(file, KR.sha256) for file in files), keys, strict=True))

        return {node.leaf: keyed(node) for node in self.graph.all(self.study, KR.hasTable)}

    def tables_read(self) -> list[str]:
        nodes = self.graph.all(self.study, KR.hasTable)
        return [node.leaf for node in nodes if not self.inputs.files.isdisjoint(self.graph.all(node, KR.hasFile))]

    def columns_read(self) -> set[str]:
        """Of its covariates: the factors, and those that a step, a condition, an exclusion or a hypothesis names."""
        files = self.graph.all(self.study, KR.hasCovariateFile)
        columns = {column for file in files for column in self.graph.all(file, KR.hasColumn)}
        columns -= {*self.catalogue.columns_with(KR.Source), *self.catalogue.columns_with(KR.Measured)}
        if self.inputs.texts is None:
            return columns
        stated = [self.declared.get(key) for key in self.inputs.keys]
        return columns_named(columns, (*self.inputs.texts, *texts_in(stated)))

    def cells(self, column: str) -> dict[IRI, list[Any]]:
        term = Vocabulary.of(self.graph, self.study, self.catalogue).property(column)
        return {person: self.graph.all(person, term) for person in self.graph.all(self.study, KR.hasParticipant)}

    def covariate_files(self, column: str | None = None) -> set[tuple[str, str]]:
        """The hashes of those that have this column, or of all, each with how its columns are read."""
        files = self.graph.all(self.study, KR.hasCovariateFile)
        having = (file for file in files if column is None or column in self.graph.all(file, KR.hasColumn))
        return {(self.graph.one(file, KR.sha256), self._readings(file)) for file in having}

    def _readings(self, file: IRI) -> str:
        terms = (KR.writtenHeading, KR.name, KR.ageUnit, KR.holdsCodes)
        nodes = sorted(self.graph.all(file, KR.hasColumnReading))
        return repr([[self.graph.one(node, term) for term in terms] for node in nodes])


def changes(inputs: Inputs, study: IRI, then: Graph, now: Graph, catalogue: Catalogue) -> list[str]:
    """A clause for each way in which what a run read of the description `then` is otherwise in `now`."""
    old, new = (_Version(graph, study, inputs, catalogue) for graph in (then, now))
    clauses: list[str] = []
    keys_read = with_placing_keys(inputs.keys, old.declared, catalogue)
    for key, field in old.shape.fields.items():
        if field.keyed and field.record:
            noun = catalogue.label(field.record.node)
            before, after = old.definitions(key), new.definitions(key)
            clauses += _differences(noun, key, before, after)
            # Conditions stand in the order of the file, which decides the reference level.
            if field.record.node == KR.Condition and before == after and list(before) != list(after):
                clauses.append(f"the order of the {key} has changed")
        elif key in keys_read and field.path == KR.marksTable:
            before, after = old.marks(), new.marks()
            if marked := [name for name in before if name in after and before[name] != after[name]]:
                clauses.append(f"the marks of {listing(marked, 3)} have changed")
        elif key in keys_read and old.setting(key) != new.setting(key):
            clauses.append(f"the study's `{key}` has changed")
    clauses += _differences("recording", "recordings", old.recordings(), new.recordings())
    read = old.tables_read()
    before, after = ({name: content for name, content in v.tables().items() if name in read} for v in (old, new))
    clauses += _differences("table", "tables", before, after)
    columns = [name for name in sorted(old.columns_read() | new.columns_read()) if _column_differs(name, old, new)]
    return clauses + _differences("covariate", "covariates", dict.fromkeys(columns, 0), dict.fromkeys(columns, 1))


def _column_differs(column: str, old: _Version, new: _Version) -> bool:
    # By the files first, as a description that came in an export may not state all their columns.
    if old.covariate_files(column) <= new.covariate_files() and new.covariate_files(column) <= old.covariate_files():
        return False
    before, after = old.cells(column), new.cells(column)
    if not any(before.values()):  # a description has no values by session or condition, so the file must stand for them
        return True
    return any(before[person] != after[person] for person in before.keys() & after.keys())


def _differences(noun: str, plural: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    by_fate = {
        ("has changed", "have changed"): [name for name in before if name in after and before[name] != after[name]],
        ("was added", "were added"): [name for name in after if name not in before],
        ("was removed", "were removed"): [name for name in before if name not in after],
    }
    return [
        f"the {noun} {names[0]} {one}" if len(names) == 1 else f"the {plural} {listing(names, 3)} {several}"
        for (one, several), names in by_fate.items()
        if names
    ]
