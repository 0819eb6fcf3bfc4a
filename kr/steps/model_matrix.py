"""Design matrices from a list of predictors. Nothing is parsed as a formula."""

from itertools import product

import numpy as np
import pandas as pd

from kr.steps.grouping import numbers
from kr.values.design import Design


def columns_in(predictors: list[str]) -> list[str]:
    return list(dict.fromkeys(column for predictor in predictors for column in predictor.split(":")))


def is_categorical(table: pd.DataFrame, column: str) -> bool:
    return table[column].dtype.kind not in "fiub"


def model_matrix(table: pd.DataFrame, predictors: list[str], design: Design) -> dict[str, np.ndarray]:
    """Each term's column, the intercept first. A factor's first level is the reference.

    As in R, a factor in an interaction keeps all its levels if the rest of that interaction is not in the model.
    """
    terms = {"intercept": np.ones(len(table))}
    present: set[frozenset[str]] = {frozenset(predictor.split(":")) for predictor in predictors} | {frozenset()}
    for predictor in predictors:
        columns = predictor.split(":")
        codings = [_coded(table, each, design, frozenset(columns) - {each} in present) for each in columns]
        for parts in product(*(coding.items() for coding in codings)):
            terms[":".join(name for name, _ in parts)] = np.prod([values for _, values in parts], axis=0)
    return terms


def _coded(table: pd.DataFrame, column: str, design: Design, drop_first: bool) -> dict[str, np.ndarray]:
    if not is_categorical(table, column):
        return {column: numbers(table, column)}
    levels = design.levels(column, table[column])
    # A lone level keeps its term, which then shows as not estimable instead of vanishing.
    kept = levels[1:] if drop_first and len(levels) > 1 else levels
    return {f"{column}[{level}]": (table[column] == level).to_numpy(dtype=float) for level in kept}


def independent_columns(matrix: np.ndarray) -> np.ndarray:
    """Which columns are not a combination of earlier ones."""
    basis, kept = np.empty((len(matrix), 0)), []
    for column in matrix.T:
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        kept.append(np.linalg.norm(rest) > 1e-7 * np.linalg.norm(column))
        if kept[-1]:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return np.array(kept, dtype=bool)
