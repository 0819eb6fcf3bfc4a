"""What each column of a SNIRF data block measures, and which columns kr uses."""

import re
from collections.abc import Iterable

import h5py
import numpy as np

from kr.errors import Refusal, listing
from kr.readers import hdf5
from kr.readers.contents import Column, Contents
from kr.readers.limits import MAX_COLUMNS, check_limit
from kr.readers.memo import Memo
from kr.readers.units import one_unit

_CONTINUOUS, _AC, _GATED, _MOMENTS, _PROCESSED = 1, 101, 201, 301, 99999
_LABELS = {"dod": "dOD", "od": "dOD", "hbo": "HbO", "hbo2": "HbO", "o2hb": "HbO", "hbr": "HbR", "hhb": "HbR"}
_TYPES = {_CONTINUOUS: "intensity", _AC: "AC amplitude", 102: "phase", _GATED: "time gates", _MOMENTS: "higher moments"}
# The least processed comes first.
_USABLE = {
    ("intensity",): "intensity",
    ("AC amplitude",): "intensity",
    ("photon counts",): "intensity",
    ("time gates",): "intensity",
    ("dOD",): "optical_density",
    ("HbO", "HbR"): "haemoglobin",
}
_NOTES = {
    "AC amplitude": "This is a frequency-domain recording; its AC amplitude was read as intensity.",
    "photon counts": "This is a time-domain recording; its moment of order 0 was read as intensity.",
    "time gates": "This is a time-domain recording; the sum of its gates was read as intensity.",
}


def numbered(names: Iterable[str], stem: str) -> list[str]:
    """Those of `names` that are `stem` and a number, such as data1 and data2, in order of their numbers."""
    form = re.compile(rf"{stem}(\d*)")
    matches = [match for name in names if (match := form.fullmatch(name))]
    return [match[0] for match in sorted(matches, key=lambda match: int(match[1] or 0))]


class Measurements:
    """A field of every column, from either `measurementLists` or the numbered groups."""

    def __init__(self, data: h5py.Group, memo: Memo) -> None:
        self.members, self.memo = hdf5.members(data), memo
        self.data, self.groups = data, numbered(self.members, "measurementList")
        self.lists = None if self.groups else data.get("measurementLists")
        if self.lists is None and not self.groups:
            raise Refusal("It has no measurementList, so nothing says what its columns are.")
        self.count = len(self.groups) or hdf5.array(self.lists, "sourceIndex").size
        check_limit(MAX_COLUMNS, self.count, "columns")

    def has(self, name: str) -> bool:
        return f"{self.groups[0]}/{name}" in self.data if self.groups else name in (self.lists or ())

    def integers(self, name: str) -> list[int]:
        if self.groups:
            paths = (f"{group}/{name}" for group in self.groups)
            return self.memo.recall(f"integers {name}", lambda: hdf5.integers(self.data, paths))
        numbers = np.nan_to_num(hdf5.array(self.lists, name).ravel().astype(float), nan=-1)
        return np.broadcast_to(numbers if numbers.size else -1, self.count).astype(int).tolist()

    def texts(self, name: str, most: int | None = None) -> list[str]:
        if self.groups:
            paths = (f"{group}/{name}" for group in self.groups[:most])
            return self.memo.recall(f"texts {name} {most}", lambda: [hdf5.text(self.data, path) for path in paths])
        cells = hdf5.texts(hdf5.array(self.lists, name)) or [""]
        return (cells * self.count if len(cells) == 1 else cells)[:most]


def describe_columns(contents: Contents, fields: Measurements, probe: h5py.Group) -> None:
    """Choose the least processed quantity that kr can use, and say in `contents` what each of its columns measures."""
    kinds = _kinds(fields, probe)
    used = next((usable for usable in _USABLE if set(usable) & set(kinds)), None)
    if used is None:
        present = listing(dict.fromkeys(kinds))
        raise Refusal(f"It holds {present}, and kr reads intensity, optical density, or HbO with HbR.")
    contents.quantity = _USABLE[used]
    if used[0] in _NOTES:
        contents.repairs.append(_NOTES[used[0]])
    if others := [kind for kind in dict.fromkeys(kinds) if kind not in used]:
        contents.repairs.append(f"It also holds {listing(others)}, which kr does not use.")
    kept = [index for index, kind in enumerate(kinds) if kind in used]

    def indices(name: str) -> list[int]:
        every = fields.integers(name)
        numbers = [every[index] for index in kept]
        if min(numbers) < 0:
            raise Refusal(f"Column {kept[numbers.index(min(numbers))] + 1} has no {name}.")
        if min(numbers) == 0:
            contents.repairs.append(f"Its {name} counts from 0, where the format counts from 1.")
            return [number + 1 for number in numbers]
        return numbers

    if contents.quantity == "haemoglobin":
        components = [float(used.index(kinds[index])) for index in kept]
        units = fields.texts("dataUnit")
        contents.haemoglobin_unit = one_unit({units[index] for index in kept} - {""})
    else:
        wavelengths = hdf5.array(probe, "wavelengths").ravel().astype(float).tolist()
        places = indices("wavelengthIndex")
        if max(places) > len(wavelengths):
            raise Refusal(f"A column uses wavelength {max(places)}, and the probe lists {len(wavelengths)}.")
        components = [wavelengths[place - 1] for place in places]
    contents.columns = [None] * fields.count
    for index, *column in zip(kept, indices("sourceIndex"), indices("detectorIndex"), components, strict=True):
        contents.columns[index] = Column._make(column)
    if contents.quantity != "haemoglobin" and fields.has("wavelengthActual"):
        for described, actual in zip(contents.columns, fields.texts("wavelengthActual"), strict=True):
            if described and abs(float(actual or 0) - described.component) < 50:  # some writers fill it with 0
                contents.actual_wavelengths[described] = float(actual)
    if used == ("time gates",):
        _sum_gates(contents)


def _kinds(fields: Measurements, probe: h5py.Group) -> list[str]:
    types = fields.integers("dataType")
    # Some writers leave dataType at 1 after processing, and say so only in the label.
    labelled = _PROCESSED in types or fields.texts("dataTypeLabel", 1)[0].lower() in _LABELS
    labels = fields.texts("dataTypeLabel") if labelled else [""] * fields.count
    indexed = _MOMENTS in types or _AC in types
    indices = fields.integers("dataTypeIndex") if indexed else [1] * fields.count
    orders = hdf5.array(probe, "momentOrders").ravel().tolist() if indexed else []
    first = min((index for kind, index in zip(types, indices, strict=True) if kind == _AC), default=1)

    def kind(code: int, label: str, index: int) -> str:
        if code in (_CONTINUOUS, _PROCESSED) and label.lower() in _LABELS:
            return _LABELS[label.lower()]
        if code == _PROCESSED:
            return "intensity" if label.lower() in ("raw", "raw-dc") else label or "processed data with no label"
        if code == _MOMENTS and 0 < index <= len(orders) and orders[index - 1] == 0:
            return "photon counts"
        if code == _AC and index != first:
            return "other modulation frequencies"
        return _TYPES.get(code, f"dataType {code}")

    return [kind(*column) for column in zip(types, labels, indices, strict=True)]


def _sum_gates(contents: Contents) -> None:
    gates: dict[Column | None, list[int]] = {}
    for index, column in enumerate(contents.columns):
        if column:
            gates.setdefault(column, []).append(index)
    values = contents.values[()] + (0.0 if contents.offset is None else contents.offset)
    contents.values = np.column_stack([values[:, indices].sum(axis=1, dtype=float) for indices in gates.values()])
    contents.columns, contents.offset, contents.saturated = list(gates), None, None
