"""The sample that a repeat of a test needs, by safeguard power (Perugini, Gallucci and Costantini 2014)."""

from dataclasses import dataclass, field
from math import atanh, ceil, log2, sqrt, tanh
from typing import Any

import pandas as pd
from scipy import stats
from scipy.optimize import brentq

from kr.advice.results import Tests
from kr.steps.hypothesis_tests.power import power

# The chance that the true effect is smaller than the cautious one.
RISK = 0.2
# Cohen's d; it is twice the f or r of the same strength. Below it, the sample runs to thousands.
ABOUT_ZERO = 0.1
_BY_T = {"one_sample_t", "paired_t", "two_sample_t", "z_test", "linear_regression", "mixed_model", "anova"}
_BY_RESAMPLING = {"permutation_test", "bootstrap_test", "wilcoxon", "mann_whitney"}
_BY_CHI_SQUARE = {"chi_square", "kruskal_wallis", "friedman"}
# Beyond this t the noncentral distributions lose their digits, and the least sample will do anyway.
_LARGEST_T = 30.0
_FEW = 12


@dataclass
class Size:
    """`figures` has `n`, the whole sample, unless none can be given."""

    advice: str
    reason: str
    figures: dict[str, float] = field(default_factory=dict)


def strictest_level(alpha: float, correction: str, family: int) -> float:
    """The p at which a test passes its correction, whatever the rest of its family does."""
    if correction == "none":
        return alpha
    return alpha / family / (sum(1 / rank for rank in range(1, family + 1)) if correction == "fdr_by" else 1)


@dataclass
class _Observed:
    """A result as the t, F or r that has its p. `test` is the `power` step's name for the design."""

    test: str
    statistic: float
    n: int
    df: float
    groups: int = 1

    def effect(self, shift: float) -> float:
        """The standardised effect at which this sample's t has that noncentrality."""
        return shift / sqrt(self.n) * (2 if self.test == "two_sample_t" else 1)

    def lower_bound(self, risk: float) -> float:
        """The effect under which a statistic as large as this one has the chance `risk`; at least 0."""
        value, df = self.statistic, self.df
        if self.test == "correlation":
            return max(tanh(atanh(value / sqrt(value**2 + df)) - stats.norm.isf(risk) / sqrt(max(df - 1, 1e-9))), 0)

        def excess(shift: float) -> float:
            if self.test == "anova":
                return stats.ncf.sf(value, self.groups - 1, df, max(shift**2, 1e-12)) - risk
            return stats.nct.sf(value, df, shift) - risk

        if value <= 0 or excess(0) >= 0:
            return 0.0
        return self.effect(brentq(excess, 0, 1 + (sqrt(value * self.groups) if self.test == "anova" else value)))

    def needed(self, effect: float, wanted: float, level: float, one_sided: bool) -> int:
        planned = power(
            pd.DataFrame(),
            test=self.test,
            n=None,
            power=wanted,
            effect_size=effect,
            groups=self.groups,
            alpha=level,
            alternative="greater" if one_sided else "two_sided",
        )
        n = int(planned["n"][0]) * self.groups
        if self.test == "two_sample_t":
            # Welch's test has fewer degrees of freedom than the pooled one: Guenther's (1981) term, for that share.
            lost = max((self.n - 2) / self.df - 1, 0)
            return n + round(stats.norm.isf(level / (2 - one_sided)) ** 2 / 2 * lost)
        fitted = {"correlation": 2, "anova": self.groups}.get(self.test, 1)
        return n + max(round(self.n - fitted - self.df), 0)


def _observed(tests: Tests, cells: dict[str, Any], method: str, direction: int) -> _Observed:
    given, n, p = tests.step.parameters, int(cells["n"]), max(cells["p"], 1e-100)
    if "df2" in cells or method in _BY_CHI_SQUARE or "estimate" not in cells:
        groups = ceil(cells.get("df", 1) - 1e-9) + 1
        df = cells.get("df2", max(n - groups, 1))
        return _Observed("anova", min(stats.f.isf(max(p, 1e-15), groups - 1, df), _LARGEST_T**2), n, df, groups)
    two = "n_first" in cells
    df = 1e6 if method == "z_test" else cells.get("df", max(n - 1 - (two or method == "correlation"), 1))
    if side := {"greater": 1, "less": -1}.get(given.get("alternative", "")):
        t = side * stats.t.isf(min(p, 1 - 1e-12), df)
    else:
        t = stats.t.isf(p / 2, df) * (1 if cells["estimate"] >= (given.get("mu") or 0) else -1)
    direction = direction or side or 0
    test = "correlation" if method == "correlation" else "two_sample_t" if two else "one_sample_t"
    return _Observed(test, min(direction * t if direction else abs(t), _LARGEST_T), n, df, 1 + two)


def size_for(tests: Tests, row: int, direction: int, wanted: float, smallest: float | None, picked: bool) -> Size:
    """`direction` is the sign that the row's effect should have, or 0 for either.

    `smallest` is an effect of interest, in the result's unit. A result that was `picked` for being significant
    overstates its effect, so its bound is one that holds for all the step's tests at once.
    """
    cells, given = tests.cells(row), tests.step.parameters
    method = cells.get("chosen_test", tests.step.type.name)
    if method not in {*_BY_T, *_BY_RESAMPLING, *_BY_CHI_SQUARE, "correlation"} or not {"n", "p"} <= set(cells):
        return Size("Plan its sample by simulation.", f"kr has no formula for the power of this {method}.")
    side = {"greater": 1, "less": -1}.get(given.get("alternative", ""), 0)
    if side * direction < 0:
        cause = f"Step {tests.step.name} looks only on the other side, so no sample could support it."
        return Size("Change the step's `alternative`.", cause)
    seen = _observed(tests, cells, method, direction)
    symbol = {"anova": "f", "correlation": "r"}.get(seen.test, "d")
    risk = RISK / (int((tests.table["p"] == tests.table["p"]).sum()) if picked else 1)
    scalable = symbol == "r" or "standard_error" in cells
    if smallest is None or not scalable:
        effect = seen.lower_bound(risk)
        basis = f"The cautious effect, a lower {100 * (1 - risk):.4g}% confidence limit, is {symbol} = {effect:.2g}"
        basis += "" if smallest is None else " (this test has no scale for a smallest effect)"
        if effect < (ABOUT_ZERO if symbol == "d" else ABOUT_ZERO / 2):
            way = "Name the smallest effect that would matter (--smallest-effect)" if scalable else "Revise it"
            cause = f"{basis}: about zero. These data fit no effect at all, so no sample can be promised from them."
            return Size(f"{way}, or drop the hypothesis.", cause, {"effect_size": effect})
    elif symbol == "r":
        effect, basis = smallest, f"The smallest effect of interest is r = {smallest:g}"
    else:
        widening = sqrt(seen.df / stats.chi2.ppf(RISK, seen.df))
        effect = min(seen.effect(smallest / cells["standard_error"] / widening), _LARGEST_T)
        amount = f"{smallest:g} {cells.get('unit', '')}".strip()
        basis = f"The smallest effect of interest, {amount}, is d = {effect:.2g} at an upper {1 - RISK:.0%} limit of the spread"
    family = tests.family_size(row)
    level = strictest_level(given["alpha"], given.get("correction", "none"), family)
    n = seen.needed(effect, wanted, level, bool(side) and seen.test != "anova")
    if method not in (*_BY_T, "correlation"):
        # Few participants have too few arrangements to give so small a p, and ranks lose some 5% to means.
        n = max(ceil(n * 1.05), ceil(log2(2 / level)) + 4)
    if smallest is not None and scalable and not picked and n <= seen.n:
        cause = f"{basis}. {n} would have had {100 * wanted:g}% power for it, and there were {seen.n}."
        return Size("More data are not needed. Show that the effect is small with `equivalence_test`.", cause)
    if n < _FEW:
        n, basis = (
            _FEW,
            f"{basis}. Fewer than {_FEW} would lean too hard on the test's assumptions",
        )
    figures, split = {"n": n, "effect_size": effect, "power": wanted, "level": level}, ""
    if seen.test == "two_sample_t":
        first, second = (ceil(n * cells[each] / seen.n) for each in ("n_first", "n_second"))
        figures |= {"n": first + second, "n_first": first, "n_second": second}
        split = f" ({first} and {second}, in today's proportions)"
    unit = given.get("unit_of_analysis") or "participant"
    sides = "one-sided" if side else "two-sided"
    strict = f", the level that is safe in a family of {family}" if level < given["alpha"] else ""
    return Size(
        f"Plan for {figures['n']} new {unit}s{split}, after exclusions.",
        f"{basis}. That sample has at least {100 * wanted:g}% power for it, {sides} at p ≤ {level:.3g}{strict}.",
        figures,
    )
