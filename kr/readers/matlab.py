"""Variables of a MATLAB file, old or 7.3, as arrays, text, lists and dicts."""

import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat, whosmat
from scipy.sparse import csc_array, issparse

from kr.errors import Refusal
from kr.readers import hdf5
from kr.readers.limits import MAX_SAMPLES, check_limit

_MAX_DEPTH = 8
_MAX_PARTS = 100_000


def read_matlab(path: Path, names: list[str]) -> dict[str, Any]:
    """The variables `names`, and None for each other variable of the file."""
    if h5py.is_hdf5(path):
        with hdf5.open_hdf5(path) as file:
            visited: list[str] = []
            return {
                name: _variable(file, name, 0, visited) if name in names else None for name in file if name[0] != "#"
            }
    with path.open("rb") as stream:
        shapes = {name: shape for name, shape, _ in whosmat(stream)}
        for name, shape in shapes.items():
            if name in names:
                check_limit(MAX_SAMPLES, math.prod(shape), f"values in '{name}'")
        variables = loadmat(stream, simplify_cells=True, variable_names=names)
    values = {name: variables.get(name) for name in shapes}
    return {name: value.toarray() if issparse(value) else value for name, value in values.items()}


def _variable(group: h5py.Group, name: str, depth: int, visited: list[str]) -> Any:
    visited.append(name)
    if depth > _MAX_DEPTH or len(visited) > _MAX_PARTS:
        raise Refusal(f"Its variables pass kr's limit of {_MAX_DEPTH} levels or {_MAX_PARTS:,} parts.")
    item = group[name]
    if isinstance(item, h5py.Group):
        fields = {key: _variable(item, key, depth + 1, visited) for key in item}
        return _dense(fields, int(item.attrs["MATLAB_sparse"])) if "MATLAB_sparse" in item.attrs else fields
    if item.attrs.get("MATLAB_empty"):
        return np.empty(0)
    values = np.asarray(hdf5.dataset(group, name, MAX_SAMPLES)[()]).T  # MATLAB stores by column
    if h5py.check_ref_dtype(item.dtype):
        return [_variable(group.file, group.file[reference].name, depth + 1, visited) for reference in values.ravel()]
    if item.attrs.get("MATLAB_class") in (b"char", "char"):
        return "".join(map(chr, values.ravel().tolist()))
    return values.squeeze()


def _dense(fields: dict[str, Any], rows: int) -> np.ndarray:
    parts = tuple(np.ravel(fields.get(key, [])) for key in ("data", "ir", "jc"))
    check_limit(MAX_SAMPLES, rows * len(parts[2]), "values in a sparse array")
    sparse = csc_array((parts[0], parts[1].astype(int), parts[2].astype(int)), shape=(rows, len(parts[2]) - 1))
    sparse.check_format()
    return sparse.toarray()
