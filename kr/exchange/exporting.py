"""Writes a run in the form that the file's name and the options ask for."""

from pathlib import Path
from typing import TYPE_CHECKING

from kr.errors import Refusal, listing
from kr.exchange.opening import Folders, existing_folders
from kr.exchange.rdf_files import write_export
from kr.ontology.catalogue import Catalogue
from kr.store.log import Store
from kr.store.record import RawFile, Record

if TYPE_CHECKING:
    from kr.planning.study import SourceFile


class Exporter:
    """Plain RDF needs neither the engine nor numpy, so the other forms import theirs when they are asked for."""

    def __init__(self, record: Record, store: Store, catalogue: Catalogue, progress: bool | None) -> None:
        self.record, self.store, self.catalogue, self.progress = record, store, catalogue, progress

    def write(self, path: Path, with_data: bool, data: Folders, allow_identifying: bool, derivatives: bool) -> Path:
        is_crate = path.suffix.lower() == ".zip"
        if with_data and (derivatives or not is_crate):
            raise Refusal("Only a .zip can hold the raw files.", file=str(path))
        if derivatives:
            self._write_derivatives(path, existing_folders(data))
        elif is_crate:
            self._write_crate(path, with_data, data, allow_identifying)
        else:
            write_export(self.record, path)
        return path

    def _write_derivatives(self, path: Path, folders: list[Path]) -> None:
        from kr.engine.sources import Sources
        from kr.engine.workers import Workers
        from kr.exchange.derivatives import write_derivatives
        from kr.reproduction.locate import remembered
        from kr.store.cache import Cache

        sources, known = Sources(Cache(self.store.root / "cache")), remembered(self.store, self.record.commit.study)
        with Workers(progress=self.progress) as workers:
            write_derivatives(self.record, path, folders or known, sources, self.catalogue, workers, bool(known))

    def _write_crate(self, path: Path, with_data: bool, data: Folders, allow_identifying: bool) -> None:
        from kr.exchange.crate import write_crate
        from kr.planning.study import read_study
        from kr.reproduction.locate import needed_files

        record = self.record
        needed = needed_files(record, read_study(record.description, record.commit.study, self.catalogue))
        paths = self._shareable(needed, existing_folders(data), allow_identifying) if with_data else {}
        write_crate(
            record, path, self.catalogue, [RawFile(file.path, file.sha256, file.size) for file in needed], paths
        )

    def _shareable(self, files: list["SourceFile"], folders: list[Path], allow_identifying: bool) -> dict[str, Path]:
        """Where each raw file lies, by its hash, if all are unchanged and may be sent."""
        from kr.engine.sources import Sources
        from kr.engine.workers import Workers
        from kr.readers.identity import identifying_fields
        from kr.reproduction.locate import locate, remembered
        from kr.store.cache import Cache

        sources, known = Sources(Cache(None)), remembered(self.store, self.record.commit.study)
        with Workers(progress=self.progress) as workers:
            changed = locate(files, folders or known, sources, workers, follow_links=bool(known))
        if changed:
            raise Refusal(f"Raw files have changed since the run: {listing(file.path for file in changed)}.")
        paths = {file.sha256: sources.paths[file.sha256] for file in files}
        headers = {file.path: identifying_fields(paths[file.sha256]) for file in files if not allow_identifying}
        personal = [f"{name} ({listing(fields)})" for name, fields in headers.items() if fields]
        if personal:
            raise Refusal(
                f"The headers of these files identify people: {listing(personal, 5)}. Nothing was written. "
                "Clear those fields and run again or, if you may share them, add --allow-identifying."
            )
        return paths
