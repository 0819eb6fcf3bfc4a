"""Who was left out at each stage of a run, and who remained."""

from dataclasses import dataclass

from kr.runs.exclusions import Exclusion
from kr.runs.recorded import RecordedRun, Stage


@dataclass(frozen=True)
class Loss:
    """What one stage left out, of those that no earlier stage had. All are names.

    `participants` have no recording left after it, and `remaining` have some.
    """

    stage: Stage
    recordings: list[str]
    participants: list[str]
    remaining: list[str]
    reasons: list[str]


def recorded_people(run: RecordedRun) -> dict[str, str]:
    """Each recording's participant. Empty if the run read only tables."""
    if not any(stage.is_source and stage.name == "study" for stage in run.primary):
        return {}
    return {entry.name: entry.keys["participant"] for entry in run.described.recordings}


def losses(run: RecordedRun) -> list[Loss]:
    """The stages of the primary universe that left out whole recordings or participants, in order.

    A participant who is missing from only some of a step's results, such as one channel's test, is not lost.
    """
    left, stages = recorded_people(run), []
    whole = [exclusion for exclusion in run.left_out if exclusion.what in ("recording", "participant")]
    for stage in run.primary:
        of_stage = [exclusion for exclusion in whole if exclusion.stage == stage.iri]
        reasons = {name: exclusion.reason for exclusion in of_stage for name in _recordings_of(exclusion, left)}
        if not reasons:
            continue
        before = dict.fromkeys(left.values())
        left = {name: person for name, person in left.items() if name not in reasons}
        remaining = dict.fromkeys(left.values())
        lost = [person for person in before if person not in remaining]
        stages.append(Loss(stage, sorted(reasons), lost, list(remaining), sorted(set(reasons.values()))))
    return stages


def _recordings_of(exclusion: Exclusion, people: dict[str, str]) -> list[str]:
    if "recording" in exclusion.keys:
        return [name for name in [exclusion.keys["recording"]] if name in people]
    if set(exclusion.keys) == {"participant"}:
        return [name for name, person in people.items() if person == exclusion.keys["participant"]]
    return []
