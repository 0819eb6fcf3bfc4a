"""The sentences that count who was left out at each stage."""

from kr.interpretation.text import Text, counted, joined, listed, say
from kr.runs.flow import losses, recorded_people
from kr.runs.recorded import RecordedRun
from kr.terms import KR


def participant_flow(run: RecordedRun) -> Text:
    """Such as "Of 16 participants with recordings, step kept left out 2 (p03 and p11). That left 14 participants."."""
    stages = losses(run)
    if not stages:
        return Text()
    person_of = recorded_people(run)
    people = list(dict.fromkeys(person_of.values()))
    recordings = {entry.name: entry.iri for entry in run.described.recordings}

    def count(names: list[str], noun: str = "") -> Text:
        return counted([run.named(KR.Participant, name) for name in names], run.study_iri, KR.hasParticipant, noun)

    parts = []
    for loss in stages:
        others = [recordings[name] for name in loss.recordings if person_of[name] not in loss.participants]
        lost = [
            say("{} ({})", count(loss.participants), listed(loss.participants)) if loss.participants else None,
            say("{} of people who had another", counted(others, run.study_iri, KR.hasRecording, "recording"))
            if others
            else None,
        ]
        by = say("step {}", loss.stage.name) if loss.stage.inputs else say("reading the data")
        parts.append(say("{} left out {}", by, listed(lost)))
    return say(
        "Of {} with recordings, {}. That left {}.",
        count(people, "participant"),
        joined(parts, "; "),
        count(stages[-1].remaining, "participant"),
    )
