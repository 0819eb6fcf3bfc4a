"""Keeps a region's mean from depending on which of its channels are left."""

import numpy as np
import pandas as pd

from kr.steps.kit.grouping import groups


def channel_offsets(
    placed: pd.DataFrame, values: np.ndarray, holders: list[str], measured: list[str], members: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """For each row: how far its channel lies above its region's mean, and the share of the region that is left.

    `placed` has a row for each value and region. In each region, and for each combination of `measured`, the values are
    fitted as holder plus channel, where a holder is a combination of `holders`, such as a recording. The mean of a
    holder's values less these offsets is then its fitted mean over all its channels. `members` lists the regions'
    channels, for one `participant` or for all. A holder that lacks none keeps offsets of 0.
    """
    offsets, coverage = np.zeros(len(placed)), np.ones(len(placed))
    for region, rows in placed.groupby("region", sort=False).indices.items():
        of_region = members[members["region"] == region]
        names = pd.Index(of_region["channel"].unique())
        table = placed.iloc[rows]
        channel = names.get_indexer(table["channel"])
        keys, holder = groups(table, [*holders, *measured])
        sums, counts = np.zeros((2, len(keys), len(names)))
        np.add.at(sums, (holder, channel), values[rows])
        np.add.at(counts, (holder, channel), 1)
        present, wanted = counts > 0, _wanted(keys, names, of_region)
        coverage[rows] = ((present * wanted).sum(axis=1) / wanted.sum(axis=1))[holder]

        cell_of = groups(keys, measured)[1]
        seen = np.zeros((cell_of.max() + 1, len(names)), dtype=bool)
        seen[cell_of[holder], channel] = True
        wanted *= seen[cell_of]  # nothing can be said of a channel that nobody has
        lacking = (wanted * ~present).any(axis=1)
        if lacking.any():
            effects = _channel_effects(sums / counts.clip(1), present, cell_of)[cell_of]
            centred = effects - (effects * wanted).sum(axis=1, keepdims=True) / wanted.sum(axis=1, keepdims=True)
            offsets[rows] = (centred * lacking[:, None])[holder, channel]
    return offsets, coverage


def _wanted(keys: pd.DataFrame, names: pd.Index, members: pd.DataFrame) -> np.ndarray:
    """Holder × channel: the channel's weight in the holder's region, or 0."""
    personal, wanted = members["participant"].notna(), np.zeros((len(keys), len(names)))
    wanted[:, names.get_indexer(members.loc[~personal, "channel"])] = members.loc[~personal, "weight"]
    for participant, theirs in members[personal].groupby("participant"):
        holders = np.flatnonzero(keys["participant"] == participant)
        wanted[np.ix_(holders, names.get_indexer(theirs["channel"]))] = theirs["weight"]
    return wanted


def _distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those rows, and each row's index among them. np.unique would sort them, which takes ten times as long."""
    table = pd.DataFrame(matrix)
    distinct, places = groups(table, list(table))
    return distinct.to_numpy(), places


def _channel_effects(values: np.ndarray, present: np.ndarray, cell_of: np.ndarray) -> np.ndarray:
    """Cell × channel: the least-squares effects, from the differences within each holder. `values` are 0 if absent.

    Channels that no holder links get the same mean, as the solution of least norm.
    """
    cells, sizes = cell_of.max() + 1, present.sum(axis=1, keepdims=True)
    deviations = np.zeros((cells, present.shape[1]))
    np.add.at(deviations, cell_of, values - present * values.sum(axis=1, keepdims=True) / sizes)
    patterns, pattern_of = _distinct_rows(present)
    tallies = np.zeros((cells, len(patterns)))
    np.add.at(tallies, (cell_of, pattern_of), 1)
    effects = np.empty_like(deviations)
    # The times of a curve, say, have the same channels missing, and so share their normal equations.
    distinct, tally_of = _distinct_rows(tallies)
    for index, tally in enumerate(distinct):
        normal = np.diag(tally @ patterns) - (patterns.T * tally / patterns.sum(axis=1)) @ patterns
        effects[tally_of == index] = deviations[tally_of == index] @ np.linalg.pinv(normal, 1e-10, hermitian=True)
    return effects
