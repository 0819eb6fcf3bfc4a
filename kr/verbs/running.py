"""Adding studies and running analyses."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kr.display import summary_html
from kr.errors import Refusal, listing
from kr.ontology.graph import Graph
from kr.query.scopes import current_descriptions
from kr.terms import IRI, KR, PROV, RDFS
from kr.verbs.base import Verbs

if TYPE_CHECKING:
    from kr.engine.forecast import Forecast
    from kr.engine.run import Described, Runner
    from kr.engine.workers import Workers


@dataclass
class Added:
    study: str
    version: str
    participants: int
    recordings: int
    changed: bool
    warnings: list[str]


@dataclass
class Run:
    """A finished run. It can be passed wherever a run's id is asked for."""

    id: str
    iri: str
    analysis: str
    study: str
    steps: list[str]
    universes: int
    executions: int
    cached: int
    exclusions: dict[str, int]
    warnings: list[str]
    verdicts: list[dict[str, Any]]
    registered: bool
    departures: list[str]
    variants_tried: int | None

    def __str__(self) -> str:
        return self.id

    def _repr_html_(self) -> str:
        columns = ("hypothesis", "verdict", "step", "standing", "reason")
        verdicts = ([each[name] for name in columns] for each in self.verdicts)
        left_out = [f"{what.capitalize()}s left out: {count}" for what, count in self.exclusions.items()]
        notes = [f"Steps: {', '.join(self.steps)}", *left_out, *self.departures, *self.warnings]
        return summary_html(f"Run {self.id}: {self.analysis} on {self.study}", columns, verdicts, notes)


class Running(Verbs):
    @contextmanager
    def _described(
        self, study: str | Path, data: str | Path | None, cache: bool, workers: "Workers"
    ) -> Iterator["Described"]:
        from kr.annotation.describe import describe
        from kr.engine.sources import Sources
        from kr.store.cache import Cache
        from kr.syntax.files import open_study

        if data is not None and not Path(data).is_dir():
            raise Refusal("There is no such folder.", file=str(data))
        with open_study(Path(study), self.catalogue) as declared:
            self.store.create()
            sources = Sources(Cache(self.store.root / "cache" if cache else None))
            described = describe(
                deepcopy(declared),
                Path(data or (study if Path(study).is_dir() else Path(study).parent)).resolve(),
                self.catalogue,
                sources,
                workers,
                self.store,
            )
            described.written = declared
            self.store.refuse_forgotten(described.draft(self.store.now()))
            yield described

    def add(self, study: str | Path, *, data: str | Path | None = None) -> Added:
        """Put a study's description into the store. A changed description is a new version."""
        from kr.engine.workers import Workers
        from kr.reproduction.locate import remember

        with Workers(progress=self.progress) as workers, self._described(study, data, True, workers) as described:
            iri, graph = described.study.iri, described.graph
            current = current_descriptions(self.store.commits()).get(iri)
            if changed := not current or current.version != described.version:
                self.store.write(described.draft(self.store.now()))
            remember(self.store, iri, described.folders)
        people, recordings = (len(graph.all(iri, term)) for term in (KR.hasParticipant, KR.hasRecording))
        return Added(iri.leaf, described.version.leaf, people, recordings, changed, described.warnings)

    @contextmanager
    def _planned(
        self,
        analysis: str | Path,
        study: str | Path,
        data: str | Path | None,
        sample: int | None,
        cache: bool,
        workers: "Workers",
    ) -> Iterator["Runner"]:
        from kr.engine.run import Runner
        from kr.syntax.files import open_analysis

        with (
            workers,
            open_analysis(analysis, self.catalogue) as opened,
            self._described(study, data, cache, workers) as described,
        ):
            opened.settings |= {} if sample is None else {"sample": sample}
            yield Runner(opened, described, self.store)

    def run(
        self,
        analysis: str | Path,
        study: str | Path,
        *,
        data: str | Path | None = None,
        jobs: int | None = None,
        cache: bool = True,
        sample: int | None = None,
        scheduler: str | None = None,
    ) -> Run:
        """Add the study if needed, run the analysis (a file, or a ready one's name) and record it.

        `sample` runs only that many of its universes. `scheduler` is the address of a Dask scheduler.
        """
        from kr.engine.workers import Workers
        from kr.reproduction.locate import remember

        workers = Workers(jobs, self.progress, scheduler)
        with self._planned(analysis, study, data, sample, cache, workers) as runner:
            runner.execute(workers)
            runner.commit()
            remember(self.store, runner.plan.study.iri, runner.described.folders)
        return summarise(runner.graph, runner.run)

    def dry_run(
        self,
        analysis: str | Path,
        study: str | Path,
        *,
        data: str | Path | None = None,
        jobs: int | None = None,
        sample: int | None = None,
    ) -> "Forecast":
        """Count a run's universes and executions, and estimate its time from one recording. Nothing is recorded."""
        from kr.engine.forecast import forecast
        from kr.engine.workers import Workers

        workers = Workers(jobs, self.progress)
        with self._planned(analysis, study, data, sample, True, workers) as runner:
            return forecast(runner, workers)


def summarise(graph: Graph, run: IRI) -> Run:
    executions = graph.instances(KR.Execution)
    primary = graph.all(run.child("universe", 0), KR.hasExecution)
    own, said = set(primary), dict.fromkeys(graph.all(run, KR.warning), None)
    exclusions = [node for node in graph.instances(KR.Exclusion) if graph.one(node, KR.execution) in own]
    by_warning: dict[tuple[str, str], list[str]] = {}
    for node in primary:
        for warning in graph.all(node, KR.warning):
            by_warning.setdefault((graph.one(node, KR.stage).leaf, warning), []).append(node.leaf)
    for node in graph.instances(KR.Finding):
        waived = f" Waived: {graph.one(node, KR.waiver)}" if graph.one(node, KR.waiver) else ""
        said[f"{graph.one(graph.one(node, KR.about), KR.name)}: {graph.one(node, RDFS.label)}{waived}"] = None
    for (step, warning), places in by_warning.items():
        said[f"{step}: {warning}" + ("" if places == ["table"] else f" ({listing(places, 3)})")] = None
    for node in exclusions:
        if graph.one(node, KR.excluded) == "recording" and graph.one(node, KR.rule) != "study":
            said[f"Recording {graph.one(node, KR.recording).leaf} was left out. {graph.one(node, KR.reason)}"] = None

    def excluded(node: IRI) -> tuple[str, IRI]:
        """A participant counts once, however many recordings or tests they are left out of."""
        what = graph.one(node, KR.excluded)
        return what, graph.one(node, KR.participant, node) if what == "participant" else node

    return Run(
        id=run.leaf,
        iri=run,
        analysis=graph.one(run, KR.analysis),
        study=graph.one(run, KR.study).leaf,
        steps=[
            stage.leaf
            for stage in graph.all(run.child("universe", 0), KR.hasStage)
            if stage.leaf.partition(".")[0] != "study"
        ],
        universes=len(graph.instances(KR.Universe)),
        executions=len(executions),
        cached=sum(graph.one(node, KR.fromCache) for node in executions),
        exclusions=dict(Counter(what for what, _ in dict.fromkeys(map(excluded, exclusions)))),
        warnings=list(said),
        verdicts=verdicts(graph, own),
        registered=bool(graph.one(run, KR.registration)),
        departures=graph.all(run, KR.departure),
        variants_tried=graph.one(run, KR.variantsTried),
    )


def verdicts(graph: Graph, executions: set[IRI]) -> list[dict[str, Any]]:
    return [
        {
            "hypothesis": graph.one(node, KR.hypothesis).leaf,
            "verdict": graph.one(node, KR.verdict).rpartition("#")[2].lower(),
            "standing": graph.one(node, KR.standing, "").rpartition("#")[2].lower() or None,
            "step": graph.one(graph.one(node, PROV.wasGeneratedBy), KR.stage).leaf,
            "result": graph.one(node, KR.result),
            "reason": graph.one(node, KR.reason),
        }
        for node in graph.instances(KR.Evidence)
        if graph.one(node, PROV.wasGeneratedBy) in executions
    ]
