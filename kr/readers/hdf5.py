"""Opens HDF5 files without following anything that leads out of them, and reads arrays within kr's limits."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from kr.errors import Refusal
from kr.readers.limits import MAX_HEADER_VALUES, check_limit
from kr.readers.memo import Memo


def _outside(name: str) -> Refusal:
    return Refusal(f"'{name}' points to another file, which kr does not follow. Save the recording as one file.")


def open_unlocked(path: Path) -> h5py.File:
    """Without a lock, which network drives refuse. But HDF5 opens a file twice in one process only with equal settings."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
        return h5py.File(path, "r")


def members(group: h5py.Group) -> list[str]:
    """In one pass, where iterating the group looks each name up anew."""
    names: list[bytes] = []
    group.id.links.iterate(names.append)
    return [name.decode(errors="replace") for name in names]


def _external_link(file: h5py.File) -> str | None:
    """The name of the first link that leads out of the file."""

    def external(name: bytes, link: Any) -> str | None:
        return None if link.type in (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT) else name.decode(errors="replace")

    return file.id.links.visit(external, info=True)


def open_hdf5(path: Path, memo: Memo | None = None) -> h5py.File:
    file = open_unlocked(path)
    if name := (memo or Memo()).recall("external link", lambda: _external_link(file)):
        file.close()
        raise _outside(name)
    return file


def _opened(group: h5py.Group, name: str) -> Any:
    handle = h5py.h5d.open(group.id, name.encode())
    if handle.get_offset() is None:  # not one plain block of this file
        layout = handle.get_create_plist()
        if layout.get_layout() == h5py.h5d.VIRTUAL or layout.get_external_count():
            raise _outside(name)
    return handle


def _bounded(group: h5py.Group, name: str, limit: int) -> tuple[Any, tuple[int, ...] | None, np.dtype]:
    handle = _opened(group, name)
    shape, dtype = handle.shape, handle.dtype
    check_limit(limit, math.prod(shape or ()) * max(1, dtype.itemsize // 8), f"values in '{name}'")
    return handle, shape, dtype


def dataset(group: h5py.Group, name: str, limit: int) -> h5py.Dataset:
    return h5py.Dataset(_bounded(group, name, limit)[0], readonly=True)


def array(group: h5py.Group, name: str) -> np.ndarray:
    """Empty if there is no such dataset."""
    try:
        handle, shape, dtype = _bounded(group, name, MAX_HEADER_VALUES)
    except KeyError:
        return np.empty(0)
    values = np.zeros(0 if shape is None else shape, dtype)
    if values.size:
        handle.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values


def texts(cells: np.ndarray) -> list[str]:
    decoded = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells.ravel().tolist())
    return [f"{cell:g}" if isinstance(cell, float) else str(cell).strip("\0 ") for cell in decoded]


def text(group: h5py.Group, name: str) -> str:
    return next(iter(texts(array(group, name))), "")


def integers(group: h5py.Group, names: Iterable[str]) -> list[int]:
    """The one number in each dataset, or -1 if it is absent or empty.

    A file has hundreds of these, and h5py's Dataset objects cost five times what the read does.
    """
    value, single_value, numbers = np.zeros(1), h5py.h5s.create_simple((1,)), []
    for name in names:
        try:
            _opened(group, name).read(single_value, h5py.h5s.ALL, value, h5py.h5t.NATIVE_DOUBLE)
            numbers.append(int(value[0]))
        except (KeyError, OSError, ValueError, RuntimeError):
            cell = text(group, name)
            numbers.append(int(cell) if cell.isdecimal() else -1)
    return numbers
