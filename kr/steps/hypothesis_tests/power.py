"""The power of a planned test, or the sample or effect that gives a wanted power."""

from collections.abc import Callable
from math import ceil

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import brentq

from kr.errors import Refusal

_MOST = 1e9


def _power(test: str, n: float, effect: float, alpha: float, alternative: str, groups: int) -> float:
    """`effect` is positive on the side on which a one-sided test looks."""
    both = alternative == "two_sided"
    tail = alpha / (1 + both)
    if test == "anova":
        df = groups - 1, groups * (n - 1)
        return float(stats.ncf.sf(stats.f.isf(alpha, *df), *df, max(groups * n * effect**2, 1e-12)))
    if test == "z_test":
        return float(
            sum(stats.norm.sf(stats.norm.isf(tail) - sign * effect * np.sqrt(n)) for sign in (1, -1)[: 1 + both])
        )
    if test == "correlation":
        # Cohen's (1988) approximation by Fisher's z.
        t = stats.t.isf(tail, n - 2)
        z, critical = np.arctanh(effect) + effect / (2 * (n - 1)), np.arctanh(t / np.sqrt(t**2 + n - 2))
        return float(sum(stats.norm.cdf((sign * z - critical) * np.sqrt(n - 3)) for sign in (1, -1)[: 1 + both]))
    samples = 2 if test == "two_sample_t" else 1
    free, shift = samples * (n - 1), effect * np.sqrt(n / samples)
    return float(sum(stats.nct.sf(stats.t.isf(tail, free), free, sign * shift) for sign in (1, -1)[: 1 + both]))


def _solve(shortfall: Callable[[float], float], low: float, most: float, what: str) -> float:
    """The least value from `low` up at which `shortfall` reaches 0."""
    if shortfall(low) >= 0:
        return low
    high = min(max(2 * low, 0.5), most)
    while shortfall(high) < 0:
        if high == most:
            raise Refusal(
                f"No {what} gives that power. Check the size of the effect, and its sign against `alternative`."
            )
        low, high = high, min(2 * high, most)
    return brentq(shortfall, low, high, xtol=1e-12)


def power(
    table: pd.DataFrame,
    *,
    test: str,
    n: int | None,
    power: float | None,
    effect_size: float | None,
    groups: int,
    alpha: float,
    alternative: str,
) -> pd.DataFrame:
    """Given two of `n`, `power` and `effect_size`, solve for the third. The table's rows are not used."""
    if [n, power, effect_size].count(None) != 1:
        raise Refusal("Give two of `n`, `power` and `effect_size`; the third is solved for.")
    if test == "anova" and alternative != "two_sided":
        raise Refusal("An ANOVA has no sides.", at=("alternative",))
    fewest, largest = (4, 1 - 1e-12) if test == "correlation" else (2, 1e3)
    if (n or fewest) < fewest or abs(effect_size or 0) > largest:
        raise Refusal(f"{test} takes an n of at least {fewest}, and an effect size below {largest:g}.")
    if power is not None and power <= alpha:
        raise Refusal("The power must be above alpha, which a test has with no effect at all.", at=("power",))
    sign = -1 if alternative == "less" else 1

    def reached(size: float, effect: float) -> float:
        return _power(test, size, effect, alpha, alternative, groups)

    wanted, size, effect = power or 0.0, n or 0, sign * (effect_size or 0.0)
    if n is None:
        term, estimate = (
            "n",
            _solve(lambda candidate: reached(candidate, effect) - wanted, fewest, _MOST, "sample size"),
        )
        size = ceil(estimate - 1e-9)
    elif effect_size is None:
        effect = _solve(lambda candidate: reached(size, candidate) - wanted, 0, largest, "effect size")
        term, estimate = "effect_size", sign * effect
    else:
        term, estimate = "power", reached(size, effect)
    row = {"term": term, "estimate": float(estimate), "effect_size": sign * effect, "n": size}
    return pd.DataFrame([row | {"power": reached(size, effect)}])
