"""Finds files by a pattern such as `{participant}/{session}.snirf`."""

import glob
import re
from pathlib import Path

from kr.errors import Refusal, listing
from kr.values.design import natural

_WILD = re.compile(r"(\{[^{}/]*\}|\*)")


def placeholders(pattern: str) -> list[str]:
    return list(dict.fromkeys(part[1:-1] for part in _WILD.findall(pattern) if part != "*"))


def anchored(base: Path, pattern: str) -> tuple[Path, str]:
    """A folder, and the pattern within it. The folder is `base` unless the pattern leads out of that.

    Only the second part is recorded, so that no record holds a path of this machine.
    """
    parts = pattern.replace("\\", "/").split("/")
    fixed = next((index for index, part in enumerate(parts) if _WILD.search(part)), len(parts) - 1)
    lead = Path("/".join([*parts[:fixed], ""]) or ".").expanduser()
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


def find(folder: Path, pattern: str) -> list[tuple[str, dict[str, str]]]:
    """Each matching file's path within `folder`, with its placeholders' values, in natural order."""
    greedy, lazy = _expression(pattern, False), _expression(pattern, True)
    wide = "".join("*" if index % 2 else glob.escape(part) for index, part in enumerate(_WILD.split(pattern)))
    paths = (Path(path).as_posix() for path in glob.glob(wide, root_dir=folder))  # noqa: PTH207 (it skips hidden files)
    matches = []
    for path in sorted(paths, key=natural):
        longest, shortest = greedy.fullmatch(path), lazy.fullmatch(path)
        if longest and shortest:
            if longest.groupdict() != shortest.groupdict():
                readings = " or as ".join(str(match.groupdict()) for match in (longest, shortest))
                raise Refusal(f"'{path}' can be read as {readings}. Make the pattern more specific.")
            matches.append((path, longest.groupdict()))
    if not matches:
        nearby = sorted(
            path.relative_to(folder).as_posix() for path in folder.glob("/".join("*" * len(wide.split("/"))))
        )
        raise Refusal(
            f"No file in {folder} matches '{pattern}'. At that depth it has: {listing(nearby, 5) or 'nothing'}."
        )
    return matches
