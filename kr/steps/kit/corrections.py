"""Corrections for many tests. The engine applies them to a step's p-values; no step calls them for itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kr.errors import Refusal
from kr.steps.kit.grouping import groups
from kr.values.selection import phrase

CORRECTIONS = ("fdr_bh", "fdr_by", "holm", "bonferroni", "none")


def adjusted(p: np.ndarray, correction: str) -> np.ndarray:
    """The p-values of one family, corrected."""
    size, order = len(p), np.argsort(p, kind="stable")
    ranks, ranked = np.arange(1, size + 1), p[order]
    if correction == "bonferroni":
        ranked = ranked * size
    elif correction == "holm":
        ranked = np.maximum.accumulate(ranked * (size - ranks + 1))
    elif correction != "none":
        dependence = (1 / ranks).sum() if correction == "fdr_by" else 1
        ranked = np.minimum.accumulate((ranked * size / ranks * dependence)[::-1])[::-1]
    return np.minimum(ranked, 1)[np.argsort(order)]


def families(tests: Any, columns: Sequence[str], counted: np.ndarray) -> dict[str, np.ndarray]:
    """The `counted` rows of each combination of `columns`, under the name of the note that records its size."""
    if not columns:
        return {"family_size": np.flatnonzero(counted)}
    import pandas as pd

    for column in columns:
        if column not in tests:
            raise Refusal(f"`family` can only name columns of the result, and '{column}' is not one.", at=("family",))
    keys, codes = groups(pd.DataFrame({column: np.asarray(tests[column]) for column in columns}), list(columns))
    members = {}
    for index, key in enumerate(keys.to_dict("records")):
        name = f"family_size ({phrase(key)})"
        while name in members:  # two families whose keys read alike are still two
            name += "'"
        members[name] = np.flatnonzero(counted & (codes == index))
    return members
