"""The outputs `means` and `contrasts`: a model's estimated marginal means, and the differences between them."""

from itertools import combinations, product
from math import comb, prod

import numpy as np

from kr.errors import Refusal, unknown
from kr.steps.kit.model_matrix import Model
from kr.steps.regression.average_effects import Estimates, Rows, faults, signed_tests
from kr.steps.regression.contrasts import ReferenceGrid
from kr.values.comparison import COMPARISON, Predictor
from kr.values.selection import phrase

MOST_CONTRASTS = 5000


def require_factors(model: Model, columns: list[str]) -> None:
    for column in columns:
        if column in model.covariates:
            cause = f"{column} is a number here, and so has no levels. Declare it under the study's `factors`."
            raise Refusal(cause, at=("means",))
        if column not in model.factors:
            raise unknown("factor among the predictors called", column, model.factors, ("means",))
    sizes = [len(model.factors[column].levels) for column in columns]
    if (count := sum(comb(size, 2) * prod(sizes) // max(size, 1) for size in sizes)) > MOST_CONTRASTS:
        raise Refusal(f"These means have {count} contrasts; the limit is {MOST_CONTRASTS}.", at=("means",))


def _cells(model: Model, columns: list[str]) -> list[dict[str, str]]:
    crossed = product(*(model.factors[column].levels for column in columns))
    return [dict(zip(columns, levels, strict=True)) for levels in crossed]


@np.errstate(divide="ignore", invalid="ignore")
def marginal_means(
    model: Model, outcome: str, rows: np.ndarray, estimates: Estimates, columns: list[str], alpha: float
) -> dict[str, list[Rows]]:
    """A mean for each combination of the levels of `columns`, and each factor's pairs at each level of the others."""
    cells = _cells(model, columns) if columns else []
    if not cells:
        return {"means": [], "contrasts": []}
    grid, fault = ReferenceGrid(model, rows), faults(model, estimates)
    lacking = np.column_stack([grid.lacks_level(_as_predictors(cell)) for cell in cells])
    means = signed_tests(grid.mean_weights(cells), lacking, estimates, fault, alpha)
    # A mean is described, not tested: whether it differs from 0 is seldom the question.
    del means["statistic"], means["p"]
    labels = {column: np.array([cell[column] for cell in cells], dtype=object) for column in columns}

    contrasts = []
    for column in columns:
        pairs = [(later, earlier) for earlier, later in combinations(model.factors[column].levels, 2)]
        effects: list[tuple[Predictor, ...]] = [(Predictor(column, pair),) for pair in pairs]
        for at in _cells(model, [other for other in columns if other != column]) if pairs else []:
            lacking = np.column_stack([grid.lacks_level(effect + _as_predictors(at)) for effect in effects])
            words = [" - ".join(pair) + (f" at {phrase(at)}" if at else "") for pair in pairs]
            contrasts.append(
                {"term": np.array([column], dtype=object), "compared": np.array(words, dtype=object)}
                | signed_tests(grid.effect_weights(effects, at), lacking, estimates, fault, alpha)
                | {COMPARISON: grid.comparisons(outcome, (column,), effects, at)}
            )
    return {"means": [labels | means], "contrasts": contrasts}


def _as_predictors(cell: dict[str, str]) -> tuple[Predictor, ...]:
    return tuple(Predictor(column, (level,)) for column, level in cell.items())
