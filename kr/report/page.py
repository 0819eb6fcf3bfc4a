"""A run's report: the read model, arranged as the page tells it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

from kr.engine.workers import Workers
from kr.errors import listing, unknown
from kr.interpretation.explanation import Explanation, of_hypotheses
from kr.interpretation.headline import headline
from kr.interpretation.methods import Methods, methods
from kr.interpretation.settings import settings_table
from kr.interpretation.short_methods import short_methods
from kr.interpretation.text import Text
from kr.progress import doing, shown
from kr.query.annotations import annotations_of_run
from kr.query.outdated import why_outdated
from kr.query.worker import can_fork
from kr.report.drawings.brain import coverage, on_cortex, on_head
from kr.report.drawings.interactions import interactions
from kr.report.drawings.multiverse import specification_curve
from kr.report.drawings.pipeline import pipeline
from kr.report.drawings.probe import probe
from kr.report.drawings.signals import signal
from kr.report.figure import Figure
from kr.report.gallery import figures_of
from kr.report.output import Drawable
from kr.report.participants import design_facts, design_tables
from kr.report.tables import ROWS, Table
from kr.report.templating import environment
from kr.runs.annotations import Shown
from kr.runs.exclusions import count_exclusions
from kr.runs.flow import losses, recorded_people
from kr.runs.listing import notices
from kr.runs.multiverse import Robustness, robustness, specifications
from kr.runs.qualifiers import Qualifiers, qualifiers_of
from kr.runs.recorded import RecordedRun, Stage
from kr.runs.tables import exclusion_table
from kr.runs.warnings import warnings_of
from kr.store import atomic
from kr.store.log import Store
from kr.store.step_code import CodeFile, read_step_code
from kr.terms import KR

# Whole recordings come first, and single trials last, in a table of exclusions that may be cut short.
_EXCLUSION_ORDER = {"recording": 0, "trial": 2}


@dataclass
class StepSection:
    stage: Stage
    tables: list[Drawable]
    figures: list[Figure]


@dataclass
class RobustnessSection:
    summary: Robustness
    tables: list[Table]
    figure: Figure | None


class Report:
    """What the templates show of a run. In Jupyter it shows itself."""

    def __init__(self, run: RecordedRun, store: Store, progress: bool | None = False) -> None:
        run.require_results()
        self.run, self._progress = run, progress
        self.notices = notices(run.record.commit, store)
        self.annotations = [Shown.of(annotation) for annotation in annotations_of_run(store, run.record)]
        self.is_outdated = bool(why_outdated(store, run.record.commit))

    @property
    def title(self) -> str:
        return self.run.declared.get("title") or self.run.study

    @cached_property
    def headline(self) -> list[Text]:
        return headline(self.run)

    @cached_property
    def hypotheses(self) -> list[tuple[Explanation, dict[str, Any]]]:
        """What is said of each test of each hypothesis, and the cells of the result that it rests on."""
        cells: dict[str | None, dict[str, Any]] = {
            evidence.result.iri: evidence.result.cells for evidence in self.run.primary_evidence if evidence.result
        }
        return [(said, cells.get(said.result, {})) for said in of_hypotheses(self.run)]

    @cached_property
    def qualifiers(self) -> dict[tuple[str, str], Qualifiers]:
        """By hypothesis and step."""
        tests = self.run.primary_evidence
        return {(test.name, test.stage.name): qualifiers_of(test, self.is_outdated) for test in tests}

    @cached_property
    def robustness(self) -> list[RobustnessSection]:
        """For each hypothesis of a multiverse."""
        summaries = robustness(self.run) if len(self.run.all_universes) > 1 else []
        by_universe = specifications(self.run).frame() if summaries else None
        return [
            RobustnessSection(
                summary,
                [Table.of([dict(scale) for scale in summary["ranges"]]), _choice_table(summary)],
                specification_curve(by_universe, summary),
            )
            for summary in summaries
        ]

    @property
    def design_facts(self) -> list[tuple[str, str]]:
        return design_facts(self.run)

    @property
    def design_tables(self) -> list[Table]:
        return design_tables(self.run.described)

    @cached_property
    def quality_figures(self) -> list[Figure]:
        outputs = (output for stage in self.run.primary for output in stage.outputs.values())
        return [figure for output in outputs if output.is_a(KR.QualityTable) for figure in figures_of(Drawable(output))]

    @property
    def exclusion_counts(self) -> dict[str, int]:
        return count_exclusions(self.run.left_out)

    @property
    def participant_flow(self) -> Table | None:
        """How many remained after each stage that left out a recording. None if none did."""
        people = recorded_people(self.run)
        recorded = {"stage": "recorded", "participants left": len(set(people.values()))}
        rows = [
            {
                "stage": f"step {loss.stage.name}" if loss.stage.inputs else "reading the data",
                "participants left": len(loss.remaining),
                "recordings left out": len(loss.recordings),
                "participants left out": listing(loss.participants) or None,
                "why": " ".join(loss.reasons),
            }
            for loss in losses(self.run)
        ]
        return Table.of([recorded, *rows]) if rows else None

    @property
    def exclusion_table(self) -> Table:
        ranked = sorted(exclusion_table(self.run).records(), key=lambda row: _EXCLUSION_ORDER.get(row["excluded"], 1))
        # A recording's name holds its keys, and the reason says what the rule is.
        keys = {key for recording in self.run.described.recordings for key in recording.keys}
        implied = {"rule", *keys} - {"recording"}
        rows = [
            {column: cell for column, cell in row.items() if column not in implied or not row.get("recording")}
            for row in ranked[:ROWS]
        ]
        return Table.of(rows, total=len(ranked), more=f"kr exclusions --run {self.run.id}")

    @cached_property
    def steps(self) -> list[StepSection]:
        """Those that give results. Quality has a section of its own."""
        sections = []
        drawn: list[Drawable] = []
        for stage in self.run.primary:
            outputs = [
                Drawable(output)
                for output in stage.outputs.values()
                if output.row_count and not output.is_a(KR.QualityTable, KR.FittedModel)
            ]
            if outputs and not stage.is_source:
                figures = []
                for output in outputs:
                    if not any(map(output.repeats, drawn)) and (of_output := figures_of(output)):
                        figures += of_output
                        drawn.append(output)
                figures += interactions(stage)
                tables = [output for output in outputs if output.recorded.has_results]
                if tables or figures:
                    sections.append(StepSection(stage, tables, figures))
        return sections

    @cached_property
    def warnings(self) -> list[str]:
        return warnings_of(self.run)

    @property
    def repairs(self) -> Table:
        """What the readers mended, and in how many recordings."""
        executions = (execution for stage in self.run.primary for execution in stage.executions)
        counts = Counter(repair for execution in executions for repair in self.run.graph.all(execution, KR.repair))
        rows = [{"repair": repair, "recordings": count} for repair, count in counts.most_common(ROWS)]
        return Table.of(rows, total=len(counts))

    @cached_property
    def methods(self) -> Methods:
        return short_methods(self.run)

    @cached_property
    def full_methods(self) -> Methods:
        return methods(self.run)

    @property
    def settings(self) -> Table:
        return Table.of([vars(row) for row in settings_table(self.run)])

    @property
    def step_code(self) -> list[CodeFile]:
        return read_step_code(self.run.graph)

    @property
    def raw_files(self) -> Table:
        files = list(self.run.record.raw_files.values())
        rows = [{"file": file.path, "bytes": file.size, "SHA-256": file.sha256} for file in files[: 5 * ROWS]]
        return Table.of(rows, total=len(files), more=f"kr export run.trig --run {self.run.id}")

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """All of them by name, in the page's order. None is drawn yet."""
        curves = [section.figure for section in self.robustness]
        results = [figure for section in self.steps for figure in section.figures]
        placed = [probe(self.run), on_head(self.run), coverage(self.run)]
        in_order = [
            on_cortex(self.run),
            *curves,
            *placed,
            *self.quality_figures,
            signal(self.run),
            *results,
            pipeline(self.run),
        ]
        named: dict[str, Figure] = {}
        for figure in filter(None, in_order):
            while figure.name in named:  # two names may differ only in what a file's name cannot hold
                figure.name += "_"
            named[figure.name] = figure
        _tell_titles_apart(list(named.values()))
        return named

    def figure(self, name: str) -> Figure:
        """A step's name stands for its first figure. A table that is drawn elsewhere gets the nearest step's."""
        names = [name]
        for stage in self.run.primary:
            if name in (stage.name, *(output.full_address for output in stage.outputs.values())):
                names += [later.name for later in self.run.primary if stage in later.chain and stage.outputs]
        fitting = [key for start in names for key in self.figures if key.startswith(f"{start}.")]
        if name not in self.figures and not fitting:
            raise unknown("figure", name, self.figures)
        return self.figures[name if name in self.figures else fitting[0]]

    def html(self, jobs: int | None = 1) -> str:
        """`jobs` figures are drawn at once, where processes can be forked; with None, one a core."""
        with shown("kr report", self._progress), Workers(jobs) as workers:
            with doing("Reading the run"):
                figures = self.figures
            # A fork would copy the lock on drawing from another thread, such as the site's, that holds it.
            drawn = workers.map(Figure.data_uri, list(figures.values()), "Drawing figures", forking=can_fork())
            images = dict(zip(figures, drawn, strict=True))
            with doing("Writing the text"):
                template = environment(source=lambda figure: images[figure.name]).get_template("report.html")
                return template.render(view=self)

    def save(self, path: Path) -> Path:
        atomic.write(path, self.html(jobs=None).encode())
        return path

    def _repr_html_(self) -> str:
        """In a frame, so that its style and the notebook's stay apart."""
        page = escape(self.html().replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe title="Report" sandbox srcdoc="{page}" style="width:100%;height:44rem;border:0"></iframe>'


def _tell_titles_apart(figures: list[Figure]) -> None:
    """Figures with one title get their step's name or, within one step, their own."""
    counts = Counter(figure.title for figure in figures)
    in_step = Counter((figure.title, figure.name.partition(".")[0]) for figure in figures)
    for figure in figures:
        step = figure.name.partition(".")[0]
        if counts[figure.title] > 1:
            figure.title += f": {step if in_step[figure.title, step] == 1 else figure.name}"


def _choice_table(summary: Robustness) -> Table:
    rows = [
        {
            "choice": choice["choice"],
            "influence (z)": choice["influence"] and round(choice["influence"], 4),
            "option": option["option"],
            "universes": option["universes"],
            "mean z": option["mean_z"],
            "supported (%)": round(100 * option["supported"]),
        }
        for choice in summary["choices"]
        for option in choice["options"]
    ]
    return Table.of(rows)
