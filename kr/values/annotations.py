"""MNE's convention for bad spans, which its SNIRF and BIDS files follow too: events named BAD_something."""

import re

from kr.values.parts import BadSpan, Event

# MNE rejects whatever starts with "bad" in any case. But in a file from elsewhere, "bad" and "badminton" are conditions.
_MARK = re.compile(r"BAD(?![A-Z])|(?i:bad_|bad boundary$|edge boundary$)")


def marks_bad_span(name: str) -> bool:
    return bool(_MARK.match(name))


def span_of(event: Event, channel: str | None = None) -> BadSpan:
    """The stretch that this event marks as bad. Its name is the reason."""
    return BadSpan(event.onset_s, event.onset_s + event.duration_s, event.marker, channel=channel)


def name_of(span: BadSpan) -> str:
    """The name of an event that marks this span."""
    return span.reason if marks_bad_span(span.reason) else f"BAD_{span.reason}"
