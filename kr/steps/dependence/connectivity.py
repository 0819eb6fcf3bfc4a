"""Dependence between the channels or regions of one recording, or of two people recorded together."""

from dataclasses import dataclass, replace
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
from kr.values.packing import stacked
from kr.values.parts import CORRELATION
from kr.values.recording import CHROMOPHORES, Recording

# Someone else's signal, and the keys of that recording.
Person = tuple[Recording, dict[str, str]]


@dataclass(frozen=True)
class _Stranger:
    """The second person of another dyad, and how far their clock is ahead of the first person's."""

    nodes: Nodes
    offset_s: float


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

    if partner:
        offset_s = dyad_offset(signal, partner[0], align, marker)
        signal = with_events_of(signal, partner[0], -offset_s)
        whole, exclusions = preparation.nodes(signal, keys.get("participant"))
        theirs, left_out = preparation.nodes(
            with_events_of(partner[0], signal, offset_s), partner[1].get("participant")
        )
        exclusions += [replace(gone, what="row", keys={"channel_2": gone.keys["channel"]}) for gone in left_out]
        if lacking := too_few(whole, 1) or too_few(theirs, 1):
            return Outcome({}, exclusions + lacking)
        first, second = map(estimator.sampled, aligned(whole, theirs, offset_s))
        pairs = np.ones((len(first.names), len(second.names)), dtype=bool)
    else:
        whole, exclusions = preparation.nodes(signal, keys.get("participant"))
        if given and members and given not in (region_names := [member.region for member in members]):
            raise unknown("region", given, region_names, ("given",))
        if given and given not in whole.names:
            reason = f"It has no usable {whole.column} {given}."
            return Outcome({}, [*exclusions, Exclusion("recording", {}, "nothing_to_estimate", reason)])
        if lacking := too_few(whole, 3 if given else 2):
            return Outcome({}, exclusions + lacking)
        first = estimator.sampled(whole)
        first = second = _given(first, given, max(1, round(window_s * first.rate))) if given else first
        others = ~np.eye(len(first.names), dtype=bool)
        pairs = others if estimator.is_directed else np.triu(others)

    controls = [_stranger(signal, person, preparation, align, marker) for person in (strangers or [])[:pseudo_dyads]]
    random, edges, nulls = np.random.default_rng(seed), [], []
    for condition in _conditions(signal) if per_condition else [None]:
        window = first.during(condition)
        if lacking := too_short(*estimator.samples(first, second, window), first.rate, condition):
            exclusions += lacking
            continue
        with np.errstate(divide="ignore", invalid="ignore"):
            estimate = estimator.estimate(first, second, window, pairs, surrogates, random)
            by_chance = _pseudo_dyads(estimator, whole, controls, second.names, condition, random)
        for index, statistics in enumerate(estimate.statistics):
            strengths = estimator.strength(statistics["estimate"])
            statistics["excess"] = strengths - by_chance[index] if partner else over_typical_edge(strengths, pairs)
        cells: dict[str, Any] = {"condition": condition} if condition else {}
        if estimate.ks_distances:
            distances = {
                "chromophore": np.array(CHROMOPHORES, dtype=object),
                "estimate": np.array(estimate.ks_distances),
            }
            nulls.append(_with_cells(distances, cells | {"term": "ks_distance"}))
        cells |= {"participant_2": partner[1]["participant"]} if partner else {}
        cells |= {"unit": CORRELATION} if estimator.is_correlation else {}
        edges.append(_with_cells(edge_table(first, second, pairs, estimate.statistics, estimator.comparison), cells))
    outputs = {name: stacked(parts) for name, parts in (("edges", edges), ("null", nulls)) if parts}
    outcome = Outcome(outputs, exclusions, notes=preparation.notes(signal))
    if partner:
        outcome.notes["pseudo_dyads"] = len(controls)
    if partner and pseudo_dyads and not controls:
        outcome.warnings.append("No other dyad is left to make pseudo-dyads with, so its edges have no `excess`.")
    return outcome


def _check(method: str, prewhiten: bool, given: str | None, align: str, marker: str | None, is_dyad: bool) -> None:
    if (method == "conditional_sttc") != bool(given):
        raise Refusal("`given` and `method: conditional_sttc` go together.", at=("given",))
    if is_dyad and method in ("partial_correlation", "conditional_sttc"):
        raise Refusal(f"{method} is for the nodes of one recording.", at=("method",))
    if method == "partial_correlation" and not prewhiten:
        raise Refusal("The test of a partial correlation holds only for prewhitened series.", at=("prewhiten",))
    if marker and align == "start":
        raise Refusal("Give `marker` or `align: start`, not both.", at=("marker",))


def _conditions(signal: Recording) -> list[str | None]:
    """The conditions that last some time. A recording without any, such as one at rest, is taken whole."""
    if not signal.conditions:
        return [None]
    lasting = [event.condition for event in signal.events if event.role == "interest" and event.duration_s > 0]
    if not lasting:
        cause = "None of its trials lasts any time, so there are no edges for each condition."
        raise Refusal(f"{cause} Give the study's conditions a `duration_s`, or set `per_condition: false`.")
    return list(dict.fromkeys(lasting))


def _with_cells(table: dict[str, Any], cells: dict[str, str]) -> dict[str, Any]:
    return table | {name: np.full(len(table["estimate"]), cell, dtype=object) for name, cell in cells.items()}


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


def _stranger(signal: Recording, person: Person, preparation: Preparation, align: str, marker: str | None) -> _Stranger:
    recording, keys = person
    offset_s = (align != "start" and marker_offset(signal, recording, marker)) or 0.0
    nodes, _ = preparation.nodes(with_events_of(recording, signal, offset_s), keys.get("participant"))
    return _Stranger(nodes, offset_s)


def _pseudo_dyads(
    estimator: Estimator,
    ours: Nodes,
    strangers: list[_Stranger],
    names: list[str],
    condition: str | None,
    random: np.random.Generator,
) -> np.ndarray:
    """Chromophore × node × each of `names`: the mean strength of that edge with people who did the task elsewhere.

    Conditions may have come in another order for them, so each condition is aligned on its own first trial.
    """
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
