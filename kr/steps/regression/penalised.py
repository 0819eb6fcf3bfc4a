"""Ridge, lasso and elastic net: RSS/2n + λ(a‖β‖₁ + (1 − a)‖β‖²/2), on predictors of unit variance (1/n)."""

import warnings
from dataclasses import dataclass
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
_SIGN_FLIPS = 999


def elastic_net(
    table: pd.DataFrame,
    *,
    l1_ratio: float,
    penalty: float | None,
    folds: int,
    penalty_rule: str,
    false_selection: float,
    scored_on: str,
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
        places, held_out = whole_folds(units[rows], folds, seed) if count >= 3 else None, np.nan
        if (chosen := penalty) is None:
            if places is None:
                raise NotEstimable(f"Cross-validation needs three or more of {unit_of_analysis}. Give `penalty`.")
            validation = _Validation.of(varying, seen, places, grid, l1_ratio)
            (loss, error), best = validation.curve(), validation.best(penalty_rule)
            held_out = validation.r_squared(penalty_rule)
            if false_selection < 1 and _association_p(varying, seen, units[rows], seed) > false_selection:
                best, held_out = 0, 0.0
                outcome.warnings.append("The predictors go with the outcome no more than noise does, so none is kept.")
            chosen, summary = float(grid[best]), {"cross_validated_mse": loss[best]}
            outcome.notes["penalty"] = chosen
            outcome.outputs["validation"] = block(
                penalty=grid, estimate=loss, standard_error=error, chosen=grid == chosen
            )
            outcome.outputs["folds"] = block(**{unit_of_analysis: units[rows]}, fold=places + 1)
        elif places is not None and scored_on == "held_out_rows":
            held_out = _Validation.of(varying, seen, places, np.array([chosen]), l1_ratio).r_squared(penalty_rule)
        grid = np.unique([*grid, chosen])[::-1]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            path = _path(varying, seen, grid, l1_ratio, chosen)
        if any(warning.category is ConvergenceWarning for warning in caught):
            outcome.warnings.append("The predictors are so nearly collinear that the last digits did not converge.")
        estimate, reasons[kept] = np.full(len(kept), np.nan), None
        estimate[kept] = path[:, grid == chosen][:, 0]
        fitted = matrix[:, kept] @ estimate[kept]
        share = held_out if scored_on == "held_out_rows" else 1 - (seen - fitted).var() / seen.var()
        parts = [
            block(term=model.names, estimate=estimate, not_estimable=reasons) | regression.labels.of(rows, kept),
            summary_rows(penalty=chosen),
            block(term="r_squared", estimate=share, not_estimable=TOO_FEW if np.isnan(share) else None),
            summary_rows(**summary),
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


@dataclass
class _Validation:
    """Each fold's size and mean squared error: at each penalty (`losses`), and of the training rows' mean (`baseline`)."""

    sizes: np.ndarray
    losses: np.ndarray
    baseline: np.ndarray

    @classmethod
    def of(
        cls, matrix: np.ndarray, seen: np.ndarray, places: np.ndarray, grid: np.ndarray, l1_ratio: float
    ) -> "_Validation":
        """Each fold is standardised without its test rows."""
        sizes, losses, baseline = np.bincount(places), [], []
        for held in (places == fold for fold in range(len(sizes))):
            path = _path(matrix[~held], seen[~held], grid, l1_ratio)
            losses.append(((seen[held, None] - path[0] - matrix[held] @ path[1:]) ** 2).mean(axis=0))
            baseline.append(((seen[held] - seen[~held].mean()) ** 2).mean())
        return cls(sizes, np.array(losses), np.array(baseline))

    def curve(self, without: int = -1) -> tuple[np.ndarray, np.ndarray]:
        """The mean squared error at each penalty, and its standard error, over the folds other than `without`."""
        weights = self.sizes * (np.arange(len(self.sizes)) != without)
        mean = np.average(self.losses, axis=0, weights=weights)
        spread = np.average((self.losses - mean) ** 2, axis=0, weights=weights)
        return mean, np.sqrt(spread / max(np.count_nonzero(weights) - 1, 1))

    def best(self, rule: str, without: int = -1) -> int:
        loss, error = self.curve(without)
        least = loss.argmin()
        return int(np.argmax(loss <= loss[least] + error[least]) if rule == "one_standard_error" else least)

    def r_squared(self, rule: str) -> float:
        """Each fold is scored at the penalty that the other folds choose."""
        losses = [self.losses[fold, self.best(rule, without=fold)] for fold in range(len(self.sizes))]
        return float(1 - (self.sizes @ losses) / (self.sizes @ self.baseline))


def _association_p(matrix: np.ndarray, seen: np.ndarray, units: np.ndarray, seed: int) -> float:
    """Whether the outcome goes with the predictors at all, by flipping the sign of each unit's share in the covariances.

    The largest covariance finds one strong predictor, and their sum of squares many weak ones; the better counts.
    """
    codes = pd.factorize(units)[0]
    shares = np.zeros((codes.max() + 1, matrix.shape[1]))
    np.add.at(shares, codes, _standardized(matrix)[0] * (seen - seen.mean())[:, None])
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (_SIGN_FLIPS + 1, len(shares)))
    signs[0] = 1
    squares = (signs @ shares) ** 2
    statistics = np.array([squares.max(axis=1), squares.sum(axis=1)])
    as_large = [len(signs) - np.searchsorted(np.sort(row), row * (1 - 1e-9)) for row in statistics]
    rarity = np.min(as_large, axis=0)
    return float((rarity <= rarity[0]).mean())


def _with_ratio(l1_ratio: float) -> partial[Outcome]:
    """`elastic_net` with a signature that lacks `l1_ratio`."""
    step, whole = partial(elastic_net, l1_ratio=l1_ratio), signature(elastic_net)
    step.__signature__ = whole.replace(parameters=[p for p in whole.parameters.values() if p.name != "l1_ratio"])  # type: ignore[attr-defined]
    return step


ridge, lasso = _with_ratio(0.0), _with_ratio(1.0)
