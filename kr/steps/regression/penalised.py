"""Ridge, lasso and elastic net: RSS/2n + λ(a‖β‖₁ + (1 − a)‖β‖²/2), on predictors of unit variance (1/n)."""

import warnings
from functools import partial
from inspect import signature

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

from kr.steps.kit.fitting import CONSTANT, TOO_FEW, NotEstimable, block, summary_rows
from kr.steps.kit.folds import whole_folds
from kr.steps.kit.grouping import numbers
from kr.steps.regression.model_outputs import Regression
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.packing import stacked

_PENALTIES = 100


def elastic_net(
    table: pd.DataFrame,
    *,
    l1_ratio: float,
    penalty: float | None,
    folds: int,
    penalty_rule: str,
    predictors: list[str],
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    seed: int,
) -> Outcome:
    """Fit `value` to `predictors` under a penalty, which cross-validation chooses if none is given."""
    regression = Regression.of(table, value, predictors, unit_of_analysis, by, design)
    table, model = regression.table, regression.model
    values = numbers(table, value)
    units = table[unit_of_analysis].to_numpy()

    def fit(rows: np.ndarray) -> Outcome:
        (matrix, reasons), seen, outcome = model.of(rows), values[rows], Outcome({})
        if len(rows) < 2 or not np.ptp(seen):
            raise NotEstimable(TOO_FEW if len(rows) < 2 else CONSTANT)
        kept = np.ptp(matrix, axis=0) > 0
        if not kept.any():
            raise NotEstimable("Every predictor is constant.")
        varying, count = matrix[:, kept], len(set(units[rows]))
        kept[0], grid, summary = True, _grid(varying, seen, l1_ratio), {}
        if (chosen := penalty) is None:
            if count < 3:
                raise NotEstimable(f"Cross-validation needs three or more of {unit_of_analysis}. Give `penalty`.")
            places = whole_folds(units[rows], folds, seed)
            loss, error = _cross_validate(varying, seen, places, grid, l1_ratio)
            best = loss.argmin()
            if penalty_rule == "one_standard_error":
                best = np.argmax(loss <= loss[best] + error[best])
            chosen, summary = float(grid[best]), {"cross_validated_mse": loss[best]}
            outcome.notes["penalty"] = chosen
            outcome.outputs["validation"] = block(
                penalty=grid, estimate=loss, standard_error=error, chosen=grid == chosen
            )
            outcome.outputs["folds"] = block(**{unit_of_analysis: units[rows]}, fold=places + 1)
        grid = np.unique([*grid, chosen])[::-1]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            path = _path(varying, seen, grid, l1_ratio, chosen)
        if any(warning.category is ConvergenceWarning for warning in caught):
            outcome.warnings.append("The predictors are so nearly collinear that the last digits did not converge.")
        estimate, reasons[kept] = np.full(len(kept), np.nan), None
        estimate[kept] = path[:, grid == chosen][:, 0]
        fitted = matrix[:, kept] @ estimate[kept]
        share = 1 - (seen - fitted).var() / seen.var()
        parts = [
            block(term=model.names, estimate=estimate, not_estimable=reasons) | regression.labels.of(rows, kept),
            summary_rows(penalty=chosen, r_squared=share, **summary),
        ]
        outcome.outputs["coefficients"] = block(**stacked(parts), n=count)
        outcome.outputs["path"] = block(
            term=np.array(model.names)[kept].repeat(len(grid)),
            penalty=np.tile(grid, len(path)),
            estimate=path.ravel(),
            standardized_estimate=(path * matrix[:, kept].std(axis=0)[:, None]).ravel(),
        )
        points = {"observed": seen, "fitted": fitted, "residual": seen - fitted}
        outcome.outputs["residuals"] = {unit_of_analysis: units[rows]} | points
        return outcome

    return regression.fit_each(fit, ["coefficients", "path", "validation", "folds", "residuals"])


def _standardized(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), np.inf)
    return (matrix - matrix.mean(axis=0)) / spread, spread


def _grid(matrix: np.ndarray, seen: np.ndarray, l1_ratio: float) -> np.ndarray:
    """Falling penalties, from one that leaves nothing to one that hardly acts."""
    if not l1_ratio:
        return np.geomspace(1e3 * matrix.shape[1], 1e-4, _PENALTIES)
    pull = max(np.abs(_standardized(matrix)[0].T @ (seen - seen.mean())).max() / len(seen), 1e-9 * seen.std())
    depth = 1e-4 if len(seen) > matrix.shape[1] else 1e-2
    # The quadratic part of the penalty does not scale with the outcome, so it sets a lower end of its own.
    least = depth * min(pull / l1_ratio, 1 / (1 - l1_ratio) if l1_ratio < 1 else np.inf)
    return np.geomspace(pull / l1_ratio * (1 + 1e-9), least, _PENALTIES)


def _path(
    matrix: np.ndarray, seen: np.ndarray, grid: np.ndarray, l1_ratio: float, chosen: float = np.inf
) -> np.ndarray:
    """The intercept and coefficients on the original scale, by penalty. Those at `chosen` get all their digits."""
    (scaled, spread), centred = _standardized(matrix), seen - seen.mean()
    if l1_ratio:
        solve = partial(enet_path, scaled, centred, l1_ratio=l1_ratio, max_iter=100_000)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            path = solve(alphas=grid, tol=1e-7, max_iter=10_000)[1]
        for index in np.flatnonzero(grid == chosen):
            path[:, index] = solve(alphas=[chosen], tol=1e-12, coef_init=path[:, index].copy())[1][:, 0]
    else:
        left, sizes, right = np.linalg.svd(scaled, full_matrices=False)
        path = right.T @ ((sizes * (left.T @ centred))[:, None] / np.add.outer(sizes**2, len(seen) * grid))
    path = path / spread[:, None] + 0.0  # turns -0 into 0
    return np.vstack([seen.mean() - matrix.mean(axis=0) @ path, path])


def _cross_validate(
    matrix: np.ndarray, seen: np.ndarray, places: np.ndarray, grid: np.ndarray, l1_ratio: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean squared error at each penalty, and its standard error. Each fold is standardised without its test rows."""
    sizes, losses = np.bincount(places), []
    for held in (places == fold for fold in range(len(sizes))):
        path = _path(matrix[~held], seen[~held], grid, l1_ratio)
        losses.append(((seen[held, None] - path[0] - matrix[held] @ path[1:]) ** 2).mean(axis=0))
    mean = np.average(losses, axis=0, weights=sizes)
    return mean, np.sqrt(np.average((losses - mean) ** 2, axis=0, weights=sizes) / (len(sizes) - 1))


def _with_ratio(l1_ratio: float) -> partial[Outcome]:
    """`elastic_net` with a signature that lacks `l1_ratio`."""
    step, whole = partial(elastic_net, l1_ratio=l1_ratio), signature(elastic_net)
    step.__signature__ = whole.replace(parameters=[p for p in whole.parameters.values() if p.name != "l1_ratio"])  # type: ignore[attr-defined]
    return step


ridge, lasso = _with_ratio(0.0), _with_ratio(1.0)
