"""One table of a run, with what a figure or a page needs to know of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from kr.ontology.catalogue import Catalogue
from kr.report.figure import Figure
from kr.report.registry import figures_of
from kr.report.tables import Table
from kr.terms import IRI, KR
from kr.values.packing import Columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

    from kr.report.view import RunView, Step

_IDENTIFYING = ("time", "cluster", "fold", "candidate")


def as_frame(columns: Columns) -> pd.DataFrame:
    """Text stays as objects: pandas would otherwise check millions of cells."""
    return pd.DataFrame({name: pd.Series(cells, dtype=cells.dtype, copy=False) for name, cells in columns.items()})


def slug(text: str) -> str:
    """Part of a figure's name, which is also a file's."""
    return re.sub(r"[^\w-]+", "_", text)[:60]


@dataclass(eq=False)
class Output:
    view: "RunView"
    step: "Step"
    name: str
    node: IRI

    @property
    def catalogue(self) -> Catalogue:
        return self.view.catalogue

    @property
    def address(self) -> str:
        """What `kr results` calls it."""
        return f"{self.step.name}.{self.name}"

    @property
    def kind(self) -> IRI:
        return self.view.graph.need(self.node, KR.kind)

    def is_a(self, kind: IRI) -> bool:
        return self.catalogue.is_a(self.kind, kind)

    @property
    def rows(self) -> int:
        return self.view.graph.need(self.node, KR.rowCount)

    @property
    def has_results(self) -> bool:
        """Whether its rows are results with IRIs, as opposed to a stored file."""
        return bool(self.view.graph.one(self.node, KR.layout))

    @property
    def is_headline(self) -> bool:
        """Whether its table is shown unfolded: a step's main one, unless it is a row for each person."""
        return self is self.step.outputs[0] and not {"participant", "recording"} & set(self.frame)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return as_frame(self.view.record.table(self.node, self.catalogue))

    @cached_property
    def keys(self) -> list[str]:
        """The columns that say what a row is about, as opposed to where it came from or what was found."""
        frame, view = self.frame, self.view
        other = {*self.catalogue.columns_with(KR.Figure), *view.design.sources}
        if "participant" in frame:
            other |= {name for name, factor in view.design.factors.items() if factor.varies == "between"}
        return [name for name in frame if name not in other and (frame[name].dtype == object or name in _IDENTIFYING)]

    @property
    def model_keys(self) -> list[str]:
        """The keys for whose every combination its step fitted a model, as opposed to an observation's own columns."""
        summary = next((each for each in self.step.outputs if each.has_results and each.rows), self)
        return [key for key in self.keys if key in summary.keys and key != "term"]

    @cached_property
    def _unit_read(self) -> str | None:
        """The unit of what its step analysed, if the tables before it have just one."""
        if self.setting("value", "estimate") != "estimate":
            return None
        sources = [each for step in self.step.reads for each in step.outputs if each.rows and "unit" in each.frame]
        units = {unit for each in sources for unit in each.frame["unit"].unique()}
        return units.pop() if len(units) == 1 else None

    @property
    def value_label(self) -> str:
        return self.setting("value", "estimate") + (f" ({self._unit_read})" if self._unit_read else "")

    def with_unit(self, rows: pd.DataFrame) -> pd.DataFrame:
        """For estimates that are in the unit of what was analysed, and do not say so."""
        return rows if "unit" in rows else rows.assign(unit=self._unit_read)

    def summary(self, term: str, part: pd.DataFrame) -> pd.DataFrame:
        """The row for `term` in its step's main table, of the model to which the rows of `part` belong."""
        rows = self.step.outputs[0].frame
        rows = rows[rows["term"] == term] if "term" in rows else rows.head(0)
        return rows.merge(part[self.model_keys].head(1), on=self.model_keys) if self.model_keys else rows

    def setting(self, name: str, default: Any = None) -> Any:
        """A parameter of its step, as it was recorded."""
        found = self.step.parameters.get(name)
        return default if found is None or found.value is None else found.value

    def figure(self, title: str, caption: str, draw: Callable[["Canvas"], None], *suffixes: str) -> Figure:
        name = ".".join(slug(part) for part in (self.step.name, self.name, *suffixes) if part)
        return Figure(name, title, caption, draw)

    @cached_property
    def figures(self) -> list[Figure]:
        return figures_of(self)

    def table(self, limit: int = 40) -> Table:
        """Its first rows, each linked to its result."""
        shown = self.frame.head(limit)
        if "condition" in shown:  # whose levels the design section lists
            implied = {factor for levels in self.view.design.conditions.values() for factor in levels}
            shown = shown.drop(columns=[name for name in implied & set(shown) if shown["condition"].notna().all()])
        stem = self.view.record.rows_graph(self.node)
        iris = [stem.child(row) for row in shown.index] if self.has_results else None
        table = Table.of(shown.to_dict("records"), iris, total=self.rows, more=f"kr results {self.address}")
        return table.condensed() if len(shown) == self.rows else table
