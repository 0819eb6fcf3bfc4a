"""The sample that a repeat of a test needs, by safeguard power (Perugini, Gallucci and Costantini 2014)."""

from dataclasses import dataclass, field
from math import ceil, log2, sqrt

from scipy import stats

from kr.advice.pilot import LARGEST_T, EquivalentTest, Pilot, equivalent_test
from kr.ontology.graph import Graph
from kr.steps.hypothesis_tests.planning import Layout
from kr.terms import KR, SKOS

# The chance that the true effect is smaller than the cautious one.
RISK = 0.2
# The same after a significant result. Only the luckier of those get a size, and at 20% most of them would be misled.
RISK_IF_PICKED = 0.025
# Cohen's d; it is twice the f or r of the same strength. Below it, the sample runs to thousands.
ABOUT_ZERO = 0.1
_FEWEST = 12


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


def bounding_step(ontology: Graph) -> str:
    """The name of the step that can show an effect to be too small to matter."""
    return ontology.need(ontology.subjects(KR.boundsEffect)[0], SKOS.notation)


def _effect_of_interest(pilot: Pilot, test: EquivalentTest, smallest: float) -> tuple[float, str]:
    """The `smallest` effect that matters, standardised by an upper limit of the spread; and the sentence for it."""
    if test.layout is Layout.CORRELATION:
        return smallest, f"The smallest effect of interest is r = {smallest:g}"
    widening = sqrt(test.df / stats.chi2.ppf(RISK, test.df))
    effect = min(test.effect(smallest / pilot.cells["standard_error"] / widening), LARGEST_T)
    amount = f"{smallest:g} {pilot.cells.get('unit', '')}".strip()
    spread = f"at an upper {1 - RISK:.0%} limit of the spread"
    return effect, f"The smallest effect of interest, {amount}, is {test.symbol} = {effect:.2g} {spread}"


def _cautious_effect(pilot: Pilot, test: EquivalentTest, picked: bool) -> tuple[float, str]:
    """A lower limit of the standardised effect, and the sentence for it."""
    if picked:
        risk, allowance = min(RISK_IF_PICKED, RISK / pilot.test_count), " that allows for its being significant"
        effect = test.lower_bound_if_significant(risk, pilot.level_passed, one_sided=bool(pilot.comparison.looks))
    else:
        risk, allowance, effect = RISK, "", test.lower_bound(RISK)
    limit = f"a lower {100 * (1 - risk):.4g}% confidence limit{allowance}"
    return effect, f"The cautious effect, {limit}, is {test.symbol} = {effect:.2g}"


def size_for(pilot: Pilot, direction: int, wanted: float, smallest: float | None, picked: bool) -> Size:
    """The sample that has the `wanted` power. `direction` is the sign that the effect should have, or 0 for either.

    `smallest` is an effect of interest, in the result's unit. A result that was `picked` for being significant
    overstates its effect, so its bound allows for that selection, and holds for all its table's tests at once.
    """
    ontology, looks = pilot.test.graph, pilot.comparison.looks
    if not pilot.formula or not {"n", "p"} <= set(pilot.cells):
        return Size("Plan its sample by simulation.", f"kr has no formula for the power of this {pilot.test.label}.")
    if looks * direction < 0:
        cause = f"Step {pilot.step} looks only on the other side, so no sample could support it."
        return Size(f"Change the step's `{pilot.test.parameter(KR.SidednessRole)}`.", cause)
    test = equivalent_test(pilot, ontology.need(pilot.formula, KR.takenAs), direction)

    has_scale = test.layout is Layout.CORRELATION or "standard_error" in pilot.cells
    if smallest is not None and has_scale:
        effect, basis = _effect_of_interest(pilot, test, smallest)
    else:
        effect, basis = _cautious_effect(pilot, test, picked)
        basis += "" if smallest is None else " (this test has no scale for a smallest effect)"
        if effect < (ABOUT_ZERO if test.symbol == "d" else ABOUT_ZERO / 2):
            remedy = "Name the smallest effect that would matter (--smallest-effect)" if has_scale else "Revise it"
            cause = f"{basis}: about zero. These data fit no effect at all, so no sample can be promised from them."
            if picked:
                remedy = (
                    remedy if has_scale else "Choose the smallest effect that would matter, and use the step `power`"
                )
                cause = f"{basis}: about zero. Chance may have made most of this effect, so it cannot size a study."
                return Size(f"{remedy}.", cause, {"effect_size": effect})
            return Size(f"{remedy}, or drop the hypothesis.", cause, {"effect_size": effect})

    level = strictest_level(pilot.alpha, pilot.correction, pilot.family_size)
    n = test.needed(effect, wanted, level, one_sided=bool(looks))
    if margin := ontology.one(pilot.formula, KR.sampleMargin):
        # Few participants have too few arrangements to give so small a p, and ranks lose some 5% to means.
        n = max(ceil(n * float(margin)), ceil(log2(2 / level)) + 4)
    if smallest is not None and has_scale and not picked and n <= test.n:
        cause = f"{basis}. {n} would have had {100 * wanted:g}% power for it, and there were {test.n}."
        return Size(f"More data are not needed. Show that the effect is small with `{bounding_step(ontology)}`.", cause)
    if n < _FEWEST:
        n, basis = _FEWEST, f"{basis}. Fewer than {_FEWEST} would lean too hard on the test's assumptions"
    return _plan(pilot, basis, {"n": n, "effect_size": effect, "power": wanted, "level": level}, test)


def _plan(pilot: Pilot, basis: str, figures: dict[str, float], test: EquivalentTest) -> Size:
    """The advice for a sample of `figures["n"]`. Two groups keep the pilot's proportions."""
    split = ""
    if test.layout is Layout.TWO_GROUPS:
        first, second = (ceil(figures["n"] * pilot.cells[group] / test.n) for group in ("n_first", "n_second"))
        figures = figures | {"n": first + second, "n_first": first, "n_second": second}
        split = f" ({first} and {second}, in today's proportions)"
    level, sides = figures["level"], "one-sided" if pilot.comparison.looks else "two-sided"
    strict = f", the level that is safe in a family of {pilot.family_size}" if level < pilot.alpha else ""
    return Size(
        f"Plan for {figures['n']} new {pilot.unit_of_analysis}s{split}, after exclusions.",
        f"{basis}. That sample has at least {100 * figures['power']:g}% power for it, {sides} at p ≤ {level:.3g}{strict}.",
        figures,
    )
