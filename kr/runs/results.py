"""The tables of a recorded run, and their rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kr.runs.facts import Fact, shown
from kr.terms import IRI, KR
from kr.values.comparison import Comparison
from kr.values.missing import is_missing

if TYPE_CHECKING:
    from kr.runs.recorded import Evidence, Stage
    from kr.values.packing import Columns


@dataclass(eq=False)
class Output:
    """One table of a stage."""

    stage: "Stage"
    iri: IRI
    name: str

    @property
    def address(self) -> str:
        """The shortest name by which `kr results` knows it."""
        return self.stage.name if self is self.stage.main else self.full_address

    @property
    def full_address(self) -> str:
        return f"{self.stage.name}.{self.name}"

    @property
    def kind(self) -> IRI:
        return self.stage.run.graph.need(self.iri, KR.kind)

    def is_a(self, *kinds: IRI) -> bool:
        return any(self.stage.run.catalogue.is_a(self.kind, kind) for kind in kinds)

    @property
    def row_count(self) -> int:
        return self.stage.run.graph.need(self.iri, KR.rowCount)

    @property
    def has_results(self) -> bool:
        """Whether its rows are in the graph, as opposed to a stored file such as a curve."""
        return bool(self.stage.run.graph.one(self.iri, KR.layout))

    @cached_property
    def rows_iri(self) -> IRI:
        """The stem of its results' IRIs."""
        return self.stage.run.record.rows_graph(self.iri)

    @cached_property
    def columns(self) -> "Columns":
        return self.stage.run.record.table(self.iri, self.stage.run.catalogue)

    @cached_property
    def comparisons(self) -> dict[int, Comparison]:
        """What each row tests, by its number."""
        stage, run = self.stage, self.stage.run
        if run.record.commit.format_version == 1:
            from kr.runs.format_1 import recover_comparisons

            return recover_comparisons(stage.type, stage.given, self.columns, run.described.design)
        return run.record.comparisons(self.iri)

    def result(self, row: int) -> "Result":
        return Result(self, row)

    def results(self) -> list["Result"]:
        return [Result(self, row) for row in range(self.row_count)]


@dataclass(eq=False)
class Result:
    """One row of an output."""

    output: Output
    row: int

    @property
    def stage(self) -> "Stage":
        return self.output.stage

    @property
    def iri(self) -> IRI:
        return self.output.rows_iri.child(self.row)

    @property
    def address(self) -> str:
        """What `kr why` and `kr explain` call it."""
        return f"{self.output.address}/{self.row}"

    @property
    def comparison(self) -> Comparison | None:
        """What it tests. A row that only summarises, such as a model's R², has none."""
        return self.output.comparisons.get(self.row)

    @property
    def evidence(self) -> list["Evidence"]:
        """The verdicts that rest on it."""
        tests = self.stage.run.evidence
        return [
            test for test in tests if test.result and test.result.output is self.output and test.result.row == self.row
        ]

    def cell(self, column: str) -> Any:
        return self.output.columns[column][self.row : self.row + 1].tolist()[0]

    @cached_property
    def cells(self) -> dict[str, Any]:
        """Those that are not empty."""
        cells = {column: self.cell(column) for column in self.output.columns}
        return {column: cell for column, cell in cells.items() if not is_missing(cell)}

    @cached_property
    def keys(self) -> dict[str, Any]:
        """What tells it from the other rows."""
        catalogue = self.stage.run.catalogue
        computed, known = catalogue.columns_with(KR.Figure), catalogue.columns
        return {
            name: cell
            for name, cell in self.cells.items()
            if name not in computed
            and (name in known or isinstance(cell, str) or name in self.stage.role(KR.SplitRole, ()))
        }

    def fact(self, column: str) -> Fact | None:
        if column not in self.cells:
            return None
        value, term = self.cells[column], self.stage.run.vocabulary.property(column)
        if self.output.has_results:
            return Fact(shown(value), value, self.iri, term)
        return Fact(shown(value), value, self.output.iri, term, f"row {self.row} of the stored table")

    @property
    def p(self) -> float | None:
        return self.cells.get("p_adjusted", self.cells.get("p"))

    @property
    def found(self) -> bool | None:
        """Whether its test rejects the null, as a verdict would have it. None if it has no test."""
        return self.stage.criterion.rejects(self.cells)

    @property
    def favours_null(self) -> bool:
        """Whether its Bayes factor is evidence of no effect."""
        return self.stage.criterion.favours_null(self.cells)

    def twin(self, stage: "Stage", **changed: str) -> "Result | None":
        """The row of `stage` with the same keys, but for those that are changed."""
        import numpy as np

        output, keys = stage.outputs.get(self.output.name), self.keys | changed
        if not output or not output.columns or not set(keys) <= set(output.columns):
            return None
        same = np.ones(output.row_count, dtype=bool)
        for name, cell in keys.items():
            same &= output.columns[name] == cell
        return output.result(int(same.argmax())) if same.sum() == 1 else None
