"""The note that a participant was forgotten. It can recognise their name, and does not hold it."""

import gzip
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import unquote

from kr import digest
from kr.ontology.graph import Graph
from kr.store.commit import Draft, as_quads, parse
from kr.terms import DATA, IRI, KR, PROV

_SELF = DATA.child("tombstone")
_SHA256 = re.compile(rb'#sha256> "(\w{64})"')


def key_of(name: str) -> str:
    """`sub-01` and `01` are one person, as they are when tables are joined."""
    return name.removeprefix("sub-")


def people_in(study: IRI, quads: bytes) -> set[str]:
    """Whoever is named as a participant of the study, or at the start of a recording's name."""
    names = re.findall(re.escape(f"<{study}/".encode()) + rb"(?:participant|recording)/([^/>]+)>", quads)
    return {unquote(name.decode()).partition("/")[0] for name in set(names)}


def text_of(draft: Draft, *roles: str) -> bytes:
    """The N-Quads of the draft's graphs that have these roles."""
    return b"".join(
        gzip.decompress(draft.content[graph.digest]) for graph in draft.commit.graphs if graph.role in roles
    )


@dataclass(frozen=True)
class Tombstone:
    """`marks` are salted hashes: of the name, and of the hash of each raw file that was theirs alone."""

    study: IRI
    time: datetime
    salt: str
    marks: tuple[str, ...] = ()

    @classmethod
    def of(cls, study: IRI, time: datetime, name: str, files: Iterable[str]) -> "Tombstone":
        blank = cls(study, time, os.urandom(16).hex())
        return replace(blank, marks=tuple(sorted(map(blank._mark, {key_of(name), *files}))))

    def _mark(self, text: str) -> str:
        return digest.of_data([self.salt, text])

    def names_in(self, draft: Draft, any_study: bool = False) -> set[str]:
        """What the draft calls this person. A study with another name counts if it has one of their raw files."""
        text = text_of(draft, "description", "names", "run", "registration")
        same = any_study or draft.commit.is_of(self.study)
        if same or any(self._mark(sha256.decode()) in self.marks for sha256 in _SHA256.findall(text)):
            return {name for name in people_in(draft.commit.study, text) if self._mark(key_of(name)) in self.marks}
        return set()

    def encode(self) -> bytes:
        graph = Graph()
        facts = {KR.study: self.study, PROV.generatedAtTime: self.time, KR.salt: self.salt, KR.saltedHash: self.marks}
        graph.describe(_SELF, KR.Tombstone, None, facts)
        return as_quads(graph.lines(), _SELF)

    @classmethod
    def decode(cls, content: bytes) -> "Tombstone":
        graph = parse(content)
        study, time, salt = (graph.need(_SELF, term) for term in (KR.study, PROV.generatedAtTime, KR.salt))
        return cls(study, time, salt, tuple(graph.all(_SELF, KR.saltedHash)))
