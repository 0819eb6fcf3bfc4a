"""A study's optodes and channels, flattened onto the page."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from kr.ontology.graph import Graph
from kr.terms import IRI, KR

_HEAD_RADIUS_MM = (40, 130)
_MOST_APART = 300  # channels that a figure can show one by one


@dataclass
class Layout:
    """`ends` has each channel's source and detector, as a 2 × 2 array. `axes` names the page's two directions."""

    sources: dict[str, np.ndarray]
    detectors: dict[str, np.ndarray]
    ends: dict[str, np.ndarray]
    short: set[str]
    axes: tuple[str, str]

    @property
    def is_dense(self) -> bool:
        return len(self.ends) > _MOST_APART

    def middles(self, channels: Iterable[str]) -> np.ndarray:
        return np.array([self.ends[name] for name in channels]).mean(axis=1)

    @cached_property
    def span(self) -> np.ndarray:
        return np.ptp(np.concatenate(list(self.ends.values())), axis=0)


def flatten(points: np.ndarray) -> tuple[np.ndarray, tuple[str, str]]:
    """Points on a head are unrolled from its top, keeping their distance from it. Others drop their flattest axis."""
    spread = np.ptp(points, axis=0)
    if len(points) > 4 and spread.min() > 0.02 * spread.max():
        solution, _, rank, _ = np.linalg.lstsq(np.c_[2 * points, np.ones(len(points))], (points**2).sum(axis=1))
        x, y, z = (points - solution[:3]).T
        radius = np.sqrt(x**2 + y**2 + z**2).mean()
        if rank == 4 and _HEAD_RADIUS_MM[0] < radius < _HEAD_RADIUS_MM[1]:
            arc, angle = radius * np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
            return np.c_[arc * np.cos(angle), arc * np.sin(angle)], ("x, unrolled (mm)", "y, unrolled (mm)")
    first, second = np.delete(np.arange(3), 2 - spread[::-1].argmin())
    return points[:, [first, second]], (f"{'xyz'[first]} (mm)", f"{'xyz'[second]} (mm)")


@lru_cache(1)  # most of a report's figures ask for it
def read_layout(graph: Graph, study: IRI) -> Layout | None:
    """None if the recordings give no positions."""
    pairs = {c: (graph.one(c, KR.hasSource), graph.one(c, KR.hasDetector)) for c in graph.all(study, KR.hasChannel)}
    places = {
        optode: [graph.one(optode, KR.xMm, np.nan), graph.one(optode, KR.yMm, np.nan), graph.one(optode, KR.zMm, 0.0)]
        for pair in pairs.values()
        for optode in pair
    }
    pairs = {channel: pair for channel, pair in pairs.items() if np.isfinite([places[optode] for optode in pair]).all()}
    optodes = list(dict.fromkeys(optode for pair in pairs.values() for optode in pair))
    points = np.array([places[optode] for optode in optodes], dtype=float)
    if not optodes or not np.ptp(points, axis=0).any():
        return None
    flat, axes = flatten(points)
    at = dict(zip(optodes, flat, strict=True))
    return Layout(
        {source.leaf: at[source] for source, _ in pairs.values()},
        {detector.leaf: at[detector] for _, detector in pairs.values()},
        {channel.leaf: np.array([at[optode] for optode in pair]) for channel, pair in pairs.items()},
        {channel.leaf for channel in graph.instances(KR.ShortChannel)},
        axes,
    )
