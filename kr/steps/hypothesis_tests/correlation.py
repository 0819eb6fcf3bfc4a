"""Pearson's, Spearman's and Kendall's correlations, and partial ones."""

from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr

from kr.errors import Refusal
from kr.steps.hypothesis_tests.assumptions import checks
from kr.steps.kit.inference import sided
from kr.steps.kit.ranking import ranks, tied
from kr.steps.kit.samples import TOO_FEW, collect, hypotheses, summary
from kr.values.comparison import LOOKS, Comparison, Predictor
from kr.values.outcome import Outcome

# The variance of Fisher's z is the first over n less the second (Fieller et al. 1957).
_FISHER = {"pearson": (1, 3), "spearman": (1.06, 3), "kendall": (0.437, 4)}


@cache
def _squared_shifts(n: int) -> np.ndarray:
    return np.sort(((np.array(list(permutations(range(n)))) - np.arange(n)) ** 2).sum(axis=1))


def _spearman_tail(rho: float, n: int) -> float:
    """The chance of a correlation at least this high: counted up to n = 9, then by Best and Roberts's (1975) series."""
    shifts = round((n**3 - n) * (1 - rho) / 6)
    if n <= 9:
        return float(np.searchsorted(_squared_shifts(n), shifts, "right") / len(_squared_shifts(n)))
    b, x = 1 / n, (1 - 6 * (shifts + 1) / (n**3 - n)) * np.sqrt(n - 1)
    y = x * x
    high = 0.0879 + 0.0151 * b - y * (0.0072 - 0.0831 * b + y * b * (0.0131 - 4.6e-4 * y))
    series = 0.2274 + b * (0.2531 + 0.1745 * b) + y * (-0.0758 + b * (0.1033 + 0.3932 * b) - y * b * high)
    return float(min(ndtr(-x) + x * b * series * np.exp(-y / 2), 1))


def _kendall(x: np.ndarray, y: np.ndarray, alternative: str) -> tuple[float, float, float]:
    """Tau-b, its z and its p."""
    from scipy.stats import kendalltau

    exact = len(x) < 50 and not tied(x) and not tied(y)
    side = alternative.replace("_", "-")
    tau, p = kendalltau(x, y, method="exact" if exact else "asymptotic", alternative=side)
    return tau, -np.sign(tau) * ndtri(kendalltau(x, y, method="asymptotic").pvalue / 2), p


def _numeric(table: pd.DataFrame, columns: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The table with an indicator for each category of a text column, and the columns to control for."""
    names = []
    for column in columns:
        if table[column].dtype.kind in "fiub":
            names.append(column)
            continue
        for level in sorted(table[column].dropna().unique()):
            name = f"{column}[{level}]"
            while name in table:
                name += "'"
            names.append(name)
            table = table.assign(**{name: np.where(table[column].isna(), np.nan, table[column] == level)})
    return table, names


@np.errstate(divide="ignore", invalid="ignore")
def correlation(
    table: pd.DataFrame,
    *,
    against: str,
    method: str,
    controlling: list[str] | None,
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
) -> Outcome:
    """The correlation of `value` with `against`; a partial one if `controlling` names columns to hold constant."""
    if controlling and method == "kendall":
        raise Refusal("A partial correlation has no p by Kendall's method. Use spearman.", at=("method",))
    table, controls = _numeric(table, controlling or [])
    samples = collect(table, [value, against, *controls], unit_of_analysis, by, {}, {})
    samples.unit = {}
    raw = samples.values.transpose(2, 0, 1)
    values = ranks(raw) if method == "spearman" else raw
    _, mean, variance = summary(values)
    scaled = np.nan_to_num((values - mean[..., None]) / np.sqrt(np.where(variance > 0, variance, np.nan))[..., None])
    pair, n = scaled[:2], samples.n
    free = n.astype(float)
    if controls:
        basis, sizes, _ = np.linalg.svd(scaled[2:].transpose(1, 2, 0), full_matrices=False)
        basis, free = basis * (sizes > 1e-9)[:, None], free - (sizes > 1e-9).sum(axis=1)
        pair = pair - np.einsum("tnk,vtk->vtn", basis, np.einsum("tnk,vtn->vtk", basis, pair))
    squares, df = (pair**2).sum(axis=2), free - 2
    reasons = {
        TOO_FEW: df < 1,
        "One of its two columns is constant.": (variance[:2] == 0).any(axis=0),
        "The controlled columns explain all of one of its two columns.": (squares < 1e-18 * n).any(axis=0),
    }
    usable = ~np.any(list(reasons.values()), axis=0)
    r = np.where(usable, np.clip((pair[0] * pair[1]).sum(axis=1) / np.sqrt(squares.prod(axis=0)), -1, 1), np.nan)
    statistic = r * np.sqrt(df / (1 - r**2))
    lower, upper = stdtr(df, statistic), stdtr(df, -statistic)
    if method == "spearman" and not controls:
        for row in np.flatnonzero(usable & (n < 1290) & ~tied(raw).any(axis=0)):
            tails = _spearman_tail(-r[row], int(n[row])), _spearman_tail(r[row], int(n[row]))
            if min(tails) > 0:  # far out, the series turns negative
                lower[row], upper[row] = tails
    p = sided(lower, upper, alternative)
    for row in np.flatnonzero(usable & (method == "kendall")):
        r[row], statistic[row], p[row] = _kendall(raw[0, row, : n[row]], raw[1, row, : n[row]], alternative)
    spread, lost = _FISHER[method]
    margin = -ndtri(alpha / (2 if alternative == "two_sided" else 1)) * np.sqrt(spread / (free - lost))
    statistics = {
        "estimate": r,
        "ci_low": np.where((free <= lost) | (alternative == "less"), -1, np.tanh(np.arctanh(r) - margin)),
        "ci_high": np.where((free <= lost) | (alternative == "greater"), 1, np.tanh(np.arctanh(r) + margin)),
        "statistic": statistic,
        "p": p,
        "effect_size": r,
    }
    if method != "kendall":
        statistics["df"] = np.where(df > 0, df, np.nan)
    if method == "pearson":
        statistics["normality_p"] = checks(list(np.where(samples.group >= 0, pair, np.nan)))["normality_p"]
    subject = f"the {'partial ' if controls else ''}correlation of {value} with {against}"
    comparison = Comparison(
        value, (Predictor(against),), looks=LOOKS[alternative], adjusted_for=tuple(controlling or ())
    )
    return samples.conclude(statistics, reasons, hypotheses(subject, 0, alternative, "the correlation"), comparison)
