"""Simulated studies that are each large in one way, with a design, regions, a hypothesis and a probe on the head."""

from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
from ruamel.yaml import YAML

from kr.anatomy import template
from kr.ontology.files import PACKAGE
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from kr.values.parts import Channel, Montage

HEAD_SIZE = 0.88
SHORT_MM = 8.0
MOTOR_SITES = {"left_motor": "C3", "right_motor": "C4"}


@dataclass(frozen=True)
class Size:
    recordings: int
    channels: int
    minutes: float

    def __str__(self):
        return f"{self.recordings} recordings of {self.channels:,} long channels and {self.minutes:g} minutes"


SIZES = {
    "small": Size(12, 20, 8),
    "many": Size(300, 20, 3),
    "long": Size(4, 100, 60),
    "dense": Size(3, 3000, 3),
}


def from_site(points, site):
    return np.linalg.norm(points - HEAD_SIZE * template.sites()[site], axis=-1)


def cap(count):
    """The `count` long channels that lie nearest to C3 and C4, of optodes spread evenly over the head, then two short ones."""
    optodes = 1000 if count > 500 else 200
    heights, turns = np.linspace(1, -1, optodes), np.pi * (3 - 5**0.5) * np.arange(optodes)
    directions = np.c_[np.sqrt(1 - heights**2)[:, None] * np.c_[np.cos(turns), np.sin(turns)], heights]
    places = HEAD_SIZE * template.scalp_towards(directions[heights > -0.1])
    sources, detectors = places[::2], places[1::2]

    def channel(source, detector, end):
        start, labels = sources[source], (f"S{source + 1}", f"D{detector + 1}")
        ends = tuple(start.round(2).tolist()), tuple(end.round(2).tolist())
        return Channel("_".join(labels), *labels, Scenario.wavelengths, *ends, float(np.linalg.norm(start - end)))

    distances = np.linalg.norm(sources[:, None] - detectors, axis=2)
    pairs = np.argwhere((distances > 19) & (distances < 42))
    middles = (sources[pairs[:, 0]] + detectors[pairs[:, 1]]) / 2
    nearest = np.argsort(np.minimum(*(from_site(middles, site) for site in MOTOR_SITES.values())))[:count]
    assert len(nearest) == count
    long = [channel(source, detector, detectors[detector]) for source, detector in pairs[np.sort(nearest)].tolist()]
    short = []
    for source, detector in pairs[nearest[[0, -1]]].tolist():
        end = sources[source] + (detectors[detector] - sources[source]) * SHORT_MM / distances[source, detector]
        short.append(channel(source, len(detectors) + len(short), end))
    return long, short


def write_study(folder, size):
    """The demo's design: each hand raises HbO over the opposite motor cortex. Every head is digitised anew."""
    random = np.random.default_rng(0)
    long, short = cap(size.channels)
    middles = np.array([np.add(channel.source_position, channel.detector_position) / 2 for channel in long])
    from_motor = {region: from_site(middles, site) for region, site in MOTOR_SITES.items()}
    left, right = (0.6 * np.exp(-((distances / 30) ** 2)) for distances in from_motor.values())
    scenario = Scenario(
        effects={"1": right.tolist(), "2": left.tolist()},
        long_channels=len(long),
        probe=(*long, *short),
        duration_s=60 * size.minutes,
        motions_per_minute=0.5,
    )
    names = [f"sub-{number + 1:03}" for number in range(size.recordings)]
    for seed, name in enumerate(names):
        sites = ("Nz", "Iz", "LPA", "RPA", "Cz")
        landmarks = {
            site: tuple((HEAD_SIZE * template.sites()[site] + random.normal(0, 1, 3)).tolist()) for site in sites
        }
        uncoupled = tuple(np.flatnonzero(random.random(len(long)) < 0.05).tolist())
        recording = simulate(replace(scenario, uncoupled=uncoupled), seed)
        write_snirf(replace(recording, montage=Montage(landmarks=landmarks)), folder / f"{name}.snirf", name)
    people = (
        f"{name}\t{group}\t{random.integers(20, 70)}\n"
        for name, group in zip(names, cycle(("control", "patient")), strict=False)
    )
    (folder / "participants.tsv").write_text("participant\tgroup\tage\n" + "".join(people))
    study = YAML().load(PACKAGE / "simulation/templates/study.yaml")
    for region, distances in from_motor.items():
        study["regions"][region]["channels"] = [long[index].name for index in np.flatnonzero(distances < 30)]
    YAML().dump(study, folder / "study.yaml")
