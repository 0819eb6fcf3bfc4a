"""Which cortex each channel sees.

A vertex counts by its area times G(source) × G(detector), where G(r) = exp(-0.2 r) / r with r in millimetres. That is
diffusion in a uniform medium: it knows no skull and no fluid, and is an approximation.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kr.anatomy import template
from kr.values.anatomy import SIDES, Placement, Point

ATTENUATION_PER_MM = 0.2
_DEEPEST_MM = 35.0  # a channel whose cortex lies farther below it, as on the neck or the cheek, sees none
_SHORTEST_MM = 10.0
_SAME_PROBE_MM = 25.0
Pairs = Mapping[str, tuple[str, str]]


def _fluence(optodes: Mapping[str, Point]) -> np.ndarray:
    """Optode × vertex."""
    points, pial = np.array(list(optodes.values())), template.cortex().pial
    distances = -2 * points @ pial.T  # worked on in place: a dense probe's takes 40 MB
    distances += (points**2).sum(axis=1)[:, None]
    distances += np.einsum("vi,vi->v", pial, pial)
    np.sqrt(distances.clip(1.0, out=distances), out=distances)
    fluence = -ATTENUATION_PER_MM * distances
    return np.divide(np.exp(fluence, out=fluence), distances, out=fluence)


class Sensitivity:
    """Of the `channels` among `pairs` whose optodes a placement has. Each channel's sensitivity sums to 1."""

    def __init__(self, placement: Placement, pairs: Pairs) -> None:
        source_rows = {label: row for row, label in enumerate(placement.sources)}
        detector_rows = {label: row for row, label in enumerate(placement.detectors)}
        ends = {
            name: (source_rows[source], detector_rows[detector])
            for name, (source, detector) in pairs.items()
            if source in source_rows and detector in detector_rows
        }
        self.channels = list(ends)
        self._sources, self._detectors = np.array(list(ends.values()), dtype=int).reshape(-1, 2).T
        self._from_sources = _fluence(placement.sources) * template.cortex().areas
        self._to_detectors = _fluence(placement.detectors)
        self._totals = (self._from_sources @ self._to_detectors.T)[self._sources, self._detectors]
        sources, detectors = (np.array(list(optodes.values())) for optodes in (placement.sources, placement.detectors))
        self.midpoints = (sources[self._sources] + detectors[self._detectors]) / 2
        self._lengths = np.linalg.norm(sources[self._sources] - detectors[self._detectors], axis=1)

    def _share(self, vertices: np.ndarray | slice, weights: np.ndarray | float = 1.0) -> np.ndarray:
        # The product of two factors is summed for all pairs of optodes at once, with no channel × vertex matrix.
        sums = (self._from_sources[:, vertices] * weights) @ self._to_detectors[:, vertices].T
        return sums[self._sources, self._detectors] / self._totals

    @cached_property
    def centres(self) -> np.ndarray:
        """Channel × 3: the mean of the cortex that it sees, in MNI millimetres."""
        return np.column_stack([self._share(slice(None), axis) for axis in template.cortex().pial.T])

    @cached_property
    def sees_cortex(self) -> np.ndarray:
        depths = np.linalg.norm(self.centres - template.onto_scalp(self.midpoints), axis=1)
        return (depths <= _DEEPEST_MM) & (self._lengths >= _SHORTEST_MM)

    def shares(self, areas: Sequence[np.ndarray]) -> np.ndarray:
        """Channel × area × side: the part of its sensitivity that lies in each set of vertices, left and right."""
        is_left = template.cortex().is_left
        shares = np.zeros((len(self.channels), len(areas), len(SIDES)))
        for index, vertices in enumerate(areas):
            shares[:, index, 0] = self._share(vertices[is_left[vertices]])
            shares[:, index, 1] = self._share(vertices[~is_left[vertices]])
        return shares * self.sees_cortex[:, None, None]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """For each vertex: the sum of the channels' `values`, each times its sensitivity there for one mm²."""
        from scipy.sparse import csr_array  # slow to import, and only figures need it

        shape = len(self._from_sources), len(self._to_detectors)
        by_pair = csr_array((values * self.sees_cortex / self._totals, (self._sources, self._detectors)), shape)
        return np.einsum("sv,sv->v", self._from_sources, by_pair @ self._to_detectors) / template.cortex().areas


@dataclass(frozen=True, eq=False)
class Coverage:
    """What `channels` see, as `Sensitivity` gives it, but as a mean over placements."""

    channels: list[str]
    centres: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, placement: Placement, pairs: Pairs, areas: Sequence[np.ndarray]) -> "Coverage":
        sensitivity = Sensitivity(placement, pairs)
        seeing = sensitivity.sees_cortex
        channels = [name for name, sees in zip(sensitivity.channels, seeing, strict=True) if sees]
        return cls(channels, sensitivity.centres[seeing], sensitivity.shares(areas)[seeing])

    @classmethod
    def mean(cls, coverages: Sequence["Coverage"], weights: Sequence[float] | None = None) -> "Coverage":
        channels = list(dict.fromkeys(name for coverage in coverages for name in coverage.channels))
        row_of = {name: row for row, name in enumerate(channels)}
        totals, centres = np.zeros(len(channels)), np.zeros((len(channels), 3))
        shares = np.zeros((len(channels), *coverages[0].shares.shape[1:]))
        for coverage, weight in zip(coverages, weights or [1] * len(coverages), strict=True):
            rows = [row_of[name] for name in coverage.channels]
            totals[rows] += weight
            centres[rows] += weight * coverage.centres
            shares[rows] += weight * coverage.shares
        return cls(channels, centres / totals[:, None], shares / totals[:, None, None])


def is_same_probe(first: Placement, second: Placement) -> bool:
    """Whether optodes of one name lie in much the same place, so that a channel's name means one thing in both."""
    gaps = [
        np.linalg.norm(np.subtract(ours[label], theirs[label]))
        for ours, theirs in ((first.sources, second.sources), (first.detectors, second.detectors))
        for label in ours.keys() & theirs.keys()
    ]
    return not gaps or bool(np.median(gaps) <= _SAME_PROBE_MM)
