"""What can be refused about a wired plan before anything is computed."""

from difflib import get_close_matches

from kr.errors import Place, Refusal, unknown
from kr.planning.columns import compared_columns, named_columns
from kr.planning.expected_rows import TableReader
from kr.planning.hypothesis import Hypothesis
from kr.planning.plan import Finding, Plan, Stage, Universe, wire
from kr.planning.rules import Violation, check_waivers, violations
from kr.planning.study import Study
from kr.syntax.analysis import Analysis, Step
from kr.terms import KR


def make_plan(analysis: Analysis, study: Study, read: TableReader | None = None, enforce: bool = True) -> Plan:
    """With `read`, the method rules also judge what the study's tables hold.

    Without `enforce`, what the primary universe breaks is only noted, so a recorded run outlives a stricter rule.
    """
    plan = wire(analysis, study)
    plan.enforces_rules = enforce
    for stage in plan.stages:
        _check_columns(plan, stage)
    for step in analysis.steps:
        _check_tests(plan, step, enforce)
    check_waivers(plan)
    _apply_rules(plan, violations(plan, read), enforce)
    return plan


def _apply_rules(plan: Plan, broken: dict[Stage, list[Violation]], enforce: bool) -> None:
    """Refuse a primary universe that breaks a rule, leave out any other that does, and note the rest."""
    kept: list[Universe] = []
    left_out: dict[tuple[str, Violation], list[tuple[Step, Universe]]] = {}
    for universe in plan.universes:
        judged = (stage for stage in universe.stages if enforce or not stage.primary)
        cause = next(
            ((stage.step, violation) for stage in judged for violation in broken[stage] if violation.refuses), None
        )
        if not cause:
            kept.append(universe)
        elif kept:
            left_out.setdefault((cause[0].name, cause[1]), []).append((cause[0], universe))
        else:
            step, violation = cause
            way_out = f"To go on regardless, add `waive: {{{violation.rule.name}: YOUR REASON}}`."
            raise Refusal(f"{violation.message} {way_out}", at=step.at)
    used = {stage for universe in kept for stage in universe.stages}
    plan.universes, plan.stages = kept, [stage for stage in plan.stages if stage in used]
    findings = [Finding(v.rule.iri, stage.step, v.message, v.waiver) for stage in plan.stages for v in broken[stage]]
    for (_, violation), lost in left_out.items():
        shared = [
            pair for pair in lost[0][1].choices.items() if all(pair in universe.choices.items() for _, universe in lost)
        ]
        count = "1 universe was" if len(lost) == 1 else f"{len(lost)} universes were"
        named = f" ({' '.join(map('='.join, shared))})" if shared else ""
        message = f"{count} left out{named}. {violation.message}"
        findings.append(Finding(violation.rule.iri, lost[0][0], message, left_out=len(lost)))
    plan.findings = list(dict.fromkeys(findings))


def _check_columns(plan: Plan, stage: Stage) -> None:
    """Before a model, a table can only have the columns that the ontology or the study names."""
    if not stage.inputs or stage.per_recording:
        return
    if not all(
        earlier.per_recording or not earlier.inputs or KR.Aggregation in earlier.step.type.lineage
        for earlier in stage.upstream
    ):
        return
    source = next(iter(stage.inputs.values()))
    if source.stage.kind(source.output) == KR.TrialTable:
        return  # it has the events' columns too, which only the recordings know
    study, table = plan.study, stage.upstream[-1].table
    known = [*study.design.factors, *(column for file in study.covariates for column in file.columns)]
    if table:
        known[:0] = study.tables[table][0].columns
    else:
        known += dict.fromkeys(key for recording in study.recordings for key in recording.keys)
    offered = list(known)
    if not table or len(stage.upstream) > 1:
        known += [*plan.catalogue.columns, *study.design.sources]
    for column, key in named_columns(stage.step, known=known).items():
        if column not in known:
            raise _no_column(column, offered, known, (*stage.step.at, key))


def _no_column(column: str, of_study: list[str], known: list[str], at: Place) -> Refusal:
    """Lists the study's own columns. Of the many that a step may add, only a near match is offered."""
    near = get_close_matches(column.casefold(), known, n=1, cutoff=0.8)
    if near and near[0] not in of_study:
        return unknown("column", column, near, at)
    refusal = unknown("column", column, dict.fromkeys(of_study), at)
    if len(known) > len(of_study):
        refusal.cause += " The steps before it add columns too, such as estimate."
    return refusal


def does_not_compare(step: Step, hypothesis: Hypothesis) -> Refusal:
    cause = f"This step does not make the comparison of {hypothesis.name} ({hypothesis.comparison_in_words()})."
    if not hypothesis.predictor and compared_columns(step):
        cause += " Say in the hypothesis what is compared: a `factor` with its `levels`, or a column `against`."
    return Refusal(cause, at=(*step.at, "tests"))


def _might_compare(step: Step, hypothesis: Hypothesis, study: Study) -> bool:
    """What can be told before anything is computed. kr/hypotheses/matching.py has the last word."""
    if step.type.inherited(KR.testsEffect) == [False]:
        return False
    named = named_columns(step, KR.Compared, study.columns)
    if any(column and column not in named for column in (hypothesis.value, hypothesis.predictor)):
        return False
    levels = step.type.setting(KR.LevelsRole, step.parameters)
    return not (levels and hypothesis.levels) or len(levels) == len(hypothesis.levels)


def _check_tests(plan: Plan, step: Step, enforce: bool) -> None:
    at, hypotheses = (*step.at, "tests"), plan.study.hypotheses
    if step.tests and KR.Inference not in step.type.lineage:
        raise Refusal(f"{step.type.name} gives no p-value, so it cannot test a hypothesis.", at=at)
    for name in [] if step.tests_all else step.tests:
        if name not in hypotheses:
            raise unknown("hypothesis", name, hypotheses, at)
        if enforce and not _might_compare(step, hypotheses[name], plan.study):
            raise does_not_compare(step, hypotheses[name])
