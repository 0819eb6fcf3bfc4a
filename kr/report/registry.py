"""Which figures an output gets: those of the nearest of its kinds that has any."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from kr.ontology.hierarchy import ancestors
from kr.report.figure import Figure
from kr.terms import IRI

if TYPE_CHECKING:
    from kr.report.output import Output

Drawer = Callable[["Output"], Iterable[Figure]]
DRAWERS: dict[IRI, tuple[Drawer, set[str]]] = {}


def draws(*kinds: IRI, needs: str = "") -> Callable[[Drawer], Drawer]:
    """Register a function that gives the figures for outputs of these kinds, and of their subclasses.

    `needs` are the columns that it cannot do without, separated by spaces. A plug-in's table may lack them.
    """

    def register(drawer: Drawer) -> Drawer:
        DRAWERS.update(dict.fromkeys(kinds, (drawer, set(needs.split()))))
        return drawer

    return register


def figures_of(output: "Output") -> list[Figure]:
    from kr.report.drawings import shapes

    if not output.rows:
        return []
    kinds = ancestors(output.catalogue.graph, output.kind)
    offered = (DRAWERS[kind] for kind in kinds if kind in DRAWERS)
    drawer = next((drawer for drawer, needs in offered if needs <= set(output.frame)), shapes.by_shape)
    return list(drawer(output))
