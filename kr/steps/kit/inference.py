"""From t statistics to p-values and intervals, and corrections for many tests."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import stdtr, stdtrit

from kr.errors import Refusal
from kr.steps.kit.corrections import adjusted
from kr.steps.kit.grouping import groups
from kr.values.selection import phrase

if TYPE_CHECKING:
    import pandas as pd


def t_statistics(
    estimate: np.ndarray, error: np.ndarray, df: np.ndarray, alternative: str, alpha: float, null: float = 0.0
) -> dict[str, np.ndarray]:
    """The result columns of t-tests. A one-sided test has a one-sided interval, as in R."""
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = (estimate - null) / np.where(error > 0, error, np.nan)
    tail = {"two_sided": -np.abs(statistic), "greater": -statistic, "less": statistic}[alternative]
    sides = 2 if alternative == "two_sided" else 1
    margin = np.where(np.isnan(statistic), np.nan, -stdtrit(df, alpha / sides) * error)
    return {
        "estimate": estimate,
        "standard_error": error,
        "ci_low": estimate - (margin * np.inf if alternative == "less" else margin),
        "ci_high": estimate + (margin * np.inf if alternative == "greater" else margin),
        "statistic": statistic,
        "df": np.asarray(df, dtype=float),
        "p": sides * stdtr(df, tail),
    }


def sided(lower: np.ndarray, upper: np.ndarray, alternative: str) -> np.ndarray:
    """The p-value, from the chances of a statistic at most and at least the observed one."""
    return np.minimum({"two_sided": 2 * np.minimum(lower, upper), "greater": upper, "less": lower}[alternative], 1)


def correct(
    tests: "pd.DataFrame", correction: str, family: list[str] | None, members: np.ndarray | None = None
) -> dict[str, str | int | float | bool]:
    """Add `p_adjusted` to `tests`, and return notes of the families' sizes. A row without a p is in no family."""
    for column in family or []:
        if column not in tests:
            raise Refusal(f"`family` can only name columns of the result, and '{column}' is not one.", at=("family",))
    p = tests["p"].to_numpy()
    counted = ~np.isnan(p) if members is None else members & ~np.isnan(p)
    keys, codes = groups(tests, family or [])
    corrected = np.full(len(p), np.nan)
    notes: dict[str, str | int | float | bool] = {}
    for index, row in enumerate(keys.to_dict("records") or [{}]):
        own = counted & (codes == index)
        corrected[own] = adjusted(p[own], correction)
        notes[f"family_size ({phrase(row)})" if row else "family_size"] = int(own.sum())
    tests["p_adjusted"] = corrected
    return notes
