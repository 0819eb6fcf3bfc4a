"""One recorded run, arranged as its page tells it. All of it comes from the store."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any

import pandas as pd

from kr.errors import Refusal
from kr.interpretation.explanation import Explanation
from kr.interpretation.methods import Methods
from kr.planning.study import Study, read_study
from kr.query.scopes import current_runs
from kr.report.drawings.multiverse import specification_curve
from kr.report.drawings.pipeline import pipeline
from kr.report.drawings.probe import probe
from kr.report.drawings.signals import signal
from kr.report.figure import Figure
from kr.report.layout import Layout, read_layout
from kr.report.output import Output, as_frame
from kr.report.pages import environment
from kr.report.participants import design_facts, design_tables
from kr.report.tables import Table
from kr.store.record import Record, Setting, damaged
from kr.terms import IRI, KR, PROV, RDFS, SKOS
from kr.values.design import Design
from kr.values.packing import unpack
from kr.verbs.reportable import Reportable
from kr.verbs.running import Run, summarise

ROWS = 40


@dataclass(eq=False)
class Step:
    """A stage of the primary universe."""

    stage: IRI
    name: str
    method: str
    label: str
    definition: str
    parameters: dict[str, Setting]
    outputs: list[Output] = field(default_factory=list)
    reads: list["Step"] = field(default_factory=list)

    @property
    def is_source(self) -> bool:
        return self.name.partition(".")[0] == "study"

    @property
    def results(self) -> list[Output]:
        """The outputs that are shown under its name. Quality has a section of its own."""
        apart = (KR.QualityTable, KR.FittedModel)
        return [each for each in self.outputs if each.rows and not self.is_source and not any(map(each.is_a, apart))]


class RunView:
    def __init__(self, project: Reportable, record: Record) -> None:
        self.project, self.record, self.catalogue = project, record, project.catalogue
        self.graph, self.description, self.commit = record.graph, record.description, record.commit
        if self.commit.status != KR.Complete:
            raise Refusal(f"Run {record.run.leaf} failed: {self.graph.one(record.run, KR.failure)}")

    @cached_property
    def run(self) -> Run:
        return summarise(self.graph, self.record.run)

    @cached_property
    def study(self) -> Study:
        return read_study(self.description, self.commit.study, self.catalogue)

    @property
    def design(self) -> Design:
        return self.study.design

    @property
    def title(self) -> str:
        return self.study.declared.get("title") or self.run.study

    @cached_property
    def steps(self) -> list[Step]:
        record, graph, catalogue = self.record, self.graph, self.catalogue
        found: dict[IRI, Step] = {}
        for stage in record.stages(record.universes[0]):
            node = graph.need(stage, KR.executes)
            kind, method = record.step_class(node, catalogue), record.method(node, catalogue)
            label, definition = (catalogue.graph.one(kind, term) for term in (RDFS.label, SKOS.definition))
            parameters = record.parameters(node, catalogue)
            step = Step(stage, record.step_name(stage), method, label or method, definition or "", parameters)
            step.outputs = [Output(self, step, name, each) for name, each in record.outputs(stage).items()]
            used = (entity for each in record.executions(stage) for entity in graph.all(each, PROV.used))
            makers = dict.fromkeys(graph.one(graph.one(entity, PROV.wasGeneratedBy), KR.stage) for entity in used)
            step.reads = [found[each] for each in makers if each in found]
            found[stage] = step
        return list(found.values())

    def preview(self, step: Step) -> pd.DataFrame | None:
        """The outline of one channel of each recording, if the step gives a signal."""
        if not (name := self.graph.one(step.stage, KR.preview)):
            return None
        with damaged(f"the preview of <{step.stage}>"):
            return as_frame(unpack(self.record.file(name)))

    @cached_property
    def notices(self) -> list[str]:
        """What a reader must know before trusting any number."""
        said = []
        if self.commit.outdated:
            said.append("This run is outdated: a participant in it has since been forgotten. Run the analysis again.")
        if self.commit.reproduces:
            said.append(f"This is a reproduction of run {self.commit.reproduces.leaf}.")
        elif not said and self.commit.digest not in {
            each.digest for each in current_runs(self.project.store.commits())
        }:
            said.append("A later run of this analysis has replaced this one.")
        return said

    @cached_property
    def hypotheses(self) -> list[tuple[Explanation, dict[str, Any]]]:
        """What is said of each test of each hypothesis, and the cells of the result that it rests on."""
        main = {step.name: step.outputs[0] for step in self.steps if step.outputs}

        def cells(said: Explanation) -> dict[str, Any]:
            if not said.result or not said.step:
                return {}
            return main[said.step].frame.iloc[[int(IRI(said.result).leaf)]].dropna(axis="columns").to_dict("records")[0]

        return [(said, cells(said)) for said in self.project.explanations(run=self.record.run)]

    @cached_property
    def exclusions(self) -> list[dict[str, Any]]:
        return self.project.exclusion_rows(self.record.run).records()

    @property
    def exclusion_table(self) -> Table:
        ranked = sorted(self.exclusions, key=lambda each: each["excluded"] != "recording")
        # A recording's name holds its keys, and the reason says what the rule is.
        said = {"rule", *(key for each in self.study.recordings for key in each.keys if key != "recording")}
        rows = [{k: v for k, v in each.items() if k not in said or not each.get("recording")} for each in ranked[:ROWS]]
        return Table.of(rows, total=len(ranked), more="kr exclusions")

    @property
    def quality_figures(self) -> list[Figure]:
        outputs = (each for step in self.steps for each in step.outputs if each.is_a(KR.QualityTable))
        return [figure for each in outputs for figure in each.figures]

    @cached_property
    def methods(self) -> Methods:
        return self.project.methods_section(self.record.run)

    @cached_property
    def layout(self) -> Layout | None:
        return read_layout(self.description, self.commit.study)

    @property
    def design_facts(self) -> list[tuple[str, str]]:
        return design_facts(self)

    @property
    def design_tables(self) -> list[Table]:
        return design_tables(self)

    @cached_property
    def specifications(self) -> pd.DataFrame:
        return self.project.multiverse(run=self.record.run)

    @cached_property
    def robustness(self) -> list[dict[str, Any]]:
        """For each hypothesis of a multiverse: its summary, with a table of the choices and a specification curve."""
        found = self.project.robustness(run=self.record.run) if self.run.universes > 1 else []
        for each in found:
            options = [
                {
                    "choice": choice["choice"],
                    "influence (z)": choice["influence"] and round(choice["influence"], 4),
                    "option": option["option"],
                }
                | {"universes": option["universes"], "mean z": option["mean_z"]}
                | {"supported (%)": round(100 * option["supported"])}
                for choice in each["choices"]
                for option in choice["options"]
            ]
            each |= {"tables": [Table.of(each["ranges"]), Table.of(options)], "figure": specification_curve(self, each)}
        return found

    @property
    def repairs(self) -> Table:
        """What the readers mended, and in how many recordings."""
        executions = (each for step in self.steps for each in self.record.executions(step.stage))
        counts = Counter(repair for each in executions for repair in self.graph.all(each, KR.repair))
        rows = [{"repair": repair, "recordings": count} for repair, count in counts.most_common(ROWS)]
        return Table.of(rows, total=len(counts))

    @property
    def raw_files(self) -> Table:
        files = [
            {"file": each.path, "bytes": each.size, "SHA-256": each.sha256} for each in self.record.raw_files.values()
        ]
        return Table.of(files[: 5 * ROWS], total=len(files), more="kr export run.trig")

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """All of them by name, in the page's order. None is drawn yet."""
        curves = [each["figure"] for each in self.robustness]
        results = [figure for step in self.steps for output in step.results for figure in output.figures]
        found = [*curves, probe(self), *self.quality_figures, signal(self), *results, pipeline(self)]
        named: dict[str, Figure] = {}
        for figure in filter(None, found):
            while figure.name in named:  # two names may differ only in what a file's name cannot hold
                figure.name += "_"
            named[figure.name] = figure
        return named

    def html(self) -> str:
        return environment().get_template("report.html").render(view=self)

    def _repr_html_(self) -> str:
        """In a frame, so that its style and the notebook's stay apart."""
        page = escape(self.html().replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe title="Report" sandbox srcdoc="{page}" style="width:100%;height:44rem;border:0"></iframe>'
