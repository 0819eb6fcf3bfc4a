"""From a file's columns, optodes and clock to a Recording: what all formats share."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.readers.clock import aligned_aux, clock_of
from kr.readers.contents import Column, Contents, Optodes
from kr.readers.units import doubt_distances, millimetres_in, to_micromolar
from kr.values.recording import BadSpan, Channel, Montage, Recording

Pairs = dict[tuple[int, int], dict[float, int]]
_ABSENT = -1
_BLOCK_VALUES = 1 << 15


def assemble(contents: Contents, corrections: dict[str, Any]) -> Recording:
    """A Recording on a regular clock, with positions in mm and haemoglobin in µM, under the study's `corrections`."""
    _check_shape(contents)
    pairs = _pairs(contents)
    clock = clock_of(contents, corrections)
    data = clock.regular(_samples(contents, pairs))
    unit = corrections.get("length_unit") or contents.length_unit
    scale = millimetres_in(unit) or 1.0
    channels = _channels(contents, pairs, scale, corrections.get("distance_mm"))
    aux = aligned_aux(contents, clock)
    events = (replace(event, onset_s=event.onset_s - float(contents.times[0])) for event in contents.events)
    names = dict(zip(pairs, (channel.name for channel in channels), strict=True))
    flagged = {names[pair]: reason for pair, reason in contents.flagged.items() if pair in names}
    placed = tuple(channel for channel in channels if channel.distance_mm)
    excluding = bool(placed and corrections.get("unplaced_channels"))
    if excluding:
        flagged |= {channel.name: "The files give it no distance." for channel in channels if not channel.distance_mm}
    doubts = doubt_distances(placed if excluding else channels, unit, corrections)
    if contents.quantity == "haemoglobin":
        to_micromolar(data, contents, () if doubts else channels, corrections)
    return Recording(
        data=data,
        quantity=contents.quantity,
        sampling_rate=clock.rate,
        channels=channels,
        events=tuple(sorted(events, key=lambda event: (event.onset_s, event.marker))),
        aux=np.array(list(aux.values())) if aux else np.empty((0, 0)),
        aux_names=tuple(aux),
        repairs=tuple(dict.fromkeys(contents.repairs)),
        doubts=doubts | contents.doubts,
        flagged=flagged,
        bad_spans=_bad_spans(contents, names),
        untimed=tuple(contents.untimed),
        montage=_montage(contents, pairs, scale),
    )


def _bad_spans(contents: Contents, names: dict[tuple[int, int], str]) -> tuple[BadSpan, ...]:
    """Counted from the first sample."""
    spans = contents.bad_spans + [
        replace(span, channel=name) for pair, name in names.items() for span in contents.channel_spans.get(pair, ())
    ]
    origin_s = float(contents.times[0])
    return tuple(replace(span, start_s=span.start_s - origin_s, stop_s=span.stop_s - origin_s) for span in spans)


def _montage(contents: Contents, pairs: Pairs, scale: float) -> Montage:
    landmarks = {name: (x * scale, y * scale, z * scale) for name, (x, y, z) in contents.landmarks.items()}
    sites = {
        optodes.label(number): optodes.sites[number - 1]
        for pair in pairs
        for optodes, number in zip((contents.sources, contents.detectors), pair, strict=True)
        if number <= len(optodes.sites) and optodes.sites[number - 1]
    }
    return Montage(contents.coordinate_system, landmarks, sites)


def _check_shape(contents: Contents) -> None:
    described = len(contents.times), len(contents.columns)
    if described[0] < 2 or not any(contents.columns):
        raise Refusal("It holds no data.")
    if contents.values.shape != described:
        shape = " × ".join(map(str, contents.values.shape))
        raise Refusal(f"The data are {shape}, but {described[0]} times and {described[1]} columns are described.")


def _pairs(contents: Contents) -> Pairs:
    """The column of each component of each channel, all in order."""
    pairs: Pairs = {}
    for index, column in enumerate(contents.columns):
        if column and pairs.setdefault(column[:2], {}).setdefault(column[2], index) != index:
            raise Refusal("Two columns describe source {}, detector {} and {:g}.".format(*column))
    all_components = (
        {0.0, 1.0}
        if contents.quantity == "haemoglobin"
        else {component for components in pairs.values() for component in components}
    )
    most = max(map(len, pairs.values()))
    if contents.quantity == "haemoglobin" and most < 2:
        raise Refusal("It needs both HbO and HbR for a channel, and has only one.")
    if lacking := [pair for pair, components in pairs.items() if len(components) < most]:
        if len(all_components) > most:
            raise Refusal("Its channels do not all have the same number of wavelengths.")
        for pair in lacking:
            pairs[pair] = dict.fromkeys(all_components, _ABSENT) | pairs[pair]
            contents.flagged[pair] = "The file lacks one of its wavelengths or chromophores."
    return {pair: dict(sorted(pairs[pair].items())) for pair in sorted(pairs)}


def _samples(contents: Contents, pairs: Pairs) -> np.ndarray:
    """Channel × component × time. Blocks keep the transposition in the processor's cache, and make the only copy."""
    order = np.array([index for components in pairs.values() for index in components.values()])
    samples, width = contents.values.shape
    series, saturated = np.empty((len(order), samples)), 0
    chunk = (getattr(contents.values, "chunks", None) or (1,))[0]
    rows = math.ceil(max(_BLOCK_VALUES // width, 64) / chunk) * chunk  # a compressed chunk is unpacked only once
    picked = slice(None) if np.array_equal(order, np.arange(width)) else order
    for start in range(0, samples, rows):
        block = series[:, start : start + rows]
        block[:] = contents.values[start : start + rows].T[picked]
        if contents.saturated is not None:
            flags = contents.saturated[start : start + rows].T[picked] != 0
            block[flags] = np.nan
            saturated += int(flags.sum())
    if contents.offset is not None:
        series += np.broadcast_to(contents.offset, width)[order, None]
    series[order == _ABSENT] = np.nan
    if saturated:
        contents.repairs.append(f"{saturated} samples are flagged as saturated, and were read as missing.")
    return series.reshape(len(pairs), -1, samples)


def _channels(contents: Contents, pairs: Pairs, scale: float, distance_mm: float | None) -> tuple[Channel, ...]:
    channels = []
    for (source, detector), components in pairs.items():
        ends: list[tuple[Optodes, int]] = [(contents.sources, source), (contents.detectors, detector)]
        labels = contents.sources.label(source), contents.detectors.label(detector)
        start, end = (optodes.position(number, scale) for optodes, number in ends)
        measured = math.dist(start, end) if start and end else None
        corrected = None if (source, detector) in contents.short_pairs else distance_mm
        distance = corrected or contents.distances_mm.get((source, detector)) or measured
        nominal = () if contents.quantity == "haemoglobin" else tuple(components)
        actual = tuple(contents.actual_wavelengths.get(Column(source, detector, nm), nm) for nm in nominal)
        channels.append(
            Channel("_".join(labels), *labels, actual, start, end, distance, () if actual == nominal else nominal)
        )
    names = [channel.name for channel in channels]
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise Refusal(f"Two optodes have the same label, so these channels cannot be told apart: {listing(repeated)}.")
    return tuple(channels)
