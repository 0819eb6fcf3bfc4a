"""Gives each of a study's marks to its recording, and holds it against that."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kr.annotation.inventory import Inventory
from kr.annotation.patterns import anchored
from kr.engine.covariates import key_of, respelt
from kr.errors import Refusal, listing, located, suggest
from kr.planning.study import RecordingEntry
from kr.readers.marks import MarkRow, read_marks
from kr.values.marks import with_marks
from kr.values.selection import phrase

_USUAL_KEYS = ("participant", "session", "task", "run", "recording")


def marks_path(base: Path, written: str) -> Path:
    return Path(*anchored(base, written))


def key_columns(recordings: Sequence[RecordingEntry]) -> list[str]:
    """With the usual ones, so that a mark for a session is never taken to be for a study that has none."""
    return list(dict.fromkeys([*(column for recording in recordings for column in recording.keys), *_USUAL_KEYS]))


def recordings_meant(rows: Sequence[MarkRow], recordings: Sequence[RecordingEntry]) -> list[list[RecordingEntry]]:
    """For each row. Only a whole channel can be marked in several recordings at once, by leaving keys empty."""
    by_cell: dict[tuple[str, str], set[RecordingEntry]] = {}
    for column in {column for row in rows for column in row.keys}:
        by_key: dict[str, set[RecordingEntry]] = {}
        for recording in recordings:
            by_key.setdefault(key_of(column, recording.keys.get(column)), set()).add(recording)
        proper = {recording.keys.get(column) for recording in recordings}
        for cell in {row.keys[column] for row in rows if column in row.keys}:
            spelt = respelt(column, np.array([cell], dtype=object), proper)[0]
            by_cell[column, cell] = by_key.get(key_of(column, spelt), set())
    meant = []
    for number, row in enumerate(rows, 1):
        if not row.keys:
            raise Refusal(f"Mark {number} does not say which recording it is for. Fill in its participant.")
        fitting = sorted(set.intersection(*(by_cell[key] for key in row.keys.items())), key=lambda entry: entry.name)
        if not fitting:
            raise Refusal(f"Mark {number} fits nothing: no recording has {phrase(row.keys)}.")
        if len(fitting) > 1 and row.mark.onset_s is not None:
            names = listing((recording.name for recording in fitting), 4)
            raise Refusal(f"Mark {number} has a time, so it must name one recording, and it fits {names}.")
        meant.append(fitting)
    return meant


def take_marks(inventory: Inventory) -> None:
    """From here on, the inventory's outlines have their events as the marks leave them."""
    study = inventory.study
    if "marks" not in study.declared:
        return
    with located("study", "marks"):
        path = marks_path(inventory.base, study.declared["marks"])
        study.declared["marks"] = anchored(inventory.base, study.declared["marks"])[1]
        if not path.is_file():
            hint = suggest(path.name, (other.name for other in path.parent.glob(f"*{path.suffix}")))
            hint = hint if hint.endswith("?") else "To begin one, make an empty file of that name."
            raise Refusal(f"There is no file '{path.name}' in {path.parent}. {hint}")
    rows = read_marks(path, key_columns(study.recordings))
    whose = ""
    try:
        for row, recordings in zip(rows, recordings_meant(rows, study.recordings), strict=True):
            for recording in recordings:
                recording.marks += (row.mark,)
        for recording, outline in inventory.outlines.items():
            whose = f"Recording {recording.name}: "
            inventory.outlines[recording] = replace(outline, events=with_marks(outline, recording.marks).events)
    except Refusal as refusal:
        raise Refusal(whose + refusal.cause, file=str(path)) from None
