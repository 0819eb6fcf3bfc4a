"""Text exported by Shimadzu's LABNIRS, LIGHTNIRS and FOIRE. It holds no positions."""

import re
from itertools import dropwhile

import numpy as np

from kr.errors import Refusal
from kr.readers.contents import Column, Contents, Request, number_rows, trigger_pulses
from kr.readers.fields import account_for
from kr.values.recording import Event

_CHROMOPHORES = {"oxyHb": 0.0, "deoxyHb": 1.0}
_LEADING = 4  # time, task, mark and count
_TASKS = 1000  # more than the two digits of a task's number can hold
_SWITCHED_OFF = {"Output Mode": ("Continious", "Continuous"), "Smoothed Type": ("None",), "Baseline Method": ("None",)}


def read_shimadzu(request: Request) -> Contents:
    lines = request.lines()
    start = next((index for index, line in enumerate(lines) if line.startswith("Time(sec)")), None)
    pairs = [
        (int(s), int(d)) for line in lines[:start] for s, d in re.findall(r"\((\d+),\s*(\d+)\)", line) if line[0] == "("
    ]
    if start is None or not pairs:
        raise Refusal("It lacks the line of (source,detector) pairs, or the column Time(sec). Export it again as text.")
    names = lines[start].split()[_LEADING:]
    numbers = [int(number) for number in re.findall(r"ch-\s*(\d+)", lines[start - 1])]
    if len(numbers) != len(names) or max(numbers) > len(pairs):
        raise Refusal(f"It lists {len(pairs)} pairs of optodes, which do not fit its {len(names)} columns.")
    repairs: list[str] = []
    # The mark 0Z is no stimulus: it says that the device set its haemoglobin to zero.
    rows = number_rows([line.replace("Z", "") for line in lines[start + 1 :]], repairs)
    contents = Contents(rows[:, _LEADING:], rows[:, 0], [], events=_events(rows), repairs=repairs)
    present = [*_settings(lines[: start - 1]), *lines[start].split()]
    components = [float(match[1]) if (match := re.fullmatch(r"Abs(\d+)nm", name)) else None for name in names]
    if any(components):
        contents.values = np.power(10.0, -contents.values)
        repairs.append("It holds absorbance; the intensity was taken as 10 to the power of minus that.")
    else:
        components = [_CHROMOPHORES.get(name) for name in names]
        contents.quantity, contents.haemoglobin_unit = "haemoglobin", "mM*cm"
        present += ["0Z"] if any("Z" in line for line in lines[start + 2 :]) else []
    account_for("shimadzu", present, contents, request.corrections)
    contents.columns = [
        None if component is None else Column(*pairs[number - 1], component)
        for number, component in zip(numbers, components, strict=True)
    ]
    return contents


def _events(rows: np.ndarray) -> list[Event]:
    """Mark says that there is an event, and Task which. Where no task is numbered, or marks differ, Mark is the marker."""
    times, tasks, marks = rows[:, :3].T
    by_task = tasks[marks != 0].any() and marks.max() == 1
    events = []
    for onset_s, duration_s, code in trigger_pulses(np.where(marks != 0, marks * _TASKS + tasks, 0), times):
        mark, task = divmod(int(code), _TASKS)
        events.append(Event(onset_s, duration_s, str(task if by_task else mark), columns={"Mark": mark, "Task": task}))
    return events


def _settings(header: list[str]) -> list[str]:
    """The names of the settings that are in force, without the section on the person."""
    lines = dropwhile(lambda line: not line.startswith(("[Measurement", "[Analysis", "[Text")), header)
    rows = ([cell.strip() for cell in line.split("\t")] for line in lines)
    settings = (setting for cells in rows for setting in zip(cells[::2], cells[1::2], strict=False))
    return [
        name for name, value in settings if name[:1].isalpha() and value and value not in _SWITCHED_OFF.get(name, ())
    ]
