"""Where a study's raw files lie on this machine, and reading them."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kr import digest
from kr.engine.covariates import Covariates, key_of, refuse_mixed_case, respelt
from kr.engine.environment import environment
from kr.engine.signals import SignalHeader, load_signal, save_signal, signal_header
from kr.errors import Refusal
from kr.planning.study import SourceFile, Study
from kr.readers.bids.columns import PERSONAL_ROLES, as_read, with_keys
from kr.readers.memo import Memo
from kr.readers.tables import read_table
from kr.store.cache import Cache
from kr.values.packing import Columns, columns_of, length, repeated, stacked
from kr.values.people import identifying_columns
from kr.values.recording import Recording


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _with_path_keys(columns: Columns, file: SourceFile) -> Columns:
    """The table with a column for each placeholder of its path. One that it has already must agree."""
    for name, value in file.keys:
        for cell in set(respelt(name, columns[name], [value]).tolist()) if name in columns else ():
            if cell and key_of(name, cell) != key_of(name, value):
                raise Refusal(f"Its path says that {name} is '{value}', but its column has '{cell}'.", file=file.path)
    from_path = {name: repeated(value, length(columns)) for name, value in file.keys}
    return from_path | columns | from_path


@dataclass
class Sources:
    """Paths by SHA-256, so that nothing that is recorded or cached depends on a location.

    `guesses` are corrections that stand in where the study has none, to repeat a run from before they existed.
    """

    cache: Cache
    paths: dict[str, Path] = field(default_factory=dict)
    stamps: dict[Path, tuple[int, int]] = field(default_factory=dict)
    parsed: dict[tuple[Any, ...], Columns] = field(default_factory=dict)
    guesses: dict[str, Any] = field(default_factory=dict)
    withheld: dict[str, list[str]] = field(default_factory=dict)

    def identify(self, path: Path) -> tuple[str, int]:
        """The SHA-256 and size of a file, which can be read by that hash from now on."""
        self.stamps[path] = _stamp(path)
        sha256 = digest.of_file(path)
        self.paths[sha256] = path
        return sha256, self.stamps[path][0]

    def _confirm(self, files: list[SourceFile]) -> None:
        for path in (self.paths[file.sha256] for file in files):
            if _stamp(path) != self.stamps[path]:
                raise Refusal("It changed while kr was working. Run again.", file=str(path))

    def table(self, file: SourceFile, study: Study) -> Columns:
        """One of a study's tables, with its key columns and factors as text in the study's own spelling.

        Columns that identify people are left out, and noted in `withheld`. Only a run of format 1, which lists them
        among the file's `columns`, is repeated with them.
        """
        design = study.design
        text = [name for name in (*design.sources, *design.measured, *design.factors) if name not in ("time", "trial")]
        spellings = {
            name: frozenset(recording.keys.get(name) for recording in study.recordings) for name in design.sources
        }
        spellings |= {name: frozenset(factor.levels) for name, factor in design.factors.items() if factor.levels}
        text += [name for name, _ in file.keys]
        text += [reading.heading for reading in file.readings if reading.is_text]
        personal = file.role in PERSONAL_ROLES
        key = (file.sha256, tuple(text), tuple(spellings.items()), file.readings, personal and file.path, file.keys)
        if key not in self.parsed:
            columns = read_table(self.paths[file.sha256], text, design.computed, strict=True)
            columns = as_read(columns, file.readings)
            columns = with_keys(columns, file.role, file.path) if personal else columns
            columns = _with_path_keys(columns, file)
            columns = {name: respelt(name, cells, spellings.get(name, ())) for name, cells in columns.items()}
            for name in (name for name, factor in design.factors.items() if name in columns and not factor.levels):
                refuse_mixed_case(name, columns[name], file.path)
            self.parsed[key] = columns
        self._confirm([file])
        columns = self.parsed[key]
        if file.sha256 not in self.withheld:
            # A number is never an address, so only text is looked through.
            texts = {name: cells if cells.dtype == object else () for name, cells in columns.items()}
            self.withheld[file.sha256] = identifying_columns(texts, (*text, *file.columns))
        return {name: cells.copy() for name, cells in columns.items() if name not in self.withheld[file.sha256]}

    def joined(self, files: Sequence[SourceFile], study: Study) -> Columns:
        """The rows of all the files of one of a study's `tables`."""
        parts = [self.table(file, study) for file in files]
        numeric = {name for part in parts for name, cells in part.items() if cells.dtype != object}
        for part in parts:  # a column that is empty in one file is read there as text
            part |= {name: part[name].astype(float) for name in numeric & set(part) if part[name].dtype == object}
        return stacked(parts) if len(parts) > 1 else parts[0]

    def covariates(self, study: Study) -> Covariates:
        """The tables that BIDS keeps for each participant are joined as one."""
        tables = {file.path: self.table(file, study) for file in study.covariates if file.role not in PERSONAL_ROLES}
        for role in PERSONAL_ROLES:
            if parts := [self.table(file, study) for file in study.covariates if file.role == role]:
                tables[f"{role}.tsv"] = columns_of(stacked(parts))
        return Covariates(study.design, tables)

    def _key(self, files: list[SourceFile], corrections: dict[str, Any]) -> str:
        named = [file.content for file in files]
        return digest.of_data(["read", named, self.guesses | corrections, environment().key])

    def load_reader(self, files: list[SourceFile]) -> None:
        """Import what reads these files: once here, and not in each forked worker."""
        from kr.readers.recordings import reader_of

        for file in files:
            if file.role == "signal" and file.sha256 in self.paths:
                with suppress(Refusal):  # reading it will say so, with the others that cannot be read
                    reader_of(self.paths[file.sha256])

    def _read(self, files: list[SourceFile], corrections: dict[str, Any], memos: dict[str, Memo]) -> Recording:
        from kr.readers.recordings import read_recording

        by_role: dict[str, list[Path]] = {}
        by_probe: dict[str, dict[str, Path]] = {}
        for file in files:
            if file.probe:
                by_probe.setdefault(file.probe, {})[file.role] = self.paths[file.sha256]
            else:
                by_role.setdefault(file.role, []).append(self.paths[file.sha256])
        recording = read_recording(by_role, self.guesses | corrections, memos, by_probe)
        self._confirm(files)
        return recording

    def cached_header(self, files: list[SourceFile], corrections: dict[str, Any]) -> SignalHeader | None:
        entry = self.cache.get(self._key(files, corrections))
        return entry[0] if entry else None

    def header(self, files: list[SourceFile], corrections: dict[str, Any]) -> SignalHeader:
        """Read a recording into the cache, and return all of it but its samples."""
        clock, memos = time.thread_time(), dict[str, Memo]()
        recording = self._read(files, corrections, memos)
        again_s = time.thread_time() - clock - sum(memo.seconds for memo in memos.values())
        save_signal(self.cache, recording, again_s)
        header = signal_header(recording)
        findings = digest.canonical({probe: memo.findings for probe, memo in memos.items()})
        self.cache.put(self._key(files, corrections), header, [findings])
        return header

    def recording(self, files: list[SourceFile], corrections: dict[str, Any]) -> Recording:
        """The recording that these files hold, from the cache if it is there."""
        if not (entry := self.cache.get(self._key(files, corrections))):
            return self._read(files, corrections, {})
        header, (findings,) = entry
        memos = {probe: Memo(found) for probe, found in json.loads(findings).items()}
        return load_signal(self.cache, header) or self._read(files, corrections, memos)
