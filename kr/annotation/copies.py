"""Finds the files in a folder that were made from another recording there, as run1_hb.snirf is from run1.snirf."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

from kr.errors import Refusal
from kr.readers.formats import files_of
from kr.values.recording import Recording

Summary = tuple[int, float, list[float]]  # how far a recording is processed, its length and its onsets
_QUANTITIES = ("intensity", "optical_density", "haemoglobin")
_RAW = re.compile(r"raw(data)?|orig(inal)?s?|source(data)?|data|intensity|nirs|snirf")
_DERIVED = re.compile(
    r"(hb[ort]?|ha?emo(globin)?|conc|mbll|d?od|density|(pre)?proc(essed)?|deriv(ed|atives)|filt(ered)?|clean(ed)?"
    r"|corrected|tddr|resampled|downsampled|cropped|trimmed|converted|exported|copy|kopie|copie|backup|bak)"
)
_NUMBERED_COPY = re.compile(r" \(\d\)$|(?<=copy) \d$")


def _words(path: str) -> frozenset[str]:
    """The words of a path, less those that only say that a file is raw."""
    stem = _NUMBERED_COPY.sub(" copy", re.sub(r"\.\w+(\.gz)?$", "", path).casefold())
    return frozenset(word for word in re.findall(r"[^\W_]+", stem) if not _RAW.fullmatch(word))


def derived_copies(folder: Path, paths: list[str]) -> dict[str, str]:
    """Each path that is a copy, with its original."""
    return copies_among(paths, cache(lambda path: _read(folder / path)))


def copies_among(paths: list[str], summary: Callable[[str], Summary | None]) -> dict[str, str]:
    """Each path that is a copy, with its original. `summary` gives None for one that cannot be read.

    A copy has all the words of its original's path. Its other words say that it is one, or else it is as long as the
    original, with the same events, and further on the way to haemoglobin.
    """
    words = {path: _words(path) for path in paths}
    paths_with = defaultdict(list)
    for path in paths:
        for word in words[path]:
            paths_with[word].append(path)

    def is_copy(path: str, original: str) -> bool:
        added = words[path] - words[original]
        if path == original or not words[original] <= words[path]:
            return False
        later, first = summary(path), summary(original)
        if not (later and first):
            return False
        (stage, duration_s, onsets), (first_stage, first_duration_s, first_onsets) = later, first
        same_course = abs(duration_s - first_duration_s) < 2 and len(onsets) == len(first_onsets)
        same_course = same_course and all(abs(a - b) < 1 for a, b in zip(onsets, first_onsets, strict=True))
        if stage > first_stage:
            return same_course or all(map(_DERIVED.fullmatch, added))
        return stage == first_stage and same_course and any(map(_DERIVED.fullmatch, added))

    copies: dict[str, str] = {}
    for original in sorted(paths, key=lambda path: len(words[path])):
        candidates = min((paths_with[word] for word in words[original]), key=len, default=paths)
        for path in (path for path in candidates if path not in copies and is_copy(path, original)):
            copies[path] = original
    return copies


def _read(path: Path) -> Summary | None:
    from kr.readers.recordings import read_recording

    try:
        return summary_of(read_recording({role: [file] for role, file in files_of(path)}, {}))
    except Refusal:
        return None


def summary_of(recording: Recording) -> Summary:
    return _QUANTITIES.index(recording.quantity), recording.duration_s, [event.onset_s for event in recording.events]
