"""How many coordinates the observations need, by scikit-dimension (Bac et al. 2021)."""

from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.kit.fitting import fit_groups
from kr.steps.learning.learners import MAX_PAIRWISE, scale
from kr.steps.learning.libraries import optional, recorded
from kr.steps.learning.observations import Layout, summary_rows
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
    """Estimate how many dimensions the observations fill, whatever the number of their `features`."""
    layout = Layout(features, value, observation, unit_of_analysis, design)

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        observed = layout.read(rows, keys)
        # A repeated point is at distance 0 from its neighbour, and the estimators divide by that.
        points = np.unique(observed.matrix, axis=0)
        outcome = Outcome({}, observed.exclusions)
        if len(points) < len(observed.matrix):
            outcome.notes["repeats_counted_once"] = len(observed.matrix) - len(points)
        if points.shape[1] < 2:
            raise Refusal("It takes at least two features.", at=("features",))
        if len(points) <= neighbours + 1:
            cause = f"{neighbours} neighbours need {neighbours + 2} distinct observations, and there are {len(points)}."
            raise Refusal(cause, at=("neighbours",))
        if method == "correlation" and len(points) > MAX_PAIRWISE:
            raise Refusal(f"It compares all pairs, so takes {MAX_PAIRWISE} observations at most.", at=("method",))
        with recorded(outcome.warnings):
            dimension = _estimate(method, scale(points)(points) if standardize else points, neighbours)
        outcome.outputs["summary"] = summary_rows({"dimension": dimension}, len(points))
        return outcome

    return fit_groups(table, by, fit, sort=True)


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
