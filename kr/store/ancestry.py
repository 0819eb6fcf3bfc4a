"""What a removal keeps of a commit."""

from dataclasses import dataclass

from kr.store.commit import Commit
from kr.terms import IRI


@dataclass(frozen=True)
class Ancestry:
    """A commit's place among the others. It outlives a removed one, as studies of format 1 are told apart by it."""

    study: IRI
    parents: tuple[str, ...]

    @classmethod
    def of(cls, commit: Commit) -> "Ancestry":
        return cls(commit.study, tuple(sorted(commit.parents)))

    def encode(self) -> bytes:
        return "\n".join([self.study, *self.parents, ""]).encode()

    @classmethod
    def decode(cls, content: bytes) -> "Ancestry":
        study, *parents = content.decode(errors="replace").split() or [""]  # that of a lost commit is not known
        return cls(IRI(study), tuple(parents))
