"""A recorded run: its universes, the stages that ran in them, and the evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import Graph
from kr.runs.exclusions import Exclusion, read_exclusions
from kr.runs.facts import Fact, stated
from kr.runs.results import Output, Result
from kr.runs.step import RecordedStep
from kr.store.record import Record
from kr.store.rows import Vocabulary
from kr.syntax.records import read_fields, thing
from kr.terms import IRI, KR, PROV, RDF, RDFS, SKOS

if TYPE_CHECKING:
    from kr.planning.study import Study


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


class Stage(RecordedStep):
    """One step as it ran, with its inputs fixed."""

    def __init__(self, run: RecordedRun, iri: IRI) -> None:
        super().__init__(run.record, run.catalogue, run.graph.need(iri, KR.executes))
        self.run, self.iri = run, iri
        self.name = run.record.step_name(iri)
        self.executions = run.record.executions(iri)

    @property
    def universe_name(self) -> str | None:
        """That of the first universe that has this stage, unless it is the primary one."""
        return self.run.record.universe_name(self.iri)

    @cached_property
    def per_recording(self) -> bool:
        return any(self.run.graph.one(execution, KR.recording) for execution in self.executions)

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
    def outputs(self) -> dict[str, Output]:
        """Its tables by name, the main one first. A signal is not among them."""
        return {name: Output(self, iri, name) for name, iri in self.run.record.outputs(self.iri).items()}

    @property
    def main(self) -> Output | None:
        return next(iter(self.outputs.values()), None)

    def results(self) -> list[Result]:
        """The rows of its main table."""
        return self.main.results() if self.main else []

    def result_at(self, iri: IRI) -> Result:
        stem, _, row = iri.rpartition("/")
        for output in self.outputs.values():
            if output.rows_iri == stem and row.isdecimal() and int(row) < output.row_count:
                return output.result(int(row))
        raise Refusal(f"The record is damaged: step {self.name} has no result <{iri}>.")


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
