"""Applies a study's conditions and exclusions to a recording or a table as it comes in."""

from dataclasses import replace
from typing import Any

from kr.errors import Refusal, listing
from kr.steps.signal.invalid_samples import ENTERING_MAX_INVALID, mend_invalid
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import Columns
from kr.values.recording import BASIC_TOPICS, Event, Recording
from kr.values.selection import matches, selected

Rules = list[dict[str, Any]]
Conditions = dict[str, dict[str, Any]]
_RESPONSE_S = 30


def event_row(event: Event, conditions: Conditions) -> dict[str, Any]:
    """The columns by which a `where` can select this event."""
    basics = {
        "marker": event.marker,
        "onset": event.onset_s,
        "duration": event.duration_s,
        "amplitude": event.amplitude,
    }
    levels = conditions.get(event.condition, {}).get("factors") or {}
    return event.columns | basics | {"trial": event.trial, "condition": event.condition} | levels


def name_trials(recording: Recording, attributes: dict[str, Any], conditions: Conditions) -> list[Event]:
    """The events, numbered, each with its condition, role and duration."""
    events = []
    for trial, event in enumerate(recording.events, 1):
        event = replace(event, trial=trial, condition=event.marker)
        if conditions:
            row = event_row(event, {}) | attributes
            listed = [name for name, condition in conditions.items() if event.marker in condition["marker"]] or [
                name
                for name, condition in conditions.items()
                if marker_code(event.marker) in map(marker_code, condition["marker"])
            ]
            fitting = [name for name in listed if matches(conditions[name]["where"] or {}, row)]
            if len(fitting) != 1:
                raise _unassigned(event, listed, fitting)
            condition = conditions[fitting[0]]
            duration = event.duration_s if condition["duration_s"] is None else condition["duration_s"]
            event = replace(event, condition=fitting[0], role=condition["role"], duration_s=duration)
        events.append(event)
    return events


def marker_code(marker: str) -> str:
    """MNE writes trigger 1 as "1.0"."""
    return marker.removesuffix(".0")


def _unassigned(event: Event, listed: list[str], fitting: list[str]) -> Refusal:
    trial = f"Marker '{event.marker}' at {event.onset_s:.1f} s"
    if fitting:
        cause = f"{trial} belongs to several conditions: {listing(fitting)}. Tell them apart with `where`."
    elif listed:
        cause = f"{trial} fits the `where` of none of its conditions ({listing(listed)}). Add one for it."
    else:
        fix = f'other: {{marker: "{event.marker}", role: nuisance}}'
        cause = f"{trial} is in no condition. Add one, such as `{fix}`, or `role: ignored` if it is baseline."
    return Refusal(cause, at=("study", "conditions"))


def whole_exclusions(attributes: dict[str, Any], exclude: Rules) -> list[Exclusion]:
    """The rules that remove this whole recording, which then need not even be readable."""
    return [
        Exclusion("participant" if set(rule["where"]) == {"participant"} else "recording", {}, "study", rule["reason"])
        for rule in exclude
        if set(rule["where"]) <= set(attributes) and matches(rule["where"], attributes)
    ]


def label_recording(
    signal: Recording, *, attributes: dict[str, Any], conditions: Conditions, exclude: Rules
) -> Outcome:
    signal.require(*BASIC_TOPICS)
    exclusions = [
        Exclusion("channel", {"channel": name}, "study", rule["reason"])
        for rule in exclude
        if "channel" in rule["where"]
        for name in signal.names
        if matches(rule["where"], attributes | {"channel": name})
    ]
    exclusions += [Exclusion("channel", {"channel": name}, "file", reason) for name, reason in signal.flagged.items()]
    kept, repairs = signal.without({exclusion.keys["channel"] for exclusion in exclusions}), list(signal.repairs)
    if kept.quantity != "intensity" and kept.channels:
        mended = mend_invalid(kept, ENTERING_MAX_INVALID)
        kept, exclusions, repairs = mended.outputs["signal"], exclusions + mended.exclusions, repairs + mended.repairs
    events = []
    for event in name_trials(signal, attributes, conditions):
        row = event_row(event, conditions) | attributes
        reasons = [
            ("study", rule["reason"])
            for rule in exclude
            if set(rule["where"]) <= set(row) and matches(rule["where"], row)
        ]
        if event.rejected:
            reasons.append(("file", "The file marks this trial as rejected."))
        if event.onset_s >= signal.duration_s:
            reasons.append(("outside_recording", "The trial starts after the last sample."))
        if event.onset_s + event.duration_s < -_RESPONSE_S:
            reasons.append(("outside_recording", "The trial and its response end before the first sample."))
        if reasons and event.role != "ignored":
            exclusions += [
                Exclusion("trial", {"trial": event.trial, "condition": event.condition}, *reason) for reason in reasons
            ]
            event = event.excluded()
        events.append(event)
    labelled = replace(kept, events=tuple(events), repairs=(), flagged={})
    outcome = Outcome({"signal": labelled}, exclusions, repairs=repairs)
    if late := late_trials(labelled):
        outcome.warnings.append(late)
    return outcome


def late_trials(signal: Recording) -> str | None:
    """If most trials start too late, the onsets are likely in another unit, and the other trials misplaced too."""
    onsets = [event.onset_s for event in signal.events if event.role != "ignored"]
    if 2 * sum(onset >= signal.duration_s for onset in onsets) <= len(onsets):
        return None
    return "Most of its trials start after its last sample. Onsets must be in seconds, on the recording's clock."


def why_no_trials(signal: Recording) -> str:
    if not signal.events:
        return "It has no events. If they are in files of their own, name those under the study's `events`."
    return late_trials(signal) or "It has no trial of a reported condition left."


def label_table(table: Columns, *, exclude: Rules) -> Outcome:
    exclusions = []
    for rule in exclude:
        if set(rule["where"]) <= set(table):
            hit = selected(rule["where"], table)
            what = "participant" if set(rule["where"]) == {"participant"} else "row"
            named = [column for column in table if column in rule["where"] or column == "participant"]
            rows = dict.fromkeys(zip(*(table[column][hit].tolist() for column in named), strict=True))
            exclusions += [Exclusion(what, dict(zip(named, row, strict=True)), "study", rule["reason"]) for row in rows]
            table = {column: cells[~hit] for column, cells in table.items()}
    return Outcome({"table": table}, exclusions)
