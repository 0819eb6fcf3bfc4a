"""A project that stays open: it keeps what it has read, and asks its queries of warm workers."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from kr.errors import unknown
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import native
from kr.project import Project
from kr.query.binding import bound
from kr.query.isolation import Answer, ask, checked_timeout
from kr.query.questions import read_question
from kr.query.scopes import SCOPES
from kr.server.memory import Memory
from kr.server.workers import Workers
from kr.store.record import Record
from kr.terms import IRI

if TYPE_CHECKING:
    from kr.report.view import RunView
    from kr.values.packing import Columns

T = TypeVar("T")
MAX_BYTES = 2**26


class _KeptRecord(Record):
    @cached_property
    def _tables(self) -> Memory:
        return Memory(64)

    def table(self, output: IRI, catalogue: Catalogue) -> "Columns":
        return dict(self._tables.get(output, partial(super().table, output, catalogue)))


class Served(Project):
    def __init__(self, project: Project, timeout: float) -> None:
        super().__init__(project.store.root, progress=False)
        self.plugins, self.timeout, self.workers = project.plugins, checked_timeout(timeout), Workers()
        self._state: frozenset[str] = frozenset()
        self._of_commit, self._of_state, self._records, self._views = Memory(512), Memory(512), Memory(16), Memory(16)

    @cached_property
    def catalogue(self) -> Catalogue:
        return super().catalogue

    def state(self) -> frozenset[str]:
        """The digests of the commits. When one has gone, a participant was forgotten, and so is all that was kept."""
        now = frozenset(commit.digest for commit in self.store.commits())
        if now != self._state:
            gone = () if now >= self._state else (self._of_commit, self._records)
            for memory in (self._of_state, self._views, *gone):
                memory.clear()
            self._state = now
        return self._state

    def kept(self, key: Hashable, make: Callable[[], T], record: Record | None = None) -> T:
        """What `make` gives: kept until the store changes or, if it rests on `record` alone, for as long as that."""
        state = self.state()
        if record:
            return self._of_commit.get((record.commit.digest, key), make)
        return self._of_state.get((state, key), make)

    def record(self, run: object = None) -> Record:
        commit = super().record(run).commit
        return self._records.get(commit.digest, lambda: _KeptRecord.stored(self.store, commit))

    def view(self, run: object = None) -> "RunView":
        return self._views.get((self.state(), self.record(run).run), partial(super().view, run))

    def asked(self, query: str, scope: str = "current", **types: Any) -> Answer:
        if scope not in SCOPES:
            raise unknown("scope", scope, SCOPES)
        run = partial(self.workers.run, self.state())
        return ask(self.store, query, scope, timeout_s=self.timeout, max_bytes=MAX_BYTES, run=run, **types)

    def asked_by_visitor(self, query: str, scope: str | None, bind: Mapping[str, str], **types: Any) -> Answer:
        """Unlike `query`, this never takes its text for the name of a file."""
        question = read_question(query)
        scope = scope or question.scope or "current"
        return self.asked(bound(question, bind, partial(self.asked, scope=scope)), scope, **types)

    def select(self, query: str, scope: str = "current") -> list[dict[str, Any]]:
        """For the site's own queries, whose answers change only with the store."""

        def records() -> list[dict[str, Any]]:
            found = self.asked(query, scope).parsed()
            names = [each.value for each in found.variables]
            return [dict(zip(names, map(native, row), strict=True)) for row in found]

        return self.kept((query, scope), records)
