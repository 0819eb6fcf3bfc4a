"""`kr.Run`: the read model of `kr.runs`, with all that can be done with one run.

Each verb imports its libraries when it is called, so that a command pays only for what it uses.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kr.errors import Refusal
from kr.exchange.opening import Folders, existing_folders
from kr.ontology.catalogue import Catalogue
from kr.progress import counted, shown_by_verbs
from kr.query.annotations import annotations_of_run
from kr.query.outdated import Currency
from kr.runs.addresses import find_result
from kr.runs.lineage import Lineage, lineage_of
from kr.runs.multiverse import Robustness, robustness, specifications
from kr.runs.summary import RunSummary
from kr.runs.tables import result_columns
from kr.store.log import Store
from kr.store.record import Record, find_run

if TYPE_CHECKING:
    import pandas as pd

    from kr.advice.proposal import Proposal
    from kr.interpretation.explanation import Explanation
    from kr.report.figure import Figure
    from kr.report.page import Report
    from kr.reproduction.reproduce import Reproduction
    from kr.values.packing import Columns
    from kr.values.recording import Recording


@shown_by_verbs("_progress")
class Run(RunSummary):
    """One recorded run, from `Project.run` or `Project.get_run`. It can be passed wherever a run's id is asked for.

    `id`, `iri`, `analysis` and `study` are its names. Unless a verb says otherwise, it is about the primary universe.
    """

    def __init__(self, record: Record, catalogue: Catalogue, store: Store, progress: bool | None = None) -> None:
        super().__init__(record, catalogue, store)
        self._progress = progress

    def results(self, step: str, *, all_universes: bool = False, iris: bool = False) -> pd.DataFrame:
        """The table of `STEP` or `STEP.OUTPUT`. `iris` adds each row's IRI, for `why`."""
        from kr.values.packing import frame

        return frame(self.columns(step, all_universes=all_universes, iris=iris))

    def columns(self, step: str, *, all_universes: bool = False, iris: bool = False) -> Columns:
        """As `results`, but as a dict of arrays, so that pandas is not loaded."""
        now = self._now()
        all_outdated = Currency(self._store).has_changed_inputs(now.record.commit)
        return result_columns(now, step, all_universes, iris, all_outdated)

    def signal(
        self,
        step: str,
        participant: str | int | None = None,
        session: str | int | None = None,
        *,
        universe: str | None = None,
        data: Folders = None,
        **keys: str | int,
    ) -> Recording:
        """What a step made of one recording. The step `study` gives the recording as it was read.

        Name as many of the recording's keys as tell it from the others: `participant`, `session`, `task`, `run` or
        any other. The signal comes from the cache, or is computed again from the raw files; either way it is checked
        against the record. `data` is the folder with those files, if they have moved.
        """
        from kr.runs.signals import read_signal

        named = {"participant": participant, "session": session} | keys
        given = {column: value for column, value in named.items() if value is not None}
        return read_signal(self._now(), self._store, step, given, universe, existing_folders(data))

    def lineage(self, result: str, universe: str | None = None, digits: int = 15) -> Lineage:
        """What `why` makes a table of. Its texts give long numbers to so many significant `digits`."""
        run = self._now()
        annotations = annotations_of_run(self._store, run.record)
        return lineage_of(find_result(run, result, universe), annotations, digits, bool(self.outdated))

    def why(self, result: str, *, universe: str | None = None) -> pd.DataFrame:
        """A result's lineage, down to the raw files. `result` is its IRI, `STEP/ROW`, `STEP.OUTPUT/ROW` or a hypothesis."""
        return self.lineage(result, universe).rows().frame()

    def multiverse(self, hypothesis: str | None = None) -> pd.DataFrame:
        """Each hypothesis's result in every universe, the primary one first. Compare estimates only within a `scale`."""
        table = specifications(self._now(), hypothesis).frame()
        return table.assign(outdated=True) if self.outdated else table

    def robustness(self) -> list[Robustness]:
        """For each hypothesis: agreement, the joint test, the estimates' ranges, and the choices by falling influence."""
        return robustness(self._now())

    def explain(self, thing: str | None = None) -> str:
        """What was found, how robust and plausible it is, and how far it may be read.

        `thing` is a hypothesis, a step, `STEP/ROW` or a result's IRI. By default, the whole run is explained.
        """
        from kr.interpretation.explanation import as_text
        from kr.interpretation.subjects import explanations_of

        text = as_text(explanations_of(self._now(), thing)) or "The run has no table of results to explain."
        return "\n\n".join([*self._outdated_notice(), text])

    def explanations(self) -> list[Explanation]:
        """For each test of each hypothesis, its `name`, `claim`, `verdict`, `result`, `paragraphs` and `outdated`."""
        from kr.interpretation.explanation import of_hypotheses

        self.require_results()
        outdated = self.outdated
        return [replace(explanation, outdated=outdated) for explanation in of_hypotheses(self._now())]

    def methods(self, *, full: bool = False) -> str:
        """The methods section for a paper or, if `full`, with every parameter, exclusion, version and reference."""
        from kr.interpretation.methods import methods
        from kr.interpretation.short_methods import short_methods

        return str((methods if full else short_methods)(self._now()))

    def settings(self) -> pd.DataFrame:
        """The supplementary table of the methods: each step's parameters, and whether each was chosen and acted."""
        import pandas as pd

        from kr.interpretation.settings import settings_table

        return pd.DataFrame(map(vars, settings_table(self._now())))

    def bibtex(self) -> str:
        """The works that the methods section cites."""
        from kr.interpretation.methods import methods

        return methods(self._now()).bibtex

    def view(self) -> Report:
        """The report, before it is written. In Jupyter it shows itself."""
        from kr.report.page import Report

        return Report(self._now(), self._store, self._progress)

    def report(self, file: str | Path = "report.html") -> Path:
        """Write the report: one HTML file that needs nothing else."""
        if Path(file).suffix.lower() not in (".html", ".htm"):
            raise Refusal("A report's file must end in .html. For a PDF, print it from a browser.", file=str(file))
        return self.view().save(Path(file))

    def figures(self) -> dict[str, Figure]:
        """The report's figures, by name. Each is drawn when it is shown or saved."""
        return self.view().figures

    def figure(self, name: str) -> Figure:
        """One figure. A step's name stands for its first."""
        return self.view().figure(name)

    def save_figures(self, folder: str | Path, *, format: str = "svg") -> list[Path]:
        """Save every figure into a folder, as `svg` or `png`."""
        figures = counted(self.figures().values(), "Drawing figures")
        return [figure.save(Path(folder, f"{figure.name}.{format}")) for figure in figures]

    def export(
        self,
        file: str | Path,
        *,
        with_data: bool = False,
        data: Folders = None,
        allow_identifying: bool = False,
        derivatives: bool = False,
    ) -> Path:
        """Write the run with all that it depends on as .nq, .trig, .ttl, .jsonld or .owl, or as an RO-Crate (.zip).

        `with_data` puts the raw files in a .zip, but stops at any that identify people unless `allow_identifying`.
        With `derivatives`, `file` is a new folder, which gets the processed signals and the tables in BIDS form.
        """
        from kr.exchange.exporting import Exporter

        exporter = Exporter(find_run(self._store, self.iri), self._store, self.catalogue)
        return exporter.write(Path(file), with_data, data, allow_identifying, derivatives)

    def reproduce(self, *, data: Folders = None, jobs: int | None = None) -> Reproduction:
        """Execute it again from its record, without the cache, and compare. The answer is true if they agree."""
        from kr.exchange.repeating import reproduce_named

        return reproduce_named(self._store, self.catalogue, self.id, data, jobs)

    def suggest(
        self,
        *,
        power: float = 0.8,
        smallest_effect: float | Mapping[str, float] | None = None,
        pipelines: str | Path | None = None,
        amplitude: float = 0.2,
        data: str | Path | None = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> Proposal:
        """Propose the next cycle from the evidence. Nothing is stored; `write` on the answer saves its draft.

        `smallest_effect` is in the result's unit, for every hypothesis or by name. `pipelines` is an analysis with
        `vary`, whose universes are ranked on a response of `amplitude` µM that is added to the recordings.
        """
        from kr.advice.next_cycle import suggest

        return suggest(
            self._now(),
            self._store,
            power=power,
            smallest_effect=smallest_effect,
            pipelines=pipelines,
            amplitude=amplitude,
            data=data,
            seed=seed,
            jobs=jobs,
        )

    def __repr__(self) -> str:
        return f"<kr.Run {self.id}: {self.analysis} on {self.study}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and other.iri == self.iri

    def __hash__(self) -> int:
        return hash(self.iri)
