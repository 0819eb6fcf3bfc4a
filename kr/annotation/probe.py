"""Writes a study's channels, with their optodes and positions. Each distinct probe is described once."""

from collections.abc import Iterable
from typing import Any

from kr.ontology.graph import Graph
from kr.terms import IRI, KR
from kr.values.recording import Channel, Recording

SHORT_MM = 15


def short_channels(outline: Recording) -> set[str] | None:
    """The names of the channels shorter than SHORT_MM, or None if the distances are unknown or in doubt."""
    if "distance" in outline.doubts or not all(channel.distance_mm for channel in outline.channels):
        return None
    return {name for name, short in zip(outline.names, outline.is_short(SHORT_MM), strict=True) if short}


def probe_key(outline: Recording) -> tuple[int, bool]:
    """The same for recordings that share their tuple of channels, and so all that is said of their probe."""
    return id(outline.channels), "distance" in outline.doubts


def distinct_probes(outlines: Iterable[Recording]) -> list[Recording]:
    """A recording of each probe, in order of first use."""
    return list({probe_key(outline): outline for outline in outlines if outline.channels}.values())


def probe_facts(outline: Recording) -> dict[IRI, Any]:
    """What a recording's description says of its channels."""
    short = short_channels(outline)
    return {
        KR.channelCount: len(outline.channels),
        KR.wavelength: [nm for nm in outline.wavelengths if nm],
        KR.shortestDistanceMm: None
        if short is None
        else min(channel.distance_mm or 0.0 for channel in outline.channels),
        KR.shortChannelCount: None if short is None else len(short),
    }


def _measured(outline: Recording) -> set[str]:
    """The channels whose distance can be trusted. One optode without a position does not cost the others theirs."""
    doubt = outline.doubts.get("distance")
    trusted = doubt is None or "unplaced_channels" in doubt.correction
    return {channel.name for channel in outline.channels if channel.distance_mm} if trusted else set()


def write_probe(graph: Graph, study: IRI, probes: Iterable[Recording]) -> None:
    """Describe each channel as the first recording with a reliable distance has it or, failing one, the first recording."""
    seen: dict[str, tuple[Channel, bool]] = {}
    for outline in sorted(probes, key=lambda outline: "distance" in outline.doubts):
        measured = _measured(outline)
        for channel in outline.channels:
            if channel.name not in seen or (channel.name in measured and not seen[channel.name][1]):
                seen[channel.name] = channel, channel.name in measured
    optodes: dict[tuple[str, str], IRI] = {}
    for name, (channel, is_measured) in seen.items():
        node = study.child("channel", name)
        ends = (
            (KR.hasSource, KR.LightSource, "source", channel.source, channel.source_position),
            (KR.hasDetector, KR.LightDetector, "detector", channel.detector, channel.detector_position),
        )
        for predicate, kind, word, label, position in ends:
            if (word, label) not in optodes:
                place = dict(zip((KR.xMm, KR.yMm, KR.zMm), map(float, position or ()), strict=False))
                optodes[word, label] = graph.describe(study.child(word, label), kind, label, place)
            graph.add(node, predicate, optodes[word, label])
        if is_measured and channel.distance_mm:
            is_short = channel.distance_mm < SHORT_MM - 1e-4  # the margin of Recording.is_short
            graph.describe(node, KR.ShortChannel if is_short else None, None, {KR.separationMm: channel.distance_mm})
