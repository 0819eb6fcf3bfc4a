"""SNIRF files."""

from string import digits
from typing import Any

import h5py
import numpy as np

from kr.errors import Refusal
from kr.readers import hdf5
from kr.readers.contents import Aux, Contents, Optodes, Request, named_landmarks, optode_counts, positions
from kr.readers.fields import account_for, look_up
from kr.readers.limits import MAX_SAMPLES
from kr.readers.snirf_columns import Measurements, describe_columns, numbered
from kr.readers.snirf_events import read_stimuli
from kr.readers.snirf_tags import read_tags
from kr.readers.units import seconds_in
from kr.values.recording import Doubt


def read_snirf(request: Request) -> Contents:
    file = request.opened.enter_context(hdf5.open_hdf5(request.files["signal"], request.memo))
    contents = Contents(None, np.empty(0), [])
    nirs, data = _block(file, request.corrections.get("data_block"), contents)
    if "probe" not in nirs:
        raise Refusal("It has no probe, so nothing says what its wavelengths and optodes are.")
    probe, fields = nirs["probe"], Measurements(data, request.memo)
    _check_modules(probe, fields)
    contents.values = _by_time(hdf5.dataset(data, "dataTimeSeries", MAX_SAMPLES), fields.count, contents.repairs)
    unit = request.corrections.get("time_unit") or hdf5.text(nirs, "metaDataTags/TimeUnit")
    seconds = seconds_in(unit)
    if seconds is None:
        contents.repairs.append(f"The time unit is {unit or 'absent'}; it was read as seconds, the format's default.")
    seconds = seconds or 1.0
    contents.times = _times(data, len(contents.values)) * seconds
    offset = hdf5.array(data, "dataOffset")
    if offset.size:
        contents.offset = offset.ravel().astype(float)
    contents.length_unit = hdf5.text(nirs, "metaDataTags/LengthUnit")
    _read_aux(nirs, seconds, contents)
    describe_columns(contents, fields, probe)
    _read_optodes(probe, contents)
    read_stimuli(nirs, contents, request.corrections)
    if "metaDataTags" in nirs:
        read_tags(nirs["metaDataTags"], contents, request.corrections)
    account_for("snirf", _present_fields(nirs, fields), contents, request.corrections)
    return contents


def _block(file: h5py.File, chosen: int | None, contents: Contents) -> tuple[h5py.Group, h5py.Group]:
    roots = [file[name] for name in numbered(file, "nirs")]
    every = [(nirs, nirs[data]) for nirs in roots for data in numbered(nirs, "data")]
    blocks = [(nirs, data) for nirs, data in every if "dataTimeSeries" in data and data["dataTimeSeries"].size]
    if not blocks:
        raise Refusal("It holds no data.")
    if len(blocks) == 1:
        return blocks[0]
    summary = f"It has {len(blocks)} data blocks ({', '.join(data.name for _, data in blocks[:6])})."
    if chosen is None:
        contents.doubts["block"] = Doubt(summary, {"data_block": 1}, "To use the first")
    elif chosen > len(blocks):
        raise Refusal(f"{summary} There is no data_block {chosen}.")
    else:
        contents.repairs.append(f"{summary} Number {chosen} was read.")
    return blocks[(chosen or 1) - 1]


def _by_time(values: h5py.Dataset, columns: int, repairs: list[str]) -> Any:
    if values.ndim == 1 and columns == 1:
        return values[()][:, None]
    if values.ndim == 2 and values.shape[0] == columns != values.shape[1]:
        repairs.append("The data were stored as one row for each column; they were transposed.")
        return values[()].T
    return values


def _times(group: h5py.Group, samples: int) -> np.ndarray:
    times = hdf5.array(group, "time").ravel().astype(float)
    return times[0] + times[1] * np.arange(samples) if len(times) == 2 and samples != 2 else times


def _read_aux(nirs: h5py.Group, seconds: float, contents: Contents) -> None:
    for key in numbered(nirs, "aux"):
        group = nirs[key]
        if "dataTimeSeries" not in group:
            continue
        stored = hdf5.dataset(group, "dataTimeSeries", MAX_SAMPLES)
        if not stored.size:
            continue
        name = hdf5.text(group, "name") or key
        if name == "saturationFlags" and stored.shape == contents.values.shape:
            contents.saturated = stored
        elif stored.dtype.kind in "fiub" and stored.ndim in (1, 2):
            values = stored[()].reshape(len(stored), -1)
            stamps = hdf5.array(group, "time").size
            if len(values) == 1 or len(values) != stamps == values.shape[1] != 2:
                values = values.T
            times = (_times(group, len(values)) + hdf5.array(group, "timeOffset").ravel()[:1].sum()) * seconds
            for number, series in enumerate(values.T, 1):
                contents.aux.append(Aux(name if values.shape[1] == 1 else f"{name}_{number}", times, series))


def _read_optodes(probe: h5py.Group, contents: Contents) -> None:
    """Sources and detectors take their positions from one layout: the 3-D one, if it is filled in."""
    kinds, counts = ("source", "detector"), optode_counts(contents.columns)
    layouts = ((name, [hdf5.array(probe, kind + name) for kind in kinds]) for name in ("Pos3D", "Pos2D", "Pos"))
    filled = ((name, pair) for name, pair in layouts if all(places.size for places in pair) and any(map(_placed, pair)))
    ending, layout = next(filled, ("", [np.empty(0)] * 2))
    wavelengths = hdf5.array(probe, "wavelengths").ravel().tolist()
    optodes = []
    for kind, count, stored in zip(kinds, counts, layout, strict=True):
        places = positions(stored, count, contents.repairs)
        labels = _labels(hdf5.array(probe, f"{kind}Labels"), count if places is None else len(places), wavelengths)
        if any(labels) and (len(labels) < count or not all(labels[:count]) or len(set(labels[:count])) < count):
            contents.repairs.append(f"Its {kind} labels are incomplete or repeated, so each {kind} goes by its number.")
            labels = []
        optodes.append(Optodes(kind[0].upper(), places, labels if any(labels) else None))
    contents.sources, contents.detectors = optodes
    contents.coordinate_system = hdf5.text(probe, "coordinateSystem") or None
    _read_landmarks(probe, 2 if ending == "Pos2D" else 3, contents)


def _placed(stored: np.ndarray) -> bool:
    return bool(np.nan_to_num(stored).any())


def _labels(stored: np.ndarray, optodes: int, wavelengths: list[float]) -> list[str]:
    """A source may have a label for each wavelength, such as A735 and A850. The optode is then A."""
    labels = hdf5.texts(stored)
    if stored.ndim != 2 or len(wavelengths) < 2 or len(labels) == optodes or stored.shape[1] != len(wavelengths):
        return labels
    return [label.removesuffix(f"{wavelengths[0]:g}").rstrip(" _-") for label in labels[:: len(wavelengths)]]


def _read_landmarks(probe: h5py.Group, dimensions: int, contents: Contents) -> None:
    """A further column, where there is one, says which label is each row's. A row with a 0 there has none."""
    places = np.atleast_2d(hdf5.array(probe, f"landmarkPos{dimensions}D")).astype(float)
    if places.shape[1] < dimensions:
        return
    labels = hdf5.texts(hdf5.array(probe, "landmarkLabels"))
    if places.shape[1] > dimensions:
        by_number = dict(enumerate(labels, 1))
        labels = [by_number.get(number, "") for number in places[:, dimensions].tolist()]
    contents.landmarks = named_landmarks(labels, places[:, :dimensions])


def _check_modules(probe: h5py.Group, fields: Measurements) -> None:
    """With one module, or none, an index within the module is an index within the probe."""
    if hdf5.text(probe, "useLocalIndex") in ("", "0"):
        return
    names = filter(fields.has, ("moduleIndex", "sourceModuleIndex", "detectorModuleIndex"))
    if len({module for name in names for module in fields.integers(name)}) > 1:
        raise Refusal("It numbers optodes within modules (useLocalIndex), which SNIRF has dropped. Export it again.")


def _present_fields(nirs: h5py.Group, fields: Measurements) -> set[str]:
    """Named as in the list of fields. The first group of each kind stands for the others."""
    members = hdf5.members(nirs)
    groups = {kind: nirs[name] for kind in ("probe", "stim", "aux") for name in numbered(members, kind)[:1]}
    groups["measurementList"] = fields.data[fields.groups[0]] if fields.groups else fields.lists
    present = {name.rstrip(digits) for name in members} | {f"data/{name.rstrip(digits)}" for name in fields.members}
    for kind, group in groups.items():
        for name in hdf5.members(group):
            field = look_up("snirf", f"{kind}/{name}")
            if not field or field.status != "doubt" or _placed(hdf5.array(group, name)):
                present.add(f"{kind}/{name}")
    return present
