"""Finds the study, the run and the signals that an address names, and keeps the last few signals."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing, unknown
from kr.planning.study import RecordingEntry, SourceFile, Study, read_study
from kr.query.scopes import current_descriptions
from kr.reproduction.locate import locate, remembered
from kr.runs.recorded import RecordedRun
from kr.server.memory import Memory
from kr.server.served import Served
from kr.server.viewer.layers import Layer, layers_of, signal_of, without_options
from kr.store.cache import Cache
from kr.store.identities import find_study, study_names
from kr.values.recording import Recording

T = TypeVar("T")
_SIGNALS_KEPT = 6


@dataclass(frozen=True)
class Viewed:
    """A study, with the run whose steps are shown. If it `is_live`, it is as described now, and else as the run read it."""

    name: str
    study: Study
    run: RecordedRun | None
    is_live: bool

    def recording(self, name: str) -> RecordingEntry:
        by_name = {recording.name: recording for recording in self.study.recordings}
        if name not in by_name:
            raise unknown("recording", name, by_name)
        return by_name[name]


class Opened:
    def __init__(self, project: Served, is_editing: bool) -> None:
        self.project, self.is_editing = project, is_editing
        self._signals, self._summaries, self._state = Memory(_SIGNALS_KEPT), Memory(10_000), frozenset[str]()

    def viewed(self, study_name: str | None, run_name: str | None) -> Viewed:
        project, state = self.project, self.project.state()
        if not state >= self._state:  # someone was forgotten
            self._signals.clear()
            self._summaries.clear()
        self._state = state
        return project.kept(("viewed", study_name, run_name), lambda: self._viewed(study_name, run_name))

    def _viewed(self, study_name: str | None, run_name: str | None) -> Viewed:
        store, commits = self.project.store, self.project.store.commits()
        run = self.project.run(run_name) if run_name else None
        if run:
            run.require_results()
        described, names = current_descriptions(commits), study_names(commits)
        if not (run or study_name or len(described) == 1):
            raise Refusal(
                f"Say which study, with ?study=NAME: {listing(map(names.get, described)) or 'none is added'}."
            )
        iri = run.study_iri if run else find_study(commits, study_name) if study_name else next(iter(described))
        if run and not (self.is_editing and iri in described):
            return Viewed(names[iri], run.described, run, is_live=False)
        if iri not in described:
            raise Refusal(f"The study {names[iri]} has no data yet. `kr add` it.")
        study = read_study(store.description(described[iri].descriptions[0]), iri, self.project.catalogue)
        return Viewed(names[iri], study, run, is_live=True)

    def layers(self, viewed: Viewed, recording: RecordingEntry) -> dict[str, Layer]:
        key = ("layers", viewed.run and viewed.run.iri, recording.name)
        return self._summaries.get(key, lambda: {layer.name: layer for layer in layers_of(viewed.run, recording.name)})

    def signal(self, viewed: Viewed, recording: RecordingEntry, layer: Layer) -> Recording:
        if layer.stage:
            key = (layer.stage.run.iri, recording.name, layer.name)
            return self._signals.get(key, lambda: signal_of(layer, recording.name, self.project.store))
        return self._signals.get(_content(viewed.study, recording), lambda: self._read(viewed.study, recording))

    def summary(self, study: Study, recording: RecordingEntry, summarise: Callable[[Recording], T]) -> T:
        """Something small that is worked out from a raw file, which is not kept for it."""
        return self._summaries.get(
            (_content(study, recording), summarise), lambda: summarise(self._read(study, recording))
        )

    def attributes(self, study: Study, recording: RecordingEntry) -> dict[str, Any]:
        """The recording's keys and, if their tables are at hand, its covariates."""
        with suppress(Refusal):
            key = ("covariates", study)
            covariates = self.project.kept(key, lambda: self._found(study, study.covariates).covariates(study))
            return covariates.of_row(recording.keys)
        return dict(recording.keys)

    def _read(self, study: Study, recording: RecordingEntry) -> Recording:
        if recording.absent:
            raise Refusal(f"Its raw file is absent: {recording.absent}. Fetch it, and `kr add` the study again.")
        return self._found(study, recording.files).recording(recording.files, study.corrections)

    def _found(self, study: Study, files: list[SourceFile]) -> Sources:
        store = self.project.store
        sources, folders = Sources(Cache(store.root / "cache")), remembered(store, study.iri)
        try:
            with Workers(1) as workers:
                changed = locate(files, folders, sources, workers, follow_links=True)
        except Refusal as refusal:
            raise without_options(refusal) from None
        if changed:
            raise Refusal(f"{listing(file.path for file in changed)} changed after the study was added. `kr add` it.")
        return sources


def _content(study: Study, recording: RecordingEntry) -> Hashable:
    files = tuple(file.content for file in recording.files)
    return recording.iri, files, recording.absent, repr(study.corrections)
