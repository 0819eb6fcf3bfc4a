"""Each channel's response curves, at its place on the probe."""

from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PolyCollection
from scipy.spatial.distance import pdist

from kr.report.canvas import FAINT, GREY, INK, WIDTH, Canvas, legend, panels, text
from kr.report.drawings.curve_styles import CurveStyles
from kr.report.figure import Figure
from kr.report.layout import Layout, read_layout
from kr.report.output import Drawable
from kr.report.summaries import Facets

_MOST_IN_GRID, _COLUMNS = 64, 8
# A small plot takes one unit each way. On a probe of more units than this, it could not be read.
_WIDEST = 24


def _on_probe(layout: Layout | None, names: list[str]) -> dict[str, np.ndarray] | None:
    """Each channel's midpoint, scaled so that no two plots overlap. None if positions lack, or are too crowded."""
    if not layout or len(names) > _WIDEST**2 or not set(names) <= set(layout.ends):
        return None
    middles = layout.middles(names)
    nearest = pdist(middles, "chebyshev").min()
    if np.ptp(middles, axis=0).max() >= _WIDEST * nearest:
        return None
    return dict(zip(names, (middles - middles.min(axis=0)) / nearest, strict=True))


@dataclass(frozen=True)
class ChannelGrid:
    """`corners` has the place of each channel that is drawn. `note` is for the caption."""

    corners: dict[str, np.ndarray]
    is_on_probe: bool
    note: str = ""

    @classmethod
    def of(cls, output: Drawable, names: list[str]) -> "ChannelGrid":
        if corners := _on_probe(read_layout(output.run.description, output.run.study_iri), names):
            return cls(corners, is_on_probe=True)
        note = " The channels are in the order of their names, as their places are unknown or too crowded."
        if len(names) > _MOST_IN_GRID:
            note += f" The first {_MOST_IN_GRID} of {len(names):,} are drawn."
        names = names[:_MOST_IN_GRID]
        top = ceil(len(names) / _COLUMNS) - 1
        corners = {name: np.array([index % _COLUMNS, top - index // _COLUMNS]) for index, name in enumerate(names)}
        return cls(corners, is_on_probe=False, note=note)


def by_channel(
    output: Drawable, grid: ChannelGrid, shown: Facets, styles: CurveStyles, title: str, label: str, suffix: str
) -> Figure:
    title += " on the probe" if grid.is_on_probe else " by channel"
    caption = (
        f"The mean over participants. All channels share the scale of the bars.{styles.caption}{shown.note}{grid.note}"
    )
    unit = label.partition("(")[2].removesuffix(")")
    return output.figure(title, caption, partial(_draw, shown, styles, grid.corners, unit), "channels", suffix)


def _draw(shown: Facets, styles: CurveStyles, corners: dict[str, np.ndarray], unit: str, canvas: Canvas) -> None:
    """Small plots are placed by hand in one pair of axes: a pair for each would take seconds."""
    across, up = np.max(list(corners.values()), axis=0) + 1
    inches = min(1.1, WIDTH / (across + 1))
    grid = panels(canvas, shown.titles, (inches * (across + 1), min(7, 0.85 * inches * up) + 0.25), 1)
    every = pd.concat(shown.parts)
    low, high = min(every["estimate"].min(), 0), max(every["estimate"].max(), 0)
    start, end, reach = every["time"].min(), every["time"].max(), (high - low) or 1.0

    def placed(corner: np.ndarray, times: object, values: object) -> np.ndarray:
        x, y = (np.asarray(times) - start) / (end - start), (np.asarray(values) - low) / reach
        return corner + np.c_[0.88 * x, 0.74 * y]

    for axes, part in zip(grid, shown.parts, strict=True):
        guides = [placed(corner, [start, end], [0, 0]) for corner in corners.values()]
        guides += [placed(corner, [max(start, 0)] * 2, [low, high]) for corner in corners.values()]
        axes.add_collection(LineCollection(guides, colors=FAINT, linewidths=0.6))
        if stimulus_s := styles.stimulus_s(part):
            on, off = max(start, 0), min(stimulus_s, end)
            boxes = [placed(corner, [on, off, off, on], [low, low, high, high]) for corner in corners.values()]
            axes.add_collection(PolyCollection(boxes, facecolors=GREY, alpha=0.12, linewidths=0))
        for style, rows in styles.lines(part):
            channels = rows.sort_values("time").groupby("channel")
            lines = [placed(corners[channel], curve["time"], curve["estimate"]) for channel, curve in channels]
            axes.add_collection(LineCollection(lines, colors=style["color"], lw=1, ls=style["ls"]))
        for name, corner in corners.items():
            axes.text(corner[0], corner[1] + 0.78, text(name, 14), fontsize=7 if inches > 0.6 else 5, in_layout=False)
        axes.set(xlim=(-0.02, across + 0.9), ylim=(-0.1, up))
        axes.set_axis_off()
    seconds, size = (float(f"{extent:.1g}") for extent in ((end - start) / 2, reach / 2))
    bars = placed(np.array([across + 0.05, 0.2]), [start, start, start + seconds], [low + size, low, low])
    grid[0].plot(*bars.T, color=INK, lw=1)
    grid[0].text(*bars[0] + (0.05, 0), f"{size:g} {unit}", fontsize=7, va="top")
    grid[0].text(*bars[1] - (0, 0.05), f"{seconds:g} s", fontsize=7, va="top")
    legend(canvas, styles.key)
