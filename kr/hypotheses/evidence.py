"""Holds a study's hypotheses against the steps that say that they test them."""

from dataclasses import dataclass, field

from kr.errors import Refusal, listing
from kr.hypotheses.criterion import Criterion
from kr.hypotheses.matching import Match, NoMatch, StepResults, TestedOutput, find_result
from kr.hypotheses.verdicts import Verdict, decide
from kr.planning.checks import does_not_compare
from kr.planning.columns import resolve_by
from kr.planning.hypothesis import FAR_ENDS, Hypothesis
from kr.planning.plan import Plan, Stage
from kr.terms import KR
from kr.values.packing import Columns

# The column that a hypothesis is about, unless it names another.
_RESPONSE = "estimate"


@dataclass(frozen=True)
class Judgement:
    """What one stage says of one hypothesis. `outcome` is the column that it tested; `match` is None if no row is left."""

    hypothesis: Hypothesis
    verdict: Verdict
    outcome: str
    match: Match | None = None


@dataclass
class StageEvidence:
    judgements: list[Judgement] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Judge:
    """Sees each stage that has `tests`, and then settles what holds for the analysis as a whole.

    A hypothesis that cannot be tested as it is stated is refused. Unless `strict`, it is only left untested, so that a
    recorded run can be reproduced under stricter rules than it was made with.
    """

    def __init__(self, plan: Plan, strict: bool) -> None:
        self.plan, self.strict = plan, strict
        self.by_stage: dict[Stage, StageEvidence] = {}

    def see(self, stage: Stage, given: Columns, outputs: list[TestedOutput]) -> list[Judgement]:
        """`given` is the stage's input."""
        step, hypotheses = stage.step, self.plan.study.hypotheses
        evidence = self.by_stage[stage] = StageEvidence()
        results = StepResults(
            step.name,
            outputs if step.type.inherited(KR.testsEffect) != [False] else [],
            step.type.setting(KR.SelectionRole, step.parameters) or {},
            resolve_by(step, given, self.plan.study.design),
        )
        for name in hypotheses if step.tests_all else step.tests:
            try:
                self._judge(stage, hypotheses[name], given, results)
            except Refusal as refusal:
                self._refuse(stage, name, refusal)
        if step.tests_all and hypotheses and not evidence.judgements and not evidence.warnings:
            cause = f"this step makes the comparison of none of {listing(hypotheses)}"
            if self._tests_another_variable(results, given) and not all(stated.value for stated in hypotheses.values()):
                cause += f". Under `tests: all`, a hypothesis without `value` is about the column {_RESPONSE}"
            evidence.warnings.append(f"No hypothesis was tested: {cause}.")
        return evidence.judgements

    def _judge(self, stage: Stage, hypothesis: Hypothesis, given: Columns, results: StepResults) -> None:
        step, evidence = stage.step, self.by_stage[stage]
        if step.tests_all and not hypothesis.value and self._tests_another_variable(results, given):
            return
        if step.tests_all and any(end in results.split_by and end not in hypothesis.where for end in FAR_ENDS):
            return
        result = find_result(hypothesis, results) if results.outputs else None
        if isinstance(result, Match):
            verdict = decide(hypothesis, result, Criterion.of_step(step.type, step.parameters))
            evidence.judgements.append(Judgement(hypothesis, verdict, result.comparison.outcome, result))
        elif result is None:
            if not step.tests_all:
                raise does_not_compare(step, hypothesis)
        elif not _is_beyond(result, step.tests_all):
            verdict = Verdict(KR.Inconclusive, f"No result is left with {result.missing}.")
            evidence.judgements.append(Judgement(hypothesis, verdict, result.outcome))
        elif step.tests_all:
            evidence.warnings.append(
                f"The hypothesis {hypothesis.name} was not tested: the results have no {result.missing}."
            )
        else:
            cause = f"{hypothesis.name} cannot be tested here: the results have no {result.missing}."
            raise Refusal(cause, at=(*step.at, "tests"))

    def _tests_another_variable(self, results: StepResults, given: Columns) -> bool:
        """Whether a step has the estimated response before it, and explains something else, such as age or a score."""
        computed = set(self.plan.study.design.computed)
        comparisons = {comparison for output in results.outputs for comparison in output.comparisons if comparison}
        outcomes = {comparison.outcome for comparison in comparisons}
        return _RESPONSE in given and bool(outcomes) and outcomes <= set(given) - computed

    def _refuse(self, stage: Stage, hypothesis: str, refusal: Refusal) -> None:
        if self.strict:
            raise refusal
        self.by_stage[stage].warnings.append(f"The hypothesis {hypothesis} was not tested. {refusal.cause}")

    def settled(self) -> dict[Stage, StageEvidence]:
        """The evidence, less the verdicts that `tests: all` took from another variable than a hypothesis is about."""
        for hypothesis in self.plan.study.hypotheses.values():
            if not hypothesis.value:
                self._keep_to_one_variable(hypothesis)
        self._point_to_chosen_models()
        return self.by_stage

    def _point_to_chosen_models(self) -> None:
        """Say how to test the hypotheses about responses that `tests: all` has not reached."""
        stages = [stage for stage in self.by_stage if stage.primary and stage.step.tests_all]
        if not stages or not any(KR.ResponseEstimation in earlier.step.type.lineage for earlier in stages[-1].upstream):
            return
        judged = {judgement.hypothesis.name for seen in self.by_stage.values() for judgement in seen.judgements}
        hypotheses = self.plan.study.hypotheses
        untested = [name for name in hypotheses if name not in judged and not hypotheses[name].is_about_edge]
        if untested:
            advice = "`kr run hypotheses` tests each with the model that the design calls for."
            self.by_stage[stages[-1]].warnings.append(f"This analysis leaves {listing(untested)} untested. {advice}")

    def _keep_to_one_variable(self, hypothesis: Hypothesis) -> None:
        """A hypothesis without `value` is about what the steps that name it test, or else the one column in question."""
        outcomes = {
            stage: judgement.outcome
            for stage, evidence in self.by_stage.items()
            for judgement in evidence.judgements
            if stage.primary and judgement.hypothesis is hypothesis
        }
        named = {outcome for stage, outcome in outcomes.items() if not stage.step.tests_all}
        meant = named or {_RESPONSE}.intersection(outcomes.values()) or set(outcomes.values())
        is_ambiguous = not named and len(meant) > 1
        wrong = {stage.step.name for stage, outcome in outcomes.items() if is_ambiguous or outcome not in meant}
        for stage, evidence in self.by_stage.items():
            if stage.step.name in wrong:
                evidence.judgements = [kept for kept in evidence.judgements if kept.hypothesis is not hypothesis]
                if is_ambiguous:
                    cause = f"It does not say which variable it is about, and steps test {listing(sorted(meant))}."
                    self._refuse(stage, hypothesis.name, Refusal(f"{cause} Add `value` to it.", at=hypothesis.at))


def _is_beyond(result: NoMatch, tests_all: bool) -> bool:
    """Whether the step never could have had the row, as against having lost it."""
    return result.lacks_columns or (tests_all and result.left_out_by_step)
