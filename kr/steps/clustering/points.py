"""The points that are clustered: their scale, the space of their distances, and which of them are outliers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kr.steps.clustering.cluster_structure import FEWEST_MEMBERS, Structure
from kr.steps.kit.features import Features, with_features

# Where more points than this share stand apart, that is the cloud's shape, and they are no outliers.
_MOST_OUTLIERS = 0.15


def varying(features: Features) -> np.ndarray:
    return np.fmax.reduce(features.matrix, axis=0) > np.fmin.reduce(features.matrix, axis=0)


def with_units(features: Features, kept: np.ndarray) -> Features:
    return replace(features, matrix=features.matrix[kept], units=features.units[kept].reset_index(drop=True))


def scaled_points(features: Features, standardize: bool) -> np.ndarray:
    points = features.standardized() if standardize else features.matrix.copy()
    points[:, list(features.levels)] = features.matrix[:, list(features.levels)]
    return points


def plain_space(points: np.ndarray, features: Features) -> np.ndarray:
    """Points for measuring distances: a category is one indicator for each level, and a gap is the column's mean."""
    parts = [
        np.where(np.isnan(cells), np.nan, cells == np.arange(len(features.levels[place])))
        if place in features.levels
        else cells
        for place, cells in enumerate(points.T[..., None])
    ]
    space = np.hstack(parts)
    return np.where(np.isnan(space), np.nanmean(space, axis=0), space)


def without_outliers(
    features: Features, standardize: bool, test: Callable[[np.ndarray], Structure]
) -> tuple[np.ndarray, Structure]:
    """Which units to cluster, and their structure. Points that would be clusters of one or two are set aside, and the
    rest are scaled and tested again.
    """
    kept = np.ones(len(features.matrix), dtype=bool)
    while True:
        rest = with_units(features, kept)
        rest = with_features(rest, varying(rest))
        shown = test(plain_space(scaled_points(rest, standardize), rest))
        fewer = kept.copy()
        fewer[np.flatnonzero(kept)[shown.strays]] = False
        if not len(shown.strays):
            return kept, shown
        too_many = (~fewer).sum() > max(_MOST_OUTLIERS * len(kept), FEWEST_MEMBERS - 1)
        if too_many or fewer.sum() <= FEWEST_MEMBERS or not varying(with_units(features, fewer)).any():
            return kept, replace(shown, p=1.0) if shown.clusters < 2 else shown
        kept = fewer
