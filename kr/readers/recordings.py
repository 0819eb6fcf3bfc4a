"""Reads a recording in any format that kr knows."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from kr.errors import Refusal, listing
from kr.readers.bids.applying import assemble_with_sidecars
from kr.readers.bids.metadata import read_inherited
from kr.readers.bids.timing import doubt_onsets, event_clock
from kr.readers.contents import Contents, Request
from kr.readers.formats import FORMATS, files_of, format_of
from kr.readers.memo import Memo
from kr.readers.probes import join_probes
from kr.readers.sidecars import marker_text, read_events
from kr.readers.triggers import read_triggers
from kr.values.annotations import marks_bad_span, span_of
from kr.values.design import natural
from kr.values.recording import Event, Recording


def read_file(path: Path, corrections: dict[str, Any]) -> Recording:
    """The recording at a file or folder, with the files beside it that belong to it."""
    return read_recording({role: [file] for role, file in files_of(path)}, corrections)


def read_recording(
    files: dict[str, list[Path]],
    corrections: dict[str, Any],
    memos: dict[str, Memo] | None = None,
    probes: dict[str, dict[str, Path]] | None = None,
) -> Recording:
    """The recording held by `files`, which are listed by role. The role `signal` is the one that it cannot lack.

    `probes` has each probe's own files, if there are several. Nothing depends on where a file lies or what it is called.
    `memos` has, for each probe, what an earlier reading of these files found. This reading adds to it.
    """
    memos = {} if memos is None else memos
    shared, probes = {role: paths[-1] for role, paths in files.items()}, probes or {}
    parts = {
        probe: _read_probe(shared | probes.get(probe, {}), corrections, memos.setdefault(probe, Memo()))
        for probe in sorted(probes, key=natural) or [""]
    }
    recording = join_probes(parts) if probes else parts[""]
    return with_events(recording, shared, corrections)


def with_events(recording: Recording, shared: dict[str, Path], corrections: dict[str, Any]) -> Recording:
    """The recording with its final events: those of the event file among `shared`, if there is one.

    Events that mark bad stretches become bad spans. Those of the signal file count even beside an event file.
    """
    recording = _with_bad_spans(recording)
    column, repairs = corrections.get("marker_column"), list(recording.repairs)
    if "events" in shared:
        clock = event_clock(read_inherited(shared, "event_columns"), corrections, recording.sampling_rate)
        untimed: list[str] = []
        events = _shifted(read_events(shared["events"], column, repairs, clock, untimed), corrections)
        doubts = {topic: doubt for topic, doubt in recording.doubts.items() if topic not in ("events", "triggers")}
        doubts |= doubt_onsets(events, recording, corrections)
        recording = replace(recording, doubts=doubts, untimed=tuple(untimed))
        if recording.events:
            repairs.append(
                f"The {len(events)} events of the event file replace the recording's {len(recording.events)}."
            )
    else:
        events = _shifted([_marked_by(column, event) if column else event for event in recording.events], corrections)
    events = sorted(_distinct(events, repairs), key=lambda event: (event.onset_s, event.marker))
    return _with_bad_spans(replace(recording, events=tuple(events), repairs=tuple(repairs)))


def _shifted(events: list[Event], corrections: dict[str, Any]) -> list[Event]:
    shift_s = corrections.get("onset_shift_s")
    return [replace(event, onset_s=event.onset_s + shift_s) for event in events] if shift_s else events


def _with_bad_spans(recording: Recording) -> Recording:
    """A row of an event file may name a bad stretch in `trial_type` while another column has the markers."""
    events, spans = [], list(recording.bad_spans)
    for event in recording.events:
        name = next(filter(marks_bad_span, (event.marker, str(event.columns.get("trial_type")))), None)
        if name is None:
            events.append(event)
            continue
        cell = str(event.columns.get("channel") or "")
        named: list[str | None] = [channel for channel in recording.names if channel in re.split(r"[\s,;]+", cell)]
        spans += [span_of(replace(event, marker=name), channel) for channel in named or [None]]
    distinct = {(round(span.start_s, 3), round(span.stop_s, 3), span.channel): span for span in spans}
    ordered = sorted(distinct.values(), key=lambda span: span.start_s)
    return replace(recording, events=tuple(events), bad_spans=tuple(ordered))


def _distinct(events: list[Event], repairs: list[str]) -> list[Event]:
    """A trial that is listed twice would double its regressor, and so halve the estimate."""
    distinct = list({repr(event): event for event in events}.values())
    if len(distinct) < len(events):
        repairs.append(f"{len(events) - len(distinct)} events repeat another in every column; each was counted once.")
    return distinct


def reader_of(path: Path) -> tuple[str, Callable[[Request], Contents]]:
    """The name of a signal file's format, and the function that reads it."""
    if not (form := format_of(path)):
        raise Refusal(f"It is in none of the formats that kr reads: {listing(FORMATS.values())}.", file=str(path))
    return FORMATS[form], getattr(import_module(f"kr.readers.{form}"), f"read_{form}")


def _read_probe(files: dict[str, Path], corrections: dict[str, Any], memo: Memo) -> Recording:
    path = files["signal"]
    format_name, reader = reader_of(path)
    try:
        with ExitStack() as opened:
            contents = reader(Request(files, corrections, opened, memo))
            read_triggers(contents, corrections)
            return assemble_with_sidecars(contents, files, corrections)
    except Refusal as refusal:
        refusal.file = refusal.file or str(path)
        raise
    except MemoryError:
        raise Refusal("It is larger than this machine's free memory.", file=str(path)) from None
    except Exception as error:  # the formats' libraries raise all manner of errors on a damaged file
        cause = f"It cannot be read as {format_name}, so it may be truncated, damaged or in another format ({error})."
        raise Refusal(cause, file=str(path)) from error


def _marked_by(column: str, event: Event) -> Event:
    if column not in event.columns:
        raise Refusal(f"The events have no column '{column}'. They have: {listing(event.columns) or 'no others'}.")
    return replace(event, marker=marker_text(event.columns[column]))
