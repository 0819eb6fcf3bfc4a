"""Corrections that someone made by hand to one recording, and what they do to it."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from unicodedata import normalize

from kr.errors import Refusal, listing, unknown
from kr.values.parts import BadSpan, Event
from kr.values.recording import Recording

RULE = "mark"  # of the exclusions and bad spans that marks make
_NEAR_S = 0.05  # an onset that was typed with one decimal still names its event


@dataclass(frozen=True)
class Mark:
    """One row of a study's `marks`. `action` is exclude, add, remove, move or relabel.

    Times are in seconds from the recording's first sample.
    """

    action: str
    channel: str | None = None
    onset_s: float | None = None
    duration_s: float | None = None
    marker: str | None = None
    new_onset_s: float | None = None
    new_marker: str | None = None
    reason: str | None = None

    @property
    def why(self) -> str:
        return self.reason or "Marked by hand."

    @property
    def effect(self) -> tuple[str | float | None, ...]:
        """All of it that can change a number."""
        return astuple(replace(self, reason=None))

    @property
    def span(self) -> BadSpan | None:
        """The stretch that it excludes."""
        if self.action != "exclude" or self.onset_s is None or self.duration_s is None:
            return None
        return BadSpan(self.onset_s, self.onset_s + self.duration_s, self.why, RULE, self.channel)

    @property
    def deed(self) -> str:
        """Such as "exclude 10 to 12.5 s of channel S1_D1"."""
        if span := self.span:
            where = f" of channel {self.channel}" if self.channel else ""
            return f"exclude {span.start_s:.8g} to {span.stop_s:.8g} s{where}"
        if self.action == "exclude":
            return f"exclude channel {self.channel}"
        deed = f"{self.action} event '{self.marker}' at {self.onset_s:.8g} s"
        if self.new_onset_s is not None:
            return f"{deed} to {self.new_onset_s:.8g} s"
        return f"{deed} as '{self.new_marker}'" if self.new_marker else deed

    def __str__(self) -> str:
        return f"{self.deed}: {self.reason}" if self.reason else self.deed


def marker_code(marker: str) -> str:
    """A marker without a trailing ".0", as MNE writes trigger 1 as "1.0", and with its accents composed."""
    return normalize("NFC", marker).removesuffix(".0")


@dataclass(eq=False)
class _Mended:
    """An event as the files have it and as it is now, with the actions that were taken on it."""

    read: Event
    now: Event
    actions: set[str] = field(default_factory=set)


def with_marks(recording: Recording, marks: Sequence[Mark]) -> Recording:
    """The recording with its events mended and the marked spans bad. A mark that fits nothing in it is refused.

    Whole channels stay in it, for the caller to exclude.
    """
    if not marks:
        return recording
    events = [_Mended(event, event) for event in recording.events]
    near_s = max(_NEAR_S, 0.5 / recording.sampling_rate) + 1e-6
    for mark in marks:
        try:
            _check_fit(mark, recording)
            if mark.action != "exclude":
                _mend(events, mark, near_s)
        except Refusal as refusal:
            raise Refusal(f"The mark “{mark.deed}” does not fit. {refusal.cause}") from None
    ordered = sorted((event.now for event in events), key=lambda event: (event.onset_s, event.marker))
    spans = [mark.span for mark in marks if mark.span]
    return replace(recording, events=tuple(ordered), bad_spans=(*recording.bad_spans, *spans))


def _check_fit(mark: Mark, recording: Recording) -> None:
    """A recording that is known only from its sidecars may have no channels or samples to check against."""
    if mark.channel and recording.channels and mark.channel not in recording.names:
        raise unknown("channel", mark.channel, recording.names)
    if not recording.samples:
        return
    last_s = (recording.samples - 1) / recording.sampling_rate
    onset_s = mark.onset_s if mark.action == "add" else mark.new_onset_s
    is_outside = onset_s is not None and not 0 <= onset_s <= last_s
    if is_outside or (mark.span and not mark.span.within(0, last_s)):
        raise Refusal(f"The recording runs from 0 to {last_s:.1f} s.")


def _mend(events: list[_Mended], mark: Mark, near_s: float) -> None:
    if mark.action == "add":
        added = _added(mark, [event.now for event in events])
        mended = _Mended(added, added)
        events.append(mended)
    else:
        mended = _named(events, mark, near_s)
        mended.actions.add(mark.action)
    if mark.action == "remove":
        events.remove(mended)
        return
    if mark.new_onset_s is not None:
        mended.now = replace(mended.now, onset_s=mark.new_onset_s)
    if mark.new_marker:
        mended.now = replace(mended.now, marker=_spelt(mark.new_marker, [event.read for event in events]))
    others = (event.now for event in events if event is not mended)
    if any(_is_at(other, mended.now.marker, mended.now.onset_s, near_s) for other in others):
        raise Refusal("There is such an event at that time already, and a trial must not count twice.")


def _spelt(marker: str, events: list[Event]) -> str:
    """As the recording spells it, so that 1 and 1.0 do not become two conditions."""
    return next((event.marker for event in events if marker_code(event.marker) == marker_code(marker)), marker)


def _added(mark: Mark, events: list[Event]) -> Event:
    """Without a duration of its own, it lasts as long as the middle one of its marker's events."""
    assert mark.onset_s is not None and mark.marker
    marker = _spelt(mark.marker, events)
    if mark.duration_s is not None:
        return Event(mark.onset_s, mark.duration_s, marker, instant=mark.duration_s == 0)
    alike = sorted((event for event in events if event.marker == marker), key=lambda event: event.duration_s)
    usual = alike[len(alike) // 2] if alike else Event(0, 0, marker)
    return Event(mark.onset_s, usual.duration_s, marker, instant=usual.instant)


def _is_at(event: Event, marker: str, onset_s: float, near_s: float) -> bool:
    return abs(event.onset_s - onset_s) <= near_s and marker_code(event.marker) == marker_code(marker)


def _named(events: list[_Mended], mark: Mark, near_s: float) -> _Mended:
    """The event that the files have at the mark's onset or, failing that, the one that an earlier mark put there."""
    marker, onset_s = mark.marker, mark.onset_s
    assert marker and onset_s is not None
    for within_s in (1e-3, near_s):
        untouched = (event for event in events if mark.action not in event.actions)
        fitting = [event for event in untouched if _is_at(event.read, marker, onset_s, within_s)]
        fitting = fitting or [event for event in events if _is_at(event.now, marker, onset_s, within_s)]
        if len(fitting) == 1:
            return fitting[0]
    if fitting:
        onsets = listing(f"{event.now.onset_s:.3f}" for event in fitting)
        raise Refusal(f"It names {len(fitting)} events, at {onsets} s, and must name one.")
    nearest = min((event.now for event in events), key=lambda event: abs(event.onset_s - onset_s), default=None)
    if not nearest:
        raise Refusal("The recording has no events.")
    raise Refusal(f"There is no such event. The nearest is '{nearest.marker}' at {nearest.onset_s:.3f} s.")
