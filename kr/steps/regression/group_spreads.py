"""Whether the groups of a model's units spread grossly unequally about its fit."""

import numpy as np
import pandas as pd

from kr.steps.kit.grouping import numbers
from kr.steps.kit.model_matrix import CodedFactor, Model, decompose
from kr.steps.kit.spreads import group_variances, require_like_spreads
from kr.steps.regression.model_outputs import Regression
from kr.values.comparison import level_text

ROBUST_ERRORS = "standard errors that let the variances differ"


def _groupings(model: Model) -> dict[str, CodedFactor]:
    """The factors, and the numbers that take just two values."""
    groupings = dict(model.factors)
    for column, values in model.covariates.items():
        levels, codes = np.unique(values, return_inverse=True)
        if len(levels) == 2:
            groupings[column] = CodedFactor([level_text(level) for level in levels.tolist()], codes)
    return groupings


def require_like_groups(regression: Regression, unit_of_analysis: str, robust_form: str = ROBUST_ERRORS) -> None:
    """Refuse if the units' means, or their own effects of what varies within them, spread grossly unequally."""
    model, table = regression.model, regression.table
    fits = [rows for rows in regression.members if len(rows)]
    groupings = _groupings(model)
    if not fits or not groupings:
        return
    values, residuals = numbers(table, regression.value), np.zeros(len(table))
    for size in {len(rows) for rows in fits}:
        rows = np.array([rows for rows in fits if len(rows) == size])
        basis, centred = decompose(model.matrix[rows])[0], values[rows] - values[rows[:, :1]]
        residuals[rows] = centred - (basis @ (basis.mT @ centred[..., None]))[..., 0]
    rows = np.concatenate(fits)
    fit = np.repeat(np.arange(len(fits)), [len(members) for members in fits])
    unit = pd.factorize(table[unit_of_analysis].to_numpy()[rows])[0]
    starts = np.flatnonzero((np.diff(unit, prepend=-1) != 0) | (np.diff(fit, prepend=-1) != 0))
    counts = np.diff(starts, append=len(rows))
    parts = [np.add.reduceat(residuals[rows], starts) ** 2 / counts**2]
    if len(starts) < len(rows):
        parts.append(_within_squares(model.matrix[rows], residuals[rows], starts))
    for column, grouping in groupings.items():
        codes = grouping.codes[rows]
        if (codes == np.repeat(codes[starts], counts)).all():
            for squares in parts:
                n, variance = group_variances(fit[starts], codes[starts], squares)
                require_like_spreads(column, grouping.levels, n, variance, robust_form)


def _within_squares(matrix: np.ndarray, residuals: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each unit, the mean square of its residuals along the predictors that vary within it. NaN if none does."""
    counts, squares = np.diff(starts, append=len(residuals)), np.full(len(starts), np.nan)
    for size in np.unique(counts):
        rows = starts[counts == size, None] + np.arange(size)
        basis, _, kept = decompose(matrix[rows])
        along = (basis.mT @ residuals[rows][..., None])[:, 1:, 0]
        directions = kept[:, 1:].sum(axis=1)
        squares[counts == size] = (along**2).sum(axis=1) / np.where(directions, directions * size, np.nan)
    return squares
