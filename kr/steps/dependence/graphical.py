"""Undirected dependence among a table's columns, and how it differs between two groups."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from kr.errors import Refusal
from kr.steps.dependence.measures import correlation, partial_correlations
from kr.steps.kit.features import Features, feature_matrix, feature_names
from kr.steps.kit.fitting import fit_groups
from kr.steps.kit.grouping import explain_gaps, require_levels
from kr.values.comparison import COMPARISON, Comparison, Predictor
from kr.values.outcome import Outcome


def _pairs(measured: Features) -> tuple[pd.DataFrame, tuple[np.ndarray, ...]]:
    """A row for each pair of features, and the pairs' places in a matrix."""
    names = np.array(feature_names(measured.columns), dtype=object)
    if len(names) < 2:
        raise Refusal("A graph needs two features or more.", at=("features",))
    upper = np.triu_indices(len(names), 1)
    return pd.DataFrame({"term": names[upper[0]], "term_2": names[upper[1]]}), upper


def _association(matrix: np.ndarray, partial: bool) -> tuple[np.ndarray, int]:
    """Correlations, and the degrees of freedom of their t. A constant column spoils only its own pairs."""
    varies = np.ptp(matrix, axis=0) > 0 if len(matrix) else np.zeros(matrix.shape[1], dtype=bool)
    df = len(matrix) - (int(varies.sum()) if partial else 2)
    correlations = np.full((len(varies), len(varies)), np.nan)
    if df > 1 and varies.any():
        series = matrix.T[varies]
        correlations[np.ix_(varies, varies)] = partial_correlations(series) if partial else correlation(series)(series)
    return correlations.clip(-1 + 1e-15, 1 - 1e-15), df


def _outcome(edges: pd.DataFrame, measured: Features) -> Outcome:
    cause = "There are too few units for so many features, or a feature is constant or a combination of others."
    explain_gaps(edges, {cause: edges["estimate"].isna().to_numpy()})
    return Outcome({"edges": edges.assign(n=len(measured.matrix))}, measured.exclusions)


def _partial_comparisons(edges: pd.DataFrame, columns: list[str]) -> list[Comparison]:
    """Each edge as the correlation of one column with another, given the rest."""
    return [
        Comparison(
            first, (Predictor(second),), adjusted_for=tuple(name for name in columns if name not in (first, second))
        )
        for first, second in zip(edges["term"], edges["term_2"], strict=True)
    ]


def graphical_model(
    table: pd.DataFrame, *, features: Any, alpha: float, value: str, unit_of_analysis: str, by: list[str]
) -> Outcome:
    """The partial correlation of each pair of `features`, given all the others, with its t-test."""

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        measured = feature_matrix(rows, features, value, unit_of_analysis, keys)
        edges, upper = _pairs(measured)
        matrix, df = _association(measured.matrix, partial=True)
        r = matrix[upper]
        t, margin = r * np.sqrt(df / (1 - r**2)), stats.norm.isf(alpha / 2) / np.sqrt(max(df - 1, 1))
        edges = edges.assign(
            estimate=r, ci_low=np.tanh(np.arctanh(r) - margin), ci_high=np.tanh(np.arctanh(r) + margin)
        )
        edges = edges.assign(statistic=t, df=float(df), p=2 * stats.t.sf(np.abs(t), df))
        if isinstance(features, dict):  # pivoted features are no columns: the row's keys say which two are meant
            edges[COMPARISON] = Comparison(value)
        else:
            edges[COMPARISON] = _partial_comparisons(edges, measured.columns["term"].tolist())
        return _outcome(edges, measured)

    return fit_groups(table, by, fit)


def differential_association(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str],
    partial: bool,
    prior_scale: float,
    features: Any,
    value: str,
    unit_of_analysis: str,
    by: list[str],
) -> Outcome:
    """For each pair of `features`, their correlation at the first level less that at the second, tested on Fisher's z."""
    require_levels(table, factor, levels)

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        measured = feature_matrix(rows, features, value, unit_of_analysis, keys)
        edges, upper = _pairs(measured)
        (first, df), (second, df2) = (
            _association(measured.matrix[(measured.units[factor] == level).to_numpy()], partial) for level in levels
        )
        gap = np.arctanh(first[upper]) - np.arctanh(second[upper])
        error = np.sqrt(1 / max(df - 1, 1) + 1 / max(df2 - 1, 1))
        with np.errstate(over="ignore"):
            bayes_factor = np.exp(
                stats.norm.logpdf(gap, scale=np.hypot(error, prior_scale)) - stats.norm.logpdf(gap, scale=error)
            )
        edges = edges.assign(estimate=first[upper] - second[upper], statistic=gap / error, effect_size=gap)
        edges = edges.assign(p=2 * stats.norm.sf(np.abs(gap) / error), bayes_factor=bayes_factor)
        edges[COMPARISON] = Comparison(value, (Predictor(factor, tuple(levels)),))
        return _outcome(edges, measured)

    return fit_groups(table[table[factor].isin(levels)], by, fit)
