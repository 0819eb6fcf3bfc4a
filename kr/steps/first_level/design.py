"""The regressors of one recording, and the sums of their coefficients that are reported."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import isnan

import numpy as np

from kr.errors import Refusal, listing, unknown
from kr.steps.first_level.hrf import FREE_SHAPES, Basis, median_duration
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import Columns
from kr.values.recording import Event, Recording

_SHOWN_POINTS = 256


@dataclass
class Effect:
    """The regressors at `columns`, whose coefficients sum by `weights` to the effect of a condition or a modulator.

    `best_variance` is what that sum's would be in white noise, were each of its trials alone and whole.
    """

    basis: Basis
    columns: slice
    weights: np.ndarray
    trials: int
    best_variance: float


@dataclass
class Regressors:
    """`effects` are by condition and modulator; the condition's own has the modulator None."""

    names: list[str] = field(default_factory=list)
    rows: list[np.ndarray] = field(default_factory=list)
    effects: dict[tuple[str, str | None], Effect] = field(default_factory=dict)

    def add(self, name: str, rows: np.ndarray) -> slice:
        self.names += [name] if len(rows) == 1 else [f"{name} [{index + 1}]" for index in range(len(rows))]
        self.rows += list(rows)
        return slice(len(self.rows) - len(rows), len(self.rows))


def trial_regressors(
    signal: Recording,
    basis_for: Callable[[float], Basis],
    window_s: list[float] | None,
    modulators: list[str],
    outcome: Outcome,
) -> Regressors:
    """The regressors of every condition that is not ignored, and of each modulator of those of interest.

    `basis_for` gives the basis for a condition's median duration in seconds. Warnings and notes go into `outcome`.
    """
    # The role keeps excluded trials apart from a condition that happens to bear the name under which they are shown.
    trials: dict[tuple[str, str], list[Event]] = {}
    for event in signal.events:
        if event.role != "ignored":
            trials.setdefault((event.condition, event.role), []).append(event)
    event_columns = {"amplitude", *(column for event in signal.events for column in event.columns)}
    for name in modulators:
        if name not in event_columns:
            raise unknown("event column", name, sorted(event_columns), ("modulators",))
    design, times = Regressors(), signal.times
    for (condition, role), events in trials.items():
        basis = basis_for(median_duration(events))
        columns = design.add(condition, basis.regressors(times, events))
        if role != "interest":
            continue
        outcome.warnings += _trial_warnings(condition, events, basis, modulators)
        lags = np.arange(*basis.span(basis.duration_s), 1 / signal.sampling_rate)
        lone_trial = basis.at(lags, basis.duration_s)
        first_only = np.eye(len(lone_trial))[0]  # a fixed shape's effect leaves out its derivatives
        weights = _window_mean(basis, window_s, condition, outcome) if basis.hrf in FREE_SHAPES else first_only
        variance = weights @ np.linalg.pinv(lone_trial @ lone_trial.T) @ weights
        design.effects[condition, None] = Effect(basis, columns, weights, len(events), variance / len(events))
        for name in modulators:
            heights, count = _modulator_heights(events, name, outcome)
            columns = design.add(f"{condition} × {name}", basis.regressors(times, events, heights))
            best_variance = variance / (heights @ heights or 1)
            design.effects[condition, name] = Effect(basis, columns, weights, count, best_variance)
    return design


def _trial_warnings(condition: str, events: list[Event], basis: Basis, modulators: list[str]) -> list[str]:
    durations, warnings = [event.duration_s for event in events], []
    if basis.hrf in FREE_SHAPES:
        if max(durations) - min(durations) > basis.step_s:
            warnings.append(
                f"The trials of {condition} differ in length, but hrf {basis.hrf} gives them all one curve."
            )
    elif not any(durations):
        if not all(event.has_duration for event in events):
            warnings.append(f"The trials of {condition} have no duration, so they are modelled as instants.")
    elif not all(durations):
        raise Refusal(
            f"Some trials of {condition} have a duration and some have none, so their responses have no common scale. "
            "Give the condition a `duration_s`."
        )
    amplitudes = {event.amplitude for event in events if not isnan(event.amplitude)}
    if "amplitude" not in modulators and len(amplitudes) > 1:
        warnings.append(
            f"The trials of {condition} differ in amplitude, which only `modulators: amplitude` would model."
        )
    return warnings


def _window_mean(basis: Basis, window_s: list[float] | None, condition: str, outcome: Outcome) -> np.ndarray:
    """The weights on a free shape's coefficients that give its mean within the window, in seconds after onset."""
    start, end = window_s or (5.0, basis.duration_s + 6)
    if not start < end <= basis.knots[-1] + basis.step_s:
        cause = f"The window must rise, and end within the {basis.knots[-1] + basis.step_s:g} s that are modelled."
        raise Refusal(cause, at=("window_s",))
    outcome.notes[f"window_s ({condition})"] = f"{start:g} to {end:g}"
    return basis.at(start + (end - start) * (np.arange(1000) + 0.5) / 1000, basis.duration_s).mean(axis=1)


def _modulator_heights(events: list[Event], name: str, outcome: Outcome) -> tuple[np.ndarray, int]:
    """Each trial's value less their mean, and how many have one. A trial without one counts as the mean."""
    cells = [event.amplitude if name == "amplitude" else event.columns.get(name) for event in events]
    try:
        values = np.array([np.nan if cell is None else float(cell) for cell in cells])
    except ValueError:
        cause = f"Event column '{name}' must hold numbers, and holds {listing(dict.fromkeys(cells), 4)}."
        raise Refusal(cause, at=("modulators",)) from None
    has_value = np.isfinite(values)
    outcome.exclusions += [
        Exclusion(
            "row",
            event.keys | {"term": name},
            "missing_value",
            f"The trial has no {name}, so it counts only towards its condition's mean response.",
        )
        for event, is_present in zip(events, has_value, strict=True)
        if not is_present
    ]
    count = int(has_value.sum())
    if not count or np.ptp(values[has_value]) == 0:
        return np.zeros(len(values)), count
    return np.where(has_value, values - values[has_value].mean(), 0), count


def aux_regressors(signal: Recording, wanted: list[str]) -> dict[str, np.ndarray]:
    """The `wanted` aux signals by name, centred so that a large offset cannot hide one behind the intercept."""
    if wanted == ["all"] and not signal.aux_names:
        raise Refusal("It has no aux signal.", at=("aux",))
    regressors = {}
    for name in signal.aux_names if wanted == ["all"] else wanted:
        if name not in signal.aux_names:
            raise unknown("aux signal", name, signal.aux_names, ("aux",))
        row = signal.aux[signal.aux_names.index(name)]
        if not np.isfinite(row).all():
            raise Refusal(f"The aux signal '{name}' has gaps. Leave it out, or crop them off.", at=("aux",))
        regressors[name] = row - row.mean() if np.ptp(row) else np.zeros_like(row)
    return regressors


def design_preview(names: list[str], rows: list[np.ndarray], rate: float) -> Columns:
    """The design matrix as means over equal stretches of time: enough to draw it."""
    stride = -(-len(rows[0]) // _SHOWN_POINTS)
    starts = np.arange(0, len(rows[0]), stride)
    widths = np.diff(starts, append=len(rows[0]))
    return {
        "term": np.array(names, dtype=object).repeat(len(starts)),
        "time": np.tile((starts + (widths - 1) / 2) / rate, len(rows)),
        "estimate": np.concatenate([np.add.reduceat(row, starts) / widths for row in rows]),
    }
