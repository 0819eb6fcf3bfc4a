"""Runs each outdated analysis again, on its study as that is now."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kr.annotation.adding import described_study, note_whereabouts, place_of
from kr.engine.run import Described, Runner
from kr.engine.settings import recorded_plan
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, StepFailure, listing
from kr.ontology.catalogue import Catalogue
from kr.planning.from_design import before_choosing
from kr.planning.study import read_study
from kr.query.outdated import Currency
from kr.query.scopes import current_descriptions
from kr.reproduction.locate import locate, remembered
from kr.store.cache import Cache
from kr.store.commit import Commit, parse
from kr.store.log import Store
from kr.store.places import last_seen
from kr.store.record import Record
from kr.syntax.analysis import Analysis
from kr.syntax.files import Given


@dataclass
class Rerun:
    """`data` is the folder with the raw files, if they are not where this copy of the store last saw them."""

    store: Store
    catalogue: Catalogue
    data: str | Path | None = None
    jobs: int | None = None
    cache: bool = True
    scheduler: str | None = None

    def each(self) -> Iterator[tuple[Commit, Record | Refusal | StepFailure]]:
        """Each outdated run, with the run that replaces it or the reason why there is none."""
        if self.data is not None and not Path(self.data).is_dir():
            raise Refusal("There is no such folder.", file=str(self.data))
        tried: set[tuple[str, str | None]] = set()
        # Asked anew each time: reading a study's file again may show further edits, which outdate more.
        while waiting := self._waiting(tried):
            outdated = waiting[0]
            tried.add((outdated.study, outdated.analysis))
            try:
                yield outdated, self._again(outdated)
            except (Refusal, StepFailure) as error:
                yield outdated, error

    def _waiting(self, tried: set[tuple[str, str | None]]) -> list[Commit]:
        """Those that pool other runs come last, so that they pool the new ones."""
        currency = Currency(self.store)
        waiting = [commit for commit in currency.outdated() if (commit.study, commit.analysis) not in tried]
        return sorted(waiting, key=lambda commit: bool(currency.drift(commit).pooled))

    def _again(self, outdated: Commit) -> Record:
        analysis = before_choosing(recorded_plan(Record.stored(self.store, outdated), self.catalogue))
        current = current_descriptions(self.store.commits())[outdated.study]
        seen = last_seen(self.store).get(outdated.study)
        with Workers(self.jobs, self.scheduler) as workers:
            # A file that gave an earlier version must not undo the one that came with a merge or an import.
            if seen and seen.version == current.version and seen.place.path and seen.place.path.exists():
                return self._from_source(analysis, seen.place.path, self.data or seen.place.data, current, workers)
            described = self._as_stored(current)
            if described.written.get("queries"):  # they must be asked again
                folder = self.data or (seen.place.data if seen else None)
                return self._from_source(analysis, described.written, folder, current, workers)
            folders = [Path(self.data)] if self.data else remembered(self.store, current.study)
            if changed := locate(described.study.files, folders, described.sources, workers, follow_links=True):
                files = listing(file.path for file in changed)
                raise Refusal(f"{files} changed after the study was last added. `kr add` it, then try again.")
            self.store.refuse_forgotten(described.draft(self.store.now()))
            return self._execute(analysis, described, workers)

    def _as_stored(self, current: Commit) -> Described:
        graph = parse(self.store.quads(current.descriptions[0]))
        study = read_study(graph, current.study, self.catalogue)
        sources = Sources(Cache(self.store.root / "cache" if self.cache else None))
        return Described(current.version, graph, study, sources, written=study.declared)

    def _from_source(
        self, analysis: Analysis, study: Given, data: str | Path | None, current: Commit, workers: Workers
    ) -> Record:
        # A file is recognised anew, as it may hold another study by now.
        continues = None if isinstance(study, Path) else current.study
        with described_study(self.store, self.catalogue, study, data, self.cache, workers, continues) as described:
            if described.study.iri != current.study:
                raise Refusal(f"It no longer describes the study {current.study_name}.", file=str(study))
            record = self._execute(analysis, described, workers)
            note_whereabouts(self.store, record.commit, described, place_of(study, data))
        return record

    def _execute(self, analysis: Analysis, described: Described, workers: Workers) -> Record:
        runner = Runner(analysis, described, self.store)
        runner.execute(workers)
        return Record.stored(self.store, runner.commit())
