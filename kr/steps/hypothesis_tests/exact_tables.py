"""Fisher's exact test for tables larger than 2 × 2 (Freeman and Halton 1951). scipy only samples them."""

import numpy as np
from scipy.special import gammaln

_MOST_HELD = 3_000_000  # partial tables in memory at once
_MOST_COUNTED = 50_000_000


class _TooMany(Exception):
    pass


def _columns(total: int, room: np.ndarray) -> np.ndarray:
    """Each way to share `total` among rows that hold at most `room`."""
    columns, left = np.zeros((1, 0), dtype=int), np.array([total])
    for place, held in enumerate(room):
        least = np.maximum(left - room[place + 1 :].sum(), 0)
        ways = np.minimum(left, held) - least + 1
        if ways.sum() > _MOST_HELD:
            raise _TooMany
        parent = np.repeat(np.arange(len(left)), ways)
        cell = np.arange(len(parent)) - (np.cumsum(ways) - ways - least)[parent]
        columns, left = np.column_stack([columns[parent], cell]), left[parent] - cell
    return columns


def _merged(rooms: np.ndarray, costs: np.ndarray, ways: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """For each set of remaining row totals, the distinct costs of reaching it, and in how many ways."""
    order = np.lexsort([costs, *rooms.T])
    rooms, costs = rooms[order], costs[order]
    new_room = np.append(True, np.diff(rooms, axis=0).any(axis=1))
    first = np.flatnonzero(new_room | np.append(True, np.diff(costs) > 1e-10))
    cuts = np.flatnonzero(new_room[first])[1:]
    parts = np.split(costs[first], cuts), np.split(np.add.reduceat(ways[order], first), cuts)
    return list(zip(rooms[new_room], *parts, strict=True))


def _tail(counts: np.ndarray) -> float:
    """A table's cost is the sum of its cells' log factorials: the higher, the less likely."""
    rows, totals = counts.sum(axis=1), np.sort(counts.sum(axis=0))
    cost = gammaln(np.arange(rows.sum() + 1) + 1)
    states: list[tuple[np.ndarray, ...]] = [(np.sort(rows), np.zeros(1), np.ones(1))]
    for total in totals[:-2]:
        parts, held = [], 0
        for room, costs, ways in states:
            columns = _columns(total, room)
            if (held := held + len(columns) * len(costs)) > _MOST_HELD:
                raise _TooMany
            rests, added = np.sort(room - columns).repeat(len(costs), axis=0), cost[columns].sum(axis=1)
            parts.append((rests, np.add.outer(added, costs).ravel(), np.tile(ways, len(columns))))
        states = _merged(*map(np.concatenate, zip(*parts, strict=True)))
    scale, bar = cost[rows].sum() + cost[totals].sum() - cost[-1], cost[counts].sum() - 1e-7
    p, counted = 0.0, 0
    for room, costs, ways in states:
        columns = _columns(totals[-2], room)
        if (counted := counted + len(columns)) > _MOST_COUNTED:
            raise _TooMany
        endings = np.sort((cost[columns] + cost[room - columns]).sum(axis=1))
        tails = np.append(np.cumsum(np.exp(endings[0] - endings[::-1]))[::-1], 0)
        p += float(ways @ (np.exp(scale - costs - endings[0]) * tails[np.searchsorted(endings, bar - costs)]))
    return min(p, 1)


def freeman_halton(counts: np.ndarray) -> float:
    """The chance of a table no likelier than this one, given its margins; NaN if there are too many to count."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    try:
        return _tail(counts.T if len(counts) > counts.shape[1] else counts)
    except _TooMany:
        return np.nan
