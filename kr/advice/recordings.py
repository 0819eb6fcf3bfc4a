"""Finds a recorded study's raw files again, so that steps can be run on them outside any run."""

from pathlib import Path

from kr.engine.execution import Context
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing
from kr.planning.plan import Plan
from kr.planning.study import RecordingEntry
from kr.reproduction.locate import locate
from kr.store.cache import Cache


def spread(recordings: list[RecordingEntry], most: int) -> list[RecordingEntry]:
    """Up to `most` of the readable recordings, taken evenly through the study."""
    readable = [recording for recording in recordings if recording.kind]
    count = min(most, len(readable))
    return [readable[index * len(readable) // count] for index in range(count)]


def context_for(
    plan: Plan,
    recordings: list[RecordingEntry],
    folders: list[Path],
    follow_links: bool,
    workers: Workers,
    cache: Cache,
) -> Context:
    """A context in which steps run on these recordings."""
    if not folders:
        raise Refusal("This store does not know where the raw files are. Name their folder with --data.")
    study, sources = plan.study, Sources(cache)
    files = list(dict.fromkeys([*(file for recording in recordings for file in recording.files), *study.covariates]))
    if changed := locate(files, folders, sources, workers, follow_links):
        raise Refusal(f"Raw files have changed since the run: {listing(file.path for file in changed)}.")
    covariates = sources.covariates(study)
    return Context(plan, sources, covariates, workers)
