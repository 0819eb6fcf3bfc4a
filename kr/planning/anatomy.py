"""A study's placements and atlases, as its description states them."""

import json

from kr.ontology.atlases import Parcels, atlas_areas
from kr.ontology.graph import Graph
from kr.terms import IRI, KR, RDF, RDFS
from kr.values.anatomy import OWN_ATLAS, Anatomy, Atlas, Parcel, Placement


def as_parcels(parcels: Parcels) -> tuple[Parcel, ...]:
    return tuple(Parcel(volume, name) for volume, name in parcels)


def read_anatomy(graph: Graph, study: IRI, terms: Graph) -> Anatomy:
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
    pairs = {
        channel.leaf: (_label(graph, channel, KR.hasSource), _label(graph, channel, KR.hasDetector))
        for channel in sorted(graph.all(study, KR.hasChannel))
        if KR.ShortChannel not in graph.all(channel, RDF.type)
    }
    atlases = {
        name: Atlas({label: as_parcels(parcels) for label, parcels in areas.items()})
        for name, areas in atlas_areas(terms).items()
    }
    if listed := graph.one(study.child("atlas"), KR.templateVertices):
        atlases[OWN_ATLAS] = Atlas(vertices={name: tuple(numbers) for name, numbers in json.loads(listed).items()})
    return Anatomy(placements, pairs, worn, unplaced, atlases)


def _label(graph: Graph, channel: IRI, optode: IRI) -> str:
    return graph.need(graph.need(channel, optode), RDFS.label)


def _placement(text: str) -> Placement:
    stated = json.loads(text)
    sources, detectors = (
        {label: (x, y, z) for label, (x, y, z) in stated[kind].items()} for kind in ("sources", "detectors")
    )
    return Placement(sources, detectors)
