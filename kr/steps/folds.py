"""Cross-validation folds that never split a participant."""

import numpy as np

from kr.values.design import natural


def ranks(values: np.ndarray) -> np.ndarray:
    """Each value's place among the distinct ones, in natural order."""
    cells = np.asarray(values).tolist()
    places = {cell: index for index, cell in enumerate(sorted(set(cells), key=natural))}
    return np.array([places[cell] for cell in cells], dtype=int)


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
