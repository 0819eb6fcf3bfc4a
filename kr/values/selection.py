"""A `where`: which rows, events or recordings it selects."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import numpy as np

from kr.values.packing import Columns, encoded, length

if TYPE_CHECKING:
    import pandas as pd

Where = dict[str, Any]


def wanted(clause: Any) -> list[str]:
    """The values that a clause names, whether it asks for them or rules them out."""
    return clause["not"] if isinstance(clause, dict) else clause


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


def phrase(keys: Mapping[str, Any]) -> str:
    """A row's keys, or a `where`, in words."""

    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return f"not {shown(value['not'])}"
        return " or ".join(value) if isinstance(value, list) else str(value)

    return ", ".join(f"{column} {shown(value)}" for column, value in keys.items())


def excludes_span(rule: dict[str, Any]) -> bool:
    """Whether a study's `exclude` rule leaves out only a stretch of time, and not all that its `where` selects."""
    return rule.get("from_s") is not None or rule.get("to_s") is not None
