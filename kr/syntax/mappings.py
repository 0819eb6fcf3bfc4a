"""A study or an analysis that is given as a Python mapping."""

import os
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any
from unicodedata import normalize

from kr.errors import Place, Refusal
from kr.syntax.yaml import MAX_DEPTH


def as_written(value: Any, at: Place) -> Any:
    """A copy in which every scalar is text, as if it had been read from YAML, so that the same checks apply."""
    if len(at) > MAX_DEPTH:
        raise Refusal(f"It is nested deeper than the limit of {MAX_DEPTH} levels.", at=at[:3])
    if hasattr(value, "tolist"):  # NumPy's and pandas' arrays and numbers
        value = value.tolist()
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value).replace(os.sep, "/")
    if isinstance(value, str | Number):
        return normalize("NFC", str(value))
    if isinstance(value, Mapping):
        written = {
            normalize("NFC", str(key).strip()): as_written(inner, (*at, str(key))) for key, inner in value.items()
        }
        if len(written) < len(value):
            raise Refusal("Two of its keys are the same as text.", at=at)
        return written
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return [as_written(inner, (*at, index)) for index, inner in enumerate(value)]
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise Refusal(f"A {type(value).__name__} cannot stand here. Give text, a number, a list or a dict.", at=at)
