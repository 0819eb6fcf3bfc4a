"""Pairs the recordings of two people who were recorded together."""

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
    """For the first recording of each pair, the second. A pair agrees on `dyad` and on every key but the participant."""
    together: dict[tuple[tuple[str, object], ...], list[RecordingEntry]] = {}
    for recording in study.recordings:
        dyad = covariates.of_row(recording.keys).get("dyad")
        if is_missing(dyad):
            raise Refusal(
                f"Recording {recording.name} has no dyad. Put {{dyad}} in the pattern, or a column dyad in `participants`."
            )
        keys = {key: value for key, value in recording.keys.items() if key not in ("participant", "recording")}
        together.setdefault(tuple((keys | {"dyad": dyad}).items()), []).append(recording)
    pairs = {}
    for shared, recordings in together.items():
        if len(recordings) != 2:
            raise Refusal(
                f"A dyad is two recordings, and {phrase(dict(shared))} has {listing(member.name for member in recordings)}."
            )
        first, second = sorted(recordings, key=lambda member: natural(member.name))
        pairs[first] = second
    return pairs
