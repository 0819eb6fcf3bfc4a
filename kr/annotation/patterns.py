"""Finds files by a pattern such as `{participant}/{session}.snirf`."""

import re
from collections.abc import Collection
from pathlib import Path
from unicodedata import normalize

from kr.errors import Refusal, listing
from kr.values.design import natural

_WILD = re.compile(r"(\{[^{}/]*\}|\*)")


def placeholders(pattern: str) -> list[str]:
    return list(dict.fromkeys(part[1:-1] for part in _WILD.findall(pattern) if part != "*"))


def is_pattern(path: str) -> bool:
    return bool(_WILD.search(path))


def _composed(name: str) -> str:
    """macOS writes é in a file's name as e and an accent, where a keyboard gives one character."""
    return normalize("NFC", name)


def _names_in(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except OSError:
        return []


def on_disk(base: Path, path: str | Path) -> Path:
    """`path`, which counts from `base`, with its accents encoded as the files' names have them."""
    spelt = Path()
    for part in Path(path).parts:
        names = [] if part.isascii() or (base / spelt / part).exists() else _names_in(base / spelt)
        spelt /= next((name for name in names if _composed(name) == _composed(part)), part)
    return spelt


def anchored(base: Path, pattern: str) -> tuple[Path, str]:
    """A folder, and the pattern within it. The folder is `base` unless the pattern leads out of that.

    Only the second part is recorded, so that no record holds a path of this machine.
    """
    parts = pattern.replace("\\", "/").split("/")
    fixed = next((index for index, part in enumerate(parts) if _WILD.search(part)), len(parts) - 1)
    lead = on_disk(base, Path("/".join([*parts[:fixed], ""]) or ".").expanduser())
    if not parts[fixed].isascii():
        parts[fixed] = on_disk(base / lead, parts[fixed]).name
    if not lead.is_absolute() and ".." not in lead.parts:
        return base, "/".join([*lead.parts, *parts[fixed:]])
    return (base / lead).resolve(), "/".join(parts[fixed:])


def _expression(pattern: str, lazy: bool) -> re.Pattern[str]:
    seen, pieces = set(), []
    for index, part in enumerate(_WILD.split(pattern)):
        name, more = part[1:-1], "?" if lazy else ""
        if index % 2 == 0:
            pieces.append(re.escape(part))
        elif part == "*":
            pieces.append(f"[^/]*{more}")
        elif not name.isidentifier():
            raise Refusal(f"'{part}' is not a placeholder: use a word, such as {{participant}}.")
        else:
            pieces.append(f"(?P={name})" if name in seen else f"(?P<{name}>[^/]+{more})")
            seen.add(name)
    return re.compile("".join(pieces))


def _walk(folder: Path, parts: list[str]) -> list[str]:
    """The paths whose names fit these parts of a pattern, one by one. A wildcard skips hidden files."""
    paths = [""]
    for part in filter(None, parts):
        if is_pattern(part):
            form = _expression(_WILD.sub("*", part), False)
            paths = [
                f"{path}/{name}"
                for path in paths
                for name in _names_in(folder / path[1:])
                if form.fullmatch(_composed(name)) and (part.startswith(".") or not name.startswith("."))
            ]
        else:
            paths = [f"{path}/{on_disk(folder / path[1:], part)}" for path in paths]
    return [path[1:] for path in paths if (folder / path[1:]).exists() or (folder / path[1:]).is_symlink()]


def find(folder: Path, pattern: str, ignored: Collection[Path] = ()) -> list[tuple[str, dict[str, str]]]:
    """Each matching file's path within `folder`, with its placeholders' values, in natural order."""
    pattern = _composed(pattern)
    greedy, lazy = _expression(pattern, False), _expression(pattern, True)
    paths = (path for path in _walk(folder, pattern.split("/")) if folder / path not in ignored)
    matches = []
    for path in sorted(paths, key=natural):
        longest, shortest = greedy.fullmatch(_composed(path)), lazy.fullmatch(_composed(path))
        if longest and shortest:
            if longest.groupdict() != shortest.groupdict():
                readings = " or as ".join(str(match.groupdict()) for match in (longest, shortest))
                raise Refusal(f"'{path}' can be read as {readings}. Make the pattern more specific.")
            matches.append((path, longest.groupdict()))
    if not matches:
        nearby = sorted(
            path.relative_to(folder).as_posix() for path in folder.glob("/".join("*" * len(pattern.split("/"))))
        )
        raise Refusal(
            f"No file in {folder} matches '{pattern}'. At that depth it has: {listing(nearby, 5) or 'nothing'}."
        )
    return matches
