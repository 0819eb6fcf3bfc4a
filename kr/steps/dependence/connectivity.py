"""Dependence between the channels or regions of one recording, or of two people recorded together."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtr

from kr.errors import Refusal, unknown
from kr.steps.dependence import measures as dependence
from kr.steps.dependence.nodes import Nodes, edge_table, lags_within, nodes_of, prewhitened, residuals, too_few
from kr.values.design import Membership
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import CHROMOPHORES, Recording

_MOST_NULL_VALUES = 200_000


def connectivity(
    signal: Recording,
    *,
    method: str,
    between: str,
    marker: str | None,
    prewhiten: bool,
    surrogates: int,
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
    partner: tuple[Recording, dict[str, str]] | None,
    seed: int,
) -> Outcome:
    """The measure `method` for each pair of channels or regions, tested against `surrogates` circular shifts."""
    if (method == "conditional_sttc") != bool(given):
        raise Refusal("`given` and `method: conditional_sttc` go together.", at=("given",))
    if partner and method in ("partial_correlation", "conditional_sttc"):
        raise Refusal(f"{method} is for the nodes of one recording.", at=("method",))
    if method == "partial_correlation" and not prewhiten:
        raise Refusal("The test of a partial correlation holds only for prewhitened series.", at=("prewhiten",))
    options = (remove_task, short_channels == "auto", short_mm)
    members = regions if between.endswith("regions") else None
    first = second = nodes_of(signal, members, keys.get("participant"), *options)
    if partner:
        second = nodes_of(partner[0], members, partner[1].get("participant"), *options)
        first, second = _aligned(first, signal, second, partner[0], marker)
    reach = max(1, round(window_s * signal.sampling_rate))
    if given:
        if members and given not in (region_names := [member.region for member in members]):
            raise unknown("region", given, region_names, ("given",))
        if given not in first.names:
            reason = f"It has no usable {first.column} {given}."
            return Outcome({}, [Exclusion("recording", {}, "nothing_to_estimate", reason)])
        first = second = _given(first, first.names.index(given), reach)
    if lacking := too_few(first, 1 if partner else 2) or too_few(second, 1):
        return lacking

    def prepared(series: np.ndarray) -> np.ndarray:
        series = prewhitened(series, lags_within(max_lag_s, signal)) if prewhiten else series
        if method.endswith("sttc"):
            return dependence.threshold_events(series, threshold_sd)
        return dependence.quantile_codes(series, bins) if method == "mutual_information" else series

    directed = method in ("directional_sttc", "conditional_sttc")
    every = np.ones((len(first.names), len(second.names)), dtype=bool)
    pairs = every if partner else ~np.eye(len(every), dtype=bool) if directed else np.triu(every, 1)
    statistics, nulls = [], []
    random = np.random.default_rng(seed)
    with np.errstate(divide="ignore", invalid="ignore"):
        for first_series, second_series in zip(first.series, second.series, strict=True):
            first_series = prepared(first_series)
            second_series = prepared(second_series) if partner else first_series
            if method == "partial_correlation":
                statistics.append(_partial(first_series))
                continue
            extra = {}
            if method == "coherence":
                coherency = dependence.coherency(first_series, signal.sampling_rate, segment_s, low_hz, high_hz)
                measure, extra = _coherence(coherency), {"phase": np.angle(coherency(second_series).sum(axis=0))}
            elif method == "mutual_information":
                measure = dependence.mutual_information(first_series, bins)
            else:
                measure = (
                    dependence.correlation(first_series)
                    if method == "correlation"
                    else dependence.tiling(first_series, reach, directed)
                )
            # Small shifts stay in: without them the observed value is too often the largest, and p too small.
            shifts = random.integers(1, first_series.shape[1], surrogates)
            tested, null = _against_shifts(measure, second_series, shifts, method == "correlation", pairs)
            statistics.append(tested | extra | {"n": first_series.shape[1]})
            nulls.append(null)
    edges = edge_table(first, second, pairs, statistics)
    if partner:
        edges["participant_2"] = np.full(len(edges["estimate"]), partner[1]["participant"], dtype=object)
    outputs = {"edges": edges} | (_distributions(statistics, nulls, pairs) if nulls and surrogates else {})
    return Outcome(outputs)


def _coherence(coherency: dependence.Measure) -> dependence.Measure:
    return lambda second: (np.abs(coherency(second)) ** 2).mean(axis=0)


def _partial(series: np.ndarray) -> dict[str, Any]:
    r, df = dependence.partial_correlations(series), float(series.shape[1] - len(series))
    t = r * np.sqrt(df / (1 - r**2))
    return {"estimate": r, "statistic": t, "df": df, "p": 2 * stdtr(df, -np.abs(t)), "n": series.shape[1]}


def _against_shifts(
    measure: dependence.Measure, second: np.ndarray, shifts: np.ndarray, two_sided: bool, pairs: np.ndarray
) -> tuple[dict[str, Any], np.ndarray]:
    """The statistics, and a pool of null values. A circular shift keeps each series' own structure, and breaks their tie."""
    observed = measure(second)
    if not len(shifts):
        return {"estimate": observed}, np.empty(0)
    total, squares, extreme = np.zeros((3, *observed.shape))
    pool = []
    for index, shift in enumerate(shifts):
        null = measure(np.roll(second, shift, axis=1))
        total += null
        squares += null**2
        extreme += (np.abs(null) >= np.abs(observed) - 1e-12) if two_sided else (null >= observed - 1e-12)
        if index * pairs.size < _MOST_NULL_VALUES:
            pool.append(null[pairs])
    mean = total / len(shifts)
    spread = np.sqrt(squares / len(shifts) - mean**2)
    p = np.where(np.isnan(observed), np.nan, (extreme + 1) / (len(shifts) + 1))
    return {
        "estimate": observed,
        "effect_size": (observed - mean) / np.where(spread > 1e-9, spread, np.nan),
        "p": p,
    }, np.concatenate(pool)


def _distributions(statistics: list[dict[str, Any]], nulls: list[np.ndarray], pairs: np.ndarray) -> dict[str, Any]:
    """The Kolmogorov-Smirnov distance between the edges' values and the surrogates'. Edges are dependent, so no p."""
    distances = []
    for tested, null in zip(statistics, nulls, strict=True):
        samples = [np.sort(values[~np.isnan(values)]) for values in (tested["estimate"][pairs], null)]
        shares = [np.searchsorted(sample, np.concatenate(samples), "right") / max(1, len(sample)) for sample in samples]
        distances.append(np.abs(shares[0] - shares[1]).max(initial=0))
    return {"null": {"chromophore": CHROMOPHORES, "term": ["ks_distance"] * 2, "estimate": distances}}


def _given(nodes: Nodes, index: int, reach: int) -> Nodes:
    """The other nodes, less all that this one's present and recent past predict of them."""
    series = []
    for signals in nodes.series:
        lagged = np.lib.stride_tricks.sliding_window_view(signals[index], signals.shape[1] - reach)
        series.append(residuals(np.delete(signals, index, axis=0)[:, reach:], lagged))
    return Nodes(nodes.column, [name for name in nodes.names if name != nodes.names[index]], np.array(series))


def _aligned(
    first: Nodes, first_signal: Recording, second: Nodes, second_signal: Recording, marker: str | None
) -> tuple[Nodes, Nodes]:
    """Both on the first one's clock, over the time that they share, with the marker's first occurrences together."""
    starts = [
        {event.marker: event.onset_s for event in reversed(recording.events)}
        for recording in (first_signal, second_signal)
    ]
    shared = sorted(set(starts[0]) & set(starts[1]), key=lambda name: starts[0][name])
    if not shared or (marker and marker not in shared):
        raise Refusal(
            f"It and its partner do not share {f'the marker {marker!r}' if marker else 'a marker'} to align on.",
            at=("marker",),
        )
    times = first_signal.times + starts[1][marker or shared[0]] - starts[0][marker or shared[0]]
    both = (times >= -1e-9) & (times <= second_signal.times[-1] + 1e-9)
    moved = np.array(
        [[np.interp(times[both], second_signal.times, node) for node in signals] for signals in second.series]
    )
    return replace(first, series=first.series[..., both]), replace(second, series=moved)
