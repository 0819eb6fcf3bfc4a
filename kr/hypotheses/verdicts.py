"""Decides what one result says about one hypothesis."""

from dataclasses import dataclass
from math import isnan

from kr.hypotheses.criterion import Criterion
from kr.hypotheses.matching import Match
from kr.planning.hypothesis import Hypothesis
from kr.terms import IRI, KR


@dataclass(frozen=True)
class Verdict:
    """`term` is a member of kr:Verdict. `reason` is given where the row's numbers do not speak for themselves."""

    term: IRI
    reason: str | None = None


def decide(hypothesis: Hypothesis, match: Match, criterion: Criterion) -> Verdict:
    """The verdict of the row that tests a hypothesis."""
    shows_effect = criterion.rejects(match.cells)
    if shows_effect is None:
        return Verdict(KR.Inconclusive, "The effect could not be tested.")
    if criterion.favours_null(match.cells):
        return _against_any_effect(hypothesis, match, criterion)
    if not shows_effect:
        return Verdict(KR.Inconclusive)
    if not hypothesis.direction:
        return Verdict(KR.Supported)
    if hypothesis.factor and len(hypothesis.levels) != 2:
        return Verdict(KR.Inconclusive, "A direction needs two `levels` in the hypothesis.")
    if isnan(match.effect) or match.effect == 0:
        return Verdict(KR.Inconclusive, "This test gives no direction.")
    return Verdict(KR.Supported if match.effect * hypothesis.direction > 0 else KR.Contradicted)


def _against_any_effect(hypothesis: Hypothesis, match: Match, criterion: Criterion) -> Verdict:
    """A Bayes factor favours the null hypothesis over the effects that the test looked for."""
    odds = f"{1 / match.cells['bayes_factor']:.3g}"
    looks = match.sign * match.comparison.looks
    if not looks:
        return Verdict(KR.EvidenceOfAbsence, f"The data are {odds} times likelier with no effect.")
    if looks != hypothesis.direction:
        return Verdict(KR.Inconclusive, "The test did not look on the side that the hypothesis expects.")
    # A one-sided Bayes factor is small for an opposite effect too. Its p is then near 1.
    if 1 - match.cells.get("p", 0) <= criterion.alpha / 2:
        return Verdict(KR.Contradicted, "The effect is in the other direction.")
    return Verdict(
        KR.EvidenceOfAbsence, f"The data are {odds} times likelier with no effect than with the expected one."
    )
