"""What each verdict calls for, and which findings need a hypothesis."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from kr.advice.findings import hypothesis_for, selection_of, tests_every_hypothesis, unnamed_findings
from kr.advice.pilot import pilot_of
from kr.advice.sample_size import bounding_step, size_for
from kr.advice.suggestion import Suggestion
from kr.hypotheses.matching import orientation
from kr.planning.hypothesis import Hypothesis
from kr.runs.recorded import Evidence, RecordedRun, word_for
from kr.runs.results import Result
from kr.terms import KR
from kr.values.selection import phrase

MOST_UNNAMED = 5
_REGISTER = "Register it (`kr register`), then test it on new data."


def _figures(result: Result) -> str:
    """Such as "step group: 0.8 µM, adjusted p = 0.002, n = 12"."""
    cells, parts = result.cells, []
    if "estimate" in cells:
        parts.append(f"{cells['estimate']:.3g} {cells.get('unit', '')}".strip())
    if result.stage.criterion.bayes_factor and "bayes_factor" in cells:
        parts.append(f"Bayes factor = {cells['bayes_factor']:.3g}")
    else:
        parts.append(f"adjusted p = {result.p:.2g}")
    if "n" in cells:
        parts.append(f"n = {cells['n']:g}")
    return f"step {result.output.address}: {', '.join(parts)}"


def _as_study_keys(hypothesis: Hypothesis) -> dict[str, Any]:
    """As it is written under `hypotheses` in a study file."""
    keys = {
        "value": hypothesis.value,
        "where": hypothesis.where,
        "factor": hypothesis.factor,
        "levels": list(hypothesis.levels),
        "against": hypothesis.against,
        "expect": hypothesis.expect,
    }
    return {key: value for key, value in keys.items() if value}


def _compared_words(result: Result) -> list[str]:
    """The columns that a row compares, and its two levels if it is one of several pairs."""
    term = result.comparison.term if result.comparison else ()
    is_pair = len(term) == 1 and len(term[0].levels) == 2
    return [*(predictor.column for predictor in term), *(term[0].levels if is_pair else ())]


def _new_name(result: Result, taken: set[str]) -> str:
    selected = [values[0] for values in selection_of(result).values() if isinstance(values, list)]
    name = re.sub(r"\W+", "_", " ".join([result.stage.name, *selected, *_compared_words(result)])).strip("_")
    while name in taken:
        name += "_again"
    return name


@dataclass
class Adviser:
    """`smallest` has the smallest effect of interest of each hypothesis that was given one;
    `usual_smallest` holds for the rest, new ones too.
    """

    run: RecordedRun
    power: float
    smallest: dict[str, float]
    usual_smallest: float | None = None

    def on_verdicts(self) -> Iterator[Suggestion]:
        """At most one suggestion for each verdict of the primary universe."""
        for evidence in self.run.primary_evidence:
            if suggestion := self._on_verdict(evidence):
                yield suggestion

    def _on_verdict(self, evidence: Evidence) -> Suggestion | None:
        name, result = evidence.name, evidence.result
        hypothesis = self.run.described.hypotheses[name]
        if not result or not result.comparison or (evidence.verdict == KR.Inconclusive and evidence.reason):
            advice = "Mend its test first: a larger sample may not help."
            rests_on = result.iri if result else evidence.iri
            return Suggestion("sample_size", name, advice, evidence.reason or "It was not tested.", rests_on)
        if evidence.verdict == KR.Inconclusive:
            direction = orientation(hypothesis, result.comparison) * hypothesis.direction
            size = size_for(
                pilot_of(result), direction, self.power, self.smallest.get(name, self.usual_smallest), picked=False
            )
            reason = f"It is inconclusive ({_figures(result)}). {size.reason}"
            return Suggestion("sample_size", name, size.advice, reason, result.iri, size.figures)
        # Format 1 recorded evidence of no effect as "contradicted".
        is_two_sided_null = result.favours_null and not result.comparison.looks
        if evidence.verdict == KR.EvidenceOfAbsence or is_two_sided_null:
            return self._on_absence(name, result)
        if evidence.verdict == KR.Contradicted:
            opposite = replace(hypothesis, expect="negative" if hypothesis.direction > 0 else "positive")
            reason = f"The effect went the other way ({_figures(result)}), which nobody predicted."
            return self._confirm(name, result, reason, opposite)
        if evidence.standing == word_for(KR.Confirmatory, self.run.ontology):
            return None
        is_registered = self.run.graph.one(self.run.iri, KR.registration)
        cause = "the run departs from what was registered" if is_registered else "nothing was registered"
        return self._confirm(name, result, f"It is supported ({_figures(result)}), but only as exploration: {cause}.")

    def _on_absence(self, name: str, result: Result) -> Suggestion:
        advice = (
            "Report the absence, and do not reverse the hypothesis. To rule out effects smaller than the prior "
            f"expects, name the smallest that would matter and use `{bounding_step(self.run.ontology)}`."
        )
        reason = f"The data favour no effect ({_figures(result)}). They do not show an opposite one."
        return Suggestion("absence", name, advice, reason, result.iri, {"bayes_factor": result.cells["bayes_factor"]})

    def on_unnamed(self) -> Iterator[Suggestion]:
        """A new hypothesis for each of the strongest significant results that none selected."""
        findings, taken = unnamed_findings(self.run), set(self.run.described.hypotheses)
        for result in findings[:MOST_UNNAMED]:
            name = _new_name(result, taken)
            taken.add(name)
            columns = " × ".join(result.comparison.columns if result.comparison else ())
            described = " at ".join(filter(None, [columns, phrase(selection_of(result))])) or "this result"
            reason = (
                f"No hypothesis named {described} ({_figures(result)}). "
                f"Significant results without a hypothesis: {len(findings)}."
            )
            suggestion = self._confirm(name, result, reason, hypothesis_for(name, result))
            if not suggestion.hypothesis:
                suggestion.advice = f"State a hypothesis for it. {suggestion.advice}"
            elif not tests_every_hypothesis(result.stage):
                suggestion.advice += f" Add it to the `tests` of step {result.stage.name}."
            yield suggestion

    def _confirm(self, name: str, result: Result, reason: str, proposed: Hypothesis | None = None) -> Suggestion:
        """Advice to test a finding again, as the `proposed` hypothesis or else as it was stated."""
        pilot, advice = pilot_of(result), _REGISTER
        if proposed:
            advice = f"Expect it to be {proposed.expect}. {advice}"
        direction = orientation(proposed, pilot.comparison) * proposed.direction if proposed else 0
        size = size_for(pilot, direction, self.power, self.smallest.get(name, self.usual_smallest), picked=True)
        return Suggestion(
            "confirmation",
            name,
            f"{advice} {size.advice}",
            f"{reason} {size.reason}",
            result.iri,
            size.figures,
            hypothesis=_as_study_keys(proposed) if proposed else None,
        )
