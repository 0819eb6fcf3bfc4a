"""Describes a study for a store, and adds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from kr.annotation.describe import describe
from kr.engine.run import Described
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue
from kr.query.scopes import current_descriptions
from kr.reproduction.locate import remember
from kr.store.cache import Cache
from kr.store.log import Store
from kr.syntax.files import Given, data_folder, open_study
from kr.terms import KR


@dataclass
class Added:
    """`changed` is false if the store already had this version of the study."""

    study: str
    version: str
    participants: int
    recordings: int
    changed: bool
    warnings: list[str]


@contextmanager
def described_study(
    store: Store, catalogue: Catalogue, study: Given, data: str | Path | None, cache: bool, workers: Workers
) -> Iterator[Described]:
    """Until the block ends, a refusal that points into the study is given its file and line."""
    if data is not None and not Path(data).is_dir():
        raise Refusal("There is no such folder.", file=str(data))
    with open_study(study, catalogue) as declared:
        store.create()
        sources = Sources(Cache(store.root / "cache" if cache else None))
        described = describe(deepcopy(declared), data_folder(study, data), catalogue, sources, workers, store)
        described.written = declared
        store.refuse_forgotten(described.draft(store.now()))
        yield described


def add_study(
    store: Store, catalogue: Catalogue, progress: bool | None, study: Given, data: str | Path | None
) -> Added:
    with (
        Workers(progress=progress) as workers,
        described_study(store, catalogue, study, data, True, workers) as described,
    ):
        iri = described.study.iri
        current = current_descriptions(store.commits()).get(iri)
        changed = not current or current.version != described.version
        if changed:
            store.write(described.draft(store.now()))
        remember(store, iri, described.folders)
    people, recordings = (len(described.graph.all(iri, term)) for term in (KR.hasParticipant, KR.hasRecording))
    return Added(iri.leaf, described.version.leaf, people, recordings, changed, described.warnings)
