"""SHA-256 of bytes, files and plain data."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any


def of_bytes(*parts: Any) -> str:
    state = hashlib.sha256()
    for part in parts:
        state.update(part)
    return state.hexdigest()


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return {field.name: getattr(value, field.name) for field in fields(value)}


def canonical(data: Any) -> bytes:
    """JSON of plain data, dataclasses and NumPy values. It keeps 1, 1.0 and "1" apart, and the order of keys."""
    return json.dumps(data, default=_plain, separators=(",", ":")).encode()


def of_data(data: Any) -> str:
    return of_bytes(canonical(data))


def of_sources(paths: Iterable[Path]) -> str:
    """One digest for a set of text files, wherever they lie and whichever line ends git gave them."""
    return of_data(sorted(of_bytes(path.read_bytes().replace(b"\r\n", b"\n")) for path in paths))
