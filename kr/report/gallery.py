"""Chooses the figures of an output: those of the nearest of its kinds that has any."""

from kr.ontology.hierarchy import ancestors
from kr.report.drawings.shapes import by_shape
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.registry import DRAWERS


def figures_of(output: Drawable) -> list[Figure]:
    """A table that fits no figure of its kind is drawn by its columns."""
    if not output.recorded.row_count:
        return []
    kinds = ancestors(output.run.ontology, output.recorded.kind)
    offered = (DRAWERS[kind] for kind in kinds if kind in DRAWERS)
    drawer = next((drawer for drawer, needs in offered if needs <= set(output.frame)), by_shape)
    return list(drawer(output))
