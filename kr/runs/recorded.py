"""A recorded run, as the things that prose speaks of: steps that ran, and their results."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue
from kr.ontology.hierarchy import ancestors
from kr.runs.facts import Fact, shown, stated
from kr.store.record import Record
from kr.store.rows import Vocabulary
from kr.syntax.records import read_fields, thing
from kr.terms import IRI, KR, PROV, RDF, RDFS
from kr.values.comparison import Comparison

if TYPE_CHECKING:
    from kr.values.packing import Columns


class RecordedRun:
    def __init__(self, record: Record, catalogue: Catalogue) -> None:
        if record.commit.status != KR.Complete:
            raise Refusal(f"Run {record.run.leaf} failed, so it has no results.")
        self.record, self.catalogue, self.ontology = record, catalogue, catalogue.graph
        self.iri, self.graph, self.description, self.study = (
            record.run,
            record.graph,
            record.description,
            record.commit.study,
        )
        self._stages: dict[IRI, Stage] = {}

    @cached_property
    def declared(self) -> dict[str, Any]:
        """The keys of the study file."""
        return read_fields(self.description, self.study, self.catalogue.shape(KR.Study), ("study",))

    def stage(self, iri: IRI) -> "Stage":
        if iri not in self._stages:
            self._stages[iri] = Stage(self, iri)
        return self._stages[iri]

    @cached_property
    def primary(self) -> list["Stage"]:
        return [self.stage(each) for each in self.record.stages(self.record.universes[0])]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.study, [], self.catalogue)

    def named(self, kind: IRI, name: str) -> IRI:
        return thing(self.study, kind, name)

    def label(self, term: IRI) -> str:
        """Of a term of kr's or of the lab's own."""
        return self.ontology.one(term, RDFS.label) or self.description.one(term, RDFS.label, term.leaf)

    @cached_property
    def evidence(self) -> dict[IRI, "Stage"]:
        graph = self.graph
        return {
            node: self.stage(graph.need(graph.need(node, PROV.wasGeneratedBy), KR.stage))
            for node in graph.instances(KR.Evidence)
        }


class Stage:
    """One step as it ran."""

    def __init__(self, run: RecordedRun, iri: IRI) -> None:
        self.run, self.iri = run, iri
        self.step: IRI = run.graph.need(iri, KR.executes)
        self.name = run.record.step_name(iri)
        self.executions = run.record.executions(iri)
        self._tables: dict[IRI, Columns] = {}
        self._comparisons: dict[IRI, dict[int, Comparison]] = {}

    @cached_property
    def kind(self) -> IRI:
        return self.run.record.step_class(self.step, self.run.catalogue)

    @cached_property
    def lineage(self) -> list[IRI]:
        """A plug-in that is not installed is known by the families that the run recorded for it."""
        kinds = [self.kind, *self.run.graph.all(self.step, RDF.type)]
        return list(dict.fromkeys(each for kind in kinds for each in ancestors(self.run.ontology, kind)))

    def is_a(self, *kinds: IRI) -> bool:
        return any(kind in self.lineage for kind in kinds)

    def inherited(self, term: IRI) -> Any:
        return next((value for kind in self.lineage if (value := self.run.ontology.one(kind, term)) is not None), None)

    @property
    def label(self) -> str:
        run = self.run
        return run.ontology.one(self.kind, RDFS.label) or run.record.method(self.step, run.catalogue)

    @cached_property
    def given(self) -> dict[str, Any]:
        """The parameters that have a value."""
        shape = self.run.catalogue.shape(next((k for k in self.lineage if k in self.run.ontology.facts), KR.Step))
        return read_fields(self.run.graph, self.step, shape, ())

    def setting(self, term: IRI) -> Fact | None:
        value = self.run.graph.one(self.step, term)
        return None if value is None else Fact(str(value).removesuffix(".0"), value, self.step, term)

    @cached_property
    def notes(self) -> dict[str, list[IRI]]:
        """By name, over all executions."""
        graph, found = self.run.graph, {}  # type: ignore[var-annotated]
        for note in (note for each in self.executions for note in graph.all(each, KR.hasNote)):
            found.setdefault(graph.need(note, KR.name), []).append(note)
        return dict(sorted(found.items()))

    def note(self, name: str) -> Fact | None:
        return stated(self.run.graph, self.notes[name][0], RDF.value) if name in self.notes else None

    @cached_property
    def inputs(self) -> list[tuple["Stage", str]]:
        """The stages that it read, each with the name of the output."""
        graph = self.run.graph
        used = (each for execution in self.executions for each in graph.all(execution, PROV.used))
        made = ((graph.one(graph.one(each, PROV.wasGeneratedBy), KR.stage), graph.one(each, KR.name)) for each in used)
        return [(self.run.stage(stage), name) for stage, name in dict.fromkeys(made) if stage]

    @cached_property
    def chain(self) -> list["Stage"]:
        """Itself, and all that it rests on."""
        found = [self]
        for each in found:
            found += [stage for stage in dict.fromkeys(stage for stage, _ in each.inputs) if stage not in found]
        return found

    def after(self, *kinds: IRI) -> "Stage | None":
        """The nearest step of one of these kinds on which it rests."""
        return next((each for each in self.chain if each.is_a(*kinds)), None)

    @cached_property
    def peers(self) -> list["Stage"]:
        """The stages of the first universe that has this one."""
        record, graph = self.run.record, self.run.graph
        universe = next(each for each in record.universes if self.iri in graph.all(each, KR.hasStage))
        return [self.run.stage(each) for each in record.stages(universe)]

    @cached_property
    def outputs(self) -> dict[str, IRI]:
        return self.run.record.outputs(self.iri)

    def table(self, output: IRI) -> "Columns":
        if output not in self._tables:
            self._tables[output] = self.run.record.table(output, self.run.catalogue)
        return self._tables[output]

    def comparisons(self, output: IRI) -> dict[int, Comparison]:
        if output not in self._comparisons:
            self._comparisons[output] = self.run.record.comparisons(output)
        return self._comparisons[output]

    def result(self, row: int, output: IRI | None = None) -> "Result":
        return Result(self, output or next(iter(self.outputs.values())), row)

    def results(self, output: IRI | None = None) -> list["Result"]:
        """The rows of an output; by default, of the main one."""
        output = output or next(iter(self.outputs.values()), None)
        return [self.result(row, output) for row in range(self.run.graph.need(output, KR.rowCount))] if output else []

    @property
    def alpha(self) -> Fact:
        found = self.setting(KR.alpha) or stated(self.run.ontology, KR.ConventionalLevel, KR.alpha)
        assert found
        return found


@dataclass(eq=False)
class Result:
    stage: Stage
    output: IRI
    row: int

    @property
    def iri(self) -> IRI:
        return self.stage.run.record.rows_graph(self.output).child(self.row)

    @property
    def comparison(self) -> Comparison | None:
        """What it tests. A row that only summarises, such as a model's R², has none."""
        return self.stage.comparisons(self.output).get(self.row)

    @cached_property
    def cells(self) -> dict[str, Any]:
        """Those that are not empty."""
        cells = {
            name: each[self.row : self.row + 1].tolist()[0] for name, each in self.stage.table(self.output).items()
        }
        return {name: cell for name, cell in cells.items() if cell is not None and cell == cell}

    @cached_property
    def keys(self) -> dict[str, Any]:
        """What tells it from the other rows."""
        catalogue = self.stage.run.catalogue
        computed, known = catalogue.columns_with(KR.Figure), catalogue.columns
        return {
            name: cell
            for name, cell in self.cells.items()
            if name not in computed
            and (name in known or isinstance(cell, str) or name in self.stage.given.get("by", ()))
        }

    def fact(self, column: str) -> Fact | None:
        if column not in self.cells:
            return None
        run, value = self.stage.run, self.cells[column]
        term = run.vocabulary.property(column)
        if run.graph.one(self.output, KR.layout):
            return Fact(shown(value), value, self.iri, term)
        return Fact(shown(value), value, self.output, term, f"row {self.row} of the stored table")

    @property
    def p(self) -> float | None:
        return self.cells.get("p_adjusted", self.cells.get("p"))

    @property
    def found(self) -> bool | None:
        """Whether its test rejects the null, as a verdict would have it. None if it has no test."""
        if self.stage.is_a(KR.BayesianTest) and "bayes_factor" in self.cells:
            return bool(self.cells["bayes_factor"] >= self.stage.given["thresholds"][0])
        return None if self.p is None else bool(self.p <= self.stage.alpha.value)

    def twin(self, stage: Stage, **changed: str) -> "Result | None":
        """The row of `stage` with the same keys, but for those that are changed."""
        import numpy as np

        output = stage.outputs.get(self.stage.run.graph.need(self.output, KR.name))
        table, keys = stage.table(output) if output else {}, self.keys | changed
        if not table or not set(keys) <= set(table):
            return None
        same = np.ones(len(next(iter(table.values()))), dtype=bool)
        for name, cell in keys.items():
            same &= table[name] == cell
        return stage.result(int(same.argmax()), output) if same.sum() == 1 else None
