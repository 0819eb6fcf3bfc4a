"""The errors that a user can meet, and how they name their place and their remedy."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

Place = tuple[str | int, ...]


class Refusal(Exception):
    """Input that kr will not take.

    `at` is the path of keys to the fault, such as `("analysis", "steps", "hb", "ppf")`. Layers that see only RDF
    know that path; whoever opened the file turns it into `file` and `line`.
    """

    def __init__(self, cause: str, *, at: Place = (), file: str | None = None, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.at, self.file, self.line = cause, at, file, line

    @property
    def place(self) -> str:
        """The file, line and keys of the fault, as far as they are known."""
        source = f"{self.file}:{self.line}" if self.line else self.file
        keys = ".".join(str(key) for key in self.at[1:] if isinstance(key, str))
        return ": ".join(part for part in (source, keys) if part)

    def __str__(self) -> str:
        return ": ".join(part for part in (self.place, self.cause) if part)


class StepFailure(Exception):
    """A step broke on input that had been accepted."""


class StoreDamage(UserWarning):
    """A part of the store is lost, and the rest is used without it."""


@contextmanager
def located(*at: str | int) -> Iterator[None]:
    """Place refusals raised inside under the keys `at`, unless they already know their document."""
    try:
        yield
    except Refusal as refusal:
        if refusal.at[:1] not in (("study",), ("analysis",)):
            refusal.at = (*at, *refusal.at)
        raise


def without_folders(message: str) -> str:
    """The message with each absolute path cut to its last part. A folder's name often tells whose computer it is."""
    start = r"(?:~?/|[A-Za-z]:[\\/]|\\\\)"
    quoted = re.sub(rf"""(['"]){start}[^'"\n]*[\\/]([^'"\\/\n]*)\1""", r"\1\2\1", message)
    # A folder's name may have spaces, but does not end with one.
    return re.sub(rf"""(?<![^\s'"(\[=,])(?:file://)?{start}(?:[^\s'"\\/]+(?: [^\s'"\\/]+){{0,3}}[\\/]+)+""", "", quoted)


def listing(names: Iterable[object], most: int = 12) -> str:
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    from difflib import get_close_matches

    folded = {str(each).casefold(): str(each) for each in known}
    if nearest := get_close_matches(str(name).casefold(), folded, n=1):
        return f"Did you mean '{folded[nearest[0]]}'?"
    return f"Choose from: {listing(folded.values(), 20)}." if folded else "There are none."


def unknown(what: str, name: object, known: Iterable[object], at: Place = ()) -> Refusal:
    return Refusal(f"There is no {what} '{name}'. {suggest(name, known)}", at=at)
