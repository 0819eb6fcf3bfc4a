"""kr: describe fNIRS experiments, run their analyses, query the results and reproduce them."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that `kr --help` and `kr query` pay for neither numpy nor pandas.
_PUBLIC = {
    "Project": "kr.project",
    "Refusal": "kr.errors",
    "Recording": "kr.values.recording",
    "Outcome": "kr.values.outcome",
    "Exclusion": "kr.values.outcome",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'kr' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
