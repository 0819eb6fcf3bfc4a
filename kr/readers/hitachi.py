"""Hitachi ETG files, through MNE. They hold no positions."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from mne.io import read_raw_hitachi

from kr.errors import Refusal
from kr.readers.contents import Aux, Column, Contents, Request, marked_events

# MNE stops at a blank age, and at a setting for the device's own analysis. Neither bears on the samples.
_NOT_NEEDED = ("ID,", "Name,", "Age,", "Sex,", "Comment,", "Birth", "Date,", "AnalyzeMode,")


def read_hitachi(request: Request) -> Contents:
    lines = [line for line in request.lines() if line.strip() and not line.startswith(_NOT_NEEDED)]
    if not any(re.match(r"(Probe\d+|PreScan)?.*,CH1\(.*,Mark", line) for line in lines[:100]):
        raise Refusal("It holds no light intensities. kr reads Hitachi's MES files, not its Oxy, Deoxy or Total ones.")
    copy = Path(request.opened.enter_context(TemporaryDirectory()), "recording.csv")
    copy.write_text("\n".join([*lines, ""]), "latin-1", newline="\n")
    raw = read_raw_hitachi(copy, preload=True, verbose="error")
    contents = Contents(raw.get_data().T, raw.times, [])
    for described, series in zip(raw.info["chs"], contents.values.T, strict=True):
        column = None
        if match := re.fullmatch(r"S(\d+)_D(\d+) (\d+)", described["ch_name"]):
            column = Column(int(match[1]), int(match[2]), float(match[3]))
            contents.actual_wavelengths[column] = float(described["loc"][9])
        elif described["ch_name"] == "Mark":
            contents.events = marked_events(series, raw.times)
        else:
            contents.aux.append(Aux(described["ch_name"], raw.times, series))
        contents.columns.append(column)
    return contents
