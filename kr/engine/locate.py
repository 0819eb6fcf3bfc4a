"""Finds a recorded study's raw files, wherever they now lie."""

import os
from dataclasses import replace
from pathlib import Path, PurePosixPath

from kr import digest
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing
from kr.planning.study import SourceFile
from kr.store import atomic
from kr.store.log import Store
from kr.terms import IRI


def _hint(store: Store, study: IRI) -> Path:
    return store.root / "local" / digest.of_data(study)[:32]


def remember(store: Store, study: IRI, folders: list[Path]) -> None:
    """Note where the data were last seen. The note is this copy's own: git ignores it, and no export has it."""
    near = (
        os.path.relpath(folder, store.root.resolve()) if folder.drive == store.root.drive else str(folder)
        for folder in folders
    )
    atomic.write(_hint(store, study), "\n".join(near).encode(), durable=False)


def remembered(store: Store, study: IRI) -> list[Path]:
    hint = _hint(store, study)
    return [(store.root / line).resolve() for line in hint.read_text("utf-8").splitlines()] if hint.exists() else []


def locate(
    files: list[SourceFile], folders: list[Path], sources: Sources, workers: Workers
) -> dict[SourceFile, SourceFile]:
    """Find each file at its recorded path or, by size and hash, anywhere in `folders`.

    Returns the files that lie at their path with other content, each with what is there now.
    """

    def at_path(file: SourceFile) -> SourceFile | None:
        parts = PurePosixPath(file.path).parts
        inside = not any(part in ("..", "/") or "\\" in part or ":" in part for part in parts)
        found = None
        for path in (folder.joinpath(*parts) for folder in folders if inside):
            if path.is_file() and (found is None or found.sha256 != file.sha256):
                sha256, size = sources.identify(path)
                found = replace(file, sha256=sha256, size=size)
        return found

    seen = dict(zip(files, workers.map(at_path, files, "Checking files"), strict=True))
    if sizes := {file.size for file in files if file.sha256 not in sources.paths}:
        for path in (path for folder in folders for path in sorted(folder.rglob("*"))):
            if path.is_file() and path.stat().st_size in sizes and path not in sources.stamps:
                sources.identify(path)
    lost = {file: now for file, now in seen.items() if file.sha256 not in sources.paths}
    if missing := [file.path for file, now in lost.items() if now is None]:
        raise Refusal(
            f"Raw files are missing from {listing(folders)}: {listing(missing, 20)}. Name their folder with --data."
        )
    return {file: now for file, now in lost.items() if now}
