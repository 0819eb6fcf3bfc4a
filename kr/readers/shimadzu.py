"""Text exported by Shimadzu's LABNIRS, LIGHTNIRS and FOIRE. It holds no positions."""

import re

import numpy as np

from kr.errors import Refusal
from kr.readers.contents import Column, Contents, Request, marked_events, number_rows

_CHROMOPHORES = {"oxyHb": 0.0, "deoxyHb": 1.0}
_LEADING = 4  # time, task, mark and count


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
    contents = Contents(
        rows[:, _LEADING:], rows[:, 0], [], events=marked_events(rows[:, 2], rows[:, 0]), repairs=repairs
    )
    components = [float(match[1]) if (match := re.fullmatch(r"Abs(\d+)nm", name)) else None for name in names]
    if any(components):
        contents.values = np.power(10.0, -contents.values)
        repairs.append("It holds absorbance; the intensity was taken as 10 to the power of minus that.")
    else:
        components = [_CHROMOPHORES.get(name) for name in names]
        contents.quantity, contents.haemoglobin_unit = "haemoglobin", "mM*cm"
    contents.columns = [
        None if component is None else Column(*pairs[number - 1], component)
        for number, component in zip(numbers, components, strict=True)
    ]
    return contents
