"""Starts an analysis on a study, from the files or mappings that a user gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kr.annotation.adding import described_study, note_whereabouts, place_of
from kr.engine.forecast import Forecast, forecast
from kr.engine.run import Runner
from kr.engine.workers import Workers
from kr.ontology.catalogue import Catalogue
from kr.store.log import Store
from kr.store.record import Record
from kr.syntax.files import Given, open_analysis


@dataclass
class Launch:
    """`data` is the folder at which the study's paths start. `sample` limits the number of universes."""

    store: Store
    catalogue: Catalogue
    analysis: Given
    study: Given
    data: str | Path | None = None
    sample: int | None = None
    cache: bool = True

    @contextmanager
    def _planned(self, workers: Workers) -> Iterator[Runner]:
        with workers, open_analysis(self.analysis, self.catalogue) as analysis:
            if self.sample is not None:
                analysis.settings["sample"] = self.sample
            own_steps = [step.type for step in analysis.steps if not step.type.plugin]
            workers.coming_steps = [step for step in own_steps if self.catalogue.reads_signal(step)]
            with described_study(self.store, self.catalogue, self.study, self.data, self.cache, workers) as described:
                yield Runner(analysis, described, self.store)

    def run(self, jobs: int | None, scheduler: str | None = None) -> Record:
        workers = Workers(jobs, scheduler)
        with self._planned(workers) as runner:
            runner.execute(workers)
            record = Record.stored(self.store, runner.commit())
            note_whereabouts(self.store, record.commit, runner.described, place_of(self.study, self.data))
        record.graph = runner.graph  # saves parsing it back
        return record

    def forecast(self, jobs: int | None) -> Forecast:
        workers = Workers(jobs)
        with self._planned(workers) as runner:
            return forecast(runner, workers)
