"""The probe, and effects on it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kr.report.canvas import (
    BLANK,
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
    segments,
    symmetric,
    text,
)
from kr.report.fields import Field
from kr.report.figure import Figure
from kr.report.layout import Layout, read_layout
from kr.report.output import Drawable
from kr.report.summaries import Facets, alpha, by_unit, facets, is_individual, over_participants, significant
from kr.runs.described import DescribedStudy
from kr.runs.recorded import RecordedRun

_MOST = 0.501  # just over a half
_BESIDE = {"textcoords": "offset points", "va": "center", "fontsize": 7, "in_layout": False}


def _probe_panels(canvas: Canvas, layout: Layout, titles: list[str], width: float) -> list[Any]:
    across, up = layout.span + (margin := 0.07 * layout.span.max()) * 2
    height = float(np.clip(width * up / across, 0.6, 0.75 * width))
    grid = panels(canvas, titles, (max(2.6, height * across / up), height + 0.3), sharex=True, sharey=True)
    canvas.set_layout_engine("compressed", rect=(0, 0, 0.985, 1))  # or the colour bar's label is cut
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
        typical_mm = np.median([np.hypot(*(a - b)) for a, b in layout.ends.values()])
        roomy = not layout.is_dense and layout.span.max() < 12 * typical_mm
        shades = {name: colour(index) for index, name in enumerate(names[:7])}
        colours = np.array([shades.get(regions.get(name, ""), FAINT) for name in layout.ends])
        ends = np.array(list(layout.ends.values()))
        for shade in (FAINT, *shades.values()):
            segments(axes, ends[colours == shade], color=shade, lw=0.35 if layout.is_dense else 2.5)
        size = {"ms": 2.5, "mew": 0.5} if layout.is_dense else {"ms": 5}
        for style, optodes in zip(OPTODES.values(), (layout.sources, layout.detectors), strict=True):
            axes.plot(*np.array(list(optodes.values())).T, ls="", **size, **style)
            for name, place in optodes.items() if roomy else ():
                if tuple(place) in long_ends:  # a short channel's detector lies too near its source to be named
                    axes.annotate(text(name, 8), place, (5, 0), **_BESIDE)
        entries: dict[str, dict[str, Any]] = {name: style | {"ls": ""} for name, style in OPTODES.items()}
        legend(canvas, entries | {name: {"color": shade, "lw": 2.5} for name, shade in shades.items()}, beside=True)

    caption = "Each line is a channel" + (", coloured by its first region." if names else ".")
    return Figure("probe", "Probe layout", f"{caption} Positions are those of the first recording that has them.", draw)


def _by_channel(output: Drawable, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The rows and their keys. In a study without regions, each channel is one, so a test by region has a map too."""
    keys = output.keys_and_groups
    if "channel" in rows or "region" not in rows or is_individual(rows) or output.run.described.regions:
        return rows, keys
    return rows.rename(columns={"region": "channel"}), ["channel" if key == "region" else key for key in keys]


def on_probe(output: Drawable, rows: pd.DataFrame) -> Iterator[Figure]:
    rows, keys = _by_channel(output, rows)
    layout = read_layout(output.run.description, output.run.study_iri) if "channel" in rows else None
    if not layout:
        return
    field = Field.over(layout.middles(layout.ends)) if layout.is_dense else None
    for suffix, label, frame in by_unit(output, rows):
        frame = frame[frame["channel"].isin(layout.ends) & frame["estimate"].notna()]
        if frame["channel"].nunique() < 2:
            continue
        caption, marks = "Each disc is a channel, halfway between its source and detector.", "A large, ringed one has"
        if field:
            caption = f"Each place shows the mean of the channels whose midpoints lie within {field.radius_mm} mm."
            marks = "A line encloses where most of them have"
        if is_individual(frame):
            frame = over_participants(frame, keys)
            caption += " The colour is the mean over participants."
        elif (marked := significant(output, frame)) is not None:
            frame = frame.assign(marked=marked)
            caption += f" {marks} a corrected p of at most {alpha(output):g}."
        shown = facets(output, frame, "channel", keys=keys, most=8)
        draw = partial(_draw_field, field) if field else _draw_discs
        yield output.figure(
            "Effects on the probe", caption + shown.note, partial(draw, layout, shown, label), "probe", suffix
        )


def _draw_discs(layout: Layout, shown: Facets, label: str, canvas: Canvas) -> None:
    grid = _probe_panels(canvas, layout, shown.titles, 3.3)
    scale = symmetric(np.concatenate([part["estimate"] for part in shown.parts]))
    area = float(np.clip(2400 / len(layout.ends), 14, 130))
    for axes, part in zip(grid, shown.parts, strict=True):
        segments(axes, np.array(list(layout.ends.values())), color=FAINT, lw=0.8, zorder=1)
        marked = part["marked"].to_numpy() if "marked" in part else np.zeros(len(part), dtype=bool)
        sizes = np.where(marked, area, 0.55 * area) if "marked" in part else area
        edges = {"edgecolors": list(np.where(marked, INK, GREY)), "linewidths": np.where(marked, 1.4, 0.4)}
        discs = axes.scatter(
            *layout.middles(part["channel"]).T, s=sizes, c=part["estimate"], zorder=2, **edges, **scale
        )
    colour_bar(canvas, discs, grid, label)


def _draw_field(field: Field, layout: Layout, shown: Facets, label: str, canvas: Canvas) -> None:
    grid = _probe_panels(canvas, layout, shown.titles, 3.3)
    middles = [layout.middles(part["channel"]) for part in shown.parts]
    pictures = [field.means(at, part["estimate"].to_numpy()) for at, part in zip(middles, shown.parts, strict=True)]
    scale = symmetric(pictures)
    for axes, part, at, picture in zip(grid, shown.parts, middles, pictures, strict=True):
        axes.set_facecolor(BLANK)
        image = axes.imshow(picture, extent=field.extent, origin="lower", interpolation="none", **scale)
        if "marked" in part:
            shares = np.nan_to_num(field.means(at, part["marked"].to_numpy(float)))
            if shares.max() > _MOST:
                axes.contour(field.x, field.y, shares, [_MOST], colors=INK, linewidths=0.7)
    colour_bar(canvas, image, grid, label)
