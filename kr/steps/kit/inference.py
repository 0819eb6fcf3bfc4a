"""From t statistics to p-values and intervals."""

import numpy as np
from scipy.special import stdtr, stdtrit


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
