"""Guesses the patterns that a folder's recordings follow."""

import re
from pathlib import Path

from kr.annotation.patterns import find
from kr.errors import Refusal

_PERSON = re.compile(r"(sub|subj|subject|participant|pp?|s|vp|id)[-_ ]?\d+\w?", re.IGNORECASE)
_CODE = re.compile(r"[^\W\d]*[-_]?\d{1,4}\D?")  # not a date
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")  # several people may come on one day
_NAMED = {
    "probe": re.compile(r"probe\d+", re.IGNORECASE),
    "run": re.compile(r"run[-_ ]?\d+", re.IGNORECASE),
    "task": re.compile(r"task-\w+"),
    "session": re.compile(r"(ses|session|visit|day)[-_ ]?\w+", re.IGNORECASE),
}


def guess_patterns(folder: Path, paths: list[str]) -> list[str]:
    """One pattern for each depth and file type. Files that no pattern picks out exactly are listed one by one."""
    alike: dict[tuple[int, str], list[str]] = {}
    for path in paths:
        alike.setdefault((path.count("/"), Path(path).suffix), []).append(path)
    patterns = []
    for group in alike.values():
        candidates = (_pattern(group, split) for split in (True, False))
        exact = next((pattern for pattern in candidates if _picks_out(folder, pattern, group)), None)
        patterns += [exact] if exact else group
    return patterns


def _picks_out(folder: Path, pattern: str, paths: list[str]) -> bool:
    try:
        return {path for path, _ in find(folder, pattern)} == set(paths)
    except Refusal:
        return False


def _pattern(paths: list[str], split: bool) -> str:
    """Paths are cut at each slash. With `split`, names that seem to hold several keys are cut at underscores too."""
    suffix = Path(paths[0]).suffix
    rows = [path.removesuffix(suffix).split("/") for path in paths]
    depth = len(rows[0]) - 1
    names = [row[-1] for row in rows]
    words = list(zip(*(name.split("_") for name in names), strict=False))
    telling = any(all(map(form.fullmatch, column)) for column in words for form in (_PERSON, *_NAMED.values()))
    even = len({name.count("_") for name in names}) == 1 and not all(map(_PERSON.fullmatch, names))
    if split and even and (telling or len({tuple(row[:-1]) for row in rows}) == 1):
        rows = [[*row[:-1], *row[-1].split("_")] for row in rows]
    parts = _placeholders(list(zip(*rows, strict=True)))
    return "/".join([*parts[:depth], "_".join(parts[depth:])]) + suffix


def _placeholders(columns: list[tuple[str, ...]]) -> list[str]:
    varying = [index for index, column in enumerate(columns) if len(set(column)) > 1]
    likely = [index for index, column in enumerate(columns) if all(map(_PERSON.fullmatch, column))]
    named = {
        index: name for name, form in _NAMED.items() for index in varying if all(map(form.fullmatch, columns[index]))
    }
    unnamed = [index for index in varying if index not in named]
    numbered = [index for index in unnamed if all(_CODE.fullmatch(cell) for cell in columns[index])]
    undated = [index for index in unnamed if not all(map(_DATE.fullmatch, columns[index]))]
    person = next(iter([*likely, *numbered, *undated, *unnamed, 0]))
    parts, keys = [], [columns[person]]
    for index, column in enumerate(columns):
        if index == person:
            parts.append("{participant}")
        elif index not in varying:
            parts.append(column[0])
        elif len(set(zip(*keys, column, strict=True))) == len(set(zip(*keys, strict=True))):
            parts.append("*")  # it tells no more recordings apart
        else:
            # A key such as {folder} in front of the participant may be a group, in which case codes repeat.
            spare = ["folder"] if index < person else [key for key in ("session", "run") if key not in named.values()]
            names = (named.get(index), *spare, f"part{index}")
            parts.append(next(f"{{{name}}}" for name in names if name and f"{{{name}}}" not in parts))
            keys.append(column)
    return parts
