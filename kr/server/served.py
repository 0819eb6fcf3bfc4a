"""A store that stays open: it keeps what it has read, and asks its queries of warm workers."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from kr.errors import unknown
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import native
from kr.query.binding import bound
from kr.query.index import ALL_AT_ONCE_TRIPLES
from kr.query.isolation import Answer, ask, checked_timeout
from kr.query.jobs import Job, Reply
from kr.query.questions import read_question
from kr.query.scopes import SCOPES
from kr.runs.recorded import RecordedRun
from kr.server.memory import Memory
from kr.server.workers import Workers
from kr.store.annotations.files import state_of
from kr.store.log import Store
from kr.store.record import find_run
from kr.store.vocabularies import loaded_terms

if TYPE_CHECKING:
    from kr.report.page import Report

T = TypeVar("T")
MAX_BYTES = 2**26


class Served:
    def __init__(self, store: Store, catalogue: Catalogue, timeout: float) -> None:
        self.store, self.catalogue = Store(store.root), catalogue
        self.timeout, self.workers = checked_timeout(timeout), Workers()
        self._state: frozenset[str] = frozenset()
        self._of_commit, self._of_state, self._runs, self._reports = Memory(512), Memory(512), Memory(16), Memory(16)

    def state(self) -> frozenset[str]:
        """The digests of commits and annotations. When one has gone, as in forgetting, so does all that was kept."""
        now = frozenset(commit.digest for commit in self.store.commits()) | state_of(self.store)
        if now != self._state:
            gone = () if now >= self._state else (self._of_commit, self._runs)
            for memory in (self._of_state, self._reports, *gone):
                memory.clear()
            self._state = now
        return self._state

    def kept(self, key: Hashable, make: Callable[[], T], run: RecordedRun | None = None) -> T:
        """What `make` gives: kept until the store changes or, if it rests on `run` alone, for as long as that."""
        state = self.state()
        if run:
            return self._of_commit.get((run.record.commit.digest, key), make)
        return self._of_state.get((state, key), make)

    def run(self, name: str | None) -> RecordedRun:
        record = find_run(self.store, name)
        return self._runs.get(record.commit.digest, lambda: RecordedRun(record, self.catalogue))

    def report(self, run: RecordedRun) -> "Report":
        from kr.report.page import Report  # with matplotlib, which the lists and queries do without

        return self._reports.get((self.state(), run.iri), lambda: Report(run, self.store))

    @property
    def has_many_results(self) -> bool:
        """Whether the index may hold only the result rows that queries have needed."""
        graphs = (graph for commit in self.store.commits() for graph in commit.graphs)
        return sum(graph.triples for graph in graphs if graph.role == "rows") > ALL_AT_ONCE_TRIPLES

    def asked(self, query: str, scope: str = "current", seeks_examples: bool = False, **types: Any) -> Answer:
        if scope not in SCOPES:
            raise unknown("scope", scope, SCOPES)

        def run(store: Store, scope: str, job: Job) -> Reply:
            return self.workers.run(self.state(), store, scope, replace(job, seeks_examples=seeks_examples))

        return ask(self.store, query, scope, timeout_s=self.timeout, max_bytes=MAX_BYTES, run=run, **types)

    def asked_by_visitor(self, query: str, scope: str | None, bind: Mapping[str, str], **types: Any) -> Answer:
        """Unlike `query`, this never takes its text for the name of a file."""
        question = read_question(query)
        scope = scope or question.scope or "current"
        text = bound(question, bind, partial(self.asked, scope=scope), loaded_terms(self.store))
        return self.asked(text, scope, **types)

    def select(self, query: str, scope: str = "current", seeks_examples: bool = False) -> list[dict[str, Any]]:
        """For the site's own queries, whose answers change only with the store."""

        def records() -> list[dict[str, Any]]:
            solutions = self.asked(query, scope, seeks_examples).parsed()
            names = [variable.value for variable in solutions.variables]
            return [dict(zip(names, map(native, row), strict=True)) for row in solutions]

        return self.kept((query, scope), records)
