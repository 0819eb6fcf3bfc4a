"""Describes a study for a store, and adds it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kr.annotation.describe import write_description
from kr.annotation.gathering import take_inventory
from kr.annotation.inventory import Inventory
from kr.annotation.recognising import Newcomer, recognise
from kr.annotation.study_id import settle_id
from kr.engine.run import Described
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue
from kr.query.scopes import current_descriptions
from kr.reproduction.locate import remember
from kr.store.cache import Cache
from kr.store.commit import Commit
from kr.store.identities import data_hash
from kr.store.log import Store
from kr.store.places import Place, note_place
from kr.store.vocabularies import loaded_terms
from kr.syntax.files import STUDY_FILE, Given, data_folder, open_study, read_turtle_study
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


def place_of(study: Given, data: str | Path | None) -> Place:
    if isinstance(study, Mapping):
        return Place(None, data_folder(study, data))
    path = Path(study, STUDY_FILE) if Path(study, STUDY_FILE).is_file() else Path(study)
    return Place(path.resolve(), data_folder(study, data))


def newcomer(declared: dict[str, Any], place: Place, inventory: Inventory | None) -> Newcomer:
    """Without an `inventory`, the study has no data yet."""
    holders = []
    if inventory:
        holders += [recording.files for recording in inventory.study.recordings]
        holders += inventory.study.tables.values()
    hashes = (data_hash((file.role, file.sha256, file.size) for file in files) for files in holders)
    folders = tuple(folder.resolve() for folder in inventory.folders) if inventory else ()
    return Newcomer(declared["study"], declared.get("id"), place, frozenset(filter(None, hashes)), folders)


def describe(
    declared: dict[str, Any],
    place: Place,
    catalogue: Catalogue,
    sources: Sources,
    workers: Workers,
    store: Store,
    continues: str | None = None,
) -> Described:
    """Read a study's data, check its statements against them, and describe it in RDF, under its IRI in this store.

    `declared` are the study's checked keys. `continues` names the stored study that it is, if the user says so.
    """
    settle_id(declared, place.data)
    inventory = take_inventory(deepcopy(declared), place.data, catalogue, sources, workers)
    iri = recognise(store, newcomer(declared, place, inventory), continues)
    if declared.get("queries"):  # only now is it known which results are its own, and so no data for it
        inventory = take_inventory(deepcopy(declared), place.data, catalogue, sources, workers, store=store, iri=iri)
    inventory.terms.loaded = loaded_terms(store)
    if place.path and place.path.suffix.lower() == ".ttl" and place.path.is_file():
        inventory.terms.take(read_turtle_study(place.path, catalogue).remarks(inventory.study.iri), place.path)
    described = replace(write_description(inventory, iri), written=declared)
    current = current_descriptions(store.commits()).get(iri)
    if current and (old_name := current.as_stored.study_name) != declared["study"]:
        described.warnings.append(
            f"The study {old_name} is now called {declared['study']}. A second study on the same data needs a file of "
            "its own, with another name and id."
        )
    return described


@contextmanager
def described_study(
    store: Store,
    catalogue: Catalogue,
    study: Given,
    data: str | Path | None,
    cache: bool,
    workers: Workers,
    continues: str | None = None,
) -> Iterator[Described]:
    """Until the block ends, a refusal that points into the study is given its file and line."""
    if data is not None and not Path(data).is_dir():
        raise Refusal("There is no such folder.", file=str(data))
    with open_study(study, catalogue) as declared:
        store.create()
        sources = Sources(Cache(store.root / "cache" if cache else None))
        described = describe(declared, place_of(study, data), catalogue, sources, workers, store, continues)
        store.refuse_forgotten(described.draft(store.now()))
        yield described


def note_whereabouts(store: Store, commit: Commit, described: Described, place: Place) -> None:
    """Note where this copy saw the study's file and its data. A disk that is now full must not fail a recorded run."""
    with suppress(OSError):
        remember(store, commit.study, described.folders)
        note_place(store, commit, place)


def add_study(
    store: Store,
    catalogue: Catalogue,
    study: Given,
    data: str | Path | None,
    continues: str | None = None,
) -> Added:
    with (
        Workers() as workers,
        described_study(store, catalogue, study, data, True, workers, continues) as described,
    ):
        iri = described.study.iri
        commit = current_descriptions(store.commits()).get(iri)
        changed = not commit or commit.version != described.version
        if changed or not commit:
            commit = store.write(described.draft(store.now()))
        note_whereabouts(store, commit, described, place_of(study, data))
    people, recordings = (len(described.graph.all(iri, term)) for term in (KR.hasParticipant, KR.hasRecording))
    return Added(commit.study_name, described.version.leaf, people, recordings, changed, described.warnings)
