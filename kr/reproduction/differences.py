"""All that differs between two runs, as one table."""

from kr.ontology.catalogue import Catalogue
from kr.reproduction.changes import changes, hypothesis_changes, method_changes
from kr.reproduction.compare import DIFFERENT, IDENTICAL, compare
from kr.rows import Rows
from kr.store.record import Record
from kr.terms import KR


def differences(before: Record, after: Record, catalogue: Catalogue) -> Rows:
    """In the inputs, the study, the plan and the environment and, if both runs are complete, results and verdicts."""
    rows = [vars(change) for change in changes(before, after, catalogue)]
    failed = [record for record in (before, after) if record.commit.status != KR.Complete]
    for record in failed:
        failure = record.graph.one(record.run, KR.failure)
        rows.append({"kind": "run", "name": record.run.leaf, "detail": f"failed: {failure}"})
    if not failed:
        steps = compare(before, after, catalogue)
        differing = {step.step for step in steps if step.verdict == DIFFERENT}
        rows += map(vars, method_changes(before, differing, catalogue, after.commit.format_version))
        for step in steps:
            if step.verdict != IDENTICAL:
                name = f"{step.step} ({step.universe})" if step.universe else step.step
                detail = f"{step.verdict}: {step.detail}"
                rows.append({"kind": "result", "name": name, "difference": step.difference, "detail": detail})
        rows += [vars(change) for change in hypothesis_changes(before, after)]
    return Rows.of(rows, "kind name difference detail")
