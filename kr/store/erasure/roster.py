"""Who is in one version of a study, and which raw files are whose."""

import re
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from kr.ontology.graph import Graph
from kr.store.commit import Draft, parse
from kr.terms import IRI, KR
from kr.values.people import people_column, possible_people_column

_KEPT = 4
_recent: OrderedDict[object, "Roster"] = OrderedDict()


def key_of(name: str) -> str:
    """`sub-01` and `01` are one person, as they are when tables are joined."""
    return name.removeprefix("sub-")


def people_in(study: IRI, quads: bytes) -> set[str]:
    """Whoever is named as a participant of the study, or at the start of a recording's name."""
    names = re.findall(re.escape(f"<{study}/".encode()) + rb"(?:participant|recording)/([^/>]+)>", quads)
    return {unquote(name.decode()).partition("/")[0] for name in set(names)}


def text_of(draft: Draft, *roles: str) -> bytes:
    """The N-Quads of the draft's graphs that have these roles."""
    return b"".join(graph.read(draft.content[graph.digest]) for graph in draft.commit.graphs if graph.role in roles)


@dataclass(frozen=True)
class PersonalFile:
    """Only samples tell who a person is: events and sidecars are often the same for everyone."""

    path: str
    sha256: str
    has_samples: bool


class Roster:
    def __init__(self, study: IRI, quads: bytes) -> None:
        self.study, self.quads, self.names = study, quads, people_in(study, quads)
        # Erased copies of the description and of stored files, which the runs on this version share.
        self.without: dict[object, Draft] = {}
        self.files_without: dict[object, tuple[bytes, int, bool]] = {}

    @classmethod
    def of(cls, draft: Draft) -> "Roster":
        """Many runs have the same description, so the last few are kept."""
        # By content: after a merge, a digest may stand for the successor of its file.
        key = tuple((draft.content[graph.digest], graph.read_as) for graph in draft.commit.descriptions)
        roster = _recent.pop(key, None) if key else None
        _recent[key] = roster = roster or cls(draft.commit.study, text_of(draft, "description"))
        if len(_recent) > _KEPT:
            _recent.popitem(last=False)
        return roster

    @cached_property
    def graph(self) -> Graph:
        return parse(self.quads)

    @cached_property
    def recordings(self) -> dict[str, list[IRI]]:
        """By participant."""
        by_name: dict[str, list[IRI]] = {}
        for recording in self.graph.instances(KR.Recording):
            by_name.setdefault(self.graph.need(recording, KR.participant).leaf, []).append(recording)
        return by_name

    @cached_property
    def files(self) -> dict[str, set[PersonalFile]]:
        """By participant."""
        return {
            name: {self._file(file) for recording in recordings for file in self.graph.all(recording, KR.hasFile)}
            for name, recordings in self.recordings.items()
        }

    def _file(self, node: IRI) -> PersonalFile:
        is_signal = str(self.graph.one(node, KR.fileRole)).startswith(("signal", "wl"))
        has_samples = is_signal and bool(self.graph.one(node, KR.size))
        return PersonalFile(self.graph.need(node, KR.path), self.graph.need(node, KR.sha256), has_samples)

    def samples(self, name: str) -> set[str]:
        """The hashes of a participant's signal files."""
        return {file.sha256 for file in self.files.get(name, ()) if file.has_samples}

    @cached_property
    def other_code_columns(self) -> set[str]:
        """What its tables call the column of people, where that is not `participant`."""
        factors = [factor.leaf for factor in self.graph.all(self.study, KR.hasFactor)]
        tables = self.graph.subjects(KR.fileRole, "table")
        columns = {possible_people_column(self.graph.all(file, KR.hasColumn), factors) for file in tables}
        # Beside a column of people, `id` numbers something else. Results do not say from which table they have it.
        headings = (self.graph.all(file, KR.hasColumn) for file in self.graph.subjects(KR.hasColumn))
        beside = {name for names in headings if people_column(names, factors) for name in names}
        return {name for name in columns - {"participant"} if name and (people_column([name]) or name not in beside)}

    @cached_property
    def flaw_words(self) -> set[str]:
        """The words of its flaws that could be a name. One flaw lists those who have a row and no recording."""
        words = re.findall(r"[^\W_]+(?:-[^\W_]+)*", " ".join(self.graph.all(self.study, KR.flaw)))
        return {word for word in words if re.search(r"\d", word) and not word[0].isdigit()}
