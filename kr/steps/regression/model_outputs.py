"""Gathers the fits of a model, one for each combination of `by`, into the step's outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from kr.steps.kit.fitting import NotEstimable, block, fit_each, usable_rows
from kr.steps.kit.model_matrix import Model, model_matrix
from kr.steps.regression.average_effects import Estimates, Rows, average_tests, unpaired_warnings
from kr.steps.regression.coefficients import CoefficientLabels, with_compared_last
from kr.steps.regression.marginal_means import marginal_means, require_factors
from kr.values.comparison import COMPARISON
from kr.values.design import Design
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import Columns, stacked
from kr.values.predictors import columns_in


@dataclass
class Regression:
    """The column `value` of `table`, to be fitted with `model` in each group: a row of `keys`, with its `members`."""

    table: pd.DataFrame
    value: str
    model: Model
    keys: pd.DataFrame
    members: list[np.ndarray]
    exclusions: list[Exclusion]
    # The factors whose marginal means are wanted; None for a step that has no such output.
    means: list[str] | None = None

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        value: str,
        predictors: list[str],
        unit_of_analysis: str,
        by: list[str],
        design: Design,
        *,
        degree: int = 1,
        also_needs: list[str] | None = None,
        means: list[str] | None = None,
    ) -> "Regression":
        """Leaves out the rows that lack the outcome, a predictor or one of `also_needs`."""
        needed = [value, *columns_in([*predictors, *(also_needs or [])], table.columns)]
        table, exclusions, keys, members = usable_rows(table, needed, unit_of_analysis, by)
        model = model_matrix(table, predictors, design, degree=degree)
        if means:
            means = columns_in(means, table.columns)
            require_factors(model, means)
        return cls(table, value, model, keys, members, exclusions, means)

    @cached_property
    def labels(self) -> CoefficientLabels:
        return CoefficientLabels(self.model, self.value)

    def tests(self, rows: np.ndarray, estimates: Estimates, alpha: float, n: int) -> dict[str, list[Rows]]:
        """The rows of `effects`, `terms`, `means` and `contrasts` for a stack of fits, each to `n` units of analysis."""
        shared = {"n": np.array(n)} | self._unit(rows)
        tests = average_tests(self.model, self.value, rows, estimates, alpha)
        if self.means is not None:
            tests |= marginal_means(self.model, self.value, rows, estimates, self.means, alpha)
        # A model of the intercept alone has no tests, and its tables still have their columns.
        none = {"term": np.empty(0, dtype=object), "p": np.empty(0), COMPARISON: np.empty(0, dtype=object)}
        empty = dict.fromkeys(tests, none) | {"means": {"estimate": np.empty(0)}}
        return {name: [part | shared for part in parts or [empty[name]]] for name, parts in tests.items()}

    def tests_of_one(self, rows: np.ndarray, estimates: Estimates, alpha: float, n: int) -> dict[str, Columns]:
        tests = self.tests(rows[None], estimates, alpha, n)
        return {name: stacked([flattened(part) for part in parts]) for name, parts in tests.items()}

    def _unit(self, rows: np.ndarray) -> Rows:
        """The unit of measurement of each fit's outcome, where the table gives one."""
        if "unit" not in self.table or self.value != "estimate" or not rows.size:
            return {}
        units = self.table["unit"].to_numpy()[rows]
        shared = units[:, :1].astype(object)
        shared[(units != shared).any(axis=1)] = None
        return {"unit": shared}

    def fit_each(self, fit: Callable[[np.ndarray], Outcome], outputs: list[str], alpha: float | None = None) -> Outcome:
        """Join the outcomes of `fit` on each group's rows. A group that cannot be fitted keeps its rows, with why.

        A model that gives `effects` and `terms` passes its `alpha`.
        """

        def fit_or_explain(rows: np.ndarray) -> Outcome:
            try:
                return fit(rows)
            except NotEstimable as error:
                reason = str(error)
            gaps = block(term=self.model.names, estimate=np.nan, n=len(rows), not_estimable=reason)
            tables = {"coefficients": gaps | self.labels.of(rows)}
            if alpha is not None:
                tables |= self.tests_of_one(rows, Estimates.failed(len(self.model.names), reason), alpha, len(rows))
            return Outcome(tables, warnings=[f"Nothing was fitted. {reason}"])

        outcome = fit_each(self.keys, self.members, fit_or_explain, outputs, self.model.names, self.exclusions)
        if alpha is not None:
            return self.with_tests_tidied(outcome)
        outcome.outputs["coefficients"] = outcome.outputs["coefficients"].drop(columns="compared")
        return outcome

    def with_tests_tidied(self, outcome: Outcome) -> Outcome:
        """Settle the columns that depend on all groups together, and warn of factors whose pairs are not listed."""
        coefficients = with_compared_last(outcome.outputs["coefficients"])
        outcome.outputs["coefficients"] = coefficients if "p" in coefficients else coefficients.assign(p=np.nan)
        effects = outcome.outputs["effects"]
        if "compared" in effects and effects["compared"].isna().all():
            del effects["compared"]
        outcome.warnings += unpaired_warnings(self.model)
        return outcome


def flattened(rows: Rows) -> Columns:
    """Arrays that broadcast to fits × rows, as plain columns."""
    arrays = np.broadcast_arrays(*(np.array(c, dtype=object) if isinstance(c, str) else c for c in rows.values()))
    return {name: cells.ravel() for name, cells in zip(rows, arrays, strict=True)}
