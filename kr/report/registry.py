"""The functions that draw each kind of output."""

from collections.abc import Callable, Iterable

from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.terms import IRI

Drawer = Callable[[Drawable], Iterable[Figure]]
DRAWERS: dict[IRI, tuple[Drawer, set[str]]] = {}


def draws(*kinds: IRI, needs: str = "") -> Callable[[Drawer], Drawer]:
    """Register a function that gives the figures for outputs of these kinds, and of their subclasses.

    `needs` are the columns that it cannot do without, separated by spaces. A plug-in's table may lack them.
    """

    def register(drawer: Drawer) -> Drawer:
        DRAWERS.update(dict.fromkeys(kinds, (drawer, set(needs.split()))))
        return drawer

    return register
