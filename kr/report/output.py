"""One table of a run, prepared for a figure or a page."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from kr.report.figure import Figure
from kr.report.tables import ROWS, Table
from kr.runs.recorded import RecordedRun, Stage
from kr.runs.results import Output
from kr.terms import KR
from kr.values.comparison import Comparison
from kr.values.packing import Columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_IDENTIFYING = ("time", "cluster", "fold", "candidate")


def as_frame(columns: Columns) -> pd.DataFrame:
    """Text stays as objects: pandas would otherwise check millions of cells."""
    series = {name: pd.Series(cells, dtype=cells.dtype, copy=False) for name, cells in columns.items()}
    return pd.DataFrame(series, copy=False)


def slug(text: str) -> str:
    """Part of a figure's name, which is also a file's."""
    return re.sub(r"[^\w-]+", "_", text)[:60]


@dataclass(eq=False)
class Drawable:
    """An output of the read model as a DataFrame, with the labels that its figures need."""

    recorded: Output

    @property
    def stage(self) -> Stage:
        return self.recorded.stage

    @property
    def run(self) -> RecordedRun:
        return self.stage.run

    @cached_property
    def main(self) -> "Drawable":
        """The main table of the same step."""
        return Drawable(self.stage.main or self.recorded)

    @property
    def is_headline(self) -> bool:
        """Whether its table is shown unfolded: a step's main one, unless it is a row for each person."""
        return self.recorded is self.stage.main and not {"participant", "recording"} & set(self.frame)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return as_frame(self.recorded.columns)

    @cached_property
    def comparisons(self) -> set[Comparison]:
        """The distinct things that its rows test."""
        return set(self.recorded.comparisons.values()) if self.stage.is_a(KR.Inference) else set()

    @cached_property
    def keys(self) -> list[str]:
        """The columns that say what a row is about, as opposed to where it came from or what was found."""
        frame, design = self.frame, self.run.described.design
        other = {*self.run.catalogue.columns_with(KR.Figure), *design.sources} - set(design.occasions)
        if "participant" in frame:
            other |= {name for name, factor in design.factors.items() if factor.varies == "between"}
        return [name for name in frame if name not in other and (frame[name].dtype == object or name in _IDENTIFYING)]

    @cached_property
    def groups(self) -> list[str]:
        """The factors that part its participants into groups, which no figure may pool. A nuisance is not one."""
        factors = self.run.described.design.factors
        between = (name for name, factor in factors.items() if factor.varies == "between" and factor.role != "nuisance")
        return [
            name for name in between if name in self.frame and name not in self.keys and self.frame[name].nunique() > 1
        ]

    @property
    def keys_and_groups(self) -> list[str]:
        """What a figure of means over participants keeps apart."""
        factors = self.run.described.design.factors
        return [key for key in (*self.keys, *self.groups) if key not in factors or factors[key].role != "nuisance"]

    @property
    def is_averaged_later(self) -> bool:
        """Whether a later step only pools each participant's recordings, and so gets the same figure."""
        pooling = [stage for stage in self.run.primary if self.stage in stage.reads and stage.inherited(KR.onlyPools)]
        pooled = [stage.main for stage in pooling if stage.main and not stage.role(KR.SelectionRole)]
        is_individual = "participant" in self.frame or "recording" in self.frame
        return is_individual and any(table.row_count and Drawable(table).keys == self.keys for table in pooled)

    def repeats(self, earlier: "Drawable") -> bool:
        """Whether all its estimates are in an earlier table of its step, or are those of an earlier step of its kind."""
        if "estimate" not in self.frame or "estimate" not in earlier.frame or not self.frame["estimate"].count():
            return False
        estimates, others = self.frame["estimate"].dropna(), earlier.frame["estimate"].dropna()
        if self.stage is not earlier.stage:
            return self.stage.kind == earlier.stage.kind and "p" not in self.frame and estimates.equals(others)
        if not (self.recorded.is_a(KR.TestTable) and "p" in earlier.frame and estimates.dtype == others.dtype == float):
            return False
        return bool(estimates.round(9).isin(others.round(9)).all())

    @cached_property
    def model_keys(self) -> list[str]:
        """The keys for whose every combination its step fitted a model, as opposed to an observation's own columns."""
        tables = (output for output in self.stage.outputs.values() if output.has_results and output.row_count)
        summary = Drawable(next(tables, self.recorded))
        return [key for key in self.keys if key in summary.keys and key != "term"]

    @property
    def outcome(self) -> str:
        """The column that its step analysed."""
        return self.stage.role(KR.OutcomeRole, "estimate")

    @cached_property
    def _unit_read(self) -> str | None:
        """The unit of what its step analysed, if the tables before it have just one."""
        if self.outcome != "estimate":
            return None
        sources = [output for stage in self.stage.reads for output in stage.outputs.values()]
        units = {unit for output in sources for unit in output.columns.get("unit", ())}
        return units.pop() if len(units) == 1 else None

    @property
    def value_label(self) -> str:
        return self.outcome + (f" ({self._unit_read})" if self._unit_read else "")

    def with_unit(self, rows: pd.DataFrame) -> pd.DataFrame:
        """For estimates that are in the unit of what was analysed, and do not say so."""
        return rows if "unit" in rows else rows.assign(unit=self._unit_read)

    def summary(self, term: str, part: pd.DataFrame) -> pd.DataFrame:
        """The row for `term` in its step's main table, of the model to which the rows of `part` belong."""
        rows = self.main.frame
        rows = rows[rows["term"] == term] if "term" in rows else rows.head(0)
        return rows.merge(part[self.model_keys].head(1), on=self.model_keys) if self.model_keys else rows

    def figure(self, title: str, caption: str, draw: Callable[["Canvas"], None], *suffixes: str) -> Figure:
        name = ".".join(slug(part) for part in (self.stage.name, self.recorded.name, *suffixes) if part)
        return Figure(name, title, caption, draw)

    def table(self, limit: int = ROWS) -> Table:
        """Its rows, each linked to its result. Of too many, the strongest tests or else the first."""
        is_ranked = len(self.frame) > limit and "p" in self.frame and bool(self.frame["p"].notna().any())
        ranking = [column for column in ("p_adjusted", "p") if column in self.frame]
        shown = (self.frame.sort_values(ranking, kind="stable") if is_ranked else self.frame).head(limit)
        output = self.recorded
        if "condition" in shown and shown["condition"].notna().all():  # whose levels the design section lists
            implied = {factor for levels in self.run.described.design.conditions.values() for factor in levels}
            shown = shown.drop(columns=list(implied & set(shown)))
        iris = [output.result(row).iri for row in shown.index] if output.has_results else None
        more = f"kr results {output.full_address} --run {self.run.id}"
        table = Table.of(shown.to_dict("records"), iris, total=output.row_count, more=more, is_ranked=is_ranked)
        return table.condensed() if len(shown) == output.row_count else table
