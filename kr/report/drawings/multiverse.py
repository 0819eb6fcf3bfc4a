"""The specification curve."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kr.report.canvas import GREY, INK, WIDTH, Canvas, colour, legend, name_ticks, text, zero_line
from kr.report.figure import Figure
from kr.report.output import slug
from kr.runs.multiverse import Robustness

_VERDICTS: dict[str, dict[str, Any]] = {
    "supported": {"color": colour(0), "marker": "o"},
    "inconclusive": {"color": GREY, "marker": "o", "mfc": "white"},
    "no effect": {"color": colour(1), "marker": "s"},
    "contradicted": {"color": colour(5), "marker": "X"},
}
_MOST_SCALES = 6


def specification_curve(specifications: pd.DataFrame, summary: Robustness) -> Figure | None:
    same_test = (specifications["hypothesis"] == summary["hypothesis"]) & (specifications["step"] == summary["step"])
    frame = specifications[same_test]
    if "estimate" not in frame or (frame := frame.dropna(subset="estimate")).empty:
        return None
    options = [(choice["choice"], option["option"]) for choice in summary["choices"] for option in choice["options"]]
    scales = list(frame.groupby(frame["scale"].fillna(""), sort=False))
    caption = "Each universe's estimate and interval, in order of size, above the choices that it made."
    if len(scales) > 1:
        caption += " Estimates on different scales cannot be compared, so each scale has a panel."
    if len(scales) > _MOST_SCALES:
        caption += f" The first {_MOST_SCALES} of {len(scales)} are drawn."
    name = ".".join(map(slug, ("multiverse", summary["hypothesis"], summary["step"])))
    draw = partial(_draw, scales[:_MOST_SCALES], options, specifications["universe"].iloc[0])
    return Figure(name, f"Specification curve of {summary['hypothesis']}", caption, draw)


def _draw(scales: list[tuple[str, pd.DataFrame]], options: list[tuple[str, str]], primary: str, canvas: Canvas) -> None:
    columns = min(len(scales), 2)
    rows, heights = -(-len(scales) // columns), [1.9, 0.15 * len(options) + 0.1]
    canvas.set_size_inches(WIDTH, rows * (sum(heights) + 0.7) + 0.3)
    grid = canvas.add_gridspec(2 * rows, columns, height_ratios=heights * rows)
    for index, (scale, part) in enumerate(scales):
        row, column = divmod(index, columns)
        curve = canvas.add_subplot(grid[2 * row, column])
        choices = canvas.add_subplot(grid[2 * row + 1, column], sharex=curve)
        part = part.sort_values("estimate").assign(rank=np.arange(1, len(part) + 1))
        size = float(np.clip(420 / columns / len(part), 1.2, 5))
        zero_line(curve)
        for verdict, judged in part.groupby("verdict"):
            style: dict[str, Any] = _VERDICTS[verdict] | {
                "ls": "",
                "ms": size,
                "mew": size / 6,
                "rasterized": len(part) > 400,
            }
            if "ci_low" in judged:
                curve.vlines(
                    judged["rank"], judged["ci_low"], judged["ci_high"], colors=style["color"], lw=size / 4, alpha=0.5
                )
            curve.plot(judged["rank"], judged["estimate"], **style)
            made, ranks = np.nonzero([(judged[choice] == option).to_numpy(bool) for choice, option in options])
            choices.plot(judged["rank"].to_numpy()[ranks], made, **style)
        first = part[part["universe"] == primary]
        curve.plot(first["rank"], first["estimate"], "o", ms=10, mfc="none", color=INK)
        unit = part["unit"].dropna().unique() if "unit" in part else []
        curve.set_title(text(scale, 96 // columns - 10))
        curve.set(ylabel=f"Estimate ({unit[0]})" if len(unit) else "Estimate", xlim=(0.3, len(part) + 0.7))
        curve.tick_params(labelbottom=False)
        name_ticks(choices.yaxis, [f"{choice}: {option}" for choice, option in options], most=200)
        for place in (n for n in range(1, len(options)) if options[n][0] != options[n - 1][0]):
            zero_line(choices, place - 0.5)
        choices.tick_params(labelleft=column == 0)
        choices.set(ylim=(len(options) - 0.4, -0.6), xlabel="Universe, by rank")
        choices.locator_params("x", integer=True, nbins=6, min_n_ticks=1)
    ring = {"primary": {"color": INK, "marker": "o", "mfc": "none", "ms": 9}}
    reached = {verdict for _, part in scales for verdict in part["verdict"]}
    styles = {verdict: style for verdict, style in _VERDICTS.items() if verdict in reached}
    legend(canvas, {name: style | {"ls": ""} for name, style in (styles | ring).items()})
