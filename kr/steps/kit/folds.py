"""Cross-validation folds that never split a participant."""

import numpy as np
import pandas as pd

from kr.values.design import natural


def ranks(cells: np.ndarray | pd.Series) -> np.ndarray:
    """Each cell's place among the distinct ones in natural order, or -1 if it is missing."""
    numeric = cells.dtype.kind in "fiub"
    codes, distinct = pd.factorize(cells, sort=numeric)
    if numeric:
        return codes
    order = sorted(range(len(distinct)), key=[natural(cell) for cell in distinct].__getitem__)
    return np.append(np.argsort(order), -1)[codes].astype(int)


def whole_folds(units: np.ndarray, folds: int, seed: int, strata: np.ndarray | None = None) -> np.ndarray:
    """Each row's fold, from 0. All rows of a unit share a fold, whatever the order of the rows.

    With fewer units than `folds`, each unit is a fold. Given a class for each row in `strata`, units of one class
    (or, if their rows differ, of one commonest class) are spread evenly over the folds.
    """
    codes = ranks(units)
    order = np.random.default_rng(seed).permutation(codes.max() + 1)
    if strata is not None:
        classes = ranks(strata)
        counts = np.zeros((len(order), classes.max() + 1), dtype=int)
        np.add.at(counts, (codes, classes), 1)
        order = order[np.argsort(counts.argmax(axis=1)[order], kind="stable")]
    return (np.argsort(order) % folds)[codes]
