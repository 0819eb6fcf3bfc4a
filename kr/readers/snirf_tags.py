"""The tags of a SNIRF file that bear on the numbers: those of kr's own writer, and of some others."""

import json
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from kr.readers import hdf5
from kr.readers.contents import Contents
from kr.readers.fields import account_for, is_ignored
from kr.values.recording import BadSpan
from kr.values.snirf_file import FILTER_TAG, TAGS

_MNE_HEAD_FRAME = "4"


def read_tags(tags: h5py.Group, contents: Contents, corrections: dict[str, Any]) -> None:
    names = set(hdf5.members(tags))
    if "MNE_coordFrame" in names and hdf5.text(tags, "MNE_coordFrame") == _MNE_HEAD_FRAME:
        contents.coordinate_system = contents.coordinate_system or "CapTrak"
    ignored = is_ignored("metaDataTags/saturationFlags", corrections)
    if "saturationFlags" in names and contents.saturated is None and not ignored:
        _flag_saturated(hdf5.array(tags, "saturationFlags").ravel(), contents)
    if FILTER_TAG in names:
        account_for("snirf", [f"metaDataTags/{FILTER_TAG}"], contents, corrections)
    if names.intersection(TAGS):
        _read_own_tags(tags, contents)


def _flag_saturated(flags: np.ndarray, contents: Contents) -> None:
    if len(flags) == len(contents.columns):
        for column in filter(None, (contents.columns[index] for index in np.flatnonzero(flags))):
            contents.flagged[column.source, column.detector] = "The file's saturationFlags say that it saturated."


def _read_own_tags(tags: h5py.Group, contents: Contents) -> None:
    flagged, spans, distances, rejected, instants = (json.loads(hdf5.text(tags, tag) or "{}") for tag in TAGS)
    pairs = {
        f"{contents.sources.label(column.source)}_{contents.detectors.label(column.detector)}": column[:2]
        for column in filter(None, contents.columns)
    }
    contents.flagged |= {pairs[name]: str(reason) for name, reason in flagged.items() if name in pairs}
    contents.distances_mm |= {pairs[name]: float(distance) for name, distance in distances.items() if name in pairs}
    for start_s, stop_s, reason, name in spans:
        if name in pairs:
            contents.channel_spans.setdefault(pairs[name], []).append(BadSpan(float(start_s), float(stop_s), reason))
    rejected, instants = set(map(tuple, rejected)), set(map(tuple, instants))
    for index, event in enumerate(contents.events):
        trial = event.marker, event.onset_s
        contents.events[index] = replace(event, rejected=event.rejected or trial in rejected, instant=trial in instants)
