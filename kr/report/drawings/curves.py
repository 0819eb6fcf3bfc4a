"""Responses over time."""

from collections.abc import Iterator
from functools import partial
from math import ceil

import numpy as np
import pandas as pd

from kr.report.canvas import GREY, Canvas, label_axes, legend, panels, zero_line
from kr.report.drawings.curve_styles import CurveStyles
from kr.report.drawings.curves_on_probe import ChannelGrid, by_channel
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.summaries import Facets, alpha, by_unit, facets, is_individual, naming, over_participants, significant
from kr.terms import KR
from kr.values.clocks import on_one_clock
from kr.values.design import Membership, natural

_MOST_POINTS, _POINTS_ON_PROBE = 300, 40


def curves(output: Drawable) -> Iterator[Figure]:
    for suffix, label, frame in by_unit(output, output.frame):
        draw = _individual_curves if is_individual(frame) else _group_curves
        yield from draw(output, frame, label.replace("Estimate", "Change"), suffix)


def _group_curves(output: Drawable, frame: pd.DataFrame, label: str, suffix: str) -> Iterator[Figure]:
    caption = "Bands are the table's intervals." if "ci_low" in frame else ""
    marked = significant(output, frame)
    if marked is not None:
        # Panels with a significant time come first, as only some are drawn.
        frame = frame.assign(marked=marked).sort_values("marked", ascending=False, kind="stable")
        caption += f" A bar marks the times with a corrected p of at most {alpha(output):g}."
        if any(table.is_a(KR.TestClusterTable) for table in output.stage.outputs.values()):
            caption += " That p is the whole cluster's, and does not say when the effect begins or ends."
    styles = CurveStyles.of(output, frame, overlay=False)
    shown = facets(output, frame, "time", "chromophore", most=12)
    caption = (caption + styles.caption + shown.note).strip()
    yield output.figure("Estimates over time", caption, partial(_draw_bands, shown, styles, label), suffix)


def _individual_curves(output: Drawable, frame: pd.DataFrame, label: str, suffix: str) -> Iterator[Figure]:
    aligned, _ = on_one_clock(frame, output.run.described.design.computed)
    keys = [key for key in output.keys_and_groups if key != "time"]
    title = output.stage.inherited(KR.figureTitle) or "Responses over time"
    has_channels = "channel" in frame and "region" not in frame and "channel_2" not in frame
    channels = sorted(frame["channel"].dropna().unique(), key=natural) if has_channels else []
    is_mapped = len(channels) > 1
    is_regional_later = any(
        output.stage in stage.reads and stage.is_a(KR.ChannelAveraging) for stage in output.run.primary
    )
    conditions = list(output.run.described.conditions)
    if not (is_mapped and is_regional_later):
        frame = _in_study_order(_coarser(aligned, _MOST_POINTS), conditions)
        styles = CurveStyles.of(output, frame, overlay=True)
        pooled, what = _by_region(frame, output.run.described.regions, keys) if has_channels else (frame, "")
        regional = ["region", *(key for key in keys if key != "channel")] if has_channels else keys
        means = over_participants(pooled, [*regional, "time"])
        shown = facets(output, means, "time", *styles.columns, most=12, keys=styles.apart(regional))
        caption = _whose_mean(means) + what + styles.caption + shown.note
        yield output.figure(title, caption, partial(_draw_bands, shown, styles, label), suffix)
    if is_mapped:
        grid = ChannelGrid.of(output, channels)
        drawn = aligned if len(grid.corners) == len(channels) else aligned[aligned["channel"].isin(grid.corners)]
        frame = _in_study_order(_coarser(drawn, _POINTS_ON_PROBE), conditions)
        styles = CurveStyles.of(output, frame, overlay=True)
        named = list(dict.fromkeys([*naming(frame, keys), *styles.columns]))
        means = over_participants(frame, [*named, "time"])
        shown = facets(output, means, "time", "channel", *styles.columns, most=4, keys=styles.apart(named))
        yield by_channel(output, grid, shown, styles, title, label, suffix)


def _whose_mean(means: pd.DataFrame) -> str:
    fewest, most = int(means["n"].min()), int(means["n"].max())
    if most == 1:
        return "One participant."
    return f"The mean of {most if fewest == most else f'{fewest} to {most}'} participants, with its 95% interval."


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
    if len(times) <= most:
        return frame
    bins = np.arange(len(times)) // ceil(len(times) / most)
    middles = (np.bincount(bins, times) / np.bincount(bins))[bins[places]]
    # A curve's rows follow each other, so they can be averaged here, before any costly grouping.
    labels = [middles, *(frame[name].to_numpy() for name in frame if frame[name].dtype == object)]
    starts = np.flatnonzero(np.append(True, np.any([cells[1:] != cells[:-1] for cells in labels], axis=0)))
    runs = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(frame)))
    means = frame["estimate"].groupby(runs, sort=False).mean().to_numpy()
    return frame.iloc[starts].assign(time=middles[starts], estimate=means)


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


def _draw_bands(shown: Facets, styles: CurveStyles, label: str, canvas: Canvas) -> None:
    count = len(shown.parts)
    columns, size = (2, (3.4, 1.9)) if count in (1, 2, 4) else (3 if count % 4 else 4, (2.4, 1.6))
    grid = panels(canvas, shown.titles, size, columns, sharex=True, sharey=True)
    for axes, part in zip(grid, shown.parts, strict=True):
        zero_line(axes)
        zero_line(axes, upright=True)
        if stimulus_s := styles.stimulus_s(part):
            axes.axvspan(0, min(stimulus_s, part["time"].max()), color=GREY, alpha=0.12, lw=0)
        for index, (style, line) in enumerate(styles.lines(part)):
            line = line.sort_values("time")
            axes.plot(line["time"], line["estimate"], **style)
            if "ci_low" in line:
                axes.fill_between(line["time"], line["ci_low"], line["ci_high"], color=style["color"], alpha=0.16, lw=0)
            if "marked" in line and line["marked"].any():
                heights = np.where(line["marked"], 0.03 + 0.04 * index, np.nan)
                bar = {"color": style["color"], "lw": 3, "marker": "s", "ms": 2, "gid": "significant"}
                axes.plot(line["time"], heights, transform=axes.get_xaxis_transform(), **bar)
        axes.margins(x=0)
    label_axes(grid, "Time from onset (s)", label)
    legend(canvas, styles.key)
