"""The probe, and effects on it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from kr.report.canvas import (
    FAINT,
    GREY,
    INK,
    OPTODES,
    Canvas,
    colour,
    colour_bar,
    label_axes,
    legend,
    panels,
    symmetric,
    text,
)
from kr.report.figure import Figure
from kr.report.layout import Layout, read_layout
from kr.report.output import Drawable
from kr.report.summaries import Facets, alpha, by_unit, facets, is_individual, over_participants, significant
from kr.runs.described import DescribedStudy
from kr.runs.recorded import RecordedRun

_BESIDE = {"textcoords": "offset points", "va": "center", "fontsize": 7, "in_layout": False}


def _probe_panels(canvas: Canvas, layout: Layout, titles: list[str], width: float) -> list[Any]:
    across, up = layout.span + (margin := 0.07 * layout.span.max()) * 2
    height = float(np.clip(width * up / across, 0.6, 0.75 * width))
    grid = panels(canvas, titles, (max(2.6, height * across / up), height + 0.3), sharex=True, sharey=True)
    canvas.set_layout_engine("compressed")
    ends = np.concatenate(list(layout.ends.values()))
    (left, bottom), (right, top) = ends.min(axis=0) - margin, ends.max(axis=0) + margin
    for axes in grid:
        axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
        axes.locator_params("y", nbins=4)
    label_axes(grid, *layout.axes)
    return grid


def probe(run: RecordedRun | DescribedStudy) -> Figure | None:
    layout = read_layout(run.description, run.study_iri)
    if not layout:
        return None
    regions = {member.channel: member.region for member in reversed(run.described.regions) if not member.participant}
    names = list(dict.fromkeys(member.region for member in run.described.regions if not member.participant))

    def draw(canvas: Canvas) -> None:
        (axes,) = _probe_panels(canvas, layout, [""], 5.8)
        long_ends = {tuple(end) for name, ends in layout.ends.items() if name not in layout.short for end in ends}
        roomy = layout.span.max() < 12 * np.median([np.hypot(*(a - b)) for a, b in layout.ends.values()])
        shades = {name: colour(index) for index, name in enumerate(names[:7])}
        colours = [shades.get(regions.get(name, ""), FAINT) for name in layout.ends]
        axes.add_collection(LineCollection(list(layout.ends.values()), colors=colours, linewidths=2.5))
        for style, optodes in zip(OPTODES.values(), (layout.sources, layout.detectors), strict=True):
            axes.plot(*np.array(list(optodes.values())).T, ls="", ms=5, **style)
            for name, place in optodes.items() if roomy else ():
                if tuple(place) in long_ends:  # a short channel's detector lies too near its source to be named
                    axes.annotate(text(name, 8), place, (5, 0), **_BESIDE)
        entries: dict[str, dict[str, Any]] = {name: style | {"ls": ""} for name, style in OPTODES.items()}
        legend(canvas, entries | {name: {"color": shade, "lw": 2.5} for name, shade in shades.items()}, beside=True)

    caption = "Each line is a channel" + (", coloured by its first region." if names else ".")
    return Figure("probe", "Probe layout", f"{caption} Positions are those of the first recording that has them.", draw)


def on_probe(output: Drawable, rows: pd.DataFrame) -> Iterator[Figure]:
    layout = read_layout(output.run.description, output.run.study_iri) if "channel" in output.frame else None
    if not layout:
        return
    for suffix, label, frame in by_unit(output, rows):
        frame, caption = frame[frame["channel"].isin(layout.ends) & frame["estimate"].notna()], ""
        if frame["channel"].nunique() < 2:
            continue
        if is_individual(frame):
            frame, caption = (
                over_participants(frame, output.keys_and_groups),
                " The colour is the mean over participants.",
            )
        elif (marked := significant(output, frame)) is not None:
            frame = frame.assign(marked=marked)
            caption = f" A large, ringed one has a corrected p of at most {alpha(output):g}."
        shown = facets(output, frame, "channel", keys=output.keys_and_groups, most=8)
        caption = f"Each disc is a channel, halfway between its source and detector.{caption}{shown.note}"
        yield output.figure("Effects on the probe", caption, partial(_draw_map, layout, shown, label), "probe", suffix)


def _draw_map(layout: Layout, shown: Facets, label: str, canvas: Canvas) -> None:
    grid = _probe_panels(canvas, layout, shown.titles, 3.3)
    scale = symmetric(np.concatenate([part["estimate"] for part in shown.parts]))
    area = float(np.clip(2400 / len(layout.ends), 14, 130))
    for axes, part in zip(grid, shown.parts, strict=True):
        axes.add_collection(LineCollection(list(layout.ends.values()), colors=FAINT, linewidths=0.8, zorder=1))
        middles = np.array([layout.ends[name].mean(axis=0) for name in part["channel"]])
        marked = part["marked"].to_numpy() if "marked" in part else np.zeros(len(part), dtype=bool)
        sizes = np.where(marked, area, 0.55 * area) if "marked" in part else area
        edges = {"edgecolors": list(np.where(marked, INK, GREY)), "linewidths": np.where(marked, 1.4, 0.4)}
        discs = axes.scatter(*middles.T, s=sizes, c=part["estimate"], zorder=2, **edges, **scale)
    colour_bar(canvas, discs, grid, label)
