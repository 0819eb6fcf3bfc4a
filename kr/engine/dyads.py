"""Pairs the recordings of two people who were recorded together."""

from collections.abc import Mapping

from kr.engine.covariates import Covariates
from kr.errors import Refusal, listing
from kr.planning.plan import Stage
from kr.planning.study import RecordingEntry, Study
from kr.terms import KR
from kr.values.design import natural
from kr.values.missing import is_missing
from kr.values.selection import phrase


def pairing_parameter(stage: Stage) -> str | None:
    """The key of the parameter whose value asks for dyads, if the stage has one."""
    kind, parameters = stage.step.type, stage.step.parameters
    for key, field in kind.fields.items():
        if parameters.get(key) in kind.graph.all(field.path, KR.pairsRecordingsAt):
            return key
    return None


def is_dyadic(stage: Stage) -> bool:
    """Whether the stage runs once for each dyad, on both of its recordings."""
    return "partner" in stage.step.type.facts and pairing_parameter(stage) is not None


def partners(study: Study, covariates: Covariates) -> dict[RecordingEntry, RecordingEntry]:
    """For the first recording of each pair, the second. A pair agrees on `dyad`, and on its session, task and so on.

    The first is the one whose `role`, or else whose name, sorts first, so an edge has the same ends in every dyad.
    """

    def place(member: RecordingEntry) -> tuple[object, ...]:
        return natural(covariates.of_row(member.keys).get("role")), natural(member.name)

    together: dict[tuple[tuple[str, object], ...], list[RecordingEntry]] = {}
    for recording in study.recordings:
        dyad = covariates.of_row(recording.keys).get("dyad")
        if is_missing(dyad):
            raise Refusal(
                f"Recording {recording.name} has no dyad. Put {{dyad}} in the pattern, or a column dyad in `participants`."
            )
        together.setdefault(tuple((_occasion(recording) | {"dyad": dyad}).items()), []).append(recording)
    pairs = {}
    for shared, recordings in together.items():
        if len(recordings) != 2:
            raise Refusal(
                f"A dyad is two recordings, and {phrase(dict(shared))} has {listing(member.name for member in recordings)}."
            )
        first, second = sorted(recordings, key=place)
        pairs[first] = second
    return pairs


def strangers(
    stage: Stage, first: RecordingEntry, pairs: Mapping[RecordingEntry, RecordingEntry]
) -> list[RecordingEntry]:
    """The second people of the next dyads of the same occasion, going round, so that each serves equally often."""
    firsts = sorted(
        (other for other in pairs if _occasion(other) == _occasion(first)), key=lambda other: natural(other.name)
    )
    place = firsts.index(first)
    people = {member.keys["participant"] for member in (first, pairs[first])}
    others = [pairs[other] for other in (*firsts[place + 1 :], *firsts[:place])]
    wanted = stage.step.type.setting(KR.PseudoDyadsRole, stage.step.parameters, 0)
    return [other for other in others if other.keys["participant"] not in people][:wanted]


def _occasion(recording: RecordingEntry) -> dict[str, str]:
    """The keys that do not say who was recorded."""
    return {
        key: value for key, value in recording.keys.items() if key not in ("participant", "recording", "dyad", "role")
    }
