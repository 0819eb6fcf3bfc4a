"""Undirected dependence among a table's columns, and how it differs between two groups."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from kr.errors import Refusal
from kr.steps.dependence.measures import correlation, partial_correlations
from kr.steps.kit.features import Features, feature_matrix
from kr.steps.kit.grouping import explain_gaps, require_levels, split
from kr.steps.kit.inference import correct
from kr.values.outcome import Outcome


def _pairs(found: Features, keys: dict[str, Any]) -> tuple[pd.DataFrame, tuple[np.ndarray, ...]]:
    names = np.array([":".join(map(str, row)) for row in found.columns.to_numpy().tolist()], dtype=object)
    if len(names) < 2:
        raise Refusal("A graph needs two features or more.", at=("features",))
    upper = np.triu_indices(len(names), 1)
    return pd.DataFrame({**keys, "term": names[upper[0]], "term_2": names[upper[1]]}), upper


def _association(matrix: np.ndarray, partial: bool) -> tuple[np.ndarray, int]:
    """Correlations, and the degrees of freedom of their t. A constant column spoils only its own pairs."""
    varies = np.ptp(matrix, axis=0) > 0 if len(matrix) else np.zeros(matrix.shape[1], dtype=bool)
    df = len(matrix) - (int(varies.sum()) if partial else 2)
    found = np.full((len(varies), len(varies)), np.nan)
    if df > 1 and varies.any():
        series = matrix.T[varies]
        found[np.ix_(varies, varies)] = partial_correlations(series) if partial else correlation(series)(series)
    return found.clip(-1 + 1e-15, 1 - 1e-15), df


def _finish(parts: list[pd.DataFrame], outcome: Outcome, correction: str, family: list[str] | None) -> Outcome:
    edges = pd.concat(parts, ignore_index=True)
    cause = "There are too few units for so many features, or a feature is constant or a combination of others."
    explain_gaps(edges, {cause: edges["estimate"].isna().to_numpy()})
    outcome.outputs["edges"], outcome.notes = edges, correct(edges, correction, family)
    return outcome


def graphical_model(
    table: pd.DataFrame,
    *,
    features: Any,
    correction: str,
    family: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
) -> Outcome:
    outcome, parts = Outcome({}), []
    for keys, rows in split(table, by):
        found = feature_matrix(rows, features, value, unit_of_analysis, keys)
        outcome.exclusions += found.exclusions
        edges, upper = _pairs(found, keys)
        matrix, df = _association(found.matrix, partial=True)
        r = matrix[upper]
        t, margin = r * np.sqrt(df / (1 - r**2)), stats.norm.isf(alpha / 2) / np.sqrt(max(df - 1, 1))
        edges = edges.assign(
            estimate=r, ci_low=np.tanh(np.arctanh(r) - margin), ci_high=np.tanh(np.arctanh(r) + margin)
        )
        parts.append(edges.assign(statistic=t, df=float(df), p=2 * stats.t.sf(np.abs(t), df), n=len(found.matrix)))
    edges = _finish(parts, outcome, correction, family).outputs["edges"]
    edges["edge"] = edges["p_adjusted"] <= alpha
    return outcome


def differential_association(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str],
    partial: bool,
    prior_scale: float,
    features: Any,
    correction: str,
    family: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
) -> Outcome:
    require_levels(table, factor, levels)
    outcome, parts = Outcome({}), []
    for keys, rows in split(table[table[factor].isin(levels)], by):
        found = feature_matrix(rows, features, value, unit_of_analysis, keys)
        outcome.exclusions += found.exclusions
        edges, upper = _pairs(found, keys)
        (first, df), (second, df2) = (
            _association(found.matrix[(found.units[factor] == level).to_numpy()], partial) for level in levels
        )
        gap = np.arctanh(first[upper]) - np.arctanh(second[upper])
        error = np.sqrt(1 / max(df - 1, 1) + 1 / max(df2 - 1, 1))
        with np.errstate(over="ignore"):
            factors = np.exp(
                stats.norm.logpdf(gap, scale=np.hypot(error, prior_scale)) - stats.norm.logpdf(gap, scale=error)
            )
        edges = edges.assign(estimate=first[upper] - second[upper], statistic=gap / error, effect_size=gap)
        parts.append(edges.assign(p=2 * stats.norm.sf(np.abs(gap) / error), bayes_factor=factors, n=len(found.matrix)))
    return _finish(parts, outcome, correction, family)
