"""Applies a study's conditions and exclusions to a recording or a table as it comes in."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import Any

from kr.errors import Refusal, listing
from kr.steps.signal.bad_spans import bridged
from kr.steps.signal.invalid_samples import ENTERING_MAX_INVALID, mend_invalid
from kr.values.marks import RULE, Mark, marker_code, with_marks
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import Columns
from kr.values.recording import BASIC_TOPICS, BadSpan, Event, Montage, Recording
from kr.values.selection import excludes_span, matches, selected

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
    return event.columns | basics | event.keys | levels


def name_trials(recording: Recording, attributes: dict[str, Any], conditions: Conditions) -> list[Event]:
    """The events, numbered from 1, each with its condition, role and duration. Without `conditions`, a marker is one."""
    events = []
    counts: Counter[str] = Counter()
    for trial, event in enumerate(recording.events, 1):
        event = replace(event, trial=trial, condition=event.marker)
        if conditions:
            name = _condition_of(event, attributes, conditions)
            condition = conditions[name]
            event = replace(event, condition=name, role=condition["role"])
            if condition["duration_s"] is not None:
                event = replace(event, duration_s=condition["duration_s"], instant=condition["duration_s"] == 0)
        counts[event.condition] += 1
        events.append(replace(event, trial_in_condition=counts[event.condition]))
    return events


def _condition_of(event: Event, attributes: dict[str, Any], conditions: Conditions) -> str:
    """The one condition that lists the event's marker and whose `where` it fits. An exact marker wins over its code."""
    listed = [name for name, condition in conditions.items() if event.marker in condition["marker"]]
    if not listed:
        code = marker_code(event.marker)
        listed = [name for name, condition in conditions.items() if code in map(marker_code, condition["marker"])]
    row = event_row(event, {}) | attributes
    fitting = [name for name in listed if matches(conditions[name]["where"] or {}, row)]
    if len(fitting) != 1:
        raise _unassigned(event, listed, fitting)
    return fitting[0]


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
        for rule in filterfalse(excludes_span, exclude)
        if set(rule["where"]) <= set(attributes) and matches(rule["where"], attributes)
    ]


def label_recording(
    signal: Recording, *, attributes: dict[str, Any], conditions: Conditions, exclude: Rules, marks: Sequence[Mark] = ()
) -> Outcome:
    """Name a recording's trials by the study's conditions, and exclude the channels, trials and spans that are ruled out.

    `attributes` are the recording's keys and covariates, by which a `where` can select it. The output `signal` keeps
    its quantity and unit, and has a straight line through each bad span. Unless it is intensity, its invalid samples
    are interpolated here. `marks` are made first, so trials are numbered as they leave them.
    """
    signal.require(*BASIC_TOPICS)
    signal = with_marks(signal, marks)
    spans = [*signal.bad_spans, *_excluded_spans(signal, attributes, list(filter(excludes_span, exclude)))]
    clipped = (span.within(0, (signal.samples - 1) / signal.sampling_rate) for span in spans)
    signal = replace(signal, bad_spans=tuple(span for span in clipped if span))
    exclude = list(filterfalse(excludes_span, exclude))
    whole_channels = (mark for mark in marks if mark.channel and not mark.span)
    exclusions = [Exclusion("channel", {"channel": mark.channel}, RULE, mark.why) for mark in whole_channels]
    exclusions += _excluded_channels(signal, attributes, exclude)
    kept = bridged(signal.without({exclusion.keys["channel"] for exclusion in exclusions}))
    exclusions += map(_span_exclusion, kept.bad_spans)
    exclusions += [
        Exclusion("trial", {}, "no_onset", f"An event of marker '{marker}' has no onset.") for marker in signal.untimed
    ]
    removals = (mark for mark in marks if mark.action == "remove")
    exclusions += [Exclusion("event", {"from_s": mark.onset_s}, RULE, mark.why) for mark in removals]
    repairs = list(signal.repairs)
    if kept.quantity != "intensity" and kept.channels:
        mended = mend_invalid(kept, ENTERING_MAX_INVALID)
        kept = mended.outputs["signal"]
        exclusions += mended.exclusions
        repairs += mended.repairs
    events = []
    for event in name_trials(signal, attributes, conditions):
        reasons = _reasons_to_exclude(event, event_row(event, conditions) | attributes, exclude, signal.duration_s)
        if reasons and event.role != "ignored":
            exclusions += [Exclusion("trial", event.keys, rule, reason) for rule, reason in reasons]
            is_set_aside = _sets_condition_aside(event, attributes, conditions, exclude)
            event = replace(event.excluded(), lost_from=None) if is_set_aside else event.excluded()
        events.append(event)
    labelled = replace(kept, events=tuple(events), repairs=(), flagged={}, untimed=(), montage=Montage())
    outcome = Outcome({"signal": labelled}, exclusions, repairs=repairs)
    if warning := late_trials(labelled):
        outcome.warnings.append(warning)
    if outside := len(spans) - len(signal.bad_spans):
        outcome.warnings.append(
            f"{outside} of its bad spans lie outside it. They count in seconds from its first sample."
        )
    return outcome


def _excluded_spans(signal: Recording, attributes: dict[str, Any], rules: Rules) -> list[BadSpan]:
    """The stretches that the study excludes. A rule that names no channel holds for them all."""
    spans = []
    for rule in (rule for rule in rules if set(rule["where"]) <= {*attributes, "channel"}):
        start_s, stop_s = rule.get("from_s") or 0.0, math.inf if rule.get("to_s") is None else rule["to_s"]
        channels: list[str | None] = [*signal.names] if "channel" in rule["where"] else [None]
        spans += [
            BadSpan(start_s, stop_s, rule["reason"], "study", channel)
            for channel in channels
            if matches(rule["where"], attributes | {"channel": channel})
        ]
    return spans


def _span_exclusion(span: BadSpan) -> Exclusion:
    keys = {"from_s": round(float(span.start_s), 6), "to_s": round(float(span.stop_s), 6)}
    return Exclusion("span", keys | ({"channel": span.channel} if span.channel else {}), span.rule, span.reason)


def _excluded_channels(signal: Recording, attributes: dict[str, Any], exclude: Rules) -> list[Exclusion]:
    """The channels that the study excludes, then those that the files mark as bad, and those with nothing usable."""
    by_study = [
        Exclusion("channel", {"channel": name}, "study", rule["reason"])
        for rule in exclude
        if "channel" in rule["where"]
        for name in signal.names
        if matches(rule["where"], attributes | {"channel": name})
    ]
    by_file = [Exclusion("channel", {"channel": name}, "file", reason) for name, reason in signal.flagged.items()]
    counts = signal.usable().sum(axis=1).tolist() if signal.bad_spans else []
    covered = [
        Exclusion("channel", {"channel": name}, "bad_spans", "Bad spans cover all of it.")
        for name, count in zip(signal.names, counts, strict=False)
        if count < 2
    ]
    return by_study + by_file + covered


def _reasons_to_exclude(event: Event, row: dict[str, Any], exclude: Rules, duration_s: float) -> list[tuple[str, str]]:
    """Each rule that excludes a trial, with its reason. `row` has the columns by which a `where` selects the trial."""
    reasons = [
        ("study", rule["reason"]) for rule in exclude if set(rule["where"]) <= set(row) and matches(rule["where"], row)
    ]
    if event.rejected:
        reasons.append(("file", "The file marks this trial as rejected."))
    if event.onset_s >= duration_s:
        reasons.append(("outside_recording", "The trial starts after the last sample."))
    if event.onset_s + event.duration_s < -_RESPONSE_S:
        reasons.append(("outside_recording", "The trial and its response end before the first sample."))
    return reasons


def _sets_condition_aside(event: Event, attributes: dict[str, Any], conditions: Conditions, exclude: Rules) -> bool:
    """Whether a rule takes the trial's whole condition out of this recording, which says nothing of the rest of it."""
    levels = conditions.get(event.condition, {}).get("factors") or {}
    row = {"marker": event.marker, "condition": event.condition} | levels | attributes
    return any(set(rule["where"]) <= set(row) and matches(rule["where"], row) for rule in exclude)


def late_trials(signal: Recording) -> str | None:
    """A warning if most trials start after the last sample: the onsets are then likely not in seconds."""
    onsets = [event.onset_s for event in signal.events if event.role != "ignored"]
    if 2 * sum(onset >= signal.duration_s for onset in onsets) <= len(onsets):
        return None
    return "Most of its trials start after its last sample. Onsets must be in seconds, on the recording's clock."


def why_no_trials(signal: Recording) -> str:
    """The likeliest reason that a recording has no trial to analyse, as a sentence for the user."""
    if "triggers" in signal.doubts:
        return str(signal.doubts["triggers"])
    if not signal.events:
        return "It has no events. If they are in files of their own, name those under the study's `events`."
    return late_trials(signal) or "It has no trial of a reported condition left."


def label_table(table: Columns, *, exclude: Rules) -> Outcome:
    """Drop the rows that the study's `exclude` rules select, and record each. A rule needs all its columns to apply."""
    exclusions = []
    for rule in filterfalse(excludes_span, exclude):
        if set(rule["where"]) <= set(table):
            hit = selected(rule["where"], table)
            what = "participant" if set(rule["where"]) == {"participant"} else "row"
            named = [column for column in table if column in rule["where"] or column == "participant"]
            rows = dict.fromkeys(zip(*(table[column][hit].tolist() for column in named), strict=True))
            exclusions += [Exclusion(what, dict(zip(named, row, strict=True)), "study", rule["reason"]) for row in rows]
            table = {column: cells[~hit] for column, cells in table.items()}
    return Outcome({"table": table}, exclusions)
