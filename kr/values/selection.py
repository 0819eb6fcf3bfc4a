"""A `where`: which rows, events or recordings it selects."""

import operator
from collections.abc import Collection, Mapping
from math import inf
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import numpy as np

from kr.errors import Place, Refusal, listing
from kr.values.missing import is_missing
from kr.values.packing import Columns, encoded, length

if TYPE_CHECKING:
    import pandas as pd

Where = dict[str, Any]
# The keys of a range: the test that each makes, and how it reads.
_BOUNDS = {"above": operator.gt, "min": operator.ge, "below": operator.lt, "max": operator.le}
_BOUND_WORDS = {"above": "above", "min": "at least", "below": "below", "max": "at most"}


def wanted(clause: Any) -> list[str]:
    """The values that a clause names, whether it asks for them or rules them out."""
    return clause.get("not", []) if isinstance(clause, dict) else clause


def bounds(clause: Any) -> dict[str, float]:
    """The ends of a clause's range, by their keys. Empty if it has none."""
    return {key: clause[key] for key in _BOUNDS if key in clause} if isinstance(clause, dict) else {}


def _as_number(value: Any) -> float | None:
    """A key such as run `02` is text, and still has a place in a range."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def check_range(column: str, clause: Any, values: Collection[Any], at: Place) -> None:
    """Refuse a clause that says nothing, a range that no number fits, and a range over `values` that are not numbers."""
    if clause == {}:
        raise Refusal(f"Give values for {column}, or one of not, {listing(_BOUNDS)}.", at=at)
    if not (ends := bounds(clause)):
        return
    lowest = max(ends.get("above", -inf), ends.get("min", -inf))
    highest = min(ends.get("below", inf), ends.get("max", inf))
    if lowest > highest or (lowest == highest and not _holds(ends, lowest)):
        cause = f"No number is {range_phrase(ends)}."
        raise Refusal(f"{cause} To exclude both ends of a scale, write a rule for each.", at=at)
    for value in values:
        if not is_missing(value) and _as_number(value) is None:
            raise Refusal(f"A range needs numbers, and {column} holds '{value}'.", at=at)


def same(value: Any, text: str) -> bool:
    """Text is compared as text, so `007` is not `7`, and never as a pattern. Numbers are compared as numbers."""
    if value is None:
        return False
    if isinstance(value, str):  # BIDS writes one label both with and without its prefix
        value, text = normalize("NFC", value), normalize("NFC", text)
        return any(value == prefix + text or text == prefix + value for prefix in ("", "sub-", "ses-"))
    try:
        return float(text) == value
    except ValueError:
        return str(value).lower() == text.lower()


def _holds(clause: Any, value: Any) -> bool:
    """A missing value lies in no range."""
    if ends := bounds(clause):
        number = _as_number(value)
        if number is None or not all(_BOUNDS[key](number, bound) for key, bound in ends.items()):
            return False
    return any(same(value, text) for text in wanted(clause)) != isinstance(clause, dict)


def matches(where: Where, row: Mapping[str, Any]) -> bool:
    """Whether one row meets every clause of `where`."""
    return all(_holds(clause, row.get(column)) for column, clause in where.items())


def selected(where: Where, table: "pd.DataFrame | Columns") -> np.ndarray:
    """A mask of the rows that meet every clause of `where`."""
    keep = np.ones(length(table) if isinstance(table, dict) else len(table), dtype=bool)
    for column, clause in where.items():
        values, codes = encoded(np.asarray(table[column]))
        keep &= np.array([_holds(clause, value) for value in values], dtype=bool)[codes]
    return keep


def range_phrase(clause: Any) -> str:
    """A clause's range in words, such as "at least 4 and below 7"."""
    return " and ".join(f"{_BOUND_WORDS[key]} {bound:.15g}" for key, bound in bounds(clause).items())


def phrase(keys: Mapping[str, Any]) -> str:
    """A row's keys, or a `where`, in words."""

    def shown(value: Any) -> str:
        if isinstance(value, dict):
            ruled_out = f"not {shown(value['not'])}" if "not" in value else ""
            return " and ".join(filter(None, (range_phrase(value), ruled_out)))
        return " or ".join(value) if isinstance(value, list) else str(value)

    return ", ".join(f"{column} {shown(value)}" for column, value in keys.items())


def excludes_span(rule: dict[str, Any]) -> bool:
    """Whether a study's `exclude` rule leaves out only a stretch of time, and not all that its `where` selects."""
    return rule.get("from_s") is not None or rule.get("to_s") is not None
