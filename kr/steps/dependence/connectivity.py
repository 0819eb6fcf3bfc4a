"""Dependence between the channels or regions of one recording, or of two people recorded together."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kr.errors import Refusal, unknown
from kr.steps.dependence.alignment import aligned, condition_offset, dyad_offset, marker_offset, with_events_of
from kr.steps.dependence.edges import edge_table, mean_of_known, over_typical_edge
from kr.steps.dependence.estimator import Estimator
from kr.steps.dependence.nodes import Nodes, Preparation, too_few, too_short
from kr.steps.dependence.slow_band import residuals, upper_edge_hz, with_past
from kr.values.design import Membership
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import repeated, stacked
from kr.values.parts import CORRELATION
from kr.values.recording import CHROMOPHORES, Recording

# Someone else's signal, and the keys of that recording.
Person = tuple[Recording, dict[str, str]]


@dataclass(frozen=True)
class _Stranger:
    """The second person of another dyad, and how far their clock is ahead of the first person's."""

    nodes: Nodes
    offset_s: float


@dataclass(frozen=True)
class _Network:
    """The nodes at the two ends of the `pairs`, as the estimator reads them.

    `whole` is the first person's nodes at their own rate and length. In a dyad, `partner` names the second person.
    """

    first: Nodes
    second: Nodes
    pairs: np.ndarray
    whole: Nodes
    partner: str | None = None
    strangers: list[_Stranger] = field(default_factory=list)


def connectivity(
    signal: Recording,
    *,
    method: str,
    between: str,
    per_condition: bool,
    align: str,
    marker: str | None,
    pseudo_dyads: int,
    prewhiten: bool,
    surrogates: int,
    band: str | float,
    low_hz: float,
    high_hz: float,
    segment_s: float,
    bins: int,
    threshold_sd: float,
    window_s: float,
    given: str | None,
    remove_task: bool,
    short_channels: str,
    short_mm: float,
    max_lag_s: float,
    regions: list[Membership],
    keys: dict[str, str],
    partner: Person | None,
    strangers: list[Person] | None,
    seed: int,
) -> Outcome:
    """The measure `method` for each pair of channels or regions, with a p from `surrogates`.

    An edge's `excess` is over the recording's mean edge or, in a dyad, over the same edge with `strangers`.
    """
    _check(method, prewhiten, given, align, marker, is_dyad=partner is not None)
    band_hz = upper_edge_hz(band)
    estimator = Estimator(
        method, prewhiten, band_hz, low_hz, high_hz, segment_s, bins, threshold_sd, window_s, max_lag_s
    )
    members = regions if between.endswith("regions") else None
    fitted_hz = max(band_hz, high_hz) if band_hz and estimator.is_spectral else band_hz
    preparation = Preparation(members, remove_task, short_channels == "auto", short_mm, fitted_hz)

    outcome = Outcome({}, notes=preparation.notes(signal))
    if partner:
        pairing = _Pairing(preparation, estimator, align, marker)
        network = pairing.network((signal, keys), partner, (strangers or [])[:pseudo_dyads], outcome)
        if network and pseudo_dyads and not network.strangers:
            outcome.warnings.append("No other dyad is left to make pseudo-dyads with, so its edges have no `excess`.")
    else:
        network = _one_person((signal, keys), preparation, estimator, given, outcome)
    if network:
        conditions: list[str | None] = _conditions(network.first) if per_condition else [None]
        _add_edges(outcome, network, estimator, conditions, surrogates, np.random.default_rng(seed))
    return outcome


def _one_person(
    person: Person, preparation: Preparation, estimator: Estimator, given: str | None, outcome: Outcome
) -> _Network | None:
    """None if too few nodes are left. Whatever is left out is recorded in `outcome`."""
    signal, keys = person
    if given and preparation.regions and given not in (regions := [member.region for member in preparation.regions]):
        raise unknown("region", given, regions, ("given",))
    whole, left_out = preparation.nodes(signal, keys.get("participant"))
    lacking = too_few(whole, 3 if given else 2)
    if given and given not in whole.names:
        lacking = [Exclusion("recording", {}, "nothing_to_estimate", f"It has no usable {whole.column} {given}.")]
    outcome.exclusions += left_out + lacking
    if lacking:
        return None
    nodes = estimator.sampled(whole)
    if given:
        nodes = _given(nodes, given, max(1, round(estimator.window_s * nodes.rate)))
    others = ~np.eye(len(nodes.names), dtype=bool)
    return _Network(nodes, nodes, others if estimator.is_directed else np.triu(others), whole)


@dataclass(frozen=True)
class _Pairing:
    """How a person is put beside their partner, and beside strangers."""

    preparation: Preparation
    estimator: Estimator
    align: str
    marker: str | None

    def network(self, person: Person, partner: Person, strangers: list[Person], outcome: Outcome) -> _Network | None:
        """None if too few nodes are left. Whatever is left out is recorded in `outcome`."""
        offset_s = dyad_offset(person[0], partner[0], self.align, self.marker)
        signal = with_events_of(person[0], partner[0], -offset_s)
        ours, left_out = self.preparation.nodes(signal, person[1].get("participant"))
        theirs, their_left_out = self._nodes(partner, signal, offset_s)
        left_out += [replace(gone, what="row", keys={"channel_2": gone.keys["channel"]}) for gone in their_left_out]
        lacking = too_few(ours, 1) or too_few(theirs, 1)
        outcome.exclusions += left_out + lacking
        outcome.notes["pseudo_dyads"] = len(strangers)
        if lacking:
            return None
        first, second = map(self.estimator.sampled, aligned(ours, theirs, offset_s))
        pairs = np.ones((len(first.names), len(second.names)), dtype=bool)
        controls = [self._stranger(stranger, signal) for stranger in strangers]
        return _Network(first, second, pairs, ours, partner[1]["participant"], controls)

    def _stranger(self, stranger: Person, signal: Recording) -> _Stranger:
        offset_s = 0.0 if self.align == "start" else marker_offset(signal, stranger[0], self.marker) or 0.0
        return _Stranger(self._nodes(stranger, signal, offset_s)[0], offset_s)

    def _nodes(self, other: Person, signal: Recording, offset_s: float) -> tuple[Nodes, list[Exclusion]]:
        return self.preparation.nodes(with_events_of(other[0], signal, offset_s), other[1].get("participant"))


def _add_edges(
    outcome: Outcome,
    network: _Network,
    estimator: Estimator,
    conditions: list[str | None],
    surrogates: int,
    random: np.random.Generator,
) -> None:
    first, second, pairs, edges, nulls = network.first, network.second, network.pairs, [], []
    for condition in conditions:
        window = first.during(condition)
        if lacking := too_short(*estimator.samples(first, second, window), first.rate, condition):
            outcome.exclusions += lacking
            continue
        with np.errstate(divide="ignore", invalid="ignore"):
            estimate = estimator.estimate(first, second, window, pairs, surrogates, random)
            by_chance = _pseudo_dyads(network, estimator, condition, random)
        for statistics, with_strangers in zip(estimate.statistics, by_chance, strict=True):
            strengths = estimator.strength(statistics["estimate"])
            statistics["excess"] = (
                strengths - with_strangers if network.partner else over_typical_edge(strengths, pairs)
            )
        if estimate.ks_distances:
            distances = {
                "chromophore": np.array(CHROMOPHORES, dtype=object),
                "estimate": np.array(estimate.ks_distances),
            }
            nulls.append(_with_cells(distances, condition=condition, term="ks_distance"))
        table = edge_table(first, second, pairs, estimate.statistics, estimator.comparison)
        unit = CORRELATION if estimator.is_correlation else None
        edges.append(_with_cells(table, condition=condition, participant_2=network.partner, unit=unit))
    outcome.outputs = {name: stacked(parts) for name, parts in (("edges", edges), ("null", nulls)) if parts}


def _check(method: str, prewhiten: bool, given: str | None, align: str, marker: str | None, is_dyad: bool) -> None:
    if (method == "conditional_sttc") != bool(given):
        raise Refusal("`given` and `method: conditional_sttc` go together.", at=("given",))
    if is_dyad and method in ("partial_correlation", "conditional_sttc"):
        raise Refusal(f"{method} is for the nodes of one recording.", at=("method",))
    if method == "partial_correlation" and not prewhiten:
        raise Refusal("The test of a partial correlation holds only for prewhitened series.", at=("prewhiten",))
    if marker and align == "start":
        raise Refusal("Give `marker` or `align: start`, not both.", at=("marker",))


def _conditions(nodes: Nodes) -> list[str | None]:
    """The conditions that last some time. A recording without any, such as one at rest, is taken whole."""
    trials = [event for event in nodes.events if event.role == "interest"]
    if not trials:
        return [None]
    lasting = [trial.condition for trial in trials if trial.duration_s > 0]
    if not lasting:
        cause = "None of its trials lasts any time, so there are no edges for each condition."
        raise Refusal(f"{cause} Give the study's conditions a `duration_s`, or set `per_condition: false`.")
    return list(dict.fromkeys(lasting))


def _with_cells(table: dict[str, Any], **cells: str | None) -> dict[str, Any]:
    return table | {name: repeated(cell, len(table["estimate"])) for name, cell in cells.items() if cell}


def _given(nodes: Nodes, name: str, reach: int) -> Nodes:
    """The other nodes, less all that this one's present and recent past predict of them."""
    index, usable = nodes.names.index(name), with_past(nodes.usable, reach)
    series = np.delete(nodes.series, index, axis=1)[..., reach:]
    for others, signals in zip(series, nodes.series, strict=True):
        if usable.any():
            lagged = np.lib.stride_tricks.sliding_window_view(signals[index], len(usable))
            others[:, usable] = residuals(others[:, usable], lagged[:, usable])
    names = [other for other in nodes.names if other != name]
    return replace(nodes, names=names, series=series, usable=usable, start_s=nodes.start_s + reach / nodes.rate)


def _pseudo_dyads(
    network: _Network, estimator: Estimator, condition: str | None, random: np.random.Generator
) -> np.ndarray:
    """Chromophore × first × second: the mean strength of each edge with people who did the task elsewhere.

    Conditions may have come in another order for them, so each condition is aligned on its own first trial.
    """
    ours, names, strangers = network.whole, network.second.names, network.strangers
    strengths = np.full((len(strangers), len(CHROMOPHORES), len(ours.names), len(names)), np.nan)
    for with_stranger, stranger in zip(strengths, strangers, strict=True):
        if not stranger.nodes.names:
            continue
        offset_s = condition_offset(ours, stranger.nodes, condition)
        first, second = aligned(ours, stranger.nodes, stranger.offset_s if offset_s is None else offset_s)
        first, second = estimator.sampled(first), estimator.sampled(second)
        window = first.during(condition) & second.during(None if offset_s is None else condition)
        available, needed = estimator.samples(first, second, window)
        if available < needed:
            continue
        pairs = np.ones((len(first.names), len(second.names)), dtype=bool)
        estimates = [
            part["estimate"] for part in estimator.estimate(first, second, window, pairs, 0, random).statistics
        ]
        _, in_dyad, in_stranger = np.intersect1d(names, second.names, return_indices=True)
        with_stranger[..., in_dyad] = estimator.strength(np.array(estimates))[..., in_stranger]
    return mean_of_known(strengths)
