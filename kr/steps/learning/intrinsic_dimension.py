"""How many coordinates the observations need, by scikit-dimension (Bac et al. 2021)."""

from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.learning.learners import MAX_PAIRWISE, scale
from kr.steps.learning.libraries import optional, recorded
from kr.steps.learning.observations import Gathered, Layout, parts, summary_rows
from kr.values.design import Design
from kr.values.outcome import Outcome


def intrinsic_dimension(
    table: pd.DataFrame,
    *,
    method: str,
    neighbours: int,
    features: Any,
    standardize: bool,
    observation: list[str] | None,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    layout, result = Layout(features, value, observation, unit_of_analysis, design), Gathered()
    for keys, rows in parts(table, by):
        found = layout.read(rows, keys)
        # A repeated point is at distance 0 from its neighbour, and the estimators divide by that.
        points = np.unique(found.matrix, axis=0)
        if repeats := len(found.matrix) - len(points):
            result.note(keys, repeats_counted_once=repeats)
        if points.shape[1] < 2:
            raise Refusal("It takes at least two features.", at=("features",))
        if len(points) <= neighbours + 1:
            cause = f"{neighbours} neighbours need {neighbours + 2} distinct observations, and there are {len(points)}."
            raise Refusal(cause, at=("neighbours",))
        if method == "correlation" and len(points) > MAX_PAIRWISE:
            raise Refusal(f"It compares all pairs, so takes {MAX_PAIRWISE} observations at most.", at=("method",))
        with recorded(result.said.warnings):
            dimension = _estimate(method, scale(points)(points) if standardize else points, neighbours)
        result.add(keys, found, summary=summary_rows({"dimension": dimension}, len(points)))
    return result.outcome()


def _estimate(method: str, points: np.ndarray, neighbours: int) -> float:
    estimators = optional("skdim.id", "scikit-dimension")
    match method:
        case "mle":
            return estimators.MLE(unbiased=False).fit(points, n_neighbors=neighbours).dimension_
        case "two_nn":
            return estimators.TwoNN().fit(points).dimension_
        case "correlation":
            return estimators.CorrInt(neighbours // 2, neighbours).fit(points).dimension_
    return estimators.lPCA().fit_pw(points, n_neighbors=neighbours).dimension_pw_.mean()
