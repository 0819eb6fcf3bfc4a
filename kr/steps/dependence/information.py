"""Entropy and Kullback-Leibler divergence of table columns, in bits."""

import numpy as np
import pandas as pd
from scipy import stats

from kr.steps.kit.grouping import explain_gaps, missing, require_levels, split
from kr.values.outcome import Outcome


def _classes(values: pd.Series, bins: int, by_quantile: bool) -> pd.Series:
    """Text and numbers with few values stand for themselves; others are binned."""
    if values.dtype.kind not in "fi" or values.nunique() <= bins:
        return values
    return pd.qcut(values, bins, labels=False, duplicates="drop") if by_quantile else pd.cut(values, bins, labels=False)


def entropy(table: pd.DataFrame, *, bins: int, value: str, unit_of_analysis: str, by: list[str]) -> Outcome:
    rows = []
    for keys, own in split(table, by):
        counts = _classes(own[value].dropna(), bins, by_quantile=False).value_counts()
        rows.append(
            keys
            | {
                "term": "entropy",
                "estimate": stats.entropy(counts, base=2) if len(counts) else np.nan,
                "n": counts.sum(),
            }
        )
    result = pd.DataFrame(rows).assign(unit="bit")
    explain_gaps(result, {"It has no values.": result["n"].to_numpy() == 0})
    return Outcome({"summary": result}, missing(table, [value], [unit_of_analysis, *by])[1])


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
    require_levels(table, factor, levels)
    table, rows = table[table[factor].isin(levels)], []
    for keys, own in split(table, by):
        own = own.dropna(subset=value).reset_index(drop=True)
        counts = pd.crosstab(own[factor], _classes(own[value], bins, by_quantile=True))
        found = stats.entropy(*(counts.loc[level] + prior for level in levels), base=2) if len(counts) == 2 else np.nan
        rows.append(keys | {"term": "kl_divergence", "estimate": found, "n": len(own)})
    result = pd.DataFrame(rows).assign(unit="bit")
    explain_gaps(result, {"One of the levels has no values.": result["estimate"].isna().to_numpy()})
    return Outcome({"summary": result}, missing(table, [value], [unit_of_analysis, *by])[1])
