"""Writes a study's channels, with their optodes and positions."""

from collections.abc import Iterable

from kr.ontology.graph import Graph
from kr.terms import IRI, KR
from kr.values.recording import Channel, Recording

SHORT_MM = 15


def short_channels(outline: Recording) -> set[str] | None:
    """The names of the channels shorter than SHORT_MM, or None if the distances are unknown or in doubt."""
    if "distance" in outline.doubts:
        return None
    return {name for name, short in zip(outline.names, outline.is_short(SHORT_MM), strict=True) if short}


def write_probe(graph: Graph, study: IRI, outlines: Iterable[Recording]) -> None:
    """Describe each channel as the first recording with reliable distances has it or, failing one, the first recording."""
    seen: dict[str, tuple[Channel, set[str] | None]] = {}
    for outline in sorted(outlines, key=lambda outline: "distance" in outline.doubts):
        short = short_channels(outline)
        for channel in outline.channels:
            seen.setdefault(channel.name, (channel, short))
    for name, (channel, short) in seen.items():
        node = study.child("channel", name)
        ends = (
            (KR.hasSource, KR.LightSource, "source", channel.source, channel.source_position),
            (KR.hasDetector, KR.LightDetector, "detector", channel.detector, channel.detector_position),
        )
        for predicate, kind, word, label, position in ends:
            optode = study.child(word, label)
            if optode not in graph.facts:
                place = dict(zip((KR.xMm, KR.yMm, KR.zMm), map(float, position or ()), strict=False))
                graph.describe(optode, kind, label, place)
            graph.add(node, predicate, optode)
        if short is not None:
            graph.describe(
                node, KR.ShortChannel if name in short else None, None, {KR.separationMm: channel.distance_mm}
            )
