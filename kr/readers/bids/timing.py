"""The unit in which a table of events counts, and whether the sidecars' times can be the recording's."""

from collections.abc import Iterable, Sequence
from typing import Any

from kr.errors import Refusal
from kr.readers.bids.joining import Disputes
from kr.readers.bids.metadata import Json, column_meanings, positive_number
from kr.readers.contents import correction
from kr.readers.sidecars import EventClock
from kr.readers.units import seconds_in
from kr.values.recording import Doubt, Event, Recording

SECONDS = ("s", "second", "seconds")
_SAMPLES = ("sample", "samples", "frame", "frames", "samples_from_1")
_FAR_PAST_THE_END = 1.5  # recording lengths; one that was only stopped early has its last events nearer
_SAME_RATE = 0.01
_SAME_LENGTH = 0.05


def event_clock(dictionary: Json, corrections: dict[str, Any], sampling_rate: float) -> EventClock:
    """From the study's `onset_unit`, or else the Units in events.json. Durations follow onsets unless they have their own."""
    units = {column: meaning.unit for column, meaning in column_meanings(dictionary).items()}
    corrected = corrections.get("onset_unit")
    onset_unit = corrected or units.get("onset") or "s"
    onset_s = _in_seconds(onset_unit, sampling_rate)
    duration_s = _in_seconds(corrected or units.get("duration") or onset_unit, sampling_rate)
    return EventClock(onset_s, duration_s, first_sample=int(onset_unit == "samples_from_1"))


def _in_seconds(unit: str, sampling_rate: float) -> float:
    if unit.casefold() in _SAMPLES:
        if not sampling_rate > 0:
            raise Refusal("Its events are counted in samples, and the sampling rate is not known.")
        return 1 / sampling_rate
    if seconds := seconds_in("s" if unit in SECONDS else unit):
        return seconds
    advice = f"Write s or ms there, or {correction('onset_unit: s')}, with the true unit."
    raise Refusal(f"events.json gives times in '{unit}', which kr does not know. {advice}")


def doubt_onsets(events: Sequence[Event], recording: Recording, corrections: dict[str, Any]) -> dict[str, Doubt]:
    """A doubt if an event file's onsets run far past the last sample, and would fit as samples or milliseconds."""
    onsets = [event.onset_s for event in events]
    if "onset_unit" in corrections or not recording.samples or not onsets:
        return {}
    last, whole = max(onsets), sum(onset == round(onset) for onset in onsets)
    if last <= _FAR_PAST_THE_END * recording.duration_s or 2 * whole < len(onsets):
        return {}
    cause = f"Its onsets run to {last:g}, and it lasts {recording.duration_s:.0f} s."
    if last <= recording.samples:
        remark = "with samples_from_1 if the first sample is 1, or s if they are seconds"
        return {"events": Doubt(cause, {"onset_unit": "samples"}, "If they count samples", remark)}
    if last / 1000 <= recording.duration_s:
        return {"events": Doubt(cause, {"onset_unit": "ms"}, "If they are milliseconds", "with s if they are seconds")}
    return {}


def check_rate(stated: Iterable[float | None], recording: Recording, field: str, disputes: Disputes) -> None:
    """A rate may have been rounded, as 7.8125 to 7.8 or to 8."""
    actual = recording.sampling_rate
    for rate in sorted(set(filter(None, stated))):
        if abs(rate - actual) > _SAME_RATE * actual and rate not in (round(actual), round(actual, 1)):
            disputes[field] = f"{field} is {rate:g} Hz, and the signal file's times give {actual:.6g} Hz."


def check_length(settings: Json, recording: Recording, disputes: Disputes) -> None:
    """A file that was cut after its sidecars were written may have lost its start, which moves every onset."""
    stated, actual = positive_number(settings, "RecordingDuration"), recording.duration_s
    if stated and abs(stated - actual) > max(_SAME_LENGTH * stated, 2 / recording.sampling_rate, 1):
        cause = f"nirs.json gives a RecordingDuration of {stated:g} s, and the signal lasts {actual:.0f} s"
        disputes["nirs.json/RecordingDuration"] = f"{cause}, so events.tsv may not be on its clock."
