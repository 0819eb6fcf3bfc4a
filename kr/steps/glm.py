"""The general linear model of one recording. Estimates are peak changes in µM."""

from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.steps import serial_regression
from kr.steps.hrf import response
from kr.steps.inference import t_figures
from kr.steps.weights import cells
from kr.values.design import Contrast, Design
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import CHROMOPHORES, MICROMOLAR, Event, Recording


def glm(
    signal: Recording,
    *,
    noise: str,
    hrf: str,
    short_channels: str,
    short_mm: float,
    drift: str,
    drift_hz: float,
    ar_max_s: float,
    contrasts: dict[str, Contrast],
    design: Design,
) -> Outcome:
    short = signal.is_short(short_mm)
    outcome = Outcome({})
    if short.all() or not signal.conditions:
        reason = "It has no long channel left." if short.all() else "It has no trial of a reported condition."
        outcome.exclusions.append(Exclusion("recording", {}, "nothing_to_estimate", reason))
        return outcome
    if short_channels == "auto":
        short_channels = "mean" if short.any() else "none"
    elif short_channels != "none" and not short.any():
        raise Refusal(
            f"No usable channel is shorter than {short_mm:g} mm. Use `auto` or `none`.", at=("short_channels",)
        )
    outcome.notes["short_channels"] = short_channels

    trials: dict[str, list[Event]] = {}
    for event in (event for event in signal.events if event.role != "ignored"):
        trials.setdefault(event.condition, []).append(event)
    if instant := [name for name in signal.conditions if not any(event.duration_s for event in trials[name])]:
        outcome.warnings.append(f"The trials of {listing(instant)} have no duration, so they are modelled as instants.")
    shared = [*(response(hrf, signal.times, events) for events in trials.values()), *_drifts(signal, drift, drift_hz)]
    max_order = 0 if noise == "ols" else max(1, round(ar_max_s * signal.sampling_rate))
    if signal.samples < 3 * max_order + len(shared) + 10:
        raise Refusal(f"Its {signal.samples} samples are too few for {len(shared)} regressors and this noise model.")

    fits = [
        (
            channels,
            serial_regression.fit(
                signal.data[channels].reshape(-1, signal.samples),
                np.vstack([*shared, *scalp]),
                noise,
                max_order,
                signal.sampling_rate,
            ),
        )
        for channels, scalp in _scalp_regressors(signal, short, short_channels)
    ]
    reported = design.levels("condition", signal.conditions)
    counts = {name: len(events) for name, events in trials.items()}
    outcome.outputs["estimates"] = _table(signal, fits, counts, "condition", {name: {name: 1.0} for name in reported})
    outcome.outputs["contrasts"] = _table(
        signal, fits, counts, "contrast", _testable(contrasts, design, reported, outcome)
    )
    return outcome


def _drifts(signal: Recording, drift: str, drift_hz: float) -> np.ndarray:
    """The intercept, then a discrete cosine basis."""
    count = int(2 * signal.samples / signal.sampling_rate * drift_hz) if drift == "cosine" else 0
    return np.cos(np.pi / signal.samples * np.outer(np.arange(count + 1), np.arange(signal.samples) + 0.5))


def _scalp_regressors(signal: Recording, short: np.ndarray, method: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """The long channels in groups that share their short-channel regressors."""
    long, near = np.flatnonzero(~short), np.flatnonzero(short)
    if method != "nearest":
        return [(long, signal.data[near].mean(axis=0) if method == "mean" else np.empty((0, signal.samples)))]
    middles = np.array([np.add(channel.source_position, channel.detector_position) / 2 for channel in signal.channels])  # type: ignore[arg-type]
    nearest = near[np.linalg.norm(middles[long, None] - middles[near], axis=2).round(6).argmin(axis=1)]
    return [(long[nearest == each], signal.data[each]) for each in np.unique(nearest)]


def _testable(
    contrasts: dict[str, Contrast], design: Design, present: list[str], outcome: Outcome
) -> dict[str, dict[str, float]]:
    """The weights on conditions of each contrast that lies within this recording."""
    testable: dict[str, dict[str, float]] = {}
    for name, contrast in contrasts.items():
        weighted = cells(contrast, design)
        if any(set(cell) != {"condition"} for cell, _ in weighted):
            continue
        if missing := [cell["condition"] for cell, _ in weighted if cell["condition"] not in present]:
            reason = f"The recording has no trial of {listing(missing)}."
            outcome.exclusions.append(Exclusion("row", {"contrast": name}, "missing_cell", reason))
        else:
            testable[name] = {cell["condition"]: weight for cell, weight in weighted}
    return testable


def _table(
    signal: Recording,
    fits: list[tuple[np.ndarray, serial_regression.Fit]],
    counts: dict[str, int],
    column: str,
    effects: dict[str, dict[str, float]],
) -> dict[str, Any]:
    """One row for each long channel, effect and chromophore. `counts` are trials, in the design's order."""
    figures = np.empty((3, len(signal.channels), len(effects), len(CHROMOPHORES)))
    for channels, fit in fits if effects else ():
        weights = np.zeros((len(effects), len(fit.span)))
        weights[:, : len(counts)] = [[effect.get(name, 0.0) for name in counts] for effect in effects.values()]
        figures[:, channels] = fit.contrasts(weights).reshape(3, len(channels), -1, len(effects)).swapaxes(2, 3)
    long = np.sort(np.concatenate([channels for channels, _ in fits]))
    channel, effect_index, chromophore = np.indices(figures[0, long].shape).reshape(3, -1)
    estimate, error, df = figures[:, long].reshape(3, -1)
    table = {
        "channel": np.array(signal.names, dtype=object)[long[channel]],
        column: np.array(list(effects), dtype=object)[effect_index],
        "chromophore": np.array(CHROMOPHORES, dtype=object)[chromophore],
        **t_figures(estimate, error, df, "two_sided", 0.05),
        "n": np.array([sum(counts[name] for name in effect) for effect in effects.values()], dtype=int)[effect_index],
        "unit": np.full(len(df), MICROMOLAR, dtype=object),
    }
    if np.isnan(estimate).any():
        cause = "Its regressor cannot be told from the others: its trials coincide with theirs or lie outside the recording."
        table["not_estimable"] = np.array([None, cause], dtype=object)[np.isnan(estimate).astype(int)]
    return table
