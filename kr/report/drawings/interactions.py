"""The cell means behind an interaction of two factors."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kr.report.canvas import Canvas, colour, label_axes, legend, marker, name_ticks, panels
from kr.report.figure import Figure
from kr.report.output import Drawable, slug
from kr.report.summaries import Facets, facets, over_participants
from kr.report.tables import heading
from kr.runs.recorded import Stage
from kr.terms import KR
from kr.values.selection import selected


def _crossed(stage: Stage) -> list[tuple[str, ...]]:
    """The pairs of factors whose interaction the step tests."""
    terms = (comparison.term for output in stage.outputs.values() for comparison in output.comparisons.values())
    pairs = (term for term in terms if len(term) == 2 and all(len(predictor.levels) > 1 for predictor in term))
    columns = (tuple(predictor.column for predictor in term) for term in pairs)
    return list({frozenset(pair): pair for pair in columns}.values())


def interactions(stage: Stage) -> Iterator[Figure]:
    """Drawn from the table that the step read, if the store has it."""
    if not stage.is_a(KR.Inference) or not stage.main or not stage.inputs:
        return
    source, name = stage.inputs[0]
    if name not in source.outputs or not (pairs := _crossed(stage)):
        return
    output, rows = Drawable(stage.main), Drawable(source.outputs[name]).frame
    where = stage.role(KR.SelectionRole) or {}
    if not {output.outcome, "participant", *where} <= set(rows) or rows[output.outcome].dtype == object:
        return
    rows = rows[selected(where, rows)] if where else rows
    rows = rows.assign(estimate=rows[output.outcome]).dropna(subset="estimate")
    design = stage.run.described.design
    for pair in (pair for pair in pairs if set(pair) <= set(rows)):
        # A group is a line, and what changes within a person runs along it.
        is_between = {
            column: column in design.factors and design.factors[column].varies == "between" for column in pair
        }
        along, lines = sorted(pair, key=is_between.__getitem__)
        keys = [key for key in output.keys if key in rows and key not in pair and key != "term"]
        means = over_participants(rows.dropna(subset=list(pair)), [*keys, *pair])
        levels = {}
        for column in pair:
            declared = design.factors[column].levels if column in design.factors else ()
            present = list(means[column].unique())
            levels[column] = [level for level in dict.fromkeys([*declared, *present]) if level in present]
        shown = facets(output, means, keys=keys, most=4)
        caption = (
            "Each cell's observed mean over participants, with its uncorrected 95% interval. The model may adjust them."
        )
        draw = partial(_draw, shown, along, lines, levels, output.value_label)
        figure_name = ".".join(map(slug, (stage.name, "interaction", *pair)))
        yield Figure(figure_name, f"Interaction of {lines} and {along}", caption + shown.note, draw)


def _draw(shown: Facets, along: str, lines: str, levels: dict[str, list[str]], label: str, canvas: Canvas) -> None:
    grid = panels(canvas, shown.titles, (3.6, 2.2), sharex=True)
    styles = {level: {"color": colour(index), "marker": marker(index)} for index, level in enumerate(levels[lines])}
    places = np.arange(len(levels[along]))
    for axes, part in zip(grid, shown.parts, strict=True):
        for index, (level, style) in enumerate(styles.items()):
            cells = part[part[lines] == level].set_index(along).reindex(levels[along])
            shifted = places + 0.05 * (index - (len(styles) - 1) / 2)
            axes.plot(shifted, cells["estimate"], **style)
            axes.vlines(shifted, cells["ci_low"], cells["ci_high"], color=style["color"], lw=1)
        name_ticks(axes.xaxis, levels[along])
        axes.set_xlim(-0.4, len(places) - 0.6)
    label_axes(grid, heading(along).capitalize(), label[:1].upper() + label[1:])
    legend(canvas, styles, lines, beside=True)
