"""Follows a record's provenance, backwards and forwards."""

from collections.abc import Iterable
from functools import cached_property

from kr.ontology.catalogue import Catalogue
from kr.store.record import Record
from kr.terms import IRI, KR, PROV


class Trace:
    def __init__(self, record: Record, catalogue: Catalogue) -> None:
        self.record, self.graph, self.catalogue = record, record.graph, catalogue

    def kind(self, execution: IRI) -> IRI:
        return self.record.step_class(self.graph.need(execution, KR.executes), self.catalogue)

    def participant(self, execution: IRI) -> str | None:
        """Whose recording an execution worked on."""
        person = self.record.description.one(self.graph.one(execution, KR.recording), KR.participant)
        return person.leaf if isinstance(person, IRI) else None

    def keeps_people_apart(self, execution: IRI) -> bool:
        """Whether a row that names a participant rests on that participant's input alone."""
        kind = self.kind(execution)
        return bool(self.graph.one(execution, KR.recording)) or self.catalogue.is_a(kind, KR.Aggregation)

    @cached_property
    def reads(self) -> dict[IRI, list[IRI]]:
        """For each execution, the executions and raw files that it read."""
        graph, study = self.graph, self.record.description
        # Files that list a region's channels reach a step through the study's description.
        regions = [
            file for each in study.all(self.record.commit.study, KR.hasRegion) for file in study.all(each, KR.hasFile)
        ]
        found = {}
        for execution in graph.instances(KR.Execution):
            found[execution] = [graph.one(used, PROV.wasGeneratedBy, used) for used in graph.all(execution, PROV.used)]
            if regions and (step := self.catalogue.types.get(self.kind(execution))) and "regions" in step.facts:
                found[execution] += regions
        return found

    def backwards(self, execution: IRI, participant: str | None = None) -> set[IRI]:
        """All that it rests on. With `participant`, others' recordings are left out where they cannot matter."""
        reached = _closure([execution], self.reads)
        if participant and all(self.keeps_people_apart(each) for each in reached if each in self.reads):
            # A step on one recording that reads another, as a dyad's does, needs all that it read.
            own = {
                node: [each for each in read if self.participant(node) or self.participant(each) in (None, participant)]
                for node, read in self.reads.items()
            }
            return _closure([execution], own)
        return reached

    def forwards(self, starts: Iterable[IRI]) -> set[IRI]:
        """The executions among or downstream of these executions and files."""
        readers: dict[IRI, list[IRI]] = {}
        for execution, read in self.reads.items():
            for each in read:
                readers.setdefault(each, []).append(execution)
        return _closure(starts, readers) & self.reads.keys()


def _closure(starts: Iterable[IRI], links: dict[IRI, list[IRI]]) -> set[IRI]:
    seen = set(waiting := list(starts))
    while waiting:
        fresh = set(links.get(waiting.pop(), ())) - seen
        seen |= fresh
        waiting += fresh
    return seen
