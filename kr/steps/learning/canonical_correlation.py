"""Canonical correlation (Hotelling 1936), with Rao's F for Wilks's lambda."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import fdtrc

from kr.errors import Refusal
from kr.steps.kit.fitting import fit_groups
from kr.steps.kit.grouping import missing, numbers, require_independent
from kr.steps.learning.estimators import signs
from kr.steps.learning.learners import scale
from kr.steps.learning.observations import Layout, coordinates
from kr.values.comparison import COMPARISON, Comparison
from kr.values.design import Design
from kr.values.outcome import Outcome


def canonical_correlation(
    table: pd.DataFrame,
    *,
    features: Any,
    second_features: list[str],
    standardize: bool,
    observation: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """The most correlated mixtures of `features` and of `second_features`.

    The correlations do not depend on the features' scales, so `standardize` changes only the weights' units.
    """
    second_features = list(dict.fromkeys(second_features))
    layout = Layout(features, value, observation, unit_of_analysis, design, tuple(second_features))
    lacking, exclusions = missing(table, second_features, [unit_of_analysis, *by])
    if lacking.all():
        raise Refusal("No observation has all of them.", at=("second_features",))

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        observed = layout.read(rows, keys)
        require_independent(observed.rows, unit_of_analysis, [])
        sets = observed.matrix, np.column_stack([numbers(observed.rows, name) for name in second_features])
        bases = [orth(scale(matrix)(matrix), 1e-10) for matrix in sets]
        count, widths = len(observed.matrix), [basis.shape[1] for basis in bases]
        if not min(widths):
            raise Refusal("All the features of one set are constant.", at=("features",))
        if count <= sum(widths) + 1:
            raise Refusal(
                f"With {count} observations, sets of {widths[0]} and {widths[1]} features correlate perfectly by chance. "
                "Use fewer features, or put `embed` before this step."
            )
        left, correlations, right = np.linalg.svd(bases[0].T @ bases[1], full_matrices=False)
        turn = signs(bases[0] @ left) * np.sqrt(count - 1)
        variates = bases[0] @ left * turn, bases[1] @ right.T * turn
        named = zip(("first", "second"), (observed.names, second_features), sets, variates, strict=True)
        tests = _tests(np.minimum(correlations, 1), count, *widths)
        tables = {
            "correlations": tests.assign(**{COMPARISON: Comparison(value)}),
            "embedding": coordinates(coordinates(observed.rows, variates[0]), variates[1], "second_component"),
            "loadings": pd.concat([_loadings(*side, standardize) for side in named]),
        }
        return Outcome(tables, observed.exclusions)

    outcome = fit_groups(table[~lacking], by, fit, sort=True)
    outcome.exclusions[:0] = exclusions
    return outcome


def _tests(correlations: np.ndarray, count: int, first: int, second: int) -> pd.DataFrame:
    """Each row tests that its correlation and all smaller ones are zero."""
    index = np.arange(len(correlations))
    p, q = first - index, second - index
    wilks = np.cumprod((1 - correlations**2)[::-1])[::-1]
    root = np.where(p * q > 2, np.sqrt(np.abs((p * q) ** 2 - 4) / np.maximum(p**2 + q**2 - 5, 1)), 1)
    df, df2 = p * q * 1.0, (count - 1.5 - (first + second) / 2) * root - p * q / 2 + 1
    with np.errstate(divide="ignore"):
        statistic = (wilks ** (-1 / root) - 1) * df2 / df
    rows = {"term": [f"component_{number + 1}" for number in index], "estimate": correlations, "statistic": statistic}
    return pd.DataFrame(rows | {"df": df, "df2": df2, "p": fdtrc(df, df2, statistic), "n": count})


def _loadings(side: str, names: list[str], points: np.ndarray, variates: np.ndarray, standardize: bool) -> pd.DataFrame:
    """Each feature's correlation with each variate of its set, and its weight in it."""
    scaled = scale(points)(points)
    weights = np.linalg.lstsq(scaled if standardize else points - points.mean(axis=0), variates)[0]
    feature, component = np.indices(weights.shape).reshape(2, -1)
    rows = {
        "set": side,
        "feature": np.array(names)[feature],
        "term": [f"component_{number + 1}" for number in component],
    }
    return pd.DataFrame(
        rows | {"estimate": (scaled.T @ variates).ravel() / (len(points) - 1), "weight": weights.ravel()}
    )
