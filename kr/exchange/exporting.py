"""Writes a run in the form that the file's name and the options ask for."""

from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory

from kr import digest
from kr.errors import Refusal
from kr.exchange.annotations import annotation_quads
from kr.exchange.opening import Folders, existing_folders
from kr.exchange.rdf_files import OWL_SUFFIX, write_export, write_owl
from kr.exchange.withholding import for_export
from kr.ontology.catalogue import Catalogue
from kr.query.annotations import annotations_of_run
from kr.store.log import Store
from kr.store.record import RawFile, Record
from kr.terms import KR, RDF


class Exporter:
    """Plain RDF needs neither the engine nor numpy, so the other forms import theirs when they are asked for."""

    def __init__(self, record: Record, store: Store, catalogue: Catalogue) -> None:
        self.record, self.store, self.catalogue = record, store, catalogue

    def write(self, path: Path, with_data: bool, data: Folders, allow_identifying: bool, derivatives: bool) -> Path:
        is_crate = path.suffix.lower() == ".zip"
        if with_data and (derivatives or not is_crate):
            raise Refusal("Only a .zip can hold the raw files.", file=str(path))
        self._refuse_input(path)
        if derivatives:
            self._write_derivatives(path, existing_folders(data))
        elif is_crate:
            self._write_crate(path, with_data, data, allow_identifying)
        elif path.suffix.lower() == OWL_SUFFIX:
            write_owl(for_export(self.record), path)
        else:
            write_export(self._outgoing(), path)
        return path

    def _outgoing(self) -> Record:
        record = copy(for_export(self.record))
        record.annotation_quads = annotation_quads(annotations_of_run(self.store, self.record), record)
        return record

    def _write_derivatives(self, path: Path, folders: list[Path]) -> None:
        from kr.engine.sources import Sources
        from kr.engine.workers import Workers
        from kr.exchange.derivatives import write_derivatives
        from kr.reproduction.locate import remembered
        from kr.store.cache import Cache

        sources, known = Sources(Cache(self.store.root / "cache")), remembered(self.store, self.record.commit.study)
        with Workers() as workers:
            write_derivatives(self._outgoing(), path, folders or known, sources, self.catalogue, workers, bool(known))

    def _write_crate(self, path: Path, with_data: bool, data: Folders, allow_identifying: bool) -> None:
        from kr.engine.workers import Workers
        from kr.exchange.crate import write_crate
        from kr.exchange.raw_data import RawData, shareable
        from kr.planning.study import read_study
        from kr.reproduction.locate import needed_files

        record = self.record
        study = read_study(record.description, record.commit.study, self.catalogue)
        needed = needed_files(record, study)
        raw = RawData([RawFile(file.path, file.sha256, file.size) for file in needed], {})
        with TemporaryDirectory(prefix="kr-") as scratch, Workers() as workers:
            if with_data:
                folders = existing_folders(data)
                raw = shareable(record, study, needed, folders, self.store, workers, Path(scratch), allow_identifying)
            write_crate(self._outgoing(), path, self.catalogue, raw.files, raw.paths)

    def _refuse_input(self, path: Path) -> None:
        """An export has the same endings as a lab's terms, and as some raw files."""
        description, study = self.record.description, self.record.commit.study
        terms = {"terms.ttl", *description.members(description.one(study, KR.termFiles, RDF.nil))}
        is_terms = path.name in terms and (path.exists() or any(path.parent.glob("*.y*ml")))
        size = path.stat().st_size if path.is_file() else None
        alike = [file for file in self.record.raw_files.values() if file.size == size]
        if is_terms or (alike and digest.of_file(path) in (file.sha256 for file in alike)):
            raise Refusal("The study reads this file. Give the export another name.", file=str(path))
