"""Opens what a user names: a run in the store or an exported file, and the folders with the raw files."""

from collections.abc import Sequence
from pathlib import Path

from kr.errors import Refusal
from kr.exchange.rdf_files import FORMATS
from kr.exchange.rdf_reading import read_export
from kr.exchange.vetting import require_whole
from kr.store.commit import Draft
from kr.store.log import Store
from kr.store.record import Record, find_run

Folders = str | Path | Sequence[str | Path] | None


def existing_folders(data: Folders) -> list[Path]:
    folders = [Path(name) for name in ([data] if isinstance(data, str | Path) else data or [])]
    for folder in folders:
        if not folder.is_dir():
            raise Refusal("There is no such folder.", file=str(folder))
    return folders


def export_path(run: object) -> Path | None:
    """`run` as a path, if it ends as an export does."""
    return Path(str(run)) if run is not None and Path(str(run)).suffix.lower() in FORMATS else None


def vetted(draft: Draft, source: object) -> Record:
    """A run that comes from outside the store. A refusal names its `source`."""
    try:
        record = Record.drafted(draft)
        require_whole(record)
    except Refusal as refusal:
        refusal.file = str(source)
        raise
    return record


def adopted(store: Store, draft: Draft) -> Draft:
    """A run from outside, under the IRI that its study has here. One of format 1 may only be a stored study's namesake."""
    study = store.study_of(draft)
    return draft if study == draft.commit.study else draft.moved_to(study)


def stored_or_exported(store: Store, run: object) -> Record:
    path = export_path(run)
    return (
        vetted(adopted(store, read_export(path)), path) if path else find_run(store, None if run is None else str(run))
    )
