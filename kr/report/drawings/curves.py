"""Responses over time."""

from collections.abc import Iterator
from functools import partial
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from kr.report.canvas import (
    CHROMOPHORES,
    FAINT,
    INK,
    WIDTH,
    Canvas,
    chromophore_legend,
    label_axes,
    panels,
    text,
    zero_line,
)
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.summaries import Facets, by_unit, facets, is_individual, naming, over_participants
from kr.terms import KR
from kr.values.clocks import on_one_clock
from kr.values.design import Membership, natural

_MOST_POINTS, _MOST_CHANNELS, _COLUMNS = 300, 64, 8


def curves(output: Drawable) -> Iterator[Figure]:
    for suffix, label, frame in by_unit(output, output.frame):
        keys = [key for key in output.keys if key != "time"]
        if not is_individual(frame):
            shown = facets(output, frame, "time", "chromophore", most=12)
            caption = ("Bands are the table's intervals." if "ci_low" in frame else "") + shown.note
            yield output.figure("Estimates over time", caption, partial(_draw_bands, shown, label), suffix)
            continue
        aligned, _ = on_one_clock(frame, output.run.described.design.computed)
        frame = _in_study_order(_coarser(aligned, _MOST_POINTS), list(output.run.described.conditions))
        pooled, what = frame, ""
        if "channel" in frame and "region" not in frame and "channel_2" not in frame:
            pooled, what = _by_region(frame, output.run.described.regions, keys)
            keys = ["region", *(key for key in keys if key != "channel")]
        means = over_participants(pooled, [*keys, "time"])
        shown = facets(output, means, "time", "chromophore", most=12, keys=keys)
        people = int(means["n"].max())
        caption = f"The mean of {people} participants, with its 95% interval." if people > 1 else "One participant."
        title = output.stage.inherited(KR.figureTitle) or "Responses over time"
        yield output.figure(title, caption + what + shown.note, partial(_draw_bands, shown, label), suffix)
        if what and frame["channel"].nunique() > 1:
            yield from _channel_figures(output, frame, title, label, suffix)


def _in_study_order(frame: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """A recording lists its conditions as they first occurred."""
    if "condition" not in frame:
        return frame
    codes, names = pd.factorize(frame["condition"], use_na_sentinel=False)
    order = {name: index for index, name in enumerate(conditions or sorted(names, key=natural))}
    return frame.iloc[np.argsort(np.array([order.get(name, len(order)) for name in names])[codes], kind="stable")]


def _coarser(frame: pd.DataFrame, most: int) -> pd.DataFrame:
    """Neighbouring samples get one time, and so are averaged. Skipping samples would alias the pulse."""
    places, times = pd.factorize(frame["time"], sort=True)
    bins = np.arange(len(times)) // ceil(len(times) / most)
    return frame.assign(time=(np.bincount(bins, times) / np.bincount(bins))[bins[places]])


def _by_region(frame: pd.DataFrame, members: list[Membership], keys: list[str]) -> tuple[pd.DataFrame, str]:
    """A channel's rows once for each region that it is in, scaled so that their mean is the weighted one."""
    columns = ["region", "channel", "participant", "weight"]
    table = pd.DataFrame([vars(member) for member in members], columns=columns, dtype=object)
    table["region_weight"] = table.pop("weight").astype(float)
    shared = table["participant"].isna()
    parts = [table[shared].drop(columns="participant").merge(frame, on="channel")]
    if "participant" in frame and not shared.all():
        parts.append(table[~shared].merge(frame, on=["channel", "participant"]))
    if (regional := pd.concat(parts)).empty:
        return frame.assign(region="all channels"), " All channels are averaged first."
    if (table["region_weight"] != 1).any():
        regional = regional[regional["estimate"].notna()].reset_index(drop=True)
        alike = ["region", *(key for key in ("participant", *keys, "time") if key in regional and key != "channel")]
        mean_weights = regional.groupby(list(dict.fromkeys(alike)), dropna=False)["region_weight"].transform("mean")
        regional["estimate"] *= regional["region_weight"] / mean_weights
    return regional, " A region's channels are averaged first."


def _draw_bands(shown: Facets, label: str, canvas: Canvas) -> None:
    count = len(shown.parts)
    columns, size = (2, (3.4, 1.9)) if count in (1, 2, 4) else (3 if count % 4 else 4, (2.4, 1.6))
    grid = panels(canvas, shown.titles, size, columns, sharex=True, sharey=True)
    for axes, part in zip(grid, shown.parts, strict=True):
        zero_line(axes)
        zero_line(axes, upright=True)
        for name, line in part.groupby("chromophore", sort=False) if "chromophore" in part else [(None, part)]:
            line, shade = line.sort_values("time"), CHROMOPHORES.get(name or "", INK)
            axes.plot(line["time"], line["estimate"], color=shade, ls="--" if name == "hbr" else "-")
            if "ci_low" in line:
                axes.fill_between(line["time"], line["ci_low"], line["ci_high"], color=shade, alpha=0.16, lw=0)
        axes.margins(x=0)
    label_axes(grid, "Time from onset (s)", label.replace("Estimate", "Change"))
    chromophore_legend(canvas, shown.parts[0])


def _channel_figures(output: Drawable, frame: pd.DataFrame, title: str, label: str, suffix: str) -> Iterator[Figure]:
    keys = naming(frame, [key for key in output.keys if key != "time"])
    shown = facets(
        output, over_participants(_coarser(frame, 40), [*keys, "time"]), "time", "channel", "chromophore", most=4
    )
    names = sorted(frame["channel"].unique(), key=natural)
    caption = "The mean over participants. All channels share the scale of the bars." + shown.note
    if len(names) > _MOST_CHANNELS:
        caption += f" The first {_MOST_CHANNELS} of {len(names)} channels are drawn."
    unit = label.partition("(")[2].removesuffix(")")
    draw = partial(_draw_channels, shown, names[:_MOST_CHANNELS], unit)
    yield output.figure(f"{title} by channel", caption, draw, "channels", suffix)


def _draw_channels(shown: Facets, names: list[str], unit: str, canvas: Canvas) -> None:
    """Small plots are placed by hand in one pair of axes: a pair for each would take seconds."""
    rows = ceil(len(names) / _COLUMNS)
    grid = panels(canvas, shown.titles, (WIDTH, 0.62 * rows + 0.25), 1)
    every = pd.concat(shown.parts)
    low, high = min(every["estimate"].min(), 0), max(every["estimate"].max(), 0)
    start, duration, reach = every["time"].min(), np.ptp(every["time"]), (high - low) or 1.0
    corners = {name: np.array([index % _COLUMNS, -(index // _COLUMNS)]) for index, name in enumerate(names)}

    def placed(corner: np.ndarray, times: object, values: object) -> np.ndarray:
        x, y = (np.asarray(times) - start) / duration, (np.asarray(values) - low) / reach
        return corner + np.c_[0.88 * x, 0.74 * y]

    for axes, part in zip(grid, shown.parts, strict=True):
        guides = [placed(corner, [start, start + duration], [0, 0]) for corner in corners.values()]
        guides += [placed(corner, [max(start, 0)] * 2, [low, high]) for corner in corners.values()]
        axes.add_collection(LineCollection(guides, colors=FAINT, linewidths=0.6))
        part = part[part["channel"].isin(names)].sort_values("time", kind="stable")
        for name, component in part.groupby("chromophore") if "chromophore" in part else [(None, part)]:
            lines = [
                placed(corners[channel], curve["time"], curve["estimate"])
                for channel, curve in component.groupby("channel")
            ]
            dashes = "--" if name == "hbr" else "-"
            axes.add_collection(LineCollection(lines, colors=CHROMOPHORES.get(name or "", INK), lw=1, ls=dashes))
        for name, corner in corners.items():
            axes.text(corner[0], corner[1] + 0.78, text(name, 14), fontsize=7, in_layout=False)
        axes.set(xlim=(-0.02, _COLUMNS + 0.9), ylim=(0.95 - rows, 1))
        axes.set_axis_off()
    seconds, size = (float(f"{extent:.1g}") for extent in (duration / 2, reach / 2))
    bars = placed(
        np.array([min(_COLUMNS, len(names)) + 0.05, 0.2]), [start, start, start + seconds], [low + size, low, low]
    )
    grid[0].plot(*bars.T, color=INK, lw=1)
    grid[0].text(*bars[0] + (0.05, 0), f"{size:g} {unit}", fontsize=7, va="top")
    grid[0].text(*bars[1] - (0, 0.05), f"{seconds:g} s", fontsize=7, va="top")
    chromophore_legend(canvas, every)
