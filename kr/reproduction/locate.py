"""Finds a recorded study's raw files, wherever they now lie."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from kr import digest
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing
from kr.planning.study import SourceFile, Study
from kr.store import atomic
from kr.store.log import Store
from kr.store.places import relative_to_store
from kr.store.record import Record
from kr.terms import IRI, KR, PROV


def _hint(store: Store, study: IRI) -> Path:
    return store.root / "local" / digest.of_data(study)[:32]


def remember(store: Store, study: IRI, folders: list[Path]) -> None:
    """Note where the data were last seen. The note is this copy's own: git ignores it, and no export has it."""
    near = (relative_to_store(store, folder) for folder in folders)
    with suppress(OSError):  # on a full disk, a run that was recorded has still succeeded
        atomic.write(_hint(store, study), "\n".join(near).encode(), durable=False)


def remembered(store: Store, study: IRI) -> list[Path]:
    """The folders in which this copy of the store last saw a study's raw files."""
    earlier = sorted({commit.as_stored.study for commit in store.commits() if commit.study == study})  # before a merge
    hint = next((hint for iri in (study, *earlier) if (hint := _hint(store, iri)).exists()), None)
    return [(store.root / line).resolve() for line in hint.read_text("utf-8").splitlines()] if hint else []


def needed_files(record: Record, study: Study) -> list[SourceFile]:
    """The raw files that the run read."""
    graph = record.graph
    used = {iri for node in graph.instances(KR.Execution) for iri in graph.all(node, PROV.used)}
    used |= {graph.one(node, PROV.wasRevisionOf) for node in graph.instances(KR.File)}
    return [file for file in study.files if file.iri in used or file in study.covariates]


def plain_parts(path: str) -> tuple[str, ...]:
    """The end of a recorded path that, joined to a folder, stays inside it on every system."""
    parts = PurePosixPath(path).parts
    leaving = [i for i, part in enumerate(parts) if not part.strip(". ") or re.search(r"[/\\:\x00]", part)]
    return parts[max(leaving, default=-1) + 1 :]


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="kr-answers-")


def restore_frozen(file: SourceFile, sources: Sources) -> SourceFile:
    """Make a frozen answer readable as any table is. Returns it with the hash and size of the rows that it holds."""
    content = str(file.frozen).encode()
    path = Path(_scratch().name, f"{digest.of_bytes(content)}.csv")
    if not path.exists():
        atomic.write(path, content, durable=False)
    sha256, size = sources.identify(path)
    return replace(file, sha256=sha256, size=size)


def locate(
    files: list[SourceFile], folders: list[Path], sources: Sources, workers: Workers, follow_links: bool = False
) -> dict[SourceFile, SourceFile]:
    """Find each file at its recorded path or, by size and hash, anywhere in `folders`.

    Returns the files that lie at their path with other content, each with what is there now.
    A link that leads out of the folders counts only with `follow_links`.
    """
    roots, outward = [folder.resolve() for folder in folders], set()

    def readable(path: Path) -> bool:
        if follow_links or any(map(Path(os.path.realpath(path)).is_relative_to, roots)):
            return os.path.isfile(path)  # noqa: PTH113 (it takes a name that is too long for a missing file)
        outward.add(path)
        return False

    def at_path(file: SourceFile) -> SourceFile | None:
        if file.frozen is not None:
            return restore_frozen(file, sources)
        parts = plain_parts(file.path)
        # A path that left the study's folder may be given by any folder along it.
        starts = range(1 if parts == PurePosixPath(file.path).parts else min(len(parts), 8))
        present = None
        for path in (folder.joinpath(*parts[start:]) for start in starts for folder in folders):
            if (present is None or present.sha256 != file.sha256) and readable(path):
                sha256, size = sources.identify(path)
                present = replace(file, sha256=sha256, size=size)
        return present

    seen = dict(zip(files, workers.map(at_path, files, "Checking files"), strict=True))
    linked = sorted(outward)
    if sizes := {file.size for file in files if file.sha256 not in sources.paths}:
        for path in (path for folder in folders for path in sorted(folder.rglob("*"))):
            if path not in sources.stamps and readable(path) and path.stat().st_size in sizes:
                sources.identify(path)
    lost = {file: now for file, now in seen.items() if file.sha256 not in sources.paths}
    if missing := [file.path for file, now in lost.items() if now is None]:
        if not folders:
            raise Refusal("Name the folder that holds the raw files with --data.")
        links = f" {linked[0]} is a link that leads elsewhere; give --data once more, for that place." if linked else ""
        cause = f"Raw files are missing from {listing(folders)}: {listing(missing, 20)}."
        raise Refusal(f"{cause} Name their folder with --data.{links}")
    return {file: now for file, now in lost.items() if now}
