"""The formats that kr reads, and what a store of an older one needs before it takes new work.

A commit is never converted: it keeps the format in which it was written (`Commit.format_version`), and its readers
allow for that. A store's `format` file says which kr may write to it.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from kr.errors import Refusal
from kr.store import atomic

FORMAT_VERSION = 2

# For each format, the steps that bring a store of the format before up to it. Each gets the store's folder, and runs
# under the write lock. It must be safe to repeat, and must leave the store readable in the older format: a kill, or a
# merge with an older copy, makes it run again.
STEPS: dict[int, Sequence[Callable[[Path], None]]] = {
    2: (),  # new runs have more terms, such as what each row compares, and their rows as columns; no file changes
}


def readable_format(stated: object, holder: str, file: str | None = None) -> int:
    """The format that a store, commit or export states, if this kr reads it. `holder` begins the refusal."""
    if type(stated) is not int or stated < 1:
        raise Refusal(f"{holder} states no valid format, so it is damaged or was not written by kr.", file=file)
    if stated > FORMAT_VERSION:
        raise Refusal(f"{holder} has format {stated}, and this kr reads up to {FORMAT_VERSION}. Upgrade kr.", file=file)
    return stated


def store_format(root: Path) -> int:
    path = root / "format"
    text = path.read_text("ascii", "replace").strip()[:20]
    return readable_format(int(text) if text.isdecimal() else None, "This store", str(path))


def migrate(root: Path) -> None:
    """Bring a store to the present format. Call it under the write lock, before anything is added."""
    for version in range(store_format(root) + 1, FORMAT_VERSION + 1):
        for step in STEPS[version]:
            step(root)
        atomic.write(root / "format", f"{version}\n".encode())
        atomic.settle(root)  # so that no newer commit is on the disk without this mark
