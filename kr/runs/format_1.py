"""What the rows of a format-1 run compare.

Format 1 kept that only in the step's parameters and in the text of the columns `term` and `compared`. This is the one
place that reads such text. It matches it against the names that the plan and the study give, and says nothing of a row
whose text could mean two things.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from typing import Any

from kr.ontology.catalogue import StepType
from kr.terms import KR
from kr.values.comparison import Comparison, Held, Predictor
from kr.values.design import Design, Factor
from kr.values.packing import Columns, length, row_cells

_LOOKS = {"greater": 1, "less": -1}
_UNNAMED_REFERENCE = "the reference level"


def recover_comparisons(
    step: StepType, settings: Mapping[str, Any], table: Columns, design: Design
) -> dict[int, Comparison]:
    """By row, for one output of a step that ran with these `settings`."""
    if not {KR.Inference, KR.Regression}.intersection(step.lineage) or not {"estimate", "p"}.intersection(table):
        return {}
    reader = _Reader(step, settings, design)
    by_row = {row: reader.comparison(row_cells(table, row)) for row in range(length(table))}
    return {row: comparison for row, comparison in by_row.items() if comparison}


@dataclass
class _Reader:
    step: StepType
    settings: Mapping[str, Any]
    design: Design

    def setting(self, role: Any, default: Any = None) -> Any:
        return self.step.setting(role, self.settings, default)

    def comparison(self, cells: dict[str, Any]) -> Comparison | None:
        plain = Comparison(
            self.setting(KR.OutcomeRole, "estimate"),
            looks=_LOOKS.get(self.setting(KR.SidednessRole), 0),
            adjusted_for=tuple(self.setting(KR.AdjustmentRole, ())),
        )
        if self.step.parameter(KR.PredictorsRole):
            return self._of_coefficient(plain, cells)
        if "p" not in cells and "not_estimable" not in cells:
            return None
        factors = self.setting(KR.ComparedFactorRole)
        if isinstance(factors, list):
            return self._of_factorial(plain, factors, cells)
        if factors:
            levels = self.setting(KR.LevelsRole) or self._levels(factors, cells.get("compared", ""))
            return self._signed(replace(plain, term=(Predictor(factors, tuple(levels)),)), cells) if levels else None
        covariate = self.setting(KR.CovariateRole) or self.setting(KR.TreatmentRole)
        term = (Predictor(covariate, self._declared(covariate)[::-1]),) if covariate else ()
        return self._signed(replace(plain, term=term), cells)

    def _signed(self, comparison: Comparison, cells: dict[str, Any]) -> Comparison:
        """In format 1, a test with a null value of its own, or of a ratio, was signed by its effect size."""
        if "estimate" not in cells or any(len(predictor.levels) > 2 for predictor in comparison.term):
            return replace(comparison, signed_by=None)
        if self.step.parameter(KR.NullValueRole) and "chosen_test" not in cells:
            return replace(comparison, null=float(self.setting(KR.NullValueRole, 0)))
        return replace(comparison, signed_by=(*self.step.inherited(KR.signedBy), "estimate")[0])

    def _declared(self, factor: str) -> tuple[str, ...]:
        return self.design.factors.get(factor, Factor()).levels

    def _levels(self, factor: str, compared: str) -> tuple[str, ...]:
        """The levels behind `a - b` or `a, b, c`."""
        declared = self._declared(factor) or (tuple(self.design.conditions) if factor == "condition" else ())
        if compared == ", ".join(declared):
            return declared
        pairs = [pair for pair in permutations(declared, 2) if compared == " - ".join(pair)]
        if len(pairs) == 1:
            return pairs[0]
        sides, listed = compared.split(" - "), compared.split(", ")
        if len(sides) == 2 and len(listed) < 3:
            return tuple(sides)
        return tuple(listed) if len(listed) > 2 and len(sides) == 1 else ()

    def _of_factorial(self, plain: Comparison, factors: list[str], cells: dict[str, Any]) -> Comparison | None:
        terms = (term for size in range(1, len(factors) + 1) for term in combinations(factors, size))
        term = next((term for term in terms if ":".join(term) == cells.get("term")), None)
        if term is None:
            return None
        averaged = tuple(Held(factor) for factor in factors if factor not in term)
        if "compared" not in cells:
            crossed = tuple(Predictor(factor, self._declared(factor)) for factor in term)
            return replace(plain, term=crossed, held=averaged, signed_by=None)
        for factor in term:
            others = [other for other in term if other != factor]
            place = " at " + ", ".join(f"{re.escape(other)} (.+)" for other in others) if others else ""
            parts = re.fullmatch(f"(.+){place}", cells["compared"])
            if parts and (levels := self._levels(factor, parts[1])):
                held = (*map(Held, others, parts.groups()[1:]), *averaged)
                return self._signed(replace(plain, term=(Predictor(factor, levels),), held=held), cells)
        return None

    def _of_coefficient(self, plain: Comparison, cells: dict[str, Any]) -> Comparison | None:
        predictors = [tuple(text.split(":")) for text in self.setting(KR.PredictorsRole, ())]
        term = () if cells.get("term") == "intercept" else self._term(predictors, cells)
        if term is None:
            return None
        columns = {predictor.column for predictor in term}
        crossed = [column for wider in predictors if columns < set(wider) for column in wider if column not in columns]
        held = tuple(Held(column, self._origin(column)) for column in dict.fromkeys(crossed))
        rest = [column for wider in predictors for column in wider if column not in (*columns, *crossed)]
        return replace(plain, term=term, held=held, adjusted_for=tuple(dict.fromkeys(rest)))

    def _term(self, predictors: Sequence[tuple[str, ...]], cells: dict[str, Any]) -> tuple[Predictor, ...] | None:
        """The predictors behind a coefficient's name, such as `group[patient]:age` or `age^2`."""
        for columns in predictors:
            pattern = ":".join(rf"{re.escape(column)}(?:\[(.*)\]|\^(\d+))?" for column in columns)
            if parts := re.fullmatch(pattern, str(cells.get("term"))):
                levels, powers = parts.groups()[::2], parts.groups()[1::2]
                return tuple(
                    Predictor(column, (level, self._reference(column, level, cells)) if level else (), int(power or 1))
                    for column, level, power in zip(columns, levels, powers, strict=True)
                )
        return None

    def _reference(self, factor: str, level: str, cells: dict[str, Any]) -> str:
        if "compared" in cells:
            return cells["compared"].removeprefix(f"{level} - ")
        return (*self._declared(factor), _UNNAMED_REFERENCE)[0]

    def _origin(self, column: str) -> str:
        """Where a predictor stands in the coefficients of the terms that it is crossed with."""
        return (*self._declared(column), "0, or its reference level")[0]
