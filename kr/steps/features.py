"""A table as a matrix of units by features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.grouping import groups, numbers, records, require_independent
from kr.values.design import natural
from kr.values.outcome import Exclusion


@dataclass
class Features:
    """`units` has the first input row of each unit; `columns` has the keys of each feature."""

    matrix: np.ndarray
    units: pd.DataFrame
    columns: pd.DataFrame
    exclusions: list[Exclusion]

    def standardized(self) -> np.ndarray:
        spread = self.matrix.std(axis=0, ddof=1)
        return (self.matrix - self.matrix.mean(axis=0)) / np.where(np.ptp(self.matrix, axis=0) > 0, spread, 1)


def feature_matrix(table: pd.DataFrame, features: Any, value: str, unit: str, keys: dict[str, Any]) -> Features:
    """Units and features come in natural order, so that the order of the rows changes nothing.

    A unit that lacks a listed column is excluded. When pivoting, the features that some unit lacks are excluded
    instead, unless excluding those units keeps more of the data.
    """
    across = features["across"] if isinstance(features, dict) else []
    require_independent(table, unit, across)
    units, rows = _sorted_groups(table, [unit])
    if across:
        columns, places = _sorted_groups(table, across)
        matrix = np.full((len(units), len(columns)), np.nan)
        matrix[rows, places] = numbers(table, value)
    else:
        columns = pd.DataFrame({"term": features})
        matrix = np.column_stack([numbers(table, name) for name in features])[np.argsort(rows)]
    units = table.iloc[np.unique(rows, return_index=True)[1]].reset_index(drop=True)
    whole_units, whole_features = ~np.isnan(matrix).any(axis=1), ~np.isnan(matrix).any(axis=0)
    if across and whole_features.mean() >= whole_units.mean():
        dropped, reason = columns[~whole_features], f"Some {unit} lacks this feature."
        matrix, columns = matrix[:, whole_features], columns[whole_features]
    else:
        dropped, reason = units.loc[~whole_units, [unit]], "It lacks a feature."
        matrix, units = matrix[whole_units], units[whole_units]
    if not matrix.size:
        raise Refusal(f"No {unit} has all the features, and no feature is there for every {unit}.", at=("features",))
    exclusions = [Exclusion("row", keys | row, "missing_value", reason) for row in records(dropped)]
    return Features(matrix, units.reset_index(drop=True), columns.reset_index(drop=True), exclusions)


def _sorted_groups(table: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    keys, codes = groups(table, by)
    cells = keys.to_numpy().tolist()
    order = sorted(range(len(cells)), key=lambda index: [natural(cell) for cell in cells[index]])
    return keys.iloc[order].reset_index(drop=True), np.argsort(order)[codes]
