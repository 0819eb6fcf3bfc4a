"""Corrections for many tests. The engine applies them to a step's p-values; no step calls them for itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kr.errors import Refusal
from kr.steps.kit.grouping import groups
from kr.values.selection import phrase

CORRECTIONS = ("fdr_bh", "fdr_by", "holm", "bonferroni", "none")
_FALSE_DISCOVERY_METHODS = {"fdr_bh": "bh", "fdr_by": "by"}


def adjusted(p: np.ndarray, correction: str) -> np.ndarray:
    """The p-values of one family, corrected."""
    if correction in _FALSE_DISCOVERY_METHODS:
        from scipy.stats import false_discovery_control

        return false_discovery_control(p.clip(0, 1), method=_FALSE_DISCOVERY_METHODS[correction])
    if correction == "bonferroni":
        return np.minimum(p * len(p), 1)
    if correction == "holm":
        order = np.argsort(p, kind="stable")
        stepped_down = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
        return np.minimum(stepped_down, 1)[np.argsort(order)]
    return p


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
