"""The steps as a diagram, drawn like a history of commits: one row each, with lanes for the branches."""

from textwrap import shorten
from typing import Any

from matplotlib.patches import PathPatch
from matplotlib.path import Path

from kr.report.canvas import GREY, INK, WIDTH, Canvas, colour, legend, text
from kr.report.figure import Figure
from kr.runs.recorded import RecordedRun, Stage

_ROW, _LANE = 0.27, 0.22
_SORTS: dict[str, dict[str, Any]] = {
    "data": {"marker": "s", "color": INK},
    "for each recording": {"marker": "o", "color": colour(0)},
    "on a table": {"marker": "D", "color": colour(1)},
}


def lanes(steps: list[Stage]) -> dict[Stage, int]:
    """A step's lane stays taken down to its last reader, which inherits it."""
    last = {source: index for index, step in enumerate(steps) for source in step.reads}
    placed: dict[Stage, int] = {}
    for index, step in enumerate(steps):
        taken = {lane for earlier, lane in placed.items() if last.get(earlier, -1) > index}
        inherited = [placed[source] for source in step.reads if placed[source] not in taken]
        taken |= {placed[source] for source in step.reads}
        placed[step] = inherited[0] if inherited else min(set(range(len(taken) + 1)) - taken)
    return placed


def pipeline(run: RecordedRun) -> Figure:
    steps = run.primary

    def sort(step: Stage) -> str:
        return "data" if step.is_source else "for each recording" if step.per_recording else "on a table"

    def draw(canvas: Canvas) -> None:
        placed, height = lanes(steps), _ROW * len(steps) + 0.35
        at = {step: (0.15 + _LANE * placed[step], 0.45 + _ROW * index) for index, step in enumerate(steps)}
        canvas.set_size_inches(WIDTH, height)
        canvas.set_layout_engine("none")
        axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
        axes.set_axis_off()
        left = 0.4 + _LANE * max(placed.values())
        middle = left + 0.25 + 0.075 * max(len(text(step.name, 24)) for step in steps)
        for step, (x, y) in at.items():
            for from_x, from_y in (at[source] for source in step.reads):
                corners = [(from_x, from_y), (from_x, y - _ROW), (from_x, y), (x, y)]
                curve = Path(corners, [Path.MOVETO, Path.LINETO, Path.CURVE3, Path.CURVE3])
                axes.add_patch(PathPatch(curve, fill=False, edgecolor=GREY, lw=1))
            axes.plot(x, y, ms=7, mec="white", **_SORTS[sort(step)])
            chosen = ", ".join(
                f"{name}: {setting.value}" for name, setting in step.parameters.items() if setting.chosen
            )
            axes.text(left, y, text(step.name, 24), va="center", weight="bold")
            said = shorten(
                f"{step.label} ({chosen})" if chosen else step.label, int(15 * (WIDTH - middle)), placeholder=" …)"
            )
            axes.text(middle, y, said, va="center")
        entries = {name: style | {"ls": ""} for name, style in _SORTS.items() if name in map(sort, steps)}
        legend(canvas, entries)

    caption = "Data flow downwards along the lines. In brackets are the parameters that the analysis sets."
    return Figure(
        "pipeline", "The pipeline", caption + " This is the primary universe." * (len(run.all_universes) > 1), draw
    )
