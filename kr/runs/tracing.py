"""Follows a run's provenance, backwards and forwards."""

from collections.abc import Iterable
from functools import cached_property

from kr.runs.recorded import RecordedRun, Stage
from kr.terms import IRI, KR, PROV


class Trace:
    def __init__(self, run: RecordedRun) -> None:
        self.run, self.graph = run, run.graph

    def stage_of(self, execution: IRI) -> Stage:
        return self.run.stage(self.graph.need(execution, KR.stage))

    def participant(self, execution: IRI) -> str | None:
        """Whose recording an execution worked on."""
        person = self.run.description.one(self.graph.one(execution, KR.recording), KR.participant)
        return person.leaf if isinstance(person, IRI) else None

    def keeps_people_apart(self, execution: IRI) -> bool:
        """Whether a row that names a participant rests on that participant's input alone."""
        if self.graph.one(execution, KR.recording):
            return True
        return self.run.catalogue.is_a(self.stage_of(execution).kind, KR.Aggregation)

    @cached_property
    def reads(self) -> dict[IRI, list[IRI]]:
        """For each execution, the executions and raw files that it read."""
        graph, study = self.graph, self.run.description
        # Files that list a region's channels reach a step through the study's description.
        regions = study.all(self.run.study_iri, KR.hasRegion)
        region_files = [file for region in regions for file in study.all(region, KR.hasFile)]
        reads = {}
        for stage in self.run.stages:
            step_type = self.run.catalogue.types.get(stage.kind)
            described = region_files if step_type and "regions" in step_type.facts else []
            for execution in stage.executions:
                used = [graph.one(entity, PROV.wasGeneratedBy, entity) for entity in graph.all(execution, PROV.used)]
                reads[execution] = used + described
        return reads

    def backwards(self, execution: IRI, participant: str | None = None) -> set[IRI]:
        """All that it rests on. With `participant`, others' recordings are left out where they cannot matter."""
        reached = _closure([execution], self.reads)
        if not participant or not all(self.keeps_people_apart(node) for node in reached if node in self.reads):
            return reached
        # A step on one recording that reads another, as a dyad's does, needs all that it read.
        relevant = {
            reader: [node for node in read if self.participant(reader) or self.participant(node) in (None, participant)]
            for reader, read in self.reads.items()
        }
        return _closure([execution], relevant)

    def forwards(self, starts: Iterable[IRI]) -> set[IRI]:
        """The executions among or downstream of these executions and files."""
        readers: dict[IRI, list[IRI]] = {}
        for execution, read in self.reads.items():
            for node in read:
                readers.setdefault(node, []).append(execution)
        return _closure(starts, readers) & self.reads.keys()


def _closure(starts: Iterable[IRI], links: dict[IRI, list[IRI]]) -> set[IRI]:
    waiting = list(starts)
    seen = set(waiting)
    while waiting:
        fresh = set(links.get(waiting.pop(), ())) - seen
        seen |= fresh
        waiting += fresh
    return seen
