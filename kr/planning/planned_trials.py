"""How many trials a recording would have had if it had run to its end."""

from collections import Counter, defaultdict

from kr.planning.study import RecordingEntry, Study
from kr.values.marks import marker_code

_OCCASION = ("task", "session", "run")


def planned_trials(study: Study) -> dict[RecordingEntry, dict[str, int]]:
    """For each recording and condition, the count that more than half of the recordings of that occasion have.

    A condition has none if its count differs from person to person, as that of errors does.
    """
    alike: dict[tuple[str | None, ...], list[RecordingEntry]] = defaultdict(list)
    for recording in study.recordings:
        alike[tuple(map(recording.keys.get, _OCCASION))].append(recording)
    planned: dict[RecordingEntry, dict[str, int]] = {}
    for recordings in alike.values():
        tallies = Counter(pair for recording in recordings for pair in _trial_counts(study, recording).items())
        usual = {name: count for (name, count), tally in tallies.items() if 2 * tally > len(recordings)}
        planned |= dict.fromkeys(recordings, usual)
    return planned


def _trial_counts(study: Study, recording: RecordingEntry) -> dict[str, int]:
    """Of the conditions that their markers alone define."""
    if not study.conditions:
        return recording.markers
    return {
        name: sum(
            count
            for marker, count in recording.markers.items()
            if marker_code(marker) in map(marker_code, condition["marker"])
        )
        for name, condition in study.conditions.items()
        if not condition["where"]
    }
