"""Draws a recording's channels one above the other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from kr.errors import Refusal, unknown
from kr.progress import counted, shown
from kr.values.design import natural
from kr.values.parts import RecordingParts
from kr.values.traces import components_of, extremes, stretches, unit_of

_POINTS = 2000
_CONDITION_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_BAD: dict[str, Any] = {"facecolor": "#00000018", "edgecolor": "#00000050", "hatch": "////", "linewidth": 0}


@shown("kr plot")
def plot(signal: RecordingParts, names: Sequence[str] | None, start_s: float, stop_s: float | None) -> Figure:
    index_of = {channel.name: index for index, channel in enumerate(signal.channels)}
    names = list(names or index_of)
    for name in names:
        if name not in index_of:
            raise unknown("channel", name, index_of)
    last_s = (signal.data.shape[-1] - 1) / signal.sampling_rate
    stop_s = last_s if stop_s is None else min(stop_s, last_s)
    if stop_s <= max(start_s, 0):
        raise Refusal(f"There is nothing to draw: the recording runs from 0 to {last_s:.1f} s.")
    starts = stretches(signal, start_s, stop_s, _POINTS)
    times = (np.array(starts) + (starts.step - 1) / 2).repeat(2) / signal.sampling_rate
    components = components_of(signal)
    with pyplot.rc_context({"text.parse_math": False, "font.size": 8.5}):
        figure, axes = pyplot.subplots(figsize=(10, 1.6 + 0.36 * len(names)), layout="constrained")
        ranges = []
        for row, name in enumerate(counted(names, "Drawing channels")):
            traces = extremes(signal.data[index_of[name]], starts).reshape(len(components), -1)
            heights, extent = _fitted_to_row(traces, own_scales=signal.quantity == "intensity")
            ranges.append(extent)
            for height, (_, colour) in zip(heights, components, strict=True):
                axes.plot(times, row - height, color="#999999" if name in signal.flagged else colour, linewidth=0.6)
        labels = [f"{name} (bad)" if name in signal.flagged else name for name in names]
        axes.set_yticks(range(len(names)), labels)
        axes.set(xlim=(start_s, stop_s), ylim=(len(names) - 0.4, -0.6), xlabel="Time (s)")
        beside = axes.secondary_yaxis("right")
        beside.set_yticks(range(len(names)), ranges)
        beside.set_ylabel(f"Range ({unit_of(signal)})")
        lines = [Line2D([], [], color=colour, label=label) for label, colour in components]
        entries = [*lines, *_shade_events(axes, signal), *_shade_bad_spans(axes, signal, names)]
        figure.legend(handles=entries, loc="outside upper left", ncols=min(8, len(entries)), frameon=False)
    return figure


def _fitted_to_row(traces: np.ndarray, own_scales: bool) -> tuple[np.ndarray, str]:
    """Each of a channel's traces between -0.45 and 0.45, and the range that this stands for. The outer 1% may stick out."""
    traces = np.where(np.isfinite(traces), traces, np.nan)
    has_values = np.isfinite(traces).any(axis=1, keepdims=True)
    low, high = np.nanquantile(np.where(has_values, traces, 0), (0.01, 0.99), axis=1, keepdims=True)
    extent = high - low if own_scales else (high - low).max(keepdims=True)
    heights = 0.9 * (traces - (low + high) / 2) / np.where(extent > 0, extent, 1)
    return heights, ", ".join(f"{value:.3g}" for value in extent.ravel())


def _shade_events(axes: Any, signal: RecordingParts) -> list[Patch]:
    entries = []
    for index, name in enumerate(sorted({event.condition or event.marker for event in signal.events}, key=natural)):
        colour = _CONDITION_COLOURS[index % len(_CONDITION_COLOURS)]
        events = [event for event in signal.events if (event.condition or event.marker) == name]
        style = {"facecolor": (colour, 0.13), "edgecolor": (colour, 0.5), "linewidth": 0.5}
        style["hatch"] = "xx" if events[0].is_excluded else ""
        extents = [(event.onset_s, event.duration_s) for event in events]
        axes.broken_barh(extents, (0, 1), transform=axes.get_xaxis_transform(), zorder=0, **style)
        entries.append(Patch(label=name, **style))  # type: ignore[arg-type]
    return entries


def _shade_bad_spans(axes: Any, signal: RecordingParts, names: list[str]) -> list[Patch]:
    spans = [span for span in signal.bad_spans if span.channel is None or span.channel in names]
    for span in spans:
        rows = (names.index(span.channel) - 0.5, 1) if span.channel else (-1, len(names) + 1)
        axes.broken_barh([(span.start_s, span.stop_s - span.start_s)], rows, **_BAD)
    return [Patch(label="bad span", **_BAD)] if spans else []
