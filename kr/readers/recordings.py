"""Reads a recording in any format that kr knows."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from kr.errors import Refusal, listing
from kr.readers.assembly import assemble
from kr.readers.formats import format_of
from kr.values.recording import Event, Recording


def read_recording(files: dict[str, list[Path]], corrections: dict[str, Any]) -> Recording:
    """The recording held by `files`, which are listed by role. The role `signal` is the one that it cannot lack."""
    (path,) = files["signal"]
    form = format_of(path)
    reader = getattr(import_module(f"kr.readers.{form}"), f"read_{form}")
    try:
        recording = assemble(reader(path), corrections)
        if column := corrections.get("marker_column"):
            recording = replace(recording, events=tuple(_marked_by(column, event) for event in recording.events))
        return recording
    except Refusal as refusal:
        refusal.file = refusal.file or str(path)
        raise
    except Exception as error:  # the formats' libraries raise all manner of errors on a damaged file
        cause = f"It cannot be read, so it may be truncated, damaged or in another format ({error})."
        raise Refusal(cause, file=str(path)) from error


def _marked_by(column: str, event: Event) -> Event:
    if column not in event.columns:
        raise Refusal(f"Its events have no column '{column}'. They have: {listing(event.columns) or 'no others'}.")
    value = event.columns[column]
    return replace(event, marker=f"{value:.15g}" if isinstance(value, float) else str(value))
