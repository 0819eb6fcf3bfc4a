"""The commonest form of figure: the same small plot for each combination of an output's keys."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from kr.report.canvas import Canvas, colour, label_axes, legend, panels
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.summaries import facets

_MANY_POINTS = 1500


def faceted(
    output: Drawable,
    title: str,
    caption: str,
    axis_labels: tuple[str, str],
    panel: Callable[[Any, pd.DataFrame], None],
    *within: str,
    frame: pd.DataFrame | None = None,
    keys: Sequence[str] | None = None,
    key: dict[str, dict[str, Any]] | None = None,
    key_title: str | None = None,
    size: tuple[float, float] = (3.8, 2.2),
) -> Iterator[Figure]:
    """`panel` draws one part of the rows. The columns named by `within` vary inside a panel; `key` is the legend."""
    frame = output.frame if frame is None else frame
    if frame.empty:
        return
    shown = facets(output, frame, *within, keys=keys, most=4)

    def draw(canvas: Canvas) -> None:
        grid = panels(canvas, shown.titles, (size[0] + bool(key), size[1]))
        for axes, part in zip(grid, shown.parts, strict=True):
            panel(axes, part)
        label_axes(grid, *axis_labels)
        legend(canvas, key or {}, key_title, beside=True)

    yield output.figure(title, (caption + shown.note).strip(), draw)


def dots(axes: Any, x: Any, y: Any, **style: Any) -> None:
    """Thousands of points are drawn small."""
    many = len(x) > _MANY_POINTS
    usual = {"marker": "o", "color": colour(0), "ms": 2 if many else 4.5, "mew": 0, "alpha": 0.75}
    axes.plot(x, y, ls="", **usual | style)
