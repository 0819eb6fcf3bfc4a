"""Joins the files that a device writes for each of its probes into one recording."""

import re
from dataclasses import replace

import numpy as np

from kr.errors import Refusal
from kr.values.recording import Channel, Recording


def _describe(part: Recording) -> str:
    return (
        f"{part.samples} samples of {part.quantity} at {part.sampling_rate:.6g} Hz, {part.data.shape[1]} to a channel"
    )


def join_probes(parts: dict[str, Recording]) -> Recording:
    (first_probe, first), *_ = parts.items()
    channels: list[Channel] = []
    repairs: list[str] = []
    flagged: dict[str, str] = {}
    doubts: dict[str, str] = {}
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
        flagged |= {
            new.name: part.flagged[old]
            for old, new in zip(part.names, probe_channels, strict=True)
            if old in part.flagged
        }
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
    )


def _renamed(channels: list[Channel], earlier: list[Channel], probe: str) -> list[Channel]:
    """Numbered optodes count on from the earlier probes', as in MNE. Others take the probe's name."""
    numbered = re.compile(r"S(\d+)_D(\d+)")
    taken = [match for channel in earlier if (match := numbered.fullmatch(channel.name))]
    sources, detectors = (max((int(match[side]) for match in taken), default=0) for side in (1, 2))
    renamed = []
    for channel in channels:
        source, detector = f"{probe}-{channel.source}", f"{probe}-{channel.detector}"
        if match := numbered.fullmatch(channel.name):
            source, detector = f"S{int(match[1]) + sources}", f"D{int(match[2]) + detectors}"
        renamed.append(replace(channel, name=f"{source}_{detector}", source=source, detector=detector))
    return renamed
