"""A study's channels, placements and atlases, as its description states them."""

import json

from kr.ontology.atlases import Parcels, atlas_areas
from kr.ontology.graph import Graph
from kr.terms import IRI, KR
from kr.values.anatomy import OWN_ATLAS, Anatomy, Atlas, Parcel, Placement
from kr.values.design import ChannelPlace


def as_parcels(parcels: Parcels) -> tuple[Parcel, ...]:
    return tuple(Parcel(volume, name) for volume, name in parcels)


def read_probe(graph: Graph, study: IRI) -> dict[str, ChannelPlace]:
    """Each channel whose optodes are known, by name."""
    probe = {}
    for channel in sorted(graph.all(study, KR.hasChannel)):
        source, detector = graph.one(channel, KR.hasSource), graph.one(channel, KR.hasDetector)
        if source and detector:
            ends = [(graph.one(source, axis), graph.one(detector, axis)) for axis in (KR.xMm, KR.yMm, KR.zMm)]
            midpoint = None if None in ends[0] else tuple((one + other) / 2 for one, other in ends)
            probe[channel.leaf] = ChannelPlace(source.leaf, detector.leaf, midpoint)
    return probe


def read_anatomy(graph: Graph, study: IRI, probe: dict[str, ChannelPlace], terms: Graph) -> Anatomy:
    """`terms` is the ontology. A study with no placement has only the reasons for that."""
    index_of: dict[IRI, int] = {}
    worn: dict[str, list[int]] = {}
    unplaced: dict[str, str] = {}
    for recording in sorted(graph.all(study, KR.hasRecording)):
        participant = graph.need(recording, KR.participant).leaf
        if reason := graph.one(recording, KR.unplacedBecause):
            unplaced.setdefault(participant, reason)
        for node in graph.all(recording, KR.hasPlacement):
            worn.setdefault(participant, []).append(index_of.setdefault(node, len(index_of)))
    if not index_of:
        return Anatomy([], {}, {}, unplaced, {})
    placements = [_placement(graph.need(node, KR.optodePositions)) for node in index_of]
    short = {channel.leaf for channel in graph.instances(KR.ShortChannel)}
    pairs = {name: (place.source, place.detector) for name, place in probe.items() if name not in short}
    atlases = {
        name: Atlas({label: as_parcels(parcels) for label, parcels in areas.items()})
        for name, areas in atlas_areas(terms).items()
    }
    if listed := graph.one(study.child("atlas"), KR.templateVertices):
        atlases[OWN_ATLAS] = Atlas(vertices={name: tuple(numbers) for name, numbers in json.loads(listed).items()})
    return Anatomy(placements, pairs, worn, unplaced, atlases)


def _placement(text: str) -> Placement:
    stated = json.loads(text)
    sources, detectors = (
        {label: (x, y, z) for label, (x, y, z) in stated[kind].items()} for kind in ("sources", "detectors")
    )
    return Placement(sources, detectors)
