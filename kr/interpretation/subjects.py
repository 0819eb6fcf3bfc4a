"""Explains whatever a user names: the run, a hypothesis, a step or one result."""

from kr.interpretation import explanation
from kr.interpretation.explanation import Explanation
from kr.runs.addresses import bare, find_result
from kr.runs.recorded import RecordedRun


def explanations_of(run: RecordedRun, subject: str | None = None) -> list[Explanation]:
    """`subject` is a hypothesis, `STEP`, `STEP.OUTPUT`, `STEP/ROW` or a result's IRI; None stands for the whole run."""
    run.require_results()
    if subject is None:
        return explanation.of_run(run)
    subject = bare(subject)
    if subject in run.declared.get("hypotheses", ()):
        return [said for said in explanation.of_hypotheses(run) if said.name == subject]
    for stage in run.primary:
        for output in stage.outputs.values():
            if subject in (stage.name, output.full_address):
                return [explanation.of_step(stage, None if subject == stage.name else output)]
    result = find_result(run, subject)
    tests = [explanation.of_evidence(evidence) for evidence in result.evidence]
    return tests or [explanation.of_result(result, result.address)]
