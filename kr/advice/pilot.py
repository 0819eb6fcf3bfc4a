"""A test that has been run, as the numbers from which the sample for its repeat is planned."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import atanh, ceil, sqrt, tanh
from typing import Any

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from kr.ontology.catalogue import StepType
from kr.runs.results import Result
from kr.steps.hypothesis_tests.planning import Layout, needed_per_group
from kr.terms import IRI, KR
from kr.values.comparison import Comparison

# Beyond this t the noncentral distributions lose their digits, and the least sample will do anyway.
LARGEST_T = 30.0


@dataclass(frozen=True)
class Pilot:
    """One row's `cells`, with the `test` that gave them and its step's settings.

    The row was corrected among `family_size` tests, and its table has `test_count` in all.
    """

    cells: Mapping[str, Any]
    comparison: Comparison
    test: StepType
    step: str
    alpha: float
    correction: str = "none"
    family_size: int = 1
    test_count: int = 1
    unit_of_analysis: str = "participant"

    @property
    def level_passed(self) -> float:
        """The p that the row had to reach to be significant, the rest of its family being as it is."""
        p, adjusted = self.cells["p"], self.cells.get("p_adjusted", 0)
        return self.alpha * p / adjusted if p and adjusted else self.alpha / self.family_size

    @property
    def formula(self) -> IRI | None:
        """The test's kr:PowerFormula."""
        return next(iter(self.test.inherited(KR.powerFormula)), None)


def _family_size(result: Result) -> int:
    stage, table = result.stage, result.output.columns
    if stage.role(KR.FamilySizeRole):
        return int(stage.role(KR.FamilySizeRole))
    ports = [port.node for port in stage.type.outputs if port.name == result.output.name]
    always_split_by = [column for port in ports for column in stage.run.ontology.all(port, KR.familyPer)]
    in_family = ~np.isnan(table["p_adjusted"])
    for column in (*stage.role(KR.FamilyRole, ()), *always_split_by):
        if column in result.cells:
            in_family &= table[column] == result.cells[column]
    return int(in_family.sum())


def pilot_of(result: Result) -> Pilot:
    """Of a row that has a comparison and a corrected p."""
    stage = result.stage
    assert result.comparison
    return Pilot(
        result.cells,
        result.comparison,
        test=stage.run.catalogue.steps.get(result.cells.get("chosen_test", ""), stage.type),
        step=stage.name,
        alpha=stage.criterion.alpha,
        correction=stage.role(KR.CorrectionRole, "none"),
        family_size=_family_size(result),
        test_count=int((~np.isnan(result.output.columns["p"])).sum()),
        unit_of_analysis=stage.role(KR.UnitRole, "participant"),
    )


@dataclass(frozen=True)
class EquivalentTest:
    """The t-test, F-test or correlation that has a pilot's p. `statistic` is F for several groups, and otherwise t."""

    layout: Layout
    statistic: float
    n: int
    df: float
    groups: int = 1

    @property
    def symbol(self) -> str:
        """Of its standardised effect."""
        return {Layout.SEVERAL_GROUPS: "f", Layout.CORRELATION: "r"}.get(self.layout, "d")

    def effect(self, noncentrality: float) -> float:
        """The standardised effect at which this sample's t has that noncentrality."""
        return noncentrality / sqrt(self.n) * (2 if self.layout is Layout.TWO_GROUPS else 1)

    def lower_bound(self, risk: float) -> float:
        """The effect under which a statistic as large as this one has the chance `risk`; at least 0."""
        statistic, df, is_f = self.statistic, self.df, self.layout is Layout.SEVERAL_GROUPS
        if self.layout is Layout.CORRELATION:
            fisher_z = atanh(statistic / sqrt(statistic**2 + df))
            return max(tanh(fisher_z - stats.norm.isf(risk) / sqrt(max(df - 1, 1e-9))), 0)

        def excess(noncentrality: float) -> float:
            if is_f:
                return stats.ncf.sf(statistic, self.groups - 1, df, max(noncentrality**2, 1e-12)) - risk
            return stats.nct.sf(statistic, df, noncentrality) - risk

        if statistic <= 0 or excess(0) >= 0:
            return 0.0
        return self.effect(brentq(excess, 0, 1 + (sqrt(statistic * self.groups) if is_f else statistic)))

    def lower_bound_if_significant(self, risk: float, level: float, one_sided: bool) -> float:
        """As `lower_bound`, among the results that would have had a p of at most `level`."""
        df, is_f = self.df, self.layout is Layout.SEVERAL_GROUPS
        least = stats.f.isf(level, self.groups - 1, df) if is_f else stats.t.isf(level / (2 - one_sided), df)

        def chance(statistic: float, effect: float) -> float:
            """Of a statistic at least as large."""
            if self.layout is Layout.CORRELATION:
                gap = atanh(statistic / sqrt(statistic**2 + df)) - atanh(effect)
                return stats.norm.sf(gap * sqrt(max(df - 1, 1e-9)))
            noncentrality = effect / self.effect(1)
            if is_f:
                return stats.ncf.sf(statistic, self.groups - 1, df, max(noncentrality**2, 1e-12))
            return stats.nct.sf(statistic, df, noncentrality)

        def excess(effect: float) -> float:
            return chance(self.statistic, effect) - risk * chance(least, effect)

        plain = self.lower_bound(risk)
        if not plain or excess(0) >= 0:
            return 0.0
        return brentq(excess, 0, plain) if excess(plain) > 0 else plain

    def needed(self, effect: float, wanted: float, level: float, one_sided: bool) -> int:
        """The whole sample that has the `wanted` power, allowing for the degrees of freedom that the pilot lost."""
        one_sided = one_sided and self.layout is not Layout.SEVERAL_GROUPS
        n = self.groups * needed_per_group(self.layout, self.groups, effect, wanted, level, one_sided)
        if self.layout is Layout.TWO_GROUPS:
            # Welch's test has fewer degrees of freedom than the pooled one: Guenther's (1981) term, for that share.
            lost = max((self.n - 2) / self.df - 1, 0)
            return n + round(stats.norm.isf(level / (2 - one_sided)) ** 2 / 2 * lost)
        fitted = 2 if self.layout is Layout.CORRELATION else self.groups
        return n + max(round(self.n - fitted - self.df), 0)


def equivalent_test(pilot: Pilot, taken_as: str, direction: int) -> EquivalentTest:
    """`taken_as` is t, z, F or r. `direction` is the sign that the effect should have, or 0 for either."""
    cells, looks = pilot.cells, pilot.comparison.looks
    n, p = int(cells["n"]), max(cells["p"], 1e-100)
    if taken_as == "F" or "df2" in cells or "estimate" not in cells:
        groups = ceil(cells.get("df", 1) - 1e-9) + 1
        df = cells.get("df2", max(n - groups, 1))
        f = min(stats.f.isf(max(p, 1e-15), groups - 1, df), LARGEST_T**2)
        goes_the_other_way = direction * pilot.comparison.effect(cells) < 0
        return EquivalentTest(Layout.SEVERAL_GROUPS, 0 if goes_the_other_way else f, n, df, groups)

    groups = 2 if "n_first" in cells else 1
    layout = Layout.CORRELATION if taken_as == "r" else Layout.TWO_GROUPS if groups == 2 else Layout.ONE_SAMPLE
    fitted = 1 if layout is Layout.ONE_SAMPLE else 2
    df = 1e6 if taken_as == "z" else cells.get("df", max(n - fitted, 1))
    if looks:
        t = looks * stats.t.isf(min(p, 1 - 1e-12), df)
    else:
        t = stats.t.isf(p / 2, df) * (-1 if pilot.comparison.effect(cells) < 0 else 1)
    direction = direction or looks
    return EquivalentTest(layout, min(direction * t if direction else abs(t), LARGEST_T), n, df, groups)
