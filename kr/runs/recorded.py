"""A recorded run: its universes, the stages that ran in them, their outputs and results, and the evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kr.errors import Refusal
from kr.hypotheses.criterion import Criterion
from kr.ontology.catalogue import Catalogue, StepType
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.runs.exclusions import Exclusion, read_exclusions
from kr.runs.facts import Fact, shown, stated
from kr.store.record import Record, Setting
from kr.store.rows import Vocabulary
from kr.syntax.records import read_fields, thing
from kr.terms import IRI, KR, PROV, RDF, RDFS, SKOS
from kr.values.comparison import Comparison
from kr.values.missing import is_missing

if TYPE_CHECKING:
    from kr.planning.study import Study
    from kr.values.packing import Columns


def word_for(term: IRI, ontology: Graph) -> str:
    """What tables call a verdict or a standing."""
    return ontology.one(term, SKOS.notation) or ontology.one(term, RDFS.label, term.leaf)


class RecordedRun:
    """All that the store says of one run. `kr.Run` is this, with the verbs added."""

    def __init__(self, record: Record, catalogue: Catalogue) -> None:
        self.record = record
        self.catalogue = catalogue
        self.ontology = catalogue.graph
        self.iri: IRI = record.run
        self.id: str = record.run.leaf
        self.analysis: str = record.commit.analysis or ""
        self.study_iri: IRI = record.commit.study
        self.study: str = record.commit.study_name
        self._stages: dict[IRI, Stage] = {}

    @property
    def graph(self) -> Graph:
        """The plan and its provenance, without the result rows."""
        return self.record.graph

    @property
    def description(self) -> Graph:
        return self.record.description

    @property
    def failure(self) -> str | None:
        """Why the run failed, or None if it is complete."""
        return None if self.record.commit.status == KR.Complete else self.graph.one(self.iri, KR.failure, "unknown")

    def require_results(self) -> None:
        if self.failure:
            raise Refusal(f"Run {self.id} failed, so it has no results: {self.failure}")

    @cached_property
    def declared(self) -> dict[str, Any]:
        """The keys of the study file."""
        return read_fields(self.description, self.study_iri, self.catalogue.shape(KR.Study), ("study",))

    @cached_property
    def described(self) -> "Study":
        """The study as it was when the run was made."""
        from kr.planning.study import read_study

        return read_study(self.description, self.study_iri, self.catalogue)

    def stage(self, iri: IRI) -> "Stage":
        if iri not in self._stages:
            self._stages[iri] = Stage(self, iri)
        return self._stages[iri]

    @cached_property
    def stages(self) -> list["Stage"]:
        """Those of all universes, each after those that it reads."""
        return [self.stage(iri) for iri in self.record.stages()]

    @cached_property
    def all_universes(self) -> list["Universe"]:
        """The primary one first. A failed run has none."""
        graph, universes = self.graph, []
        for iri in self.record.universes:
            choices = {graph.one(node, KR.name): graph.one(node, KR.option) for node in graph.all(iri, KR.hasChoice)}
            stages = [self.stage(stage) for stage in self.record.stages(iri)]
            universes.append(Universe(iri, graph.one(iri, RDFS.label), choices, stages))
        return universes

    @cached_property
    def primary(self) -> list["Stage"]:
        """The stages of the primary universe."""
        self.require_results()
        return [self.stage(iri) for iri in self.record.stages(self.record.universes[0])]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self.description, self.study_iri, self.catalogue)

    def named(self, kind: IRI, name: str) -> IRI:
        return thing(self.study_iri, kind, name)

    def label(self, term: IRI) -> str:
        """Of a term of kr's or of the lab's own."""
        return self.ontology.one(term, RDFS.label) or self.description.one(term, RDFS.label, term.leaf)

    @cached_property
    def evidence(self) -> list["Evidence"]:
        """Every verdict, in all universes."""
        return [] if self.failure else [self._evidence(node) for node in self.graph.instances(KR.Evidence)]

    def _evidence(self, node: IRI) -> "Evidence":
        graph = self.graph
        execution = graph.need(node, PROV.wasGeneratedBy)
        stage = self.stage(graph.need(execution, KR.stage))
        row, standing = graph.one(node, KR.result), graph.one(node, KR.standing)
        return Evidence(
            iri=node,
            hypothesis=graph.need(node, KR.hypothesis),
            verdict=graph.need(node, KR.verdict),
            stage=stage,
            execution=execution,
            result=stage.result_at(row) if row else None,
            reason=graph.one(node, KR.reason),
            standing=word_for(standing, self.ontology) if standing else None,
        )

    @property
    def primary_evidence(self) -> list["Evidence"]:
        return [evidence for evidence in self.evidence if evidence.stage in self.primary]

    @cached_property
    def all_left_out(self) -> list[Exclusion]:
        """What was excluded in any universe."""
        return [] if self.failure else read_exclusions(self.record, self.catalogue)

    @cached_property
    def left_out(self) -> list[Exclusion]:
        """What was excluded in the primary universe."""
        primary = set() if self.failure else {stage.iri for stage in self.primary}
        return [exclusion for exclusion in self.all_left_out if exclusion.stage in primary]


@dataclass(frozen=True, eq=False)
class Universe:
    """One way through the choices of a multiverse."""

    iri: IRI
    name: str
    choices: dict[str, str]
    stages: list["Stage"]


class Stage:
    """One step as it ran, with its inputs fixed."""

    def __init__(self, run: RecordedRun, iri: IRI) -> None:
        self.run, self.iri = run, iri
        self.step: IRI = run.graph.need(iri, KR.executes)
        self.name = run.record.step_name(iri)
        self.executions = run.record.executions(iri)

    @cached_property
    def kind(self) -> IRI:
        return self.run.record.step_class(self.step, self.run.catalogue)

    @cached_property
    def lineage(self) -> list[IRI]:
        """A plug-in that is not installed is known by the families that the run recorded for it."""
        kinds = [self.kind, *self.run.graph.all(self.step, RDF.type)]
        return list(dict.fromkeys(family for kind in kinds for family in ancestors(self.run.ontology, kind)))

    def is_a(self, *kinds: IRI) -> bool:
        return any(kind in self.lineage for kind in kinds)

    def inherited(self, term: IRI) -> Any:
        """What the ontology states of its class, or else of the nearest family."""
        values = (self.run.ontology.one(kind, term) for kind in self.lineage)
        return next((value for value in values if value is not None), None)

    @property
    def method(self) -> str:
        """What `use:` calls it."""
        return self.run.record.method(self.step, self.run.catalogue)

    @property
    def label(self) -> str:
        return self.run.ontology.one(self.kind, RDFS.label) or self.method

    @property
    def definition(self) -> str:
        return self.run.ontology.one(self.kind, SKOS.definition, "")

    @property
    def is_source(self) -> bool:
        """Whether it only reads the study's recordings or one of its tables, and is no line of the analysis."""
        return not self.run.graph.one(self.step, KR.inPlan)

    @property
    def universe_name(self) -> str | None:
        """That of the first universe that has this stage, unless it is the primary one."""
        return self.run.record.universe_name(self.iri)

    @cached_property
    def per_recording(self) -> bool:
        return any(self.run.graph.one(execution, KR.recording) for execution in self.executions)

    @cached_property
    def parameters(self) -> dict[str, Setting]:
        """Every parameter as text, with its unit and whether the analyst chose it."""
        return self.run.record.parameters(self.step, self.run.catalogue)

    @cached_property
    def type(self) -> StepType:
        """Its block in the catalogue or, for a plug-in that is not installed, that of its nearest known family."""
        known = next((kind for kind in self.lineage if kind in self.run.ontology.facts), KR.Step)
        return self.run.catalogue.types.get(known) or StepType(self.run.ontology, known)

    @cached_property
    def given(self) -> dict[str, Any]:
        """The parameters that have a value."""
        recorded = [self.run.graph.one(node, KR.name) for node in self.run.graph.all(self.step, KR.hasParameter)]
        return self.type.former_values(recorded) | read_fields(self.run.graph, self.step, self.type, ())

    def role(self, role: IRI, default: Any = None) -> Any:
        """The value of the parameter that has a role of ontologies/roles.ttl."""
        step_type = self.run.catalogue.types.get(self.kind)
        if step_type:
            return step_type.setting(role, self.given, default)
        # A plug-in that is not installed: the record still has the properties that it shares with kr's steps.
        values = (self.run.graph.one(self.step, term) for term in self.run.ontology.all(role, KR.playedBy))
        return next((value for value in values if value is not None and not isinstance(value, IRI)), default)

    def role_fact(self, role: IRI) -> Fact | None:
        """The value of the parameter that has a role, with its place in the record."""
        key = self.type.parameter(role)
        return self.setting(self.type.fields[key].path) if key else None

    @cached_property
    def criterion(self) -> Criterion:
        return Criterion.of_step(self.type, self.given)

    def setting(self, term: IRI) -> Fact | None:
        value = self.run.graph.one(self.step, term)
        return None if value is None else Fact(str(value).removesuffix(".0"), value, self.step, term)

    @cached_property
    def notes(self) -> dict[str, list[IRI]]:
        """By name, over all executions."""
        graph = self.run.graph
        by_name: dict[str, list[IRI]] = {}
        for execution in self.executions:
            for note in graph.all(execution, KR.hasNote):
                by_name.setdefault(graph.need(note, KR.name), []).append(note)
        return dict(sorted(by_name.items()))

    def note(self, name: str) -> Fact | None:
        return stated(self.run.graph, self.notes[name][0], RDF.value) if name in self.notes else None

    @cached_property
    def inputs(self) -> list[tuple["Stage", str]]:
        """The stages that it read, each with the name of the output."""
        graph = self.run.graph
        used = (entity for execution in self.executions for entity in graph.all(execution, PROV.used))
        made = ((graph.one(graph.one(e, PROV.wasGeneratedBy), KR.stage), graph.one(e, KR.name)) for e in used)
        return [(self.run.stage(stage), name) for stage, name in dict.fromkeys(made) if stage]

    @cached_property
    def reads(self) -> list["Stage"]:
        return list(dict.fromkeys(stage for stage, _ in self.inputs))

    @cached_property
    def chain(self) -> list["Stage"]:
        """Itself, and all that it rests on."""
        chain = [self]
        for stage in chain:
            chain += [earlier for earlier in stage.reads if earlier not in chain]
        return chain

    def after(self, *kinds: IRI) -> "Stage | None":
        """The nearest step of one of these kinds on which it rests."""
        return next((stage for stage in self.chain if stage.is_a(*kinds)), None)

    @cached_property
    def peers(self) -> list["Stage"]:
        """The stages of the first universe that has this one."""
        return next(universe.stages for universe in self.run.all_universes if self in universe.stages)

    @cached_property
    def outputs(self) -> dict[str, "Output"]:
        """Its tables by name, the main one first. A signal is not among them."""
        return {name: Output(self, iri, name) for name, iri in self.run.record.outputs(self.iri).items()}

    @property
    def main(self) -> "Output | None":
        return next(iter(self.outputs.values()), None)

    def results(self) -> list["Result"]:
        """The rows of its main table."""
        return self.main.results() if self.main else []

    def result_at(self, iri: IRI) -> "Result":
        stem, _, row = iri.rpartition("/")
        for output in self.outputs.values():
            if output.rows_iri == stem and row.isdecimal() and int(row) < output.row_count:
                return output.result(int(row))
        raise Refusal(f"The record is damaged: step {self.name} has no result <{iri}>.")

    @property
    def alpha(self) -> Fact:
        level = self.role_fact(KR.AlphaRole) or stated(self.run.ontology, KR.ConventionalLevel, KR.alpha)
        assert level
        return level


@dataclass(eq=False)
class Output:
    """One table of a stage."""

    stage: Stage
    iri: IRI
    name: str

    @property
    def address(self) -> str:
        """The shortest name by which `kr results` knows it."""
        return self.stage.name if self is self.stage.main else self.full_address

    @property
    def full_address(self) -> str:
        return f"{self.stage.name}.{self.name}"

    @property
    def kind(self) -> IRI:
        return self.stage.run.graph.need(self.iri, KR.kind)

    def is_a(self, *kinds: IRI) -> bool:
        return any(self.stage.run.catalogue.is_a(self.kind, kind) for kind in kinds)

    @property
    def row_count(self) -> int:
        return self.stage.run.graph.need(self.iri, KR.rowCount)

    @property
    def has_results(self) -> bool:
        """Whether its rows are in the graph, as opposed to a stored file such as a curve."""
        return bool(self.stage.run.graph.one(self.iri, KR.layout))

    @cached_property
    def rows_iri(self) -> IRI:
        """The stem of its results' IRIs."""
        return self.stage.run.record.rows_graph(self.iri)

    @cached_property
    def columns(self) -> "Columns":
        return self.stage.run.record.table(self.iri, self.stage.run.catalogue)

    @cached_property
    def comparisons(self) -> dict[int, Comparison]:
        """What each row tests, by its number."""
        stage, run = self.stage, self.stage.run
        if run.record.commit.format_version == 1:
            from kr.runs.format_1 import recover_comparisons

            return recover_comparisons(stage.type, stage.given, self.columns, run.described.design)
        return run.record.comparisons(self.iri)

    def result(self, row: int) -> "Result":
        return Result(self, row)

    def results(self) -> list["Result"]:
        return [Result(self, row) for row in range(self.row_count)]


@dataclass(eq=False)
class Result:
    """One row of an output."""

    output: Output
    row: int

    @property
    def stage(self) -> Stage:
        return self.output.stage

    @property
    def iri(self) -> IRI:
        return self.output.rows_iri.child(self.row)

    @property
    def address(self) -> str:
        """What `kr why` and `kr explain` call it."""
        return f"{self.output.address}/{self.row}"

    @property
    def comparison(self) -> Comparison | None:
        """What it tests. A row that only summarises, such as a model's R², has none."""
        return self.output.comparisons.get(self.row)

    @property
    def evidence(self) -> list["Evidence"]:
        """The verdicts that rest on it."""
        tests = self.stage.run.evidence
        return [
            test for test in tests if test.result and test.result.output is self.output and test.result.row == self.row
        ]

    def cell(self, column: str) -> Any:
        return self.output.columns[column][self.row : self.row + 1].tolist()[0]

    @cached_property
    def cells(self) -> dict[str, Any]:
        """Those that are not empty."""
        cells = {column: self.cell(column) for column in self.output.columns}
        return {column: cell for column, cell in cells.items() if not is_missing(cell)}

    @cached_property
    def keys(self) -> dict[str, Any]:
        """What tells it from the other rows."""
        catalogue = self.stage.run.catalogue
        computed, known = catalogue.columns_with(KR.Figure), catalogue.columns
        return {
            name: cell
            for name, cell in self.cells.items()
            if name not in computed
            and (name in known or isinstance(cell, str) or name in self.stage.role(KR.SplitRole, ()))
        }

    def fact(self, column: str) -> Fact | None:
        if column not in self.cells:
            return None
        value, term = self.cells[column], self.stage.run.vocabulary.property(column)
        if self.output.has_results:
            return Fact(shown(value), value, self.iri, term)
        return Fact(shown(value), value, self.output.iri, term, f"row {self.row} of the stored table")

    @property
    def p(self) -> float | None:
        return self.cells.get("p_adjusted", self.cells.get("p"))

    @property
    def found(self) -> bool | None:
        """Whether its test rejects the null, as a verdict would have it. None if it has no test."""
        return self.stage.criterion.rejects(self.cells)

    @property
    def favours_null(self) -> bool:
        """Whether its Bayes factor is evidence of no effect."""
        return self.stage.criterion.favours_null(self.cells)

    def twin(self, stage: Stage, **changed: str) -> "Result | None":
        """The row of `stage` with the same keys, but for those that are changed."""
        import numpy as np

        output, keys = stage.outputs.get(self.output.name), self.keys | changed
        if not output or not output.columns or not set(keys) <= set(output.columns):
            return None
        same = np.ones(output.row_count, dtype=bool)
        for name, cell in keys.items():
            same &= output.columns[name] == cell
        return output.result(int(same.argmax())) if same.sum() == 1 else None


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one stage says of one hypothesis. `result` is the row that decided it, in any output of the stage."""

    iri: IRI
    hypothesis: IRI
    verdict: IRI
    stage: Stage
    execution: IRI
    result: Result | None
    reason: str | None
    standing: str | None

    @property
    def name(self) -> str:
        """The hypothesis's name in the study file."""
        return self.hypothesis.leaf

    @property
    def word(self) -> str:
        """The verdict as tables give it, such as "supported"."""
        return word_for(self.verdict, self.stage.run.ontology)
