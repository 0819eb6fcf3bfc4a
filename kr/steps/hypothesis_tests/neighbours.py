"""Which channels are neighbours, so that a cluster can spread from one to the other."""

from collections import defaultdict
from itertools import combinations
from math import dist

from kr.errors import Refusal, listing, unknown
from kr.values.design import ChannelPlace


def neighbouring_pairs(
    channels: list[str], probe: dict[str, ChannelPlace], stated: dict[str, list[str]] | None, within_mm: float | None
) -> list[tuple[str, str]]:
    """Those that are `stated`, or whose midpoints lie `within_mm`, or else those that share a source or a detector."""
    if stated and within_mm is not None:
        raise Refusal("Give `neighbours` or `neighbour_mm`, not both.", at=("neighbours",))
    if stated:
        pairs = [(channel, other) for channel, others in stated.items() for other in others]
        for name in (name for pair in pairs for name in pair if name not in channels and name not in probe):
            raise unknown("channel", name, channels, ("neighbours",))
        return pairs
    if within_mm is None:
        known = [channel for channel in channels if channel in probe]
        return [(one, other) for one, other in combinations(known, 2) if probe[one].shares_optode_with(probe[other])]
    midpoints = {name: midpoint for name in channels if name in probe and (midpoint := probe[name].midpoint_mm)}
    if unplaced := [name for name in channels if name not in midpoints]:
        cause = f"The study has no position for {listing(unplaced, 3)}. List each channel's `neighbours` instead."
        raise Refusal(cause, at=("neighbour_mm",))
    return [
        (one, other) for one, other in combinations(channels, 2) if dist(midpoints[one], midpoints[other]) <= within_mm
    ]


def both_ways(pairs: list[tuple[str, str]]) -> dict[str, set[str]]:
    neighbours = defaultdict(set)
    for one, other in pairs:
        neighbours[one].add(other)
        neighbours[other].add(one)
    return neighbours
