"""YAML as plain data whose scalars are all text, with the line of every key."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

from kr.errors import Place, Refusal

MAX_BYTES = 4_000_000
MAX_VALUES = 500_000
MAX_DEPTH = 32
_CURLY_QUOTED = re.compile("[“„‘]([^“”]*)[”“’]")


@dataclass
class Document:
    """`kind` is "study" or "analysis": the first key of a refusal's place in it."""

    kind: str
    path: Path
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def locate(self, refusal: Refusal) -> None:
        """Give a refusal that points into this document its file and line."""
        if refusal.file is None and refusal.at[:1] == (self.kind,):
            places = (refusal.at[:depth] for depth in range(len(refusal.at), 0, -1))
            refusal.file = str(self.path)
            refusal.line = next((self.lines[place] for place in places if place in self.lines), None)


def read_yaml(path: Path, kind: str) -> Document:
    from ruamel.yaml import YAML, YAMLError

    if path.stat().st_size > MAX_BYTES:
        raise Refusal(f"It is larger than the limit of {MAX_BYTES // 10**6} MB for a {kind} file.", file=str(path))
    try:
        # Text pasted from a page or a word processor has no-break spaces, which YAML does not take for spaces.
        root = YAML(typ="safe", pure=True).compose(path.read_bytes().replace("\u00a0".encode(), b" "))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None) or getattr(error, "context_mark", None)
        problem = getattr(error, "problem", None) or f"{getattr(error, 'reason', error)}; save it as UTF-8"
        hints = {"\\t": " Indent with spaces.", "`": " Remove the ``` lines.", "escape": " Write paths with /, not \\."}
        quote = " Put text that starts with { or * or holds ': ' in quotes."
        hint = next((advice for sign, advice in hints.items() if sign in problem), quote)
        cause = f"This is not valid YAML: {problem}.{hint if mark else ''}"
        raise Refusal(cause, file=str(path), line=mark and mark.line + 1) from None
    except RecursionError:
        raise Refusal(f"It is nested deeper than the limit of {MAX_DEPTH} levels.", file=str(path)) from None
    if root is None or root.id != "mapping":
        raise Refusal(f"Each {kind} file is a set of `key: value` lines, starting with `{kind}: NAME`.", file=str(path))
    document = Document(kind, path)
    document.data = _plain(root, (kind,), document)
    return document


def _plain(node: Any, at: Place, document: Document) -> Any:
    document.lines.setdefault(at, node.start_mark.line + 1)
    if len(document.lines) > MAX_VALUES or len(at) > MAX_DEPTH:
        cause = f"With its aliases written out, it passes the limit of {MAX_VALUES} values or {MAX_DEPTH} levels."
        raise Refusal(cause, file=str(document.path))
    if node.id == "scalar":
        if str(node.tag).endswith(":null"):
            return None
        curly = not node.style and _CURLY_QUOTED.fullmatch(node.value)
        return normalize("NFC", curly[1] if curly else node.value)
    if node.id == "sequence":
        return [_plain(item, (*at, index), document) for index, item in enumerate(node.value)]
    return _mapping(node, at, document)


def _mapping(node: Any, at: Place, document: Document) -> dict[str, Any]:
    """A mapping's entries, which win over those that it merges in with `<<`."""
    merged: dict[str, Any] = {}
    entries: dict[str, Any] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if key.id != "scalar":
            raise Refusal(
                "A key must be plain text. Put quotes around text with { or [.", file=str(document.path), line=line
            )
        name = normalize("NFC", key.value.strip())
        if name in entries:
            first = document.lines[*at, name]
            raise Refusal(f"'{name}' is given twice; the first is on line {first}.", file=str(document.path), line=line)
        document.lines[*at, name] = line
        plain = _plain(value, (*at, name), document)
        items = plain if isinstance(plain, list) else [plain]
        if name == "<<" and all(isinstance(item, dict) for item in items):
            for mapping in items:
                merged = mapping | merged
        else:
            entries[name] = plain
    return merged | entries
