"""The values of a dense probe's channels as one picture. Discs would hide each other."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.spatial import KDTree

_PIXELS = 110  # along the probe's longer side
_NEIGHBOURS = 4


@dataclass(frozen=True, eq=False)
class Field:
    """A grid of pixels over a probe. Each stands for the channels whose midpoints lie within `radius_mm` of it."""

    x: np.ndarray
    y: np.ndarray
    radius_mm: float

    @classmethod
    def over(cls, middles: np.ndarray) -> "Field":
        """The radius is just wide enough to leave no holes among nine tenths of the channels."""
        places = np.unique(middles, axis=0)
        gaps = KDTree(places).query(places, [min(_NEIGHBOURS, len(places))])[0]
        radius = ceil(max(np.quantile(gaps, 0.9), np.ptp(places, axis=0).max() / _PIXELS, 1))
        low, high = places.min(axis=0) - radius, places.max(axis=0) + radius
        counts = np.ceil((high - low) / (high - low).max() * _PIXELS).astype(int) + 2
        return cls(np.linspace(low[0], high[0], counts[0]), np.linspace(low[1], high[1], counts[1]), radius)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        half_x, half_y = (self.x[1] - self.x[0]) / 2, (self.y[1] - self.y[0]) / 2
        return self.x[0] - half_x, self.x[-1] + half_x, self.y[0] - half_y, self.y[-1] + half_y

    def means(self, middles: np.ndarray, values: np.ndarray) -> np.ndarray:
        """y × x, and NaN where no channel is near."""
        pixels = np.stack(np.meshgrid(self.x, self.y), axis=-1).reshape(-1, 2)
        near = KDTree(pixels).sparse_distance_matrix(KDTree(middles), self.radius_mm, output_type="ndarray")
        sums, counts = (np.bincount(near["i"], weights, len(pixels)) for weights in (values[near["j"]], None))
        return (sums / np.where(counts, counts, np.nan)).reshape(len(self.y), len(self.x))
