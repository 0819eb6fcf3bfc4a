"""Probes made of 10-5 sites, in any frame."""

from dataclasses import replace

import numpy as np

from kr.anatomy import template
from kr.anatomy.atlases import areas_of
from kr.anatomy.sensitivity import Coverage
from kr.ontology.atlases import atlas_areas
from kr.ontology.files import ontology
from kr.planning.anatomy import as_parcels
from kr.values.anatomy import SIDES, Atlas
from kr.values.parts import Channel

# Not symmetric, so that a swap of left and right shows.
MOTOR = ["C3-FC3", "C3-CP3", "C3-C5", "C3-C1", "FC1-FC3", "FC1-C1", "FC5-FC3", "FC5-C5", "C4-FC4", "C4-CP4"]


def probe(links, move=lambda point: point):
    """The channels between these sites, at positions that `move` gives, and each optode's site."""
    sources, detectors, channels = {}, {}, []
    for source_site, detector_site in (link.split("-") for link in links):
        source = sources.setdefault(source_site, f"S{len(sources) + 1}")
        detector = detectors.setdefault(detector_site, f"D{len(detectors) + 1}")
        start, end = (tuple(move(template.site(name)).tolist()) for name in (source_site, detector_site))
        length = float(np.linalg.norm(np.subtract(start, end)))
        channels.append(Channel(f"{source}_{detector}", source, detector, (760.0, 850.0), start, end, length))
    return channels, {label: site for site, label in (sources | detectors).items()}


def landmarks(names, move=lambda point: point):
    return {name: tuple(move(template.site(name)).tolist()) for name in names}


def without_positions(channels):
    return [replace(channel, source_position=None, detector_position=None) for channel in channels]


def main_areas(placement, channels, atlas="gyri"):
    """For each channel: the side and area of its largest share, and that share."""
    areas = areas_of(Atlas({name: as_parcels(parcels) for name, parcels in atlas_areas(ontology())[atlas].items()}))
    pairs = {channel.name: (channel.source, channel.detector) for channel in channels}
    shares = Coverage.of(placement, pairs, list(areas.values())).shares
    largest = [np.unravel_index(row.argmax(), row.shape) for row in shares]
    return [
        (SIDES[side], list(areas)[area], row[area, side]) for row, (area, side) in zip(shares, largest, strict=True)
    ]
