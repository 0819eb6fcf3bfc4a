"""A study's table of marks as it is on disk now, and the viewer's changes to it."""

import io
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kr.annotation.marks import key_columns, marks_path, recordings_meant
from kr.errors import Refusal
from kr.planning.study import RecordingEntry, Study
from kr.readers.marks import COLUMNS, MarkRow, mark_row, read_marks
from kr.steps.signal.intake import name_trials
from kr.store import atomic
from kr.store.log import Store
from kr.store.places import last_seen
from kr.syntax.files import open_study
from kr.syntax.spreadsheet import write_csv
from kr.values.marks import Mark, with_marks
from kr.values.recording import Recording

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_NOT_TEXT = re.compile(r"[\x00-\x1f\ud800-\udfff]")


def table_of(store: Store, study: Study) -> Path | None:
    """The table that the study's file on this computer names. A record, which may be anyone's, names no file to write."""
    seen = last_seen(store).get(study.iri)
    if not seen or not seen.place.path or not seen.place.path.exists():
        return None
    with open_study(seen.place.path, study.catalogue) as declared:
        return marks_path(seen.place.data, declared["marks"]).resolve() if "marks" in declared else None


def why_read_only(path: Path | None) -> str | None:
    if not path:
        return "To mark here, add the line “marks: marks.tsv” to the study's file, and reload this page."
    if path.suffix.lower() not in _DELIMITERS:
        return f"kr writes marks only to a CSV or TSV file. Save {path.name} as one, and name that under “marks”."
    return None


def _rows(path: Path, study: Study) -> list[MarkRow]:
    return read_marks(path, key_columns(study.recordings)) if path.exists() else []


def _marks_in(rows: list[MarkRow], study: Study, recording: RecordingEntry) -> dict[int, Mark]:
    meant = recordings_meant(rows, study.recordings)
    return {index: row.mark for index, row in enumerate(rows) if recording in meant[index]}


def marks_on_disk(path: Path, study: Study, recording: RecordingEntry) -> dict[int, Mark]:
    """One recording's, by their rows' indices."""
    return _marks_in(_rows(path, study), study, recording)


@dataclass(frozen=True)
class Target:
    """The recording that is being marked, as its files have it, and the table that takes the marks."""

    path: Path
    study: Study
    recording: RecordingEntry
    raw: Recording
    attributes: dict[str, Any]


@dataclass(frozen=True)
class _Change:
    before: bytes
    after: bytes
    said: str


class Editor:
    """Each change reads the table anew, so that one made meanwhile in a spreadsheet is kept."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._changes: dict[Path, list[_Change]] = {}

    def last_change(self, path: Path) -> str | None:
        changes = self._changes.get(path)
        return changes[-1].said if changes else None

    def add(self, target: Target, cells: Mapping[str, Any]) -> None:
        recording, written = target.recording, {name: _cell(cells.get(name)) for name in COLUMNS}
        keys = {column: value for column, value in recording.keys.items() if column != "recording"}
        if sum(keys.items() <= other.keys.items() for other in target.study.recordings) > 1:
            keys = recording.keys
        row = mark_row(keys | written, keys)
        with self._lock:
            rows = _rows(target.path, target.study)
            if any(mark.effect == row.mark.effect for mark in _marks_in(rows, target.study, recording).values()):
                raise Refusal("That is marked already.")
            rows.append(row)
            marked = with_marks(target.raw, list(_marks_in(rows, target.study, recording).values()))
            if row.mark.action in ("add", "relabel"):
                name_trials(marked, target.attributes, target.study.conditions)  # refuses a marker of no condition
            self._write(target, rows, row, f"{recording.name}: {row.mark.deed}")

    def delete(self, target: Target, index: Any, said: Any) -> None:
        """`said` is the mark as the page showed it, which tells whether the row is still that one."""
        with self._lock:
            rows = _rows(target.path, target.study)
            marks = _marks_in(rows, target.study, target.recording)
            if type(index) is not int or index not in marks or str(marks[index]) != said:
                raise Refusal(f"{target.path.name} has changed since this page was loaded. Reload it.")
            others = [mark for row, mark in marks.items() if row != index]
            if _fit(target.raw, list(marks.values())) and not _fit(target.raw, others):
                raise Refusal("A later mark rests on this one. Delete that first.")
            row = rows.pop(index)
            self._write(target, rows, row, f"{target.recording.name}: deleting “{row.mark.deed}”")

    def undo(self, path: Path) -> None:
        with self._lock:
            if not (changes := self._changes.get(path)):
                raise Refusal("There is nothing to undo.")
            if not path.is_file() or path.read_bytes() != changes[-1].after:
                changes.clear()
                raise Refusal(
                    f"{path.name} was changed elsewhere, and undoing would lose that. Delete the mark instead."
                )
            _replace(path, changes[-1].before)
            changes.pop()

    def _write(self, target: Target, rows: list[MarkRow], changed: MarkRow, said: str) -> None:
        path, text = target.path, io.StringIO()
        columns = list(dict.fromkeys(name for row in (*rows, changed) for name in row.cells))
        lines = [columns, *([_number_or_text(row, name) for name in columns] for row in rows)]
        write_csv(text, lines, _DELIMITERS[path.suffix.lower()])
        encoding = "utf-8" if text.getvalue().isascii() else "utf-8-sig"  # without the mark, Excel garbles µ
        change = _Change(path.read_bytes() if path.exists() else b"", text.getvalue().encode(encoding), said)
        _replace(path, change.after)
        self._changes.setdefault(path, []).append(change)


def _fit(recording: Recording, marks: list[Mark]) -> bool:
    try:
        with_marks(recording, marks)
    except Refusal:
        return False
    return True


def _replace(path: Path, content: bytes) -> None:
    """The new file has the old one's permissions, as a lab may share it."""
    try:
        mode = path.stat().st_mode if path.exists() else None
        atomic.write(path, content)
        if mode is not None:
            path.chmod(mode)
    except OSError as error:
        raise Refusal(f"{path.name} cannot be written: {error.strerror}. Is it open in a spreadsheet?") from None


def _cell(sent: Any) -> str | None:
    """On one line, and without what would make the table unreadable."""
    return None if sent is None else " ".join(_NOT_TEXT.sub(" ", str(sent)).split()) or None


def _number_or_text(row: MarkRow, column: str) -> Any:
    """Times are written in one notation, however the table had them."""
    times = {"onset": row.mark.onset_s, "duration": row.mark.duration_s, "to": row.mark.new_onset_s}
    return row.cells.get(column) if times.get(column) is None else times[column]
