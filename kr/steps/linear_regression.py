"""Ordinary least squares."""

import numpy as np
import pandas as pd

from kr.steps.grouping import explain_gaps, missing, numbers, require_independent, split
from kr.steps.inference import correct, t_figures
from kr.steps.model_matrix import columns_in, independent_columns, model_matrix
from kr.values.design import Design
from kr.values.outcome import Outcome


def linear_regression(
    table: pd.DataFrame,
    *,
    predictors: list[str],
    correction: str,
    family: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    require_independent(table, unit_of_analysis, by)
    used = [value, *columns_in(predictors)]
    exclusions = missing(table, used, [unit_of_analysis, *by])[1]
    parts = []
    for keys, rows in split(table, by):
        rows = rows.dropna(subset=used)
        parts.append(_fit(model_matrix(rows, predictors, design), numbers(rows, value), alpha).assign(**keys))
    result = pd.concat(parts, ignore_index=True)
    notes = correct(result, correction, family, (result["term"] != "intercept").to_numpy())
    return Outcome({"coefficients": result}, exclusions, notes=notes)


def _fit(terms: dict[str, np.ndarray], outcome: np.ndarray, alpha: float) -> pd.DataFrame:
    matrix = np.column_stack(list(terms.values()))
    kept = independent_columns(matrix)
    df = len(outcome) - int(kept.sum())
    estimate, error = np.full((2, len(terms)), np.nan)
    q, r = np.linalg.qr(matrix[:, kept])
    estimate[kept] = np.linalg.solve(r, q.T @ outcome)
    left = np.square(outcome - q @ (q.T @ outcome)).sum()
    varies = df > 0 and np.ptp(outcome) > 0
    if varies:
        error[kept] = np.linalg.norm(np.linalg.inv(r), axis=1) * np.sqrt(left / df)
    rows = pd.DataFrame(
        {"term": list(terms), **t_figures(estimate, error, np.full(len(terms), df), "two_sided", alpha)}
    )
    reasons = {
        "There are too few observations for this model.": np.full(len(terms), df < 1),
        "The term is constant, or a combination of earlier terms.": ~kept,
        "The outcome's values are all equal.": np.full(len(terms), not varies),
    }
    explain_gaps(rows, reasons)
    if varies:
        explained = 1 - left / np.square(outcome - outcome.mean()).sum()
        rows = pd.concat([rows, pd.DataFrame({"term": ["r_squared"], "estimate": [explained]})])
    return rows.assign(n=len(outcome))
