"""Guesses the patterns that a folder's recordings follow."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import permutations
from pathlib import Path

from kr.annotation.patterns import find
from kr.errors import Refusal

_PERSON = re.compile(r"(sub|subj|subject|participant|pp?|s|vp|id)[-_ ]?\d+\w?", re.IGNORECASE)
_CODE = re.compile(r"[^\W\d]*[-_]?\d{1,4}\D?")  # not a date
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")  # several people may come on one day
_DYAD = re.compile(r"(dyad|dyade|pair|paar|couple|duo|family|fam|team)[-_ ]?\d+", re.IGNORECASE)
_ROLE = re.compile(
    r"parent|mother|mom|mum|father|dad|caregiver|adult|child|kid|infant|baby|teacher|student|learner|instructor"
    r"|speaker|listener|leader|follower|sender|receiver|therapist|client|husband|wife|(partner|player)[-_ ]?[12ab]",
    re.IGNORECASE,
)
_GROUP = re.compile(
    r"(control|ctrl|ctl|patient|healthy|hc|td|nt|asd|adhd|mdd|mci|ad|pd|sz|stroke|case|young(er)?|old(er)?|elderly"
    r"|adult|child(ren)?|infant|male|female|men|women|novice|expert|monolingual|bilingual|preterm|term)s?"
    r"|(group|grp|cohort)[-_ ]?\w+|\w+[-_ ]?group",
    re.IGNORECASE,
)
_NAMED = {
    "probe": re.compile(r"probe\d+", re.IGNORECASE),
    "run": re.compile(r"run[-_ ]?\d+", re.IGNORECASE),
    "task": re.compile(r"task-\w+"),
    "session": re.compile(r"(ses|session|visit|day)[-_ ]?\w+|pre|post|baseline|follow[-_ ]?up", re.IGNORECASE),
}
Column = tuple[str, ...]


def guess_patterns(folder: Path, paths: list[str], ignored: Collection[str] = ()) -> list[str]:
    """One pattern for each depth and file type. Files that no pattern picks out exactly are listed one by one."""
    alike: dict[tuple[int, str], list[str]] = {}
    for path in paths:
        alike.setdefault((path.count("/"), Path(path).suffix), []).append(path)
    patterns = []
    for group in alike.values():
        candidates = (_pattern(group, split) for split in (True, False))
        exact = next((pattern for pattern in candidates if _picks_out(folder, pattern, group, ignored)), None)
        patterns += [exact] if exact else group
    return patterns


def shortest_patterns(folder: Path, paths: list[str]) -> list[str]:
    """Few patterns that match these files and no others, such as `*/*_hb.snirf`."""
    alike: dict[str, list[str]] = {}
    for path in paths:
        ending = re.split(r"(?=[-_ ][^-_ /]*$)", path)[1:] or [Path(path).suffix]
        alike.setdefault("*/" * path.count("/") + f"*{ending[0]}", []).append(path)
    patterns = []
    for wide, group in alike.items():
        in_folder = group[0].partition("/")[0] + wide[1:] if "/" in wide else wide
        exact = [pattern for pattern in (wide, in_folder) if _picks_out(folder, pattern, group)]
        patterns += exact[:1] or group
    return patterns


def _picks_out(folder: Path, pattern: str, paths: list[str], ignored: Collection[str] = ()) -> bool:
    try:
        return {path for path, _ in find(folder, pattern, {folder / path for path in ignored})} == set(paths)
    except Refusal:
        return False


def _pattern(paths: list[str], split: bool) -> str:
    """Paths are cut at each slash. With `split`, names that seem to hold several keys are cut at underscores too."""
    suffix = Path(paths[0]).suffix
    rows = [path.removesuffix(suffix).split("/") for path in paths]
    depth = len(rows[0]) - 1
    names = [row[-1] for row in rows]
    words = list(zip(*(name.split("_") for name in names), strict=False))
    telling = any(_all(form, column) for column in words for form in (_PERSON, _DYAD, _ROLE, *_NAMED.values()))
    even = len({name.count("_") for name in names}) == 1 and not _all(_PERSON, tuple(names))
    if split and even and (telling or len({tuple(row[:-1]) for row in rows}) == 1):
        rows = [[*row[:-1], *row[-1].split("_")] for row in rows]
    parts = _placeholders(list(zip(*rows, strict=True)))
    return "/".join([*parts[:depth], "_".join(parts[depth:])]) + suffix


def _all(form: re.Pattern[str], column: Column) -> bool:
    return all(map(form.fullmatch, column))


def _tells_apart(column: Column, keys: list[Column]) -> bool:
    return len(set(zip(*keys, column, strict=True))) > len(set(zip(*keys, strict=True)))


def _dyad_and_member(columns: list[Column], unnamed: list[int]) -> tuple[int, int] | None:
    """The places of a dyad's name and of its members', as in dyad1/p2 or family3_mother."""
    for dyad, member in permutations(unnamed, 2):
        members = Counter(name for name, _ in set(zip(columns[dyad], columns[member], strict=True)))
        by_name = _all(_DYAD, columns[dyad]) or (_all(_ROLE, columns[member]) and _all(_CODE, columns[dyad]))
        if by_name and max(members.values()) == 2:
            return dyad, member
    return None


def _placeholders(columns: list[Column]) -> list[str]:
    varying = [index for index, column in enumerate(columns) if len(set(column)) > 1]
    named: dict[int, str] = {}
    for name, form in _NAMED.items():
        named |= dict.fromkeys([index for index in varying if _all(form, columns[index])][:1], name)
    unnamed = [index for index in varying if index not in named]
    likely = [index for index, column in enumerate(columns) if _all(_PERSON, column)]
    numbered = [index for index in unnamed if _all(_CODE, columns[index])]
    undated = [index for index in unnamed if not _all(_DATE, columns[index])]
    groups = [index for index in unnamed if _all(_GROUP, columns[index])]
    person = next(iter([*(index for index in (*likely, *numbered, *undated) if index not in groups), *unnamed, 0]))
    lone_dyad = [index for index, column in enumerate(columns) if index not in varying and _all(_DYAD, column)]
    if pair := _dyad_and_member(columns, [*unnamed, *lone_dyad]):
        named[pair[0]], person = "dyad", pair[1]
    named |= dict.fromkeys([index for index in groups if index != person][:1], "group")
    people = columns[person]
    for index in (
        index for index in undated if index < person and index not in named and "group" not in named.values()
    ):
        # A folder that holds several people, each of whom is in no other.
        if len(set(columns[index])) < len(set(people)) and not _tells_apart(columns[index], [people]):
            named[index] = "group"
    parts, keys = [], [people]
    for index, column in enumerate(columns):
        if index == person:
            parts.append("{participant}")
        elif named.get(index) in ("dyad", "group"):
            parts.append(f"{{{named[index]}}}")
            keys.append(column)
        elif index not in varying:
            parts.append(column[0])
        elif not _tells_apart(column, keys):
            parts.append("*")
        else:
            # Codes that repeat under several folders may be of one person, or of one in each group.
            spare = ["folder"] if index < person else [key for key in ("session", "run") if key not in named.values()]
            names = (named.get(index), *spare, f"part{index}")
            parts.append(next(f"{{{name}}}" for name in names if name and f"{{{name}}}" not in parts))
            keys.append(column)
    return parts
