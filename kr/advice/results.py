"""The tests of a run's primary universe, row by row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kr.hypotheses.verdicts import judge_hypotheses
from kr.ontology.catalogue import Catalogue
from kr.store.record import Record
from kr.syntax.analysis import Analysis, Step
from kr.terms import IRI, KR
from kr.values.packing import Columns, length


@dataclass(eq=False)
class Tests:
    """What one inferential step gave. `rows` is the stem of its results' IRIs."""

    step: Step
    table: Columns
    rows: IRI

    def cells(self, row: int) -> dict[str, Any]:
        """Without the empty ones."""
        found = {column: cells[row : row + 1].tolist()[0] for column, cells in self.table.items()}
        return {column: cell for column, cell in found.items() if cell is not None and cell == cell}

    def family_size(self, row: int) -> int:
        alike = ~np.isnan(self.table["p_adjusted"])
        for column in self.step.parameters.get("family") or ():
            alike &= self.table[column] == self.table[column][row]
        return int(alike.sum())

    def supports(self, hypothesis: dict[str, Any], row: int) -> bool:
        """Whether the engine would select this row for the hypothesis, and call it support."""
        own = {column: cells[row : row + 1] for column, cells in self.table.items()}
        evidence, _ = judge_hypotheses(replace(self.step, tests=["all"]), {"it": hypothesis}, own)
        return any(each.verdict == KR.Supported for each in evidence)


def recorded_tests(record: Record, analysis: Analysis, catalogue: Catalogue) -> dict[IRI, Tests]:
    """By stage."""
    steps, found = {step.iri: step for step in analysis.steps}, {}
    for stage in record.stages(record.universes[0]):
        step = steps.get(record.graph.need(stage, KR.executes))
        if step and KR.Inference in step.type.lineage and (outputs := list(record.outputs(stage).values())):
            table = record.table(outputs[0], catalogue)
            if "p_adjusted" in table and length(table):
                found[stage] = Tests(step, table, record.rows_graph(outputs[0]))
    return found
