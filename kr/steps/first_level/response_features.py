"""Mean, peak, latency, slope and area of a response within a window: for each trial, or for each averaged curve."""

from typing import TYPE_CHECKING, Any

import numpy as np

from kr.errors import Refusal
from kr.steps.first_level.epochs import cut_epochs, with_hbt
from kr.steps.kit.grouping import groups, numbers, shared_unit
from kr.values.design import Design
from kr.values.missing import is_missing
from kr.values.outcome import Outcome
from kr.values.packing import stacked
from kr.values.parts import WITH_TOTAL
from kr.values.recording import CHROMOPHORES, MICROMOLAR, Event, Recording

if TYPE_CHECKING:
    import pandas as pd

_UNITS = {"mean": "{}", "peak": "{}", "latency": "s", "slope": "{}/s", "area": "{}·s"}


def _features(
    curves: np.ndarray, times: np.ndarray, window: tuple[float, float], signs: np.ndarray | None, measures: list[str]
) -> np.ndarray:
    """Curve × measure. A peak lies on the side of its curve's sign or, without `signs`, furthest from zero."""
    inside = (times >= window[0] - 1e-9) & (times <= window[1] + 1e-9)
    if inside.sum() < 2:
        raise Refusal(f"The window from {window[0]:g} to {window[1]:g} s holds fewer than two samples.", at=("end_s",))
    curves, times = curves[:, inside], times[inside]
    top = (np.abs(curves) if signs is None else curves * signs[:, None]).argmax(axis=1)
    peak, centred = curves[np.arange(len(curves)), top], times - times.mean()
    features = {
        "mean": curves.mean(axis=1),
        "peak": peak,
        "latency": np.where(np.isnan(peak), np.nan, times[top]),
        "slope": curves @ centred / (centred @ centred),
        "area": np.trapezoid(curves, times),
    }
    return np.stack([features[name] for name in measures], axis=1)


def trial_features(
    signal: Recording,
    *,
    measures: list[str],
    start_s: float,
    end_s: float,
    peak: str,
    baseline_s: float,
    short_mm: float,
    hbt: bool,
    design: Design,
) -> Outcome:
    """Measure each trial's response from `start_s` to `end_s`, less its mean over the `baseline_s` before onset.

    Takes haemoglobin in µM. Gives `features`, with a row for each trial, long channel, chromophore and measure: mean
    and peak in µM, latency in s, slope in µM/s and area in µM·s. The "expected" `peak` is HbO's highest and HbR's
    lowest. Each row also has its trial's onset, number within its condition, and event columns.
    """
    outcome, measures = Outcome({}), list(dict.fromkeys(measures))
    epochs = cut_epochs(signal, -baseline_s, end_s, short_mm, outcome)
    if epochs is None:
        return outcome
    chromophores = np.array(WITH_TOTAL if hbt else CHROMOPHORES, dtype=object)
    signs = np.tile(np.where(chromophores == "hbr", -1, 1), len(epochs.long)) if peak == "expected" else None
    channel, chromophore, measure = np.indices((len(epochs.long), len(chromophores), len(measures))).reshape(3, -1)
    keys = {
        "channel": epochs.names[channel],
        "chromophore": chromophores[chromophore],
        "term": np.array(measures, dtype=object)[measure],
        "n": np.ones(len(measure), dtype=int),
        "unit": np.array([_UNITS[name].format(MICROMOLAR) for name in measures], dtype=object)[measure],
    }
    parts = []
    for event in sorted(
        (trial for events in epochs.trials.values() for trial in events), key=lambda trial: trial.trial
    ):
        curves = (with_hbt(epochs.of(event)) if hbt else epochs.of(event)).reshape(-1, len(epochs.lags))
        measured = {
            **{name: _repeated(cell, len(measure)) for name, cell in _trial_cells(event, design).items()},
            "window_start_s": np.full(len(measure), event.onset_s - baseline_s, dtype=float),
            "window_stop_s": np.full(len(measure), event.onset_s + end_s, dtype=float),
            "estimate": _features(curves, epochs.times, (start_s, end_s), signs, measures).ravel(),
        }
        usable = epochs.usable(event)[channel]
        parts.append({name: cells[usable] for name, cells in (keys | measured).items()})
    outcome.outputs["features"] = stacked(parts)
    return outcome


def _trial_cells(event: Event, design: Design) -> dict[str, Any]:
    """An event's column is left out if its name means something else in a table of results."""
    taken = {*design.sources, *design.measured, *design.computed, *design.condition_factors}
    columns = {name: cell for name, cell in event.columns.items() if name not in taken and not is_missing(cell)}
    return {"duration": event.duration_s, "amplitude": event.amplitude} | columns | event.keys


def _repeated(cell: Any, count: int) -> np.ndarray:
    return np.array([cell], dtype=object if isinstance(cell, str) else None).repeat(count)


def response_features(
    table: "pd.DataFrame",
    *,
    measures: list[str],
    start_s: float,
    end_s: float,
    peak: str,
    value: str,
    unit_of_analysis: str,
    by: list[str],
) -> "pd.DataFrame":
    """Measure each curve of a table, such as a block average, from `start_s` to `end_s`.

    A curve is the column `value` over `time` for one combination of `by`. Gives a row for each curve and measure: mean
    and peak in the curve's unit, latency in s, slope in that unit over s, and area in that unit times s.
    """
    measures = list(dict.fromkeys(measures))
    result, codes = groups(table, [column for column in by if column != "time"])
    times, values = numbers(table, "time"), numbers(table, value)
    members = np.split(np.lexsort((times, codes)), np.cumsum(np.bincount(codes))[:-1])
    if peak == "expected" and "chromophore" not in result:
        raise Refusal("The expected side of a peak depends on the chromophore, so put it in `by`.", at=("peak",))
    signs = np.where(result["chromophore"].str.lower() == "hbr", -1, 1) if peak == "expected" else None
    clocks: dict[bytes, list[int]] = {}
    for index, rows in enumerate(members):
        clocks.setdefault(times[rows].tobytes(), []).append(index)
    statistics = np.empty((len(result), len(measures)))
    for indices in clocks.values():
        clock = times[members[indices[0]]]
        if not np.diff(clock).all():
            raise Refusal("Several curves share one combination of `by`. Average them first.", at=("by",))
        slack = np.diff(clock).max(initial=0)
        if start_s < clock[0] - slack or end_s > clock[-1] + slack:
            raise Refusal(
                f"The curves run from {clock[0]:g} to {clock[-1]:g} s, and the window passes that.", at=("end_s",)
            )
        curves = values[np.array([members[index] for index in indices])]
        statistics[indices] = _features(
            curves, clock, (start_s, end_s), None if signs is None else signs[indices], measures
        )
    if "n" in table:
        result["n"] = table["n"].groupby(codes).min().to_numpy()
    units = shared_unit(table, value, codes).get("unit", ())
    result = result.loc[result.index.repeat(len(measures))].reset_index(drop=True)
    if len(units):
        result["unit"] = [_UNITS[name].format(unit) for unit in units for name in measures]
    return result.assign(term=measures * len(statistics), estimate=statistics.ravel())
