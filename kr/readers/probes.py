"""Joins the files that a device writes for each of its probes into one recording."""

import re
from dataclasses import replace

import numpy as np

from kr.errors import Refusal
from kr.values.recording import BadSpan, Channel, Doubt, Recording


def _describe(part: Recording) -> str:
    return (
        f"{part.samples} samples of {part.quantity} at {part.sampling_rate:.6g} Hz, {part.data.shape[1]} to a channel"
    )


def join_probes(parts: dict[str, Recording]) -> Recording:
    """One recording from those of several probes, by the probes' names. They must share their clock and quantity."""
    (first_probe, first), *_ = parts.items()
    channels: list[Channel] = []
    repairs: list[str] = []
    flagged: dict[str, str] = {}
    doubts: dict[str, Doubt] = {}
    bad_spans: list[BadSpan] = []
    sites: dict[str, str] = {}
    aux: dict[str, np.ndarray] = {}
    events = list(first.events)
    for probe, part in parts.items():
        if _describe(part) != _describe(first):
            cause = f"Probe {first_probe} has {_describe(first)}, and probe {probe} has {_describe(part)}."
            raise Refusal(f"{cause} They cannot be one recording.")
        probe_channels = list(part.channels)
        if {channel.name for channel in channels} & set(part.names):
            probe_channels = _renamed(probe_channels, channels, probe)
            repairs.append(
                f"Probe {probe} reuses channel names, so its {part.names[0]} is {probe_channels[0].name}, and so on."
            )
        channels += probe_channels
        new_names = {old: new.name for old, new in zip(part.names, probe_channels, strict=True)}
        flagged |= {new: part.flagged[old] for old, new in new_names.items() if old in part.flagged}
        bad_spans += [replace(span, channel=new_names.get(span.channel or "")) for span in part.bad_spans]
        for old, new in zip(part.channels, probe_channels, strict=True):
            labels = {new.source: old.source, new.detector: old.detector}
            sites |= {label: part.montage.sites[was] for label, was in labels.items() if was in part.montage.sites}
        repairs += part.repairs
        doubts |= part.doubts
        seen = {(event.marker, round(event.onset_s * first.sampling_rate)) for event in events}
        events += [
            event for event in part.events if (event.marker, round(event.onset_s * first.sampling_rate)) not in seen
        ]
        for name, series in zip(part.aux_names, part.aux, strict=True):
            aux[name if np.array_equal(aux.get(name, series), series) else f"{name}_{probe}"] = series
    return replace(
        first,
        data=np.concatenate([part.data for part in parts.values()]),
        channels=tuple(channels),
        events=tuple(sorted(events, key=lambda event: (event.onset_s, event.marker))),
        aux=np.array(list(aux.values())) if aux else first.aux,
        aux_names=tuple(aux),
        repairs=tuple(dict.fromkeys(repairs)),
        doubts=first.doubts | doubts,
        flagged=flagged,
        bad_spans=tuple(dict.fromkeys(bad_spans)),
        montage=replace(first.montage, sites=sites),
    )


def _renamed(channels: list[Channel], earlier: list[Channel], probe: str) -> list[Channel]:
    """Numbered optodes count on from the earlier probes', as in MNE. Others take the probe's name."""
    taken = list(filter(None, map(_optode_numbers, earlier)))
    last_source = max((source for source, _ in taken), default=0)
    last_detector = max((detector for _, detector in taken), default=0)
    renamed = []
    for channel in channels:
        if numbers := _optode_numbers(channel):
            source, detector = f"S{numbers[0] + last_source}", f"D{numbers[1] + last_detector}"
        else:
            source, detector = f"{probe}-{channel.source}", f"{probe}-{channel.detector}"
        renamed.append(replace(channel, name=f"{source}_{detector}", source=source, detector=detector))
    return renamed


def _optode_numbers(channel: Channel) -> tuple[int, int] | None:
    """The numbers of its source and detector, if the file labels them in the usual way, such as S1 and D2."""
    source, detector = re.fullmatch(r"S(\d+)", channel.source), re.fullmatch(r"D(\d+)", channel.detector)
    return (int(source[1]), int(detector[1])) if source and detector else None
