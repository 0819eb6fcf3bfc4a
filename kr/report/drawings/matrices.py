"""Values for pairs: connectivity, confusion, loadings and the design matrix."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kr.report.canvas import (
    INK,
    Canvas,
    colour_bar,
    heatmap,
    label_axes,
    name_ticks,
    panels,
    pooling_note,
    symmetric,
    text,
)
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.registry import draws
from kr.report.summaries import Facets, alpha, by_unit, facets, is_individual, over_participants, significant, wide
from kr.report.tables import heading, number
from kr.terms import KR
from kr.values.design import natural

PAIRS = {"channel": "channel_2", "region": "region_2", "term": "term_2"}


def _is_tested_later(output: Drawable) -> bool:
    """Whether a test of the plain mean over these participants gets the same matrix, with its significance."""
    if not is_individual(output.frame) or output.groups or output.recorded is not output.stage.main:
        return False
    tests = (stage for stage in output.run.primary if output.stage in stage.reads and stage.is_a(KR.Inference))
    tables = [Drawable(stage.main) for stage in tests if stage.main and not stage.role(KR.SelectionRole)]
    return any(
        table.outcome == "estimate" and table.comparisons and not any(tested.term for tested in table.comparisons)
        for table in tables
        if "estimate" in table.frame
    )


def pairs(output: Drawable) -> Iterator[Figure]:
    first, second = next(pair for pair in PAIRS.items() if pair[1] in output.frame)
    if _is_tested_later(output):
        return
    for suffix, label, frame in by_unit(output, output.frame):
        caption = ""
        if output.recorded.is_a(KR.EdgeTable) and (method := output.stage.role(KR.MethodRole)):
            label = f"{label} ({heading(method)})"
        if is_individual(frame):
            frame, caption = over_participants(frame, output.keys_and_groups), "The mean over participants."
        elif (marked := significant(output, frame)) is not None:
            frame, caption = frame.assign(marked=marked), f"A dot marks a corrected p of at most {alpha(output):g}."
        ends = set(zip(frame[first], frame[second], strict=True))
        # Between two people, the same name stands for two different channels.
        directed = "participant_2" in output.frame or any((b, a) in ends for a, b in ends)
        shown = facets(output, frame, first, second, keys=output.keys_and_groups, most=4)
        draw = partial(_draw_pairs, shown, first, second, directed, label)
        title = "Association matrix" if first == "term" else "Connectivity matrix"
        caption += (
            f" Grey cells have no value.{pooling_note(len({name for pair in ends for name in pair}))}{shown.note}"
        )
        yield output.figure(title, caption.strip(), draw, suffix)


def _draw_pairs(shown: Facets, first: str, second: str, directed: bool, label: str, canvas: Canvas) -> None:
    every = pd.concat(shown.parts)
    names = sorted({*every[first], *every[second]}, key=natural)
    side = min(3.4, 1.5 + 0.14 * len(names))
    grid = panels(canvas, shown.titles, (side + 0.5, side), sharex=True, sharey=True)
    canvas.set_layout_engine("compressed")
    for axes, part in zip(grid, shown.parts, strict=True):
        if not directed:
            part = pd.concat([part, part.rename(columns={first: second, second: first})])
        square = wide(part, first, second).reindex(index=names, columns=names)
        image = heatmap(axes, square, most=20, **symmetric(every["estimate"]))
        axes.set_box_aspect(1)
        if "marked" in part:
            rows, columns = np.nonzero(wide(part, first, second, "marked").reindex_like(square).to_numpy() > 0)
            axes.plot(columns, rows, "o", ms=min(4, 80 / len(names)), color=INK, mec="white", mew=0.4)
    if directed:
        label_axes(grid, heading(second).capitalize(), heading(first).capitalize())
    colour_bar(canvas, image, grid, label)


def matrix(output: Drawable, rows: str, columns: str, title: str = "", label: str = "Estimate") -> Iterator[Figure]:
    shown = facets(output, output.frame, rows, columns, "set", most=4)
    draw = partial(_draw_matrix, shown, rows, columns, "estimate", label, symmetric(output.frame["estimate"]))
    caption = pooling_note(*shown.parts[0][[rows, columns]].nunique()) + shown.note
    yield output.figure(title or f"{heading(rows).capitalize()} by {heading(columns)}", caption, draw)


def _draw_matrix(
    shown: Facets, rows: str, columns: str, value: str, label: str, scale: dict[str, Any], canvas: Canvas
) -> None:
    matrices = [wide(part, rows, columns, value) for part in shown.parts]
    height, width = matrices[0].shape
    margin = 0.06 * max(len(text(name)) for name in matrices[0].index)
    grid = panels(canvas, shown.titles, (min(5, 1 + 0.55 * width) + margin, min(6, 0.8 + 0.24 * height)))
    for axes, values in zip(grid, matrices, strict=True):
        image = heatmap(axes, values, **scale)
        for (row, column), cell in np.ndenumerate(values.to_numpy(float) if height <= 20 and width <= 8 else []):
            dark = sum(image.to_rgba(cell)[:3]) < 1.6
            axes.text(column, row, number(float(cell)), ha="center", va="center", color="white" if dark else INK)
    label_axes(grid, heading(columns).capitalize(), heading(rows).capitalize())
    colour_bar(canvas, image, grid, label)


@draws(KR.ConfusionMatrix, needs="actual predicted n")
@draws(KR.ClusterConfusion, needs="reference cluster n")
def confusion(output: Drawable) -> Iterator[Figure]:
    clustered = output.recorded.is_a(KR.ClusterConfusion)
    rows, columns = ("reference", "cluster") if clustered else ("actual", "predicted")
    shown = facets(output, output.frame, rows, columns, most=4)
    scale = {"cmap": "GnBu", "vmin": 0, "vmax": max(output.frame["n"].max(), 1)}
    title = "Clusters against known classes" if clustered else "Confusion matrix"
    yield output.figure(title, shown.note, partial(_draw_matrix, shown, rows, columns, "n", "Count", scale))


@draws(KR.CanonicalLoadings, needs="feature term estimate")
def loadings(output: Drawable) -> Iterator[Figure]:
    yield from matrix(output, "feature", "term", "Canonical loadings", "Correlation")


@draws(KR.DesignMatrix, needs="recording time term estimate")
def design(output: Drawable) -> Iterator[Figure]:
    def draw(canvas: Canvas) -> None:
        frame = output.frame
        name = frame["recording"].iloc[0]
        columns = wide(frame[frame["recording"].to_numpy() == name], "time", "term").sort_index()
        times, terms = columns.index.to_numpy(), columns.columns.tolist()
        (axes,) = panels(canvas, [name], (6.8, min(5.0, 0.4 + 0.22 * len(terms))))
        scaled = (columns / columns.abs().max().replace(0, 1)).to_numpy().T
        extent = (times[0], times[-1], len(terms) - 0.5, -0.5)
        image = axes.imshow(scaled, aspect="auto", interpolation="none", extent=extent, **symmetric([1]))
        name_ticks(axes.yaxis, terms, most=30)
        axes.set_xlabel("Time (s)")
        colour_bar(canvas, image, [axes], "Share of peak")

    yield output.figure("Design matrix", "Of the first recording. Each regressor is scaled to its own peak.", draw)
