"""Hitachi ETG files, through MNE. They hold no positions."""

import re
from collections import Counter
from dataclasses import replace
from itertools import dropwhile, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from mne.io import read_raw_hitachi

from kr.errors import Refusal
from kr.readers.contents import Aux, Column, Contents, Request, marked_events, marked_spans
from kr.readers.fields import account_for
from kr.values.recording import Doubt, Event

# MNE stops at a blank age, and at a setting for the device's own analysis. Neither bears on the samples.
_NOT_NEEDED = ("ID,", "Name,", "Age,", "Sex,", "Comment,", "Birth", "Date,", "AnalyzeMode,")
_HEADINGS = re.compile(r"(Probe\d+|PreScan)?.*,CH1\(.*,Mark")


def read_hitachi(request: Request) -> Contents:
    lines = [line for line in _with_commas(request.lines()) if line.strip(", ") and not line.startswith(_NOT_NEEDED)]
    if not any(map(_HEADINGS.match, lines[:100])):
        raise Refusal("It holds no light intensities. kr reads Hitachi's MES files, not its Oxy, Deoxy or Total ones.")
    copy = Path(request.opened.enter_context(TemporaryDirectory()), "recording.csv")
    copy.write_text("\n".join([*lines, ""]), "latin-1", newline="\n")
    raw = read_raw_hitachi(copy, preload=True, verbose="error")
    contents = Contents(raw.get_data().T, raw.times, [])
    for described, series in zip(raw.info["chs"], contents.values.T, strict=True):
        column, name = None, described["ch_name"]
        if match := re.fullmatch(r"S(\d+)_D(\d+) (\d+)", name):
            column = Column(int(match[1]), int(match[2]), float(match[3]))
            contents.actual_wavelengths[column] = float(described["loc"][9])
        elif name == "Mark":
            contents.events = marked_events(series, raw.times)
        else:
            contents.aux.append(Aux(name, raw.times, series))
        if name == "RemovalMark":
            contents.bad_spans += marked_spans(series != 0, raw.times, "The file's RemovalMark is set.")
        contents.columns.append(column)
    header = _header(lines)
    _flag_exceptions(header.get("Exception Ch", []), contents)
    if header.get("StimType", [""])[0] == "STIM":
        _pair_marks(contents, request.corrections.get("paired_marks"))
    account_for("hitachi", [*header, *(aux.name for aux in contents.aux)], contents, request.corrections)
    return contents


def _with_commas(lines: list[str]) -> list[str]:
    """A file that a spreadsheet saved again may have tabs or semicolons, and then decimal commas."""
    version = next((line for line in lines[:10] if line.startswith("File Version")), "")
    separator = version.removeprefix("File Version")[:1]
    if separator not in ("\t", ";"):
        return lines
    return [line.replace(",", ".").replace(separator, ",") for line in lines]


def _header(lines: list[str]) -> dict[str, list[str]]:
    """The settings, without the patient's section."""
    above_data = takewhile(lambda line: not _HEADINGS.match(line), lines)
    settings = dropwhile(lambda line: not line.startswith(("Analyze Inf", "Measure Inf", "Mode,")), above_data)
    rows = ([cell.strip() for cell in line.split(",")] for line in settings)
    return {name: cells for name, *cells in rows}


def _flag_exceptions(flags: list[str], contents: Contents) -> None:
    pairs = dict.fromkeys(column[:2] for column in contents.columns if column)
    for pair, flag in zip(pairs, flags, strict=False):
        if flag not in ("", "0"):
            contents.flagged[pair] = "The file lists it under Exception Ch."


def _pair_marks(contents: Contents, meaning: str | None) -> None:
    counts = Counter(event.marker for event in contents.events)
    if not meaning and max(counts.values(), default=0) > 1:
        contents.doubts["events"] = Doubt(
            "It was recorded in STIM mode, in which one mark opens a block and the same mark closes it.",
            {"paired_marks": "blocks"},
            "If so",
            "or `trials` if each mark starts a trial",
        )
    if meaning != "blocks":
        return
    blocks: list[Event] = []
    opened: dict[str, Event] = {}
    for mark in contents.events:
        if start := opened.pop(mark.marker, None):
            blocks.append(replace(start, duration_s=mark.onset_s - start.onset_s))
        else:
            opened[mark.marker] = mark
    if opened:
        contents.repairs.append(f"{len(opened)} blocks are never closed, so they have no duration.")
    contents.events = [*blocks, *opened.values()]
