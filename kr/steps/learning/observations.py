"""A table as a matrix of observations by features. Unlike a unit, an observation may be one of a participant's many."""

from dataclasses import dataclass, replace
from itertools import count, takewhile
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal, listing, unknown
from kr.steps.kit.features import feature_matrix, feature_names
from kr.steps.kit.folds import ranks
from kr.steps.kit.grouping import missing, numbers, records
from kr.values.design import Design
from kr.values.outcome import Exclusion

_NUMBER = "observation"


@dataclass
class Observations:
    """`rows` has, for each row of `matrix`, its own cells. `names` are the features'."""

    matrix: np.ndarray
    rows: pd.DataFrame
    names: list[str]
    exclusions: list[Exclusion]


def _ordered(table: pd.DataFrame, columns: list[str]) -> np.ndarray:
    return np.lexsort([ranks(table[name]) for name in reversed(columns)])


@dataclass
class Layout:
    """How a step's parameters find observations in a table. `labels` are columns that tell observations apart too."""

    features: Any
    value: str
    observation: list[str] | None
    unit: str
    design: Design
    labels: tuple[str, ...] = ()

    def read(self, table: pd.DataFrame, keys: dict[str, Any], wanted: list[str] | None = None) -> Observations:
        """In an order that the table's own does not change. `wanted` are the features that a fitted model needs."""
        observed = self._pivoted(table, keys, wanted) if isinstance(self.features, dict) else self._listed(table)
        if wanted is not None:
            if absent := [name for name in wanted if name not in observed.names]:
                raise Refusal(
                    f"The model was fitted on features that are not here: {listing(absent)}.", at=("features",)
                )
            observed = replace(
                observed, matrix=observed.matrix[:, [observed.names.index(name) for name in wanted]], names=wanted
            )
        if not len(observed.matrix):
            raise Refusal("No observation has all the features.", at=("features",))
        if np.isinf(observed.matrix).any():
            raise Refusal("A feature holds an infinite value.", at=("features",))
        return observed

    def _identifying(self, table: pd.DataFrame) -> list[str]:
        design = self.design
        usual = [*design.sources, *design.measured, *design.factors, _NUMBER]
        named = [self.unit, *(self.observation or usual), *self.labels]
        return [name for name in dict.fromkeys(named) if name in table]

    def _spread(self, across: list[str]) -> set[str]:
        """The columns that tell features apart, and so not observations: `across`, and what follows from it."""
        design, implied = self.design, set()
        if "condition" in across:
            implied |= set(design.condition_factors)
        if set(across) & set(design.condition_factors):
            implied.add("condition")
        if set(across) & set(design.sources):
            implied.add("recording")
        return {*across, *(implied - {self.unit, *self.labels, *(self.observation or ())})}

    def _listed(self, table: pd.DataFrame) -> Observations:
        names, keys = list(dict.fromkeys(self.features)), self._identifying(table)
        if twice := [name for name in self.labels if name in names]:
            raise Refusal(f"'{twice[0]}' is what is predicted, so it cannot be a feature too.", at=("features",))
        lacking, exclusions = missing(table, names, keys)
        table = table[~lacking]
        table = table.iloc[_ordered(table, [*keys, *sorted(table, key=lambda n: (table[n].dtype.kind == "f", n))])]
        matrix = np.column_stack([numbers(table, name) for name in names])
        # Rows that no key tells apart keep their features, or results could not be matched to them.
        keyed = bool(keys) and not table.duplicated(keys).any()
        rows = table.drop(columns=[name for name in names if keyed and name not in keys]).reset_index(drop=True)
        return Observations(matrix, rows, names, exclusions)

    def _pivoted(self, table: pd.DataFrame, keys: dict[str, Any], wanted: list[str] | None) -> Observations:
        across = self.features["across"]
        follows = self.design.condition_factors if "condition" in across else ()
        if twice := [name for name in self.labels if name in (*across, *follows)]:
            raise Refusal(f"'{twice[0]}' is what is predicted, so it cannot be a feature too.", at=("features",))
        if self.value not in table:
            raise unknown("column", self.value, table.columns, ("features",))
        identifying = [name for name in self._identifying(table) if name not in self._spread(across)]
        if not identifying or table.duplicated([*identifying, *across]).any():
            raise Refusal(
                f"Several rows have the same {listing([*identifying, *across])}. "
                "Name the columns that tell observations apart in `observation`.",
                at=("features",),
            )
        table = table.iloc[_ordered(table, identifying)]
        number = table.groupby(identifying, sort=False, dropna=False).ngroup().to_numpy()
        spread = [self.value, *across, *self.design.computed]
        others = [name for name in table if name not in identifying and name not in spread]
        constant = table[others].groupby(number).nunique(dropna=False).max() <= 1
        rows = table[[*identifying, *(name for name in others if constant[name])]].iloc[
            np.unique(number, return_index=True)[1]
        ]
        long = table[[*across, self.value]].assign(**{_NUMBER: number})
        if wanted is not None:
            long = self._complete(long, wanted)
        pivoted = feature_matrix(long, self.features, self.value, _NUMBER, keys)
        kept = pivoted.units[_NUMBER].to_numpy()
        dropped = rows[identifying].iloc[np.setdiff1d(np.arange(len(rows)), kept)]
        exclusions = [exclusion for exclusion in pivoted.exclusions if _NUMBER not in exclusion.keys]
        exclusions += [Exclusion("row", keys | row, "missing_value", "It lacks a feature.") for row in records(dropped)]
        return Observations(
            pivoted.matrix, rows.iloc[kept].reset_index(drop=True), feature_names(pivoted.columns), exclusions
        )

    def _complete(self, long: pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
        """The `wanted` features, of the observations that have all those that any has."""
        names = pd.Series(feature_names(long[self.features["across"]]), long.index)
        usable = names.isin(wanted) & long[self.value].notna()
        long = long[usable]
        long = long[long.groupby(_NUMBER)[_NUMBER].transform("size") == names[usable].nunique()]
        if not len(long):
            raise Refusal(f"No observation has all the model's features: {listing(wanted)}.", at=("features",))
        return long


def coordinates(rows: pd.DataFrame, points: np.ndarray, prefix: str = "component") -> pd.DataFrame:
    """Each observation's own cells, its number, and a column for each coordinate, in place of any earlier ones."""
    earlier = takewhile(rows.columns.__contains__, (f"{prefix}_{number}" for number in count(1)))
    kept = rows.drop(
        columns=[*earlier, *(f"{prefix}_{index + 1}" for index in range(points.shape[1]))], errors="ignore"
    )
    added = pd.DataFrame(points, columns=[f"{prefix}_{index + 1}" for index in range(points.shape[1])])
    return pd.concat([kept.assign(**{_NUMBER: np.arange(1, len(rows) + 1)}), added], axis=1)


def summary_rows(values: dict[str, float], n: int) -> pd.DataFrame:
    return pd.DataFrame({"term": list(values), "estimate": np.array(list(values.values()), dtype=float), "n": n})
