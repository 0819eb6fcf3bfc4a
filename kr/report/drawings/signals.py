"""Signal quality, and a signal on its way through the steps."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.patheffects import withStroke

from kr.report.canvas import (
    CHROMOPHORES,
    FAINT,
    INK,
    SEQUENTIAL,
    WIDTH,
    Canvas,
    colour_bar,
    heatmap,
    label_axes,
    legend,
    panels,
    pooling_note,
)
from kr.report.figure import Figure
from kr.report.output import Drawable, as_frame
from kr.report.registry import draws
from kr.report.summaries import wide
from kr.report.tables import heading
from kr.runs.recorded import RecordedRun, Stage
from kr.store.record import damaged
from kr.terms import KR, RDF
from kr.values.design import natural
from kr.values.packing import unpack

_QUANTITIES = {KR.Intensity: "Intensity (a.u.)", KR.OpticalDensity: "ΔOD", KR.Haemoglobin: "Change (µM)"}
_WAVELENGTHS = ("#009e73", "#7b3294", "#e69f00", "#000000")
_MOST_CROSSED = 120  # rows or columns, beyond which a cell is too small for a cross
_MEASURES = {"distance_mm": "Distance (mm)", "scalp_coupling": "Scalp coupling index (r)"}


@draws(KR.QualityTable, needs="recording channel term estimate")
def quality(output: Drawable) -> Iterator[Figure]:
    frame = output.frame
    dropped = {
        (exclusion.keys["recording"], exclusion.keys["channel"])
        for exclusion in output.run.left_out
        if exclusion.stage == output.stage.iri and exclusion.what == "channel"
    }
    for index, (term, rows) in enumerate(frame.groupby("term", sort=False)):
        label = _MEASURES.get(term, heading(term).capitalize())
        shape = rows["recording"].nunique(), rows["channel"].nunique()
        crossed = "A cross marks a channel that it left out."
        left_out = crossed if max(shape) <= _MOST_CROSSED else "Below are the channels that it left out."
        caption = (
            f"Step {output.stage.name}. {left_out if dropped else 'It left no channel out.'}{pooling_note(*shape)}"
        )
        # With the threshold on the scale, differences among good channels do not look like faults.
        limit = np.nan if index else float(output.stage.role(KR.QualityThresholdRole, np.nan))
        draw = partial(_draw_quality, rows, dropped, label, limit)
        yield output.figure(f"{label.partition(' (')[0]} by channel and recording", caption, draw, term * bool(index))


def _draw_quality(rows: pd.DataFrame, dropped: set[tuple[str, str]], label: str, limit: float, canvas: Canvas) -> None:
    matrix = wide(rows, "recording", "channel")
    matrix = matrix[sorted(matrix.columns, key=natural)]
    height, width = matrix.shape
    is_dropped = np.zeros(matrix.shape, dtype=bool)
    recordings, channels = np.array(list(dropped), dtype=object).reshape(-1, 2).T
    places = np.c_[matrix.index.get_indexer(recordings), matrix.columns.get_indexer(channels)]
    is_dropped[tuple(places[(places >= 0).all(axis=1)].T)] = True
    has_own_panel = bool(dropped) and max(height, width) > _MOST_CROSSED
    titles = ["", "Left out"] if has_own_panel else [""]
    size = (1.8 + 0.25 * width, min(7.0 / len(titles), 0.9 + 0.4 * has_own_panel + 0.15 * height))
    axes, *below = grid = panels(canvas, titles, size, 1, sharex=True)
    values = np.append(rows["estimate"], limit)
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    most = 54 // len(titles)
    image = heatmap(axes, matrix, most, cmap=SEQUENTIAL, vmin=values.min(), vmax=values.max())
    colour_bar(canvas, image, [axes], label)
    if has_own_panel:
        percent = pd.DataFrame(100.0 * is_dropped, matrix.index, matrix.columns).where(matrix.notna() | is_dropped)
        colour_bar(canvas, heatmap(below[0], percent, most, cmap="Reds", vmin=0, vmax=100), below, "Left out (%)")
    elif is_dropped.any():
        halo = [withStroke(linewidth=2.4, foreground=INK)]
        across = min(4.5, 250 / max(height, width))
        axes.plot(*np.nonzero(is_dropped)[::-1], "x", color="white", ms=across, mew=1.1, path_effects=halo)
    for panel in grid:
        panel.tick_params(labelsize=6.5 if width > 36 else 8)
    label_axes(grid, "Channel", "Recording")


def _previews(run: RecordedRun) -> dict[Stage, pd.DataFrame]:
    """For each step that gives a signal, the outline of one channel of each recording."""
    previews = {}
    for stage in run.primary:
        file = run.graph.one(stage.iri, KR.preview)
        if file:
            with damaged(f"the preview of <{stage.iri}>"):
                previews[stage] = as_frame(unpack(run.record.file(file)))
    return {stage: frame for stage, frame in previews.items() if len(frame)}


def _panel_title(step: Stage, outline: pd.DataFrame, wavelength: str | None) -> str:
    what = "As recorded" if step.is_source else f"{step.name}: {step.label}"
    return " · ".join(filter(None, [what, outline["channel"].iloc[0], wavelength]))


def signal(run: RecordedRun) -> Figure | None:
    previews = _previews(run)
    if not previews:
        return None
    # A recording that reaches every step, and is previewed by the same channel at each.
    seen = pd.concat(frame[["recording", "channel"]].drop_duplicates() for frame in previews.values())
    name = seen.groupby(["recording", "channel"], sort=False).size().idxmax()[0]
    outlines = {step: rows for step, frame in previews.items() if len(rows := frame[frame["recording"] == name])}

    def unchanged(step: Stage) -> bool:
        before = outlines.get(step.reads[0]) if step.reads else None
        return before is not None and np.array_equal(before["estimate"], outlines[step]["estimate"], equal_nan=True)

    def quantity(step: Stage) -> str:
        execution = next(node for node in step.executions if node.leaf == name)
        return _QUANTITIES.get(run.graph.one(execution.child("signal"), RDF.type), "Value")

    shown = [step for step in outlines if not unchanged(step)]
    # Raw wavelengths differ so much in level that, on one axis, each would be a flat line.
    strips = [
        (step, wavelength)
        for step in shown
        for wavelength in (
            outlines[step]["component"].unique() if quantity(step) == _QUANTITIES[KR.Intensity] else [None]
        )
    ]

    def draw(canvas: Canvas) -> None:
        titles = [_panel_title(step, outlines[step], wavelength) for step, wavelength in strips]
        grid, shades = panels(canvas, titles, (WIDTH, 1.05), 1, sharex=True), {}
        for axes, (step, wavelength) in zip(grid, strips, strict=True):
            source = step.reads[0] if step.reads else None
            if source in outlines and quantity(source) == quantity(step):
                for component, line in outlines[source].groupby("component"):
                    if wavelength in (None, component):
                        axes.plot(line["time"], line["estimate"], color=FAINT, lw=0.9)
                shades["before the step"] = FAINT
            for index, (component, line) in enumerate(outlines[step].groupby("component", sort=False)):
                shade = shades[component] = CHROMOPHORES.get(component, _WAVELENGTHS[index % len(_WAVELENGTHS)])
                if wavelength in (None, component):
                    axes.plot(line["time"], line["estimate"], color=shade, lw=0.9)
            axes.margins(x=0)
        label_axes(grid, "Time (s)", "")
        for axes, (step, _) in zip(grid, strips, strict=True):
            axes.set_ylabel(quantity(step))
        canvas.align_ylabels()
        legend(canvas, {name: {"color": shade, "lw": 2} for name, shade in shades.items()})

    caption = (
        f"One channel of recording {name}, as the store keeps it: means over short stretches, which hide the pulse."
    )
    if same := [step.name for step in outlines if step not in shown]:
        caption += f" These steps left it as it was: {', '.join(same)}."
    return Figure("signal", "A signal before and after each step", caption, draw)
