"""The probe on the head, the cortex that it covers, and effects on that cortex."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from scipy.spatial import ConvexHull

from kr.anatomy import template
from kr.anatomy.atlases import areas_of
from kr.anatomy.sensitivity import Sensitivity
from kr.anatomy.survey import typical_placement
from kr.report.brain_views import VIEWS, Raster, View, raster
from kr.report.canvas import GREY, OPTODES, WIDTH, Canvas, colour, colour_bar, legend, segments, symmetric, text
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.summaries import Facets, by_unit, facets, is_individual, over_participants
from kr.report.weight import SHADED
from kr.runs.described import DescribedStudy
from kr.runs.recorded import RecordedRun
from kr.terms import KR
from kr.values.anatomy import SIDES, Anatomy

# The summed sensitivity, for each mm², below which cortex counts as unseen: about a twentieth of one channel's peak.
_LEAST_SEEN = 1.5e-4
_UNSEEN = (0.72, 0.73, 0.75, 1.0)
_APPROXIMATE = "The brain is an adult template's, and the light model an approximation."
ByVertex = tuple[np.ndarray, np.ndarray]  # a value, and the sensitivity behind it


def _placed(run: RecordedRun | DescribedStudy) -> Anatomy | None:
    anatomy = run.described.anatomy
    return anatomy if anatomy and anatomy.placements else None


def _sensitivity(anatomy: Anatomy) -> Sensitivity:
    return Sensitivity(typical_placement(anatomy), anatomy.pairs)


def _views(canvas: Canvas, titles: list[str], margin_mm: float = 2) -> list[list[Any]]:
    """For each title, axes for each view, all to one scale. More than two titles stand in two columns."""
    extents = np.array([raster(view).extent for view in VIEWS]) + margin_mm * np.array([-1, 1, -1, 1])
    columns = 2 if len(titles) > 2 else 1
    rows = ceil(len(titles) / columns)
    widths, tallest = np.tile(extents[:, 1] - extents[:, 0], columns), np.ptp(extents[:, 2:], axis=1).max()
    canvas.set_size_inches(WIDTH, rows * (6.8 * tallest / widths.sum() + 0.25) + 0.35)
    grid = canvas.subplots(rows, len(widths), squeeze=False, width_ratios=widths.tolist()).reshape(-1, len(VIEWS))
    for axes in grid[len(titles) :].flat:
        axes.remove()
    for index, title in enumerate(titles):
        grid[index, 0].set_title(text(title, 90 // columns))
        for axes, view, (left, right, bottom, top) in zip(grid[index], VIEWS, extents, strict=True):
            middle = (bottom + top) / 2
            axes.set(xlim=(left, right), ylim=(middle - tallest / 2, middle + tallest / 2), aspect="equal")
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_visible(False)
            if index >= len(titles) - columns:
                axes.set_xlabel("L   From above   R" if view.name == "above" else f"From the {view.name}")
    return grid[: len(titles)].tolist()


def _paint(axes: Any, view: View, colours: Callable[[Raster], np.ndarray]) -> None:
    drawn = raster(view)
    name = f"{SHADED}-{axes.figure.axes.index(axes)}"
    axes.imshow(drawn.image(colours(drawn)), extent=drawn.extent, origin="lower", interpolation="none", gid=name)


def _coloured(scale: ScalarMappable, by_vertex: ByVertex, is_smooth: bool, drawn: Raster) -> np.ndarray:
    values, seen = by_vertex
    is_seen = drawn.smooth(seen) >= _LEAST_SEEN
    if is_smooth:
        at_pixels = drawn.smooth(values * seen) / drawn.smooth(seen).clip(1e-300)
    else:
        at_pixels, is_seen = drawn.nearest(values), is_seen & (drawn.nearest(seen) > 0)
    return np.where(is_seen[:, None], scale.to_rgba(at_pixels), _UNSEEN)


def on_head(run: RecordedRun | DescribedStudy) -> Figure | None:
    anatomy = _placed(run)
    if not anatomy:
        return None
    caption = f"Each line is a long channel. Optodes on the far side are hidden. {_APPROXIMATE}"
    return Figure("head", "The probe on the head", caption, partial(_draw_head, anatomy))


def _draw_head(anatomy: Anatomy, canvas: Canvas) -> None:
    placement = typical_placement(anatomy)
    pairs = [pair for pair in anatomy.pairs.values() if pair[0] in placement.sources and pair[1] in placement.detectors]
    ends = np.array([(placement.sources[source], placement.detectors[detector]) for source, detector in pairs])
    upper_half = template.cortex().pial[template.cortex().pial[:, 2] > 0]
    scalp = template.onto_scalp(np.vstack([upper_half[::5], *template.sites().values()]))
    is_dense = len(pairs) > 200
    for axes, view in zip(_views(canvas, [""], margin_mm=24)[0], VIEWS, strict=True):

        def faces_viewer(points: np.ndarray, view: View = view) -> np.ndarray:
            return view.project(template.directions(points))[:, 2] > 0.1

        outline = view.project(scalp)[:, :2]
        axes.fill(*outline[ConvexHull(outline).vertices].T, facecolor="#f6f1ea", edgecolor=GREY, lw=0.6, zorder=-1)
        _paint(axes, view, lambda drawn: np.full((len(drawn.pixels), 3), 0.9))
        lines = view.project(ends[faces_viewer(ends.mean(axis=1))])[..., :2]
        segments(axes, lines, color=colour(0), lw=0.2 if is_dense else 1.8)
        for style, optodes in zip(OPTODES.values(), (ends[:, 0], ends[:, 1]), strict=True):
            shown = np.unique(optodes[faces_viewer(ends.mean(axis=1))], axis=0)
            axes.plot(*view.project(shown)[:, :2].T, ls="", ms=2.5 if is_dense else 4.5, mew=0.7, **style)
    legend(canvas, {name: style | {"ls": ""} for name, style in OPTODES.items()})


def coverage(run: RecordedRun | DescribedStudy) -> Figure | None:
    anatomy = _placed(run)
    if not anatomy:
        return None

    def draw(canvas: Canvas) -> None:
        sensitivity = _sensitivity(anatomy)
        seen = sensitivity.spread(np.ones(len(sensitivity.channels)))
        peak = max(seen.max(), 2 * _LEAST_SEEN)
        scale = ScalarMappable(LogNorm(_LEAST_SEEN / peak, 1, clip=True), colormaps["viridis"])
        (row,) = _views(canvas, [""])
        for axes, view in zip(row, VIEWS, strict=True):
            _paint(axes, view, partial(_coloured, scale, ((seen / peak).clip(1e-12), seen), True))
        bar = colour_bar(canvas, scale, row, "Sensitivity, as a share of its peak")
        bar.ax.minorticks_off()
        bar.ax.yaxis.set_major_formatter("{x:g}")

    caption = f"The sum of the long channels' sensitivities. Cortex that no channel sees is grey. {_APPROXIMATE}"
    return Figure("coverage", "The cortex that the probe sees", caption, draw)


def on_cortex(run: RecordedRun) -> Figure | None:
    """The run's main estimates by place: of the first step that tests a hypothesis, or else of the last that has any."""
    tested = [evidence.result.output for evidence in run.primary_evidence if evidence.result]
    later_first = [stage.main for stage in reversed(run.primary) if stage.main and not stage.is_source]
    with_tests = [output for output in later_first if output.is_a(KR.TestTable)]
    outputs = (output for output in (*tested, *with_tests, *later_first) if output.has_results) if _placed(run) else ()
    return next((figure for output in outputs for figure in _effects(Drawable(output))), None)


def _effects(output: Drawable) -> Iterator[Figure]:
    """For estimates by channel, by region, or by area and hemisphere."""
    anatomy, rows = _placed(output.run), output.frame
    if "estimate" not in rows or {"time", "channel_2", "region_2"} & set(rows) or output.recorded.is_a(KR.QualityTable):
        return
    if output.comparisons and "term" in rows:  # a model's terms have units of their own
        return
    places = next((keys for keys in (["channel"], ["region"], ["area", "hemisphere"]) if set(keys) <= set(rows)), None)
    if not anatomy or not places or not set(places) <= set(output.run.described.design.measured):
        return
    projector, is_by_area = _Projector(output, anatomy), "area" in places
    project = projector.of_areas if is_by_area else partial(projector.of_channels, places[0])
    for _, label, frame in by_unit(output, rows[rows["estimate"].notna()]):
        caption = "No threshold is applied; the table has the tests."
        if is_individual(frame):
            frame, caption = over_participants(frame, output.keys), "The colour is the mean over participants."
        if frame.empty:
            continue
        shown = facets(output, frame, *places, most=4)
        how = "Each area has its estimate" if is_by_area else "Estimates are spread by the channels' sensitivities"
        caption = f"{how}; this is no image reconstruction. {caption} Cortex that no channel sees is grey.{shown.note}"
        draw = partial(_draw_effects, shown, project, not is_by_area, label)
        yield Figure("cortex", f"Effects on the cortex: step {output.stage.name}", f"{caption} {_APPROXIMATE}", draw)


class _Projector:
    """Takes the estimates of one panel to the template's vertices. Nothing is computed until a figure is drawn."""

    def __init__(self, output: Drawable, anatomy: Anatomy) -> None:
        self.regions = output.run.described.regions
        atlases = (stage.setting(KR.atlasName) for stage in output.stage.chain)
        self.atlas = next((anatomy.atlases[fact.value] for fact in atlases if fact), None)
        self.sensitivity = cache(partial(_sensitivity, anatomy))

    def of_channels(self, column: str, part: pd.DataFrame) -> ByVertex:
        sensitivity, estimates = self.sensitivity(), part.groupby(column)["estimate"].mean()
        if column == "region" and self.regions:
            members = pd.DataFrame([vars(member) for member in self.regions])
            estimates = members["region"].map(estimates).groupby(members["channel"]).mean()
        values = estimates.reindex(sensitivity.channels).to_numpy(float)
        seen = sensitivity.spread(np.isfinite(values).astype(float))
        return sensitivity.spread(np.nan_to_num(values)) / seen.clip(1e-300), seen

    def of_areas(self, part: pd.DataFrame) -> ByVertex:
        sensitivity, is_left = self.sensitivity(), template.cortex().is_left
        areas = areas_of(self.atlas) if self.atlas else {}
        values = np.full(len(is_left), np.nan)
        for area, side, estimate in part[["area", "hemisphere", "estimate"]].itertuples(index=False):
            vertices = areas.get(area, np.empty(0, dtype=int))
            values[vertices[is_left[vertices] == (side == SIDES[0])]] = estimate
        return np.nan_to_num(values), sensitivity.spread(np.ones(len(sensitivity.channels))) * np.isfinite(values)


def _draw_effects(
    shown: Facets, project: Callable[[pd.DataFrame], ByVertex], is_smooth: bool, label: str, canvas: Canvas
) -> None:
    reach = symmetric(np.concatenate([part["estimate"] for part in shown.parts]))
    scale = ScalarMappable(Normalize(reach["vmin"], reach["vmax"]), reach["cmap"])
    grid = _views(canvas, shown.titles)
    for row, part in zip(grid, shown.parts, strict=True):
        by_vertex = project(part)
        for axes, view in zip(row, VIEWS, strict=True):
            _paint(axes, view, partial(_coloured, scale, by_vertex, is_smooth))
    colour_bar(canvas, scale, [axes for row in grid for axes in row], label)
