"""The note that a participant was forgotten. It can recognise their names and their files, and holds neither."""

import csv
import io
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from kr import digest
from kr.ontology.graph import Graph
from kr.store.commit import Commit, Draft, as_quads, parse
from kr.store.erasure.roster import Roster, key_of, people_in, text_of
from kr.terms import DATA, IRI, KR, PROV

_SELF = DATA.child("tombstone")


def frozen_rows(description: Graph, file: IRI) -> list[list[str]]:
    """A frozen answer's headings, and then its rows."""
    return list(csv.reader(io.StringIO(description.one(file, KR.frozenRows, ""))))


@dataclass(frozen=True)
class Tombstone:
    """`marks` are salted hashes: of each name that was theirs, and of the hash of each raw file that was theirs alone.

    `others` are those of signal files that once stood under their name, and turned out to be someone else's.
    """

    study: IRI
    time: datetime
    salt: str
    marks: tuple[str, ...] = ()
    others: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, study: IRI, time: datetime, names: Iterable[str], files: Iterable[str], others: Iterable[str] = ()
    ) -> "Tombstone":
        blank = cls(study, time, os.urandom(16).hex())
        marks = sorted(map(blank._mark, {*map(key_of, names), *files}))
        return replace(blank, marks=tuple(marks), others=tuple(sorted(map(blank._mark, others))))

    def _mark(self, text: str) -> str:
        return digest.of_data([self.salt, text])

    def is_of(self, commit: Commit) -> bool:
        return commit.is_of(self.study)

    def knows(self, name: str) -> bool:
        return self._mark(key_of(name)) in self.marks

    def is_person(self, study: IRI, name: str, samples: Iterable[str]) -> bool:
        """Whether it is about the one who has this name in this study, and signal files with these hashes."""
        marks = set(map(self._mark, samples))
        by_name = study == self.study and self.knows(name) and marks.isdisjoint(self.others)
        return by_name or not marks.isdisjoint(self.marks)

    def knows_loosely(self, cell: str) -> bool:
        """Also as a spreadsheet respells a name: `Sub-01`, or 7 for `007`."""
        bare = key_of(cell.casefold())
        padded = (bare.lstrip("0").zfill(width) for width in range(1, 9) if bare.isdecimal())
        return any(map(self.knows, (cell, bare, bare.upper(), bare.capitalize(), *padded)))

    def names_in(self, draft: Draft, any_study: bool = False) -> set[str]:
        """What the draft calls this person: whoever has one of their signal files and, in their own study, their name."""
        roster = Roster.of(draft)
        marked = {name: set(map(self._mark, roster.samples(name))) for name in roster.files}
        names = {name for name, marks in marked.items() if not marks.isdisjoint(self.marks)}
        if any_study or self.is_of(draft.commit):
            named = roster.names | roster.flaw_words | people_in(draft.commit.study, text_of(draft, "names", "run"))
            someone_else = {key_of(name) for name, marks in marked.items() if not marks.isdisjoint(self.others)}
            names |= {name for name in named if self.knows(name) and key_of(name) not in someone_else}
            keys = set(map(key_of, names))
            names |= {name for name in named if key_of(name) in keys}
        return names

    def answers_in(self, draft: Draft) -> set[IRI]:
        """The draft's frozen answers that have rows from this person's study."""
        description = Roster.of(draft).graph
        return {
            file
            for file in description.subjects(KR.frozenRows)
            if self.study in description.all(file, PROV.wasDerivedFrom)
            # Format 1 has no such link. There a study's IRI ends in its name, which the rows have.
            or any(self.study.leaf in row for row in frozen_rows(description, file))
        }

    def names_frozen(self, description: Graph, file: IRI) -> set[str]:
        """Their names in a frozen answer, which format 1 let in as long as no variable was called `participant`."""
        cells = {cell for row in frozen_rows(description, file)[1:] if self.study.leaf in row for cell in row}
        return {cell for cell in cells if re.search(r"[^\W\d]", cell) and self.knows(cell)}

    def encode(self) -> bytes:
        graph = Graph()
        facts = {KR.study: self.study, PROV.generatedAtTime: self.time, KR.salt: self.salt, KR.saltedHash: self.marks}
        graph.describe(_SELF, KR.Tombstone, None, facts | {KR.saltedHashOfOther: self.others})
        return as_quads(graph.lines(), _SELF)

    @classmethod
    def decode(cls, content: bytes) -> "Tombstone":
        graph = parse(content)
        study, time, salt = (graph.need(_SELF, term) for term in (KR.study, PROV.generatedAtTime, KR.salt))
        marks, others = (tuple(graph.all(_SELF, term)) for term in (KR.saltedHash, KR.saltedHashOfOther))
        return cls(study, time, salt, marks, others)
