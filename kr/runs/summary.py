"""A stored run at a glance: its status, its counts and its verdicts."""

from __future__ import annotations

from typing import TYPE_CHECKING, NotRequired, TypedDict

from kr.display import summary_html
from kr.ontology.catalogue import Catalogue
from kr.query.outdated import why_outdated
from kr.runs.exclusions import count_exclusions
from kr.runs.listing import outdated_notice, status_of
from kr.runs.recorded import RecordedRun
from kr.runs.warnings import warnings_of
from kr.store.log import Store
from kr.store.record import Record, find_run
from kr.store.step_code import read_step_code
from kr.terms import KR

if TYPE_CHECKING:
    pass


class Verdict(TypedDict):
    """`standing` is confirmatory or exploratory. `result` is the IRI of the row that decided it."""

    hypothesis: str
    verdict: str
    standing: str | None
    step: str
    result: str | None
    reason: str | None
    outdated: NotRequired[str]


class RunSummary(RecordedRun):
    """A run as its store has it today."""

    def __init__(self, record: Record, catalogue: Catalogue, store: Store) -> None:
        super().__init__(record, catalogue)
        self._store = store

    def _now(self) -> RecordedRun:
        """The run as the store has it now: `forget` may have removed a participant since this object was made."""
        record = find_run(self._store, self.iri)
        return self if record.commit.digest == self.record.commit.digest else RecordedRun(record, self.catalogue)

    @property
    def status(self) -> str:
        """One of: complete, failed or outdated."""
        return status_of(self.record.commit, self.outdated)

    @property
    def outdated(self) -> str | None:
        """Why it is outdated: what it read has since changed, or a participant in it was forgotten. Otherwise None."""
        return why_outdated(self._store, self._now().record.commit)

    @property
    def steps(self) -> list[str]:
        """The names of the analysis's steps, in the order in which they ran."""
        return [] if self.failure else [stage.name for stage in self.primary if not stage.is_source]

    @property
    def universes(self) -> int:
        """How many universes ran."""
        return len(self.all_universes)

    @property
    def executions(self) -> int:
        """How many times a step was applied to a recording or a table, in all universes."""
        return len(self.graph.instances(KR.Execution))

    @property
    def cached(self) -> int:
        """How many of the executions came from the cache."""
        return sum(self.graph.one(execution, KR.fromCache) for execution in self.graph.instances(KR.Execution))

    @property
    def verdicts(self) -> list[Verdict]:
        """For each test of a hypothesis, a dict of `hypothesis`, `verdict`, `standing`, `step`, `result` and `reason`.

        If the run is outdated, each also has `outdated`, which says why.
        """
        verdicts = [
            Verdict(
                hypothesis=evidence.name,
                verdict=evidence.word,
                standing=evidence.standing,
                step=evidence.stage.name,
                result=evidence.result.iri if evidence.result else None,
                reason=evidence.reason,
            )
            for evidence in self.primary_evidence
        ]
        if outdated := self.outdated:
            for verdict in verdicts:
                verdict["outdated"] = outdated
        return verdicts

    @property
    def exclusions(self) -> dict[str, int]:
        """How many channels, trials, recordings and so on were left out. `left_out` has each one, with the reason."""
        return count_exclusions(self.left_out)

    @property
    def warnings(self) -> list[str]:
        """All that the run warned of, waived method rules included."""
        return warnings_of(self)

    @property
    def registered(self) -> bool:
        """Whether the study had a registration when it ran."""
        return bool(self.graph.one(self.iri, KR.registration))

    @property
    def departures(self) -> list[str]:
        """How it differs from that registration."""
        return list(self.graph.all(self.iri, KR.departure))

    @property
    def variants_tried(self) -> int | None:
        """How many other pipelines had tested these hypotheses before."""
        return self.graph.one(self.iri, KR.variantsTried)

    @property
    def code(self) -> dict[str, str]:
        """The source and the Turtle blocks of the plug-ins that it used, by file name, as they were then."""
        return {file.name: file.text for file in read_step_code(self.graph)}

    def _outdated_notice(self) -> list[str]:
        reason = self.outdated
        return [outdated_notice(reason)] if reason else []

    def __str__(self) -> str:
        return self.id

    def _repr_html_(self) -> str:
        columns = ("hypothesis", "verdict", "step", "standing", "reason")
        verdicts = ([e.name, e.word, e.stage.name, e.standing, e.reason] for e in self.primary_evidence)
        outcome = f"It failed: {self.failure}" if self.failure else f"Steps: {', '.join(self.steps)}"
        left_out = [f"{what.capitalize()}s left out: {count}" for what, count in self.exclusions.items()]
        notes = [*self._outdated_notice(), outcome, *left_out, *self.departures, *self.warnings]
        return summary_html(f"Run {self.id}: {self.analysis} on {self.study}", columns, verdicts, notes)
