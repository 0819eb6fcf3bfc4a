"""Clusters of large t over time and neighbouring channels, and their mass (Maris and Oostenveld 2007)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kr.errors import Refusal, listing
from kr.steps.kit.grouping import groups, numbers
from kr.values.design import natural

TIME, CHANNEL = "time", "channel"
_LARGEST_T = 1e6


@dataclass(frozen=True)
class Lattice:
    """Tests in order of series, then time. Each `follows` the one before it in time, or not.

    `beside` is test × any: the tests at the same time in neighbouring channels, padded with the test itself.
    """

    follows: np.ndarray
    beside: np.ndarray

    def clusters(self, t: np.ndarray, threshold: np.ndarray, two_sided: bool) -> tuple[np.ndarray, ...]:
        """For arrangement × test: the flat indices beyond the threshold, each one's cluster, and each cluster's mass."""
        beyond = np.flatnonzero((np.abs(t) if two_sided else t) > threshold)
        if not len(beyond):
            return beyond, beyond, np.empty(0)
        values, test = t.ravel()[beyond].clip(-_LARGEST_T, _LARGEST_T), beyond % t.shape[1]
        is_positive, begins = values > 0, np.ones(len(beyond), dtype=bool)
        begins[1:] = (np.diff(beyond) > 1) | ~self.follows[test[1:]] | (is_positive[1:] != is_positive[:-1])
        run, starts = np.cumsum(begins) - 1, np.flatnonzero(begins)
        # Two runs in neighbouring channels overlap just if one begins within the other, so only beginnings are looked up.
        run_at = np.full(t.size, -1, dtype=np.int32)
        run_at[beyond] = run
        met = run_at[(beyond - test)[starts, None] + self.beside[test[starts]]]
        own, slot = np.nonzero((met >= 0) & (met != np.arange(len(starts))[:, None]))
        other, signs = met[own, slot], is_positive[starts]
        alike = signs[own] == signs[other]
        links = coo_array((np.ones(alike.sum()), (own[alike], other[alike])), shape=(len(starts),) * 2)
        cluster = connected_components(links, directed=False)[1][run]
        return beyond, cluster, np.abs(np.bincount(cluster, values))


class Places:
    """Where each row of `keys` lies. Rows that differ in anything but time and channel are never in one cluster."""

    def __init__(self, keys: pd.DataFrame, neighbours: dict[str, set[str]]) -> None:
        if "cluster" in keys:
            raise Refusal("The results have a `cluster` of their own. Leave that column out of `by`.", at=("by",))
        if TIME not in keys and CHANNEL not in keys:
            raise Refusal(
                f"Clusters run over {TIME} and {CHANNEL}, and these tests are split by {listing(keys) or 'nothing'}. "
                "Test curves or channels, or use `correction: max_t`.",
                at=("correction",),
            )
        none = np.zeros(len(keys), dtype=int)
        self.sheet = groups(keys, [column for column in keys if column not in (TIME, CHANNEL)])[1]
        self.time = np.unique(numbers(keys, TIME), return_inverse=True)[1] if TIME in keys else none
        codes, names = pd.factorize(keys[CHANNEL].astype(str)) if CHANNEL in keys else (none, [""])
        self.channel: np.ndarray = codes
        places = {name: place for place, name in enumerate(names)}
        near = [sorted(places[other] for other in neighbours.get(name, ()) if other in places) for name in names]
        most = max(map(len, near))
        self.near = np.array([row + [own] * (most - len(row)) for own, row in enumerate(near)], dtype=int)

    def ordered(self, rows: np.ndarray) -> tuple[np.ndarray, Lattice]:
        """`rows` in the order of their lattice."""
        # One spare time lies between two series, so that none follows on another.
        times, channels = self.time.max() + 2, len(self.near)
        place = (self.sheet[rows] * channels + self.channel[rows]) * times + self.time[rows]
        rows, place = rows[np.argsort(place)], np.sort(place)
        wanted = place[:, None] + (self.near[self.channel[rows]] - self.channel[rows, None]) * times
        nearest = np.searchsorted(place, wanted).clip(max=len(rows) - 1)
        beside = np.where(place[nearest] == wanted, nearest, np.arange(len(rows))[:, None])
        return rows, Lattice(np.diff(place, prepend=-2) == 1, beside)


class ClusterMasses:
    """Takes the t of each block of arrangements, of which the very first is the observed one."""

    def __init__(self, lattice: Lattice, threshold: np.ndarray, two_sided: bool) -> None:
        self.lattice, self.threshold, self.two_sided = lattice, threshold, two_sided
        self.largest: list[np.ndarray] = []
        self.cluster, self.mass = np.full(len(threshold), -1), np.empty(0)

    def add(self, t: np.ndarray) -> None:
        threshold = self.threshold.astype(t.dtype)
        if not self.largest:
            beyond, cluster, self.mass = self.lattice.clusters(t[:1], threshold, self.two_sided)
            self.cluster[beyond] = cluster
        beyond, cluster, mass = self.lattice.clusters(t, threshold, self.two_sided)
        arrangement, largest = np.zeros(len(mass), dtype=int), np.zeros(len(t))
        arrangement[cluster] = beyond // t.shape[1]
        np.maximum.at(largest, arrangement, mass)
        self.largest.append(largest)

    def p(self) -> np.ndarray:
        """For each test, the share of arrangements with a cluster as massive as its own; 1 outside the clusters."""
        largest = np.sort(np.concatenate(self.largest))
        as_large = len(largest) - np.searchsorted(largest, self.mass * (1 - 1e-9))
        return np.append(as_large / len(largest), 1.0)[self.cluster]


def list_clusters(tests: pd.DataFrame, by: list[str], cluster: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Each test's cluster, counted from 1 by rising p, or NaN; and a row for each. `cluster` is -1 outside them."""
    members = tests[cluster >= 0].groupby(cluster[cluster >= 0])
    shared = [column for column in tests if column in by and column not in (TIME, CHANNEL)]
    listed = members.agg(**{column: (column, "first") for column in shared}, statistic=("statistic", "sum"))
    listed["p"] = listed["p_adjusted"] = members["p_adjusted"].first()
    listed["points"] = members.size()
    if TIME in by:
        listed["first_time"], listed["last_time"] = members[TIME].min(), members[TIME].max()
    if CHANNEL in by:
        listed["channels"] = members[CHANNEL].agg(lambda names: ", ".join(sorted(map(str, set(names)), key=natural)))
    listed = listed.iloc[np.lexsort((-listed["statistic"].abs(), listed["p"]))]
    listed.insert(len(shared), "cluster", np.arange(1, len(listed) + 1))
    return listed["cluster"].reindex(cluster).to_numpy(dtype=float), listed.reset_index(drop=True)
