"""A table as a matrix of units by features."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.kit.grouping import groups, numbers, records, require_independent
from kr.steps.kit.model_matrix import is_categorical, levels_of
from kr.values.design import Design, natural
from kr.values.outcome import Exclusion


@dataclass
class Features:
    """`units` has the first input row of each unit; `columns` has the keys of each feature.

    `levels` has, by position, the levels of each categorical feature; the matrix holds indices into them.
    """

    matrix: np.ndarray
    units: pd.DataFrame
    columns: pd.DataFrame
    exclusions: list[Exclusion]
    levels: dict[int, list[str]] = field(default_factory=dict)

    def standardized(self) -> np.ndarray:
        varies = np.nanmax(self.matrix, axis=0) > np.nanmin(self.matrix, axis=0)
        return (self.matrix - np.nanmean(self.matrix, axis=0)) / np.where(varies, np.nanstd(self.matrix, 0, ddof=1), 1)


class NoFeatures(Refusal):
    """Missing values leave nothing."""


def feature_matrix(
    table: pd.DataFrame,
    features: Any,
    value: str,
    unit: str,
    keys: dict[str, Any],
    *,
    per: Sequence[str] = (),
    mixed: Design | None = None,
) -> Features:
    """Units and features come in natural order, so that the order of the rows changes nothing.

    A unit that lacks a listed column is excluded. When pivoting, units and features with gaps are excluded in
    whichever mix keeps most of the data.
    The columns in `per` identify a unit along with `unit`. A method that takes categories and gaps passes the study's
    design as `mixed`, and loses only what is wholly missing.
    """
    across = features["across"] if isinstance(features, dict) else []
    require_independent(table, unit, [*per, *across])
    units, rows = _sorted_groups(table, [unit, *per])
    levels = {}
    if across:
        columns, places = _sorted_groups(table, across)
        matrix = np.full((len(units), len(columns)), np.nan)
        matrix[rows, places] = numbers(table, value)
    else:
        names = list(dict.fromkeys(features))
        columns, matrix = pd.DataFrame({"term": names}), np.empty((len(units), len(names)))
        for place, name in enumerate(names):
            if mixed and is_categorical(table, name):
                levels[place] = levels_of(table, name, mixed)
                codes = pd.Index(levels[place]).get_indexer(table[name])
                matrix[rows, place] = np.where(codes < 0, np.nan, codes)
            else:
                matrix[rows, place] = numbers(table, name)
    units = table.iloc[np.unique(rows, return_index=True)[1]].reset_index(drop=True)
    gaps = ~np.isfinite(matrix)
    matrix[gaps] = np.nan
    kept_units, kept_features = ~gaps.all(axis=1), ~gaps.all(axis=0)
    if not mixed and kept_units.any():
        if across:
            kept_units, kept_features = _most_complete(gaps, kept_units, kept_features)
        else:
            kept_units = ~gaps[:, kept_features].any(axis=1)
    if not kept_units.any():
        raise NoFeatures(f"No {unit} has all the features.", at=("features",))
    exclusions = [
        Exclusion("row", keys | row, "missing_value", reason)
        for dropped, reason in (
            (units.loc[~kept_units, [unit, *per]], "It lacks a feature."),
            (columns[~kept_features], f"Some {unit} lacks this feature."),
        )
        for row in records(dropped)
    ]
    whole = Features(matrix[kept_units], units[kept_units].reset_index(drop=True), columns, exclusions, levels)
    return with_features(whole, kept_features)


def feature_names(columns: pd.DataFrame) -> list[str]:
    """Each row's keys, joined by colons. Keys that would so give two features one name are quoted."""
    keys = [tuple(map(str, cells)) for cells in columns.to_numpy(dtype=object).tolist()]
    features_named = Counter(":".join(key) for key in set(keys))
    names = {key: ":".join(key) for key in set(keys)}
    for key, name in names.items():
        if features_named[name] > 1:
            names[key] = ":".join(json.dumps(cell, ensure_ascii=False) for cell in key)
    return [names[key] for key in keys]


def with_features(features: Features, kept: np.ndarray) -> Features:
    """Only the features for which `kept` is true."""
    levels = {
        new: features.levels[old] for new, old in enumerate(np.flatnonzero(kept).tolist()) if old in features.levels
    }
    return replace(
        features, matrix=features.matrix[:, kept], columns=features.columns[kept].reset_index(drop=True), levels=levels
    )


def _most_complete(gaps: np.ndarray, units: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop the k units with most gaps, then each feature that still has one, for the k that keeps most cells."""
    order = np.flatnonzero(units)[np.argsort(gaps[units].sum(axis=1), kind="stable")]
    whole = ~np.logical_or.accumulate(gaps[order], axis=0) & features
    cells = whole.sum(axis=1) * np.arange(1, len(order) + 1)
    last = len(cells) - 1 - cells[::-1].argmax()
    return np.isin(np.arange(len(units)), order[: last + 1]), whole[last]


def _sorted_groups(table: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    keys, codes = groups(table, by)
    cells = keys.to_numpy().tolist()
    order = sorted(range(len(cells)), key=lambda index: [natural(cell) for cell in cells[index]])
    return keys.iloc[order].reset_index(drop=True), np.argsort(order)[codes]
