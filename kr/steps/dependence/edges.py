"""The table of edges: a row for each chromophore and pair of nodes."""

from typing import Any

import numpy as np

from kr.steps.dependence.nodes import Nodes
from kr.values.comparison import COMPARISON, Comparison
from kr.values.recording import CHROMOPHORES

# A result's columns for one chromophore. Each is one number, or first node × second node.
Statistics = dict[str, Any]


def mean_of_known(values: np.ndarray) -> np.ndarray:
    """The mean along the first axis of the values that are not NaN; NaN where there is none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)


def over_typical_edge(strengths: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Each edge less the recording's mean edge, which holds what the scalp and the blood pressure give to them all."""
    if np.isfinite(strengths[pairs]).sum() < 2:
        return np.full(strengths.shape, np.nan)
    return strengths - mean_of_known(strengths[pairs])


def edge_table(
    first: Nodes, second: Nodes, pairs: np.ndarray, statistics: list[Statistics], comparison: Comparison
) -> dict[str, Any]:
    """One row for each chromophore and each true cell of `pairs`. `comparison` is what each row's p tests."""
    rows, columns = np.nonzero(pairs)
    table = {
        first.column: np.tile(np.array(first.names, dtype=object)[rows], len(statistics)),
        f"{first.column}_2": np.tile(np.array(second.names, dtype=object)[columns], len(statistics)),
        "chromophore": np.repeat(np.array(CHROMOPHORES, dtype=object), len(rows)),
        **{
            name: np.concatenate([np.broadcast_to(matrices[name], pairs.shape)[pairs] for matrices in statistics])
            for name in statistics[0]
        },
    }
    if "p" in table:
        table[COMPARISON] = np.full(len(table["p"]), comparison, dtype=object)
    if (gaps := np.isnan(table["estimate"])).any():
        reason = "A series is constant, has no event, or is a combination of others."
        table["not_estimable"] = np.array([reason if gap else None for gap in gaps], dtype=object)
    return table
