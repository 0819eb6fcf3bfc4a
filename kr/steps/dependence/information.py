"""Entropy and Kullback-Leibler divergence of table columns, in bits."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from kr.steps.kit.fitting import fit_groups
from kr.steps.kit.grouping import missing, require_levels
from kr.values.outcome import Outcome


def _classes(values: pd.Series, bins: int, by_quantile: bool) -> pd.Series:
    """Text and numbers with few values stand for themselves; others are binned."""
    if values.dtype.kind not in "fi" or values.nunique() <= bins:
        return values
    return pd.qcut(values, bins, labels=False, duplicates="drop") if by_quantile else pd.cut(values, bins, labels=False)


def _in_bits(term: str, estimate: float, n: int, gap: str) -> Outcome:
    """One group's row. `gap` says why, if there is no estimate."""
    row = {
        "term": term,
        "estimate": estimate,
        "n": n,
        "unit": "bit",
        "not_estimable": gap if np.isnan(estimate) else None,
    }
    return Outcome({"summary": pd.DataFrame([row])})


def entropy(table: pd.DataFrame, *, bins: int, value: str, unit_of_analysis: str, by: list[str]) -> Outcome:
    """Shannon's entropy of `value`, in `bins` equally wide bins if it has more values than that."""

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        counts = _classes(rows[value].dropna(), bins, by_quantile=False).value_counts()
        bits = stats.entropy(counts, base=2) if len(counts) else np.nan
        return _in_bits("entropy", bits, counts.sum(), "It has no values.")

    return replace(fit_groups(table, by, fit), exclusions=missing(table, [value], [unit_of_analysis, *by])[1])


def kl_divergence(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str],
    bins: int,
    prior: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
) -> Outcome:
    """The divergence of `value` at the first level from that at the second. `prior` is added to each bin's count."""
    require_levels(table, factor, levels)
    table = table[table[factor].isin(levels)]

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        rows = rows.dropna(subset=value).reset_index(drop=True)
        counts = pd.crosstab(rows[factor], _classes(rows[value], bins, by_quantile=True))
        bits = stats.entropy(*(counts.loc[level] + prior for level in levels), base=2) if len(counts) == 2 else np.nan
        return _in_bits("kl_divergence", bits, len(rows), "One of the levels has no values.")

    return replace(fit_groups(table, by, fit), exclusions=missing(table, [value], [unit_of_analysis, *by])[1])
