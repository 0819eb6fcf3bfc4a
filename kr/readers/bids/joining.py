"""Joins a sidecar's names of optodes to a recording's."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from kr.readers.contents import Contents

Disputes = dict[str, str]  # the fields of sidecars that cannot be applied, each with the reason

_NUMBERED = re.compile(r"(\D*?)[ _-]?(\d+)(\.0)?")


@dataclass(frozen=True)
class OptodeNumbers:
    """The number in the recording of each source and each detector, by some name of it."""

    sources: dict[str, int]
    detectors: dict[str, int]

    @classmethod
    def by_label(cls, contents: Contents) -> "OptodeNumbers":
        """The optodes that the recording's channels use, by their own labels."""
        columns = [column for column in contents.columns if column]
        sources = sorted({column.source for column in columns})
        detectors = sorted({column.detector for column in columns})
        return cls(
            {contents.sources.label(number): number for number in sources},
            {contents.detectors.label(number): number for number in detectors},
        )


def number_in(name: str) -> int | None:
    """The 4 of S04 or Tx4."""
    numbered = _NUMBERED.fullmatch(name)
    return int(numbered[2]) if numbered else None


def _spelling(name: str, prefix: str) -> str:
    numbered = _NUMBERED.fullmatch(name)
    return (f"{numbered[1] or prefix}{int(numbered[2])}" if numbered else name).casefold()


def same_optodes(names: Iterable[str], labels: Iterable[str], prefix: str) -> dict[str, str]:
    """The label that each name stands for: itself, or the only one that is spelt alike, as 1, s1 and S01 are."""
    names, labels = dict.fromkeys(names), set(labels)
    free_names, free_labels = [name for name in names if name not in labels], labels.difference(names)
    spellings = {text: _spelling(text, prefix) for text in (*free_names, *free_labels)}
    uses = Counter(spellings.values())
    by_spelling = {spellings[label]: label for label in free_labels}
    alike = {
        name: by_spelling[spellings[name]]
        for name in free_names
        if spellings[name] in by_spelling and uses[spellings[name]] == 2
    }
    return {name: name for name in names if name in labels} | alike
