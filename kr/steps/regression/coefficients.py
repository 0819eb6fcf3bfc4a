"""What each coefficient of a model compares."""

import numpy as np
import pandas as pd

from kr.steps.kit.model_matrix import Coefficient, Model, Part
from kr.values.comparison import COMPARISON, Comparison, Held, Predictor
from kr.values.packing import Columns


class CoefficientLabels:
    """The columns that say what the coefficients of `model` are. Groups of rows that are alike share them."""

    def __init__(self, model: Model, outcome: str) -> None:
        self.model, self.outcome = model, outcome
        self._interacting = {term: model.interacting_with(term) for term in [(), *model.terms]}
        self._known: dict[tuple, Columns] = {}

    def of(self, rows: np.ndarray, kept: np.ndarray | None = None) -> Columns:
        """Each coefficient's Comparison in a fit to `rows`, and `compared` for a plain difference of two levels.

        `kept` marks the coefficients that were fitted. Nothing is adjusted for a predictor that has none of them.
        """
        references, coefficients = self.model.references(rows), self.model.coefficients
        key = (*references.values(), len(rows) > 0, None if kept is None else kept.tobytes())
        if key not in self._known:
            fitted = coefficients if kept is None else [coefficients[index] for index in np.flatnonzero(kept)]
            in_fit = {column for coefficient in fitted for column in coefficient.columns}
            comparisons = [self._comparison(coefficient, references, in_fit) for coefficient in coefficients]
            compared = [self._compared(coefficient, references) if len(rows) else None for coefficient in coefficients]
            self._known[key] = {COMPARISON: np.array(comparisons), "compared": np.array(compared, dtype=object)}
        return self._known[key]

    def _comparison(self, coefficient: Coefficient, references: dict[str, str], in_fit: set[str]) -> Comparison:
        interacting = self._interacting[coefficient.columns]
        if self._has_higher_power(coefficient):
            interacting = [*coefficient.columns, *interacting]
        others = [column for column in self.model.columns if column not in {*interacting, *coefficient.columns}]
        return Comparison(
            self.outcome,
            tuple(self._predictor(part, references) for part in coefficient.parts),
            held=tuple(Held(column, references.get(column, 0.0)) for column in interacting),
            adjusted_for=tuple(column for column in others if column in in_fit),
        )

    def _has_higher_power(self, coefficient: Coefficient) -> bool:
        """Beside a higher power of its own column, a slope is the one at 0."""
        if len(coefficient.parts) != 1:
            return False
        (part,) = coefficient.parts
        return Coefficient((Part(part.column, power=part.power + 1),), coefficient.source) in self.model.coefficients

    def _predictor(self, part: Part, references: dict[str, str]) -> Predictor:
        if part.level is None:
            return Predictor(part.column, power=part.power)
        if not part.is_contrast:
            return Predictor(part.column, (part.level,))
        reference = references[part.column]
        if reference == part.level:
            # The level stands in for a reference that is absent, and its row says that the two cannot be compared.
            reference = self.model.factors[part.column].levels[0]
        return Predictor(part.column, (part.level, reference))

    def _compared(self, coefficient: Coefficient, references: dict[str, str]) -> str | None:
        if len(coefficient.parts) != 1 or self._interacting[coefficient.columns]:
            return None
        (part,) = coefficient.parts
        if part.level is None:
            return None
        levels, reference = self.model.factors[part.column].levels, references[part.column]
        return f"{part.level} - {reference}" if levels.index(part.level) > levels.index(reference) else None


def with_compared_last(table: pd.DataFrame) -> pd.DataFrame:
    """`compared` follows the figures in a table of coefficients, and is there only if some row has it."""
    rest = table.drop(columns="compared")
    return rest.assign(compared=table["compared"]) if table["compared"].notna().any() else rest
