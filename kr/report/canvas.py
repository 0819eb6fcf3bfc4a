"""The look that all figures share, and the pieces that they are built from."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from cycler import cycler
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from kr.report.tables import number

INK, GREY, FAINT = "#1c2128", "#6e7781", "#c9d1d9"
BLANK = "#d5d9de"  # where a picture has no value
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#8c8c8c")
MARKERS = "os^Dv<>P"
CHROMOPHORES = {"hbo": "#cc3311", "hbr": "#1f64b4", "hbt": "#117733"}
# Red and blue mean HbO and HbR, so a sign is orange or purple.
DIVERGING, SEQUENTIAL = "PuOr_r", "GnBu_r"
OPTODES = {"source": {"marker": "o", "color": INK}, "detector": {"marker": "s", "color": INK, "mfc": "white"}}
WIDTH = 8.0
MOST_CELLS = 300  # along a side of a heat map. A screen would show only some of any more.

STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kr",
    "text.parse_math": False,  # a `$` in a user's label is a dollar sign
    "font.sans-serif": ["Arial", "Helvetica", "DejaVu Sans"],
    "font.size": 8.5,
    "text.color": INK,
    "figure.constrained_layout.use": True,
    "figure.labelsize": 8.5,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # or each title's place is searched for, which is slow
    "axes.titleweight": "bold",
    "axes.titlepad": 4,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.handletextpad": 0.5,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("color", GREY), ("labelcolor", INK))},
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("labelsize", 8), ("major.size", 2.5))},
}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]


def text(value: Any, most: int = 44) -> str:
    """A cell as a label. A long one loses its middle, as labels tend to differ at their ends."""
    whole = " ".join(number(value).split())
    return whole if len(whole) <= most else f"{whole[: most // 2]}…{whole[1 - most // 2 :]}"


def panels(
    canvas: Canvas,
    titles: Sequence[str],
    size: tuple[float, float] = (3.6, 2.6),
    columns: int = 2,
    **sharing: Any,
) -> list[Any]:
    """Axes in a grid, one for each title. `size` is a panel's, in inches."""
    columns = min(columns, len(titles))
    rows = ceil(len(titles) / columns)
    width = min(WIDTH, size[0] * columns + 0.8)
    canvas.set_size_inches(width, size[1] * rows + 0.5)
    grid = list(canvas.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(text(title, int(12 * width / columns)))
        axes.locator_params(nbins=5)
    for index in range(len(titles), len(grid)):
        grid[index].remove()
        grid[index - columns].tick_params(labelbottom=True)
    return grid[: len(titles)]


def label_axes(grid: Sequence[Any], x: str, y: str) -> None:
    """Label the outer panels."""
    columns = grid[0].get_gridspec().ncols
    for axes in grid[-columns:]:
        axes.set_xlabel(text(x, 60))
    for axes in grid[::columns]:
        axes.set_ylabel(text(y))


def legend(canvas: Canvas, entries: dict[str, dict[str, Any]], title: str | None = None, beside: bool = False) -> None:
    """A key above the panels, or beside them. Each entry has the properties of a line."""
    if entries:
        handles = [Line2D([], [], **style) for style in entries.values()]
        place: dict[str, Any] = {"loc": "outside right upper", "title": title and text(title, 20), "alignment": "left"}
        if not beside:
            place = {"loc": "outside upper right", "ncols": len(entries), "borderaxespad": 0.1}
        canvas.legend(handles, [text(name, 28) for name in entries], **place)


def dashes(chromophore: str | None) -> str:
    return {"hbr": "--", "hbt": ":"}.get(chromophore or "", "-")


def row_colours(frame: pd.DataFrame) -> np.ndarray:
    names = frame["chromophore"] if "chromophore" in frame else [""] * len(frame)
    return np.array([CHROMOPHORES.get(name, INK) for name in names], dtype=object)


def zero_line(axes: Any, at: float = 0.0, upright: bool = False) -> None:
    (axes.axvline if upright else axes.axhline)(at, color=FAINT, lw=0.8, zorder=0)


def segments(axes: Any, ends: np.ndarray, **style: Any) -> None:
    """Straight lines, from an array of line × end × (x, y). As one path, they take a tenth of the time and the bytes."""
    ends = np.reshape(ends, (-1, 2, 2))
    broken = np.concatenate([ends, np.full((len(ends), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    axes.plot(*broken.T, solid_capstyle="butt", **style)


def name_ticks(axis: Any, names: Sequence[Any], most: int = 48, **properties: Any) -> None:
    """Name the places 0, 1, 2…; of more than `most`, evenly spaced ones."""
    places = range(0, len(names), ceil(len(names) / most))
    axis.set_ticks(list(places), [text(names[index]) for index in places], **properties)
    axis.set_tick_params(length=0)


def pooled(cells: np.ndarray) -> np.ndarray:
    """At most `MOST_CELLS` each way: beyond that, each cell is the mean of a block of neighbours."""
    sums, counts = np.where(np.isnan(cells), 0, cells), (~np.isnan(cells)).astype(float)
    for axis, size in enumerate(cells.shape):
        starts = np.linspace(0, size, min(size, MOST_CELLS), endpoint=False).astype(int)
        sums, counts = np.add.reduceat(sums, starts, axis), np.add.reduceat(counts, starts, axis)
    return sums / np.where(counts, counts, np.nan)


def pooling_note(*sizes: int) -> str:
    """For the caption of a heat map with so many rows and columns."""
    return f" Neighbouring cells are averaged, to {MOST_CELLS} each way at most." if max(sizes) > MOST_CELLS else ""


def heatmap(axes: Any, matrix: pd.DataFrame, most: int = 48, **scale: Any) -> Any:
    """A cell for each value. A missing one shows the grey behind it."""
    extent = (-0.5, matrix.shape[1] - 0.5, matrix.shape[0] - 0.5, -0.5)
    image = axes.imshow(pooled(matrix.to_numpy(float)), aspect="auto", interpolation="none", extent=extent, **scale)
    upright = sum(len(text(name)) + 2 for name in matrix.columns) > 36
    name_ticks(axes.xaxis, matrix.columns.tolist(), most, rotation=90 * upright)
    name_ticks(axes.yaxis, matrix.index.tolist(), most)
    axes.spines[:].set_visible(False)
    axes.set_facecolor(BLANK)
    return image


def symmetric(values: Any) -> dict[str, Any]:
    """A colour scale with zero in its middle."""
    sizes = np.abs(np.asarray(values, dtype=float))
    reach = sizes[np.isfinite(sizes)].max(initial=0) or 1.0
    return {"cmap": DIVERGING, "vmin": -reach, "vmax": reach}


def colour_bar(canvas: Canvas, image: Any, grid: Sequence[Any], label: str) -> Any:
    shrink = min(1.0, 2.2 / canvas.get_figheight())
    bar = canvas.colorbar(image, ax=list(grid), label=text(label), shrink=shrink, aspect=16, pad=0.02)
    bar.outline.set_visible(False)
    return bar
