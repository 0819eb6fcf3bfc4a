"""Points with intervals."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kr.report.canvas import (
    FAINT,
    INK,
    Canvas,
    label_axes,
    name_ticks,
    panels,
    row_colours,
    text,
    zero_line,
)
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.registry import draws
from kr.report.summaries import (
    Facets,
    alpha,
    by_unit,
    facets,
    labels,
    naming,
    over_participants,
    per_participant,
    significant,
)
from kr.terms import KR

MOST_ROWS = 36


def interval_rows(axes: Any, frame: pd.DataFrame, names: list[str], filled: np.ndarray | None = None) -> None:
    """Row i of the frame at height i, from the top. An open end, as a one-sided test has, runs to the edge."""
    places, colours = np.arange(len(frame)), row_colours(frame)
    faces = colours if filled is None else np.where(filled, colours, "white")
    axes.scatter(frame["estimate"], places, s=24, facecolors=list(faces), edgecolors=list(colours), zorder=3)
    if "ci_low" in frame:
        ends = frame[["ci_low", "ci_high"]].to_numpy(float)
        axes.update_datalim([(end, 0) for end in ends[np.isfinite(ends)]])
        axes.autoscale_view()
        if np.isinf(ends).any():
            ends = ends.clip(*axes.set_xlim(axes.get_xlim()))
        axes.hlines(places, *ends.T, colors=list(colours), lw=1.3)
    name_ticks(axes.yaxis, names)
    axes.set_ylim(len(frame) - 0.4, -0.6)
    axes.spines["left"].set_visible(False)


def _row_axes(canvas: Canvas, names: list[str], label: str, null: float | None) -> Any:
    width = 3.8 + 0.06 * max(len(text(name)) for name in names)
    (axes,) = panels(canvas, [""], (width, 0.2 * len(names) + 0.3))
    axes.set_xlabel(text(label, 60))
    if null is not None:
        zero_line(axes, null, upright=True)
    return axes


def points(
    output: Drawable, frame: pd.DataFrame, column: str = "estimate", null: float | None = None, label: str = ""
) -> Iterator[Figure]:
    """`null` is where the line of no effect stands."""
    for suffix, usual, rows in by_unit(output, frame[frame[column].notna()], column):
        if rows.empty or (len(rows) == 1 and ("ci_low" not in rows or rows["ci_low"].isna().all())):
            continue  # a lone point says nothing that its table does not
        caption = ""
        if column != "estimate":
            rows = rows.drop(columns=["ci_low", "ci_high"], errors="ignore").assign(estimate=rows[column])
        keys = naming(rows, output.keys) or [key for key in output.keys if key in rows]
        if ranged := "ci_low" in rows and rows["ci_low"].notna().any():
            caption = f"Lines are {100 * (1 - alpha(output)):g}% intervals, as in the table."
            if output.stage.role(KR.EquivalenceBoundsRole) is not None:
                caption = "Lines are the table's intervals."
        if significant(output, rows) is not None:
            caption += f" A filled point has a corrected p of at most {alpha(output):g}."
        if len(rows) > MOST_ROWS:
            ranked = "p" in rows
            caption += f" Of {len(rows):,} rows, {'those' if ranked else 'the first'} {MOST_ROWS} "
            caption += (
                "with the smallest p are drawn, so they overstate the typical effect." if ranked else "are drawn."
            )
            rows = (rows.sort_values("p", kind="stable") if ranked else rows).head(MOST_ROWS).sort_index()
        names = [name or output.stage.name for name in labels(rows, keys)]
        line = _no_effect(output, rows) if null is None and column == "estimate" else null
        draw = partial(_draw_points, rows, names, significant(output, rows), label or usual, line)
        title = "Effect sizes" if column != "estimate" else "Estimates with intervals" if ranged else "Estimates"
        yield output.figure(title, caption.strip(), draw, suffix)


def _no_effect(output: Drawable, rows: pd.DataFrame) -> float | None:
    """Only where it is certain: an odds ratio's is not zero, nor is a proportion's."""
    nulls = {comparison.null if comparison.signed_by == "estimate" else None for comparison in output.comparisons}
    if len(nulls) == 1 and None not in nulls:
        return nulls.pop()
    centred = "standard_error" in rows or output.stage.role(KR.CovariateRole)
    return output.stage.role(KR.NullValueRole, 0.0 if centred else None)


def _draw_points(
    rows: pd.DataFrame, names: list[str], filled: np.ndarray | None, label: str, null: float | None, canvas: Canvas
) -> None:
    interval_rows(_row_axes(canvas, names, label, null), rows, names, filled)


def individuals(output: Drawable) -> Iterator[Figure]:
    for suffix, label, rows in by_unit(output, output.frame):
        keys = naming(rows, output.keys_and_groups)
        means = over_participants(rows, keys)
        if output.groups:  # the groups of one measure stand next to each other
            measures = [key for key in keys if key not in output.groups]
            order = means.groupby(measures, sort=False, dropna=False).ngroup() if measures else 0
            means = means.assign(_order=order).sort_values(["_order", *(key for key in keys if key in output.groups)])
        caption = "Small dots are participants. Large ones are their mean, with its uncorrected 95% interval."
        if len(means) > MOST_ROWS:
            caption += f" The first {MOST_ROWS} of {len(means):,} rows are drawn."
        draw = partial(_draw_individuals, rows, means.head(MOST_ROWS), keys, label)
        yield output.figure("Each participant's values", caption, draw, suffix)


def _draw_individuals(rows: pd.DataFrame, means: pd.DataFrame, keys: list[str], label: str, canvas: Canvas) -> None:
    names = labels(means, keys)
    axes = _row_axes(canvas, names, label, 0)
    canvas.set_figheight(0.27 * len(names) + 0.8)
    placed = means[keys].assign(place=np.arange(len(means)))
    people = per_participant(rows, keys).merge(placed, on=keys) if keys else rows.assign(place=0)
    for shade, coloured in people.groupby(row_colours(people)):
        axes.plot(coloured["estimate"], coloured["place"] + 0.28, "o", ms=2.6, mew=0, color=shade, alpha=0.45)
    interval_rows(axes, means, names)


@draws(KR.ForestTable, needs="estimate ci_low ci_high weight")
def forest(output: Drawable) -> Iterator[Figure]:
    shown = facets(output, output.frame, most=4)
    caption = "Each estimate with its interval; a square's area is its weight. The diamond is the pooled estimate."
    if max(map(len, shown.parts)) > MOST_ROWS:
        caption += f" The first {MOST_ROWS} rows are drawn."
    _, label, _ = next(by_unit(output, output.with_unit(output.frame)))
    yield output.figure("Forest plot", caption + shown.note, partial(_draw_forest, output, shown, label))


def _draw_forest(output: Drawable, shown: Facets, label: str, canvas: Canvas) -> None:
    height = 0.18 * min(MOST_ROWS, max(map(len, shown.parts))) + 0.6
    grid = panels(canvas, shown.titles, (3.6, height), sharex=True)
    unit = output.stage.role(KR.UnitRole, "participant")
    for axes, part in zip(grid, shown.parts, strict=True):
        part = part.head(MOST_ROWS)
        places, shade = np.arange(len(part)), row_colours(part)[0]
        zero_line(axes, upright=True)
        axes.hlines(places, part["ci_low"], part["ci_high"], colors=shade, lw=1)
        axes.scatter(part["estimate"], places, s=45 * part["weight"] / part["weight"].max(), marker="s", color=shade)
        for row in output.summary("pooled", part).head(1).itertuples():
            corners = [row.ci_low, row.estimate, row.ci_high, row.estimate]
            axes.fill(corners, len(part) + np.array([0, 0.35, 0, -0.35]), color=INK, lw=0)
        axes.axhline(len(part) - 0.5, color=FAINT, lw=0.5)
        name_ticks(axes.yaxis, [*(part[unit] if unit in part else places + 1), "pooled"])
        axes.set_ylim(len(part) + 0.7, -0.7)
        axes.spines["left"].set_visible(False)
    label_axes(grid, label, "")
