"""The verbs of `kr.Project` that find, read, compare and share recorded runs. Most hand over to `kr.Run`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kr.errors import Refusal, StepFailure
from kr.exchange.opening import Folders, stored_or_exported
from kr.ontology.catalogue import Catalogue, catalogue
from kr.ontology.plugins import named
from kr.progress import shown_by_verbs
from kr.run import Run
from kr.runs.addresses import run_named_in
from kr.runs.impact import impact
from kr.runs.listing import list_runs
from kr.runs.multiverse import Robustness
from kr.runs.tables import exclusion_table
from kr.store.log import Store, find_store
from kr.store.record import Record, find_run

if TYPE_CHECKING:
    import pandas as pd

    from kr.advice.proposal import Proposal
    from kr.interpretation.explanation import Explanation
    from kr.report.figure import Figure
    from kr.report.page import Report
    from kr.reproduction.reproduce import Reproduction

RunName = str | Path | Run | None


@shown_by_verbs("progress")
class StoredRuns:
    """The runs of a store."""

    def __init__(
        self,
        store: str | Path | None = None,
        *,
        plugins: Sequence[str | Path | Callable[..., Any]] = (),
        progress: bool | None = None,
    ) -> None:
        """Open a store: `store`, or $KR_STORE, or the nearest `.kr` upwards. It is made at the first write.

        `plugins` are steps of your own, whose code will be run: Python or Turtle files, or functions under `@kr.step`.
        `progress` shows or hides the line that says what a slow call is doing. By default it shows on a terminal and
        in a notebook.
        """
        self.store = Store(find_store(store))
        self.plugins = [named(plugin) for plugin in plugins]
        self.progress = progress
        self._last_read: Record | None = None

    @property
    def catalogue(self) -> Catalogue:
        """The steps that are installed, with the ontology."""
        return catalogue(self.plugins)

    # Reading one run

    def runs(self) -> pd.DataFrame:
        """Every run, oldest first. `current` marks those that a plain query sees."""
        return list_runs(self.store).frame()

    def get_run(self, run: RunName = None) -> Run:
        """A stored run: by its id or the start or end of that, or the latest of an analysis, or the latest of all."""
        record = self.record(run)
        if self._last_read is None or self._last_read.commit != record.commit:
            self._last_read = record  # calls about one run then parse its graphs once
        return Run(self._last_read, self.catalogue, self.store, self.progress)

    def record(self, run: RunName = None) -> Record:
        """A run's stored graphs and files, as they are. `get_run` reads them for you."""
        return find_run(self.store, None if run is None else str(run))

    def results(
        self, step: str, *, run: RunName = None, all_universes: bool = False, iris: bool = False
    ) -> pd.DataFrame:
        """As `Run.results`."""
        return self.get_run(run).results(step, all_universes=all_universes, iris=iris)

    def exclusions(self, *, run: RunName = None) -> pd.DataFrame:
        """Everything that a run left out, with the rule and the value."""
        return exclusion_table(self.get_run(run)).frame()

    def why(self, result: str, *, run: RunName = None, universe: str | None = None) -> pd.DataFrame:
        """As `Run.why`. A result's IRI names its own run."""
        return self.get_run(run_named_in(result) or run).why(result, universe=universe)

    def multiverse(self, hypothesis: str | None = None, *, run: RunName = None) -> pd.DataFrame:
        """As `Run.multiverse`."""
        return self.get_run(run).multiverse(hypothesis)

    def robustness(self, *, run: RunName = None) -> list[Robustness]:
        """As `Run.robustness`."""
        return self.get_run(run).robustness()

    def explain(self, thing: str | None = None, *, run: RunName = None) -> str:
        """As `Run.explain`. A result's IRI names its own run."""
        return self.get_run(run_named_in(thing) or run).explain(thing)

    def explanations(self, *, run: RunName = None) -> list[Explanation]:
        """As `Run.explanations`."""
        return self.get_run(run).explanations()

    def methods(self, *, run: RunName = None, full: bool = False) -> str:
        """As `Run.methods`."""
        return self.get_run(run).methods(full=full)

    def bibtex(self, *, run: RunName = None) -> str:
        """As `Run.bibtex`."""
        return self.get_run(run).bibtex()

    def view(self, run: RunName = None) -> Report:
        """As `Run.view`."""
        return self.get_run(run).view()

    def report(self, file: str | Path = "report.html", *, run: RunName = None) -> Path:
        """As `Run.report`."""
        return self.get_run(run).report(file)

    def figures(self, *, run: RunName = None) -> dict[str, Figure]:
        """As `Run.figures`."""
        return self.get_run(run).figures()

    def figure(self, name: str, *, run: RunName = None) -> Figure:
        """As `Run.figure`."""
        return self.get_run(run).figure(name)

    def save_figures(self, folder: str | Path, *, format: str = "svg", run: RunName = None) -> list[Path]:
        """As `Run.save_figures`."""
        return self.get_run(run).save_figures(folder, format=format)

    def suggest(
        self,
        run: RunName = None,
        *,
        power: float = 0.8,
        smallest_effect: float | Mapping[str, float] | None = None,
        pipelines: str | Path | None = None,
        amplitude: float = 0.2,
        data: str | Path | None = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> Proposal:
        """As `Run.suggest`."""
        return self.get_run(run).suggest(
            power=power,
            smallest_effect=smallest_effect,
            pipelines=pipelines,
            amplitude=amplitude,
            data=data,
            seed=seed,
            jobs=jobs,
        )

    def impact(self, thing: str | Path, *, run: RunName = None) -> pd.DataFrame:
        """Every step, table and verdict that depends on a raw file, participant, recording or step, in every run."""
        return impact(self.store, self.catalogue, thing, run).frame()

    # Sharing and reproducing

    def export(
        self,
        file: str | Path,
        *,
        run: RunName = None,
        with_data: bool = False,
        data: Folders = None,
        allow_identifying: bool = False,
        derivatives: bool = False,
    ) -> Path:
        """As `Run.export`."""
        return self.get_run(run).export(
            file, with_data=with_data, data=data, allow_identifying=allow_identifying, derivatives=derivatives
        )

    def import_(self, file: str | Path, *, name: str | None = None) -> str:
        """Add an exported run, and return its id. Importing it again changes nothing. `name` renames its study."""
        from kr.exchange.importing import import_run

        return import_run(self.store, Path(file), name, self.catalogue)

    def reproduce(
        self, run: RunName = None, *, data: Folders = None, jobs: int | None = None, endpoint: str | None = None
    ) -> Reproduction:
        """Execute a run, or an exported file, again from its RDF, without the cache, and compare.

        `data` is the folder, or folders, with the raw files. By default they are those in the zip, or where this
        store last saw them, or beside the export. With `endpoint`, the run is fetched from that SPARQL server.
        """
        from kr.exchange.repeating import reproduce_named

        return reproduce_named(self.store, self.catalogue, run, data, jobs, endpoint)

    def reproduce_all(
        self, *, data: Folders = None, jobs: int | None = None
    ) -> Iterator[tuple[str, Reproduction | Refusal | StepFailure]]:
        """Reproduce each complete run that is not itself a reproduction. Yields its id, with the verdict or the error."""
        from kr.exchange.repeating import reproduce_store

        return reproduce_store(self.store, self.catalogue, data, jobs)

    def requirements(self, run: RunName = None) -> str:
        """The libraries of a run or an export, pinned, as the text of a requirements file."""
        from kr.engine.settings import requirements

        return requirements(stored_or_exported(self.store, run))

    def analysis(self, run: RunName = None, *, defaults: bool = True) -> str:
        """The analysis of a run or an export, as YAML. Without `defaults`, only what the analyst chose."""
        from kr.engine.settings import recorded_plan
        from kr.syntax.analysis_writer import to_yaml

        return to_yaml(recorded_plan(stored_or_exported(self.store, run), self.catalogue), defaults)

    def diff(self, first: RunName, second: RunName, *, table: str | None = None) -> pd.DataFrame:
        """What differs between two runs or exports: inputs, study, plan, environment, results and verdicts.

        With `table`, it is that table of both, side by side.
        """
        from kr.reproduction.differences import differences
        from kr.runs.recorded import RecordedRun
        from kr.runs.side_by_side import shared_tables, table_called

        before, after = stored_or_exported(self.store, first), stored_or_exported(self.store, second)
        if table:
            tables = shared_tables(RecordedRun(before, self.catalogue), RecordedRun(after, self.catalogue))
            return table_called(tables, table).whole().frame()
        return differences(before, after, self.catalogue).frame()
