"""Findings that no hypothesis named, and the hypotheses that would name them."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from kr.errors import Refusal
from kr.hypotheses.matching import TERM, Match, NoMatch, StepResults, TestedOutput, find_result
from kr.hypotheses.verdicts import decide
from kr.planning.hypothesis import Hypothesis
from kr.runs.effects import effect_key, location, tested_outputs
from kr.runs.recorded import RecordedRun, Stage
from kr.runs.results import Result
from kr.terms import KR
from kr.values.selection import Where


def testing_stages(run: RecordedRun) -> list[Stage]:
    """The steps of the primary universe whose tests say whether there is an effect."""
    return [
        stage
        for stage in run.primary
        if stage.is_a(KR.Inference) and stage.outputs and stage.inherited(KR.testsEffect) is not False
    ]


def significant_results(stage: Stage) -> Iterator[Result]:
    """The rows, in any of the step's tables of tests, that show an effect after correction."""
    for output in tested_outputs(stage):
        if "p_adjusted" in output.columns:
            yield from (row for row in output.results() if row.comparison and "p_adjusted" in row.cells and row.found)


def _preference(result: Result) -> tuple[bool, bool]:
    """Of two rows that test one effect, a verdict takes that with a direction, and then that which is no coefficient."""
    return not (result.comparison and result.comparison.signed_by), result.output.is_a(KR.CoefficientTable)


def unnamed_findings(run: RecordedRun) -> list[Result]:
    """The significant effects on which no hypothesis was tested, each once, the smallest p first.

    An effect at one level of another predictor is left out, as the interaction is the finding.
    """
    named = {effect_key(evidence.result) for evidence in run.primary_evidence if evidence.result}
    by_effect: dict[Hashable, Result] = {}
    for stage in testing_stages(run):
        for result in sorted(significant_results(stage), key=_preference):
            if result.comparison and result.comparison.is_average and effect_key(result) not in named:
                by_effect.setdefault(effect_key(result), result)
    return sorted(by_effect.values(), key=lambda result: result.cells["p_adjusted"])


def selection_of(result: Result) -> Where:
    """The `where` that picks out a row's channel, region or condition."""
    design, keys = result.stage.run.described.design, location(result)
    implied = design.condition_factors if "condition" in keys else ()
    selected = {column: [str(cell)] for column, cell in keys.items() if column not in implied}
    return result.stage.role(KR.SelectionRole, {}) | selected


def _find(hypothesis: Hypothesis, stage: Stage) -> Match | NoMatch | None:
    """The row of a recorded step that the engine would judge the hypothesis by."""
    outputs = [
        TestedOutput(
            output.name,
            output.columns,
            [output.comparisons.get(row) for row in range(output.row_count)],
            output.is_a(KR.CoefficientTable),
        )
        for output in tested_outputs(stage)
    ]
    split_by = [column for result in stage.results()[:1] for column in location(result)]
    return find_result(hypothesis, StepResults(stage.name, outputs, stage.role(KR.SelectionRole, {}), split_by))


def _is_supported_by(hypothesis: Hypothesis, result: Result) -> bool:
    stage = result.stage
    match = _find(hypothesis, stage)
    if not isinstance(match, Match):
        return False
    matched = stage.outputs[match.output.name].result(match.row)
    is_same_effect = effect_key(matched) == effect_key(result)
    return is_same_effect and decide(hypothesis, match, stage.criterion).term == KR.Supported


def _statements(name: str, result: Result) -> Iterator[Hypothesis]:
    """The ways to state a row's comparison: by its factor or covariate if it has one, or else by its term."""
    comparison, where = result.comparison, selection_of(result)
    assert comparison
    outcome = None if comparison.outcome == "estimate" else comparison.outcome
    plain = Hypothesis(name, "different", where, value=outcome)
    if not comparison.term:
        yield plain
    elif len(comparison.term) == 1 and comparison.term[0].levels:
        yield replace(plain, factor=comparison.term[0].column, levels=comparison.term[0].levels)
    elif len(comparison.term) == 1:
        yield replace(plain, against=comparison.term[0].column)
    if TERM in result.cells:
        yield replace(plain, where=where | {TERM: [result.cells[TERM]]})


def tests_every_hypothesis(stage: Stage) -> bool:
    return stage.run.graph.all(stage.step, KR.tests) == ["all"]


def hypothesis_for(name: str, result: Result) -> Hypothesis | None:
    """The most specific hypothesis that a row supports. None if there is none, or if some step would refuse it."""
    candidates = (
        replace(statement, expect=expect)
        for statement in _statements(name, result)
        for expect in ("positive", "negative", "different")
    )
    try:
        hypothesis = next((candidate for candidate in candidates if _is_supported_by(candidate, result)), None)
        for stage in filter(tests_every_hypothesis, testing_stages(result.stage.run)):
            if hypothesis:
                _find(hypothesis, stage)
    except Refusal:
        return None
    return hypothesis
