"""Writes a study's description: its file's keys, and what its data hold."""

from collections import Counter
from functools import cache, partial
from itertools import pairwise
from math import isnan
from statistics import median
from typing import Any

from kr import digest
from kr.annotation.channel_areas import write_channel_areas
from kr.annotation.consistency import check_study
from kr.annotation.data_tables import holds_curves
from kr.annotation.inventory import Inventory, participants
from kr.annotation.meaning import add_meaning
from kr.annotation.own_atlas import write_own_atlas
from kr.annotation.placing import read_optode_names, write_placements
from kr.annotation.probe import distinct_probes, probe_facts, probe_key, write_probe
from kr.engine.run import Described
from kr.ontology.graph import Graph
from kr.planning.study import SourceFile, read_study
from kr.progress import doing
from kr.store.commit import moved_iri
from kr.store.rows import Vocabulary, clashing
from kr.syntax.marks import write_marks
from kr.syntax.records import thing, write_entries, write_fields
from kr.terms import IRI, KR, PROV, RDF, RDFS
from kr.values.recording import Event


@doing("Describing the study")
def write_description(inventory: Inventory, iri: IRI) -> Described:
    """The data are read before they can show which study this is, so the inventory has a passing IRI in place of `iri`."""
    warnings = [*inventory.flaws, *check_study(inventory)]
    passing, catalogue, sources = inventory.study.iri, inventory.study.catalogue, inventory.sources
    description = _Description(inventory)
    graph = description.graph
    add_meaning(graph, inventory)
    write_placements(graph, inventory)
    warnings += write_channel_areas(graph, inventory)
    description.add_regions()
    warnings += dict.fromkeys(inventory.terms.warnings)
    name = digest.of_data(list(graph.lines()))
    graph = _moved(graph, passing, iri)
    version = graph.describe(iri.child("version", name[:16]), KR.StudyVersion, name[:16], {PROV.specializationOf: iri})
    described = Described(version, graph, read_study(graph, iri, catalogue), sources, warnings, inventory.folders)
    for recording, outline in inventory.outlines.items():
        for topic, doubt in () if recording.absent else outline.doubts.items():
            described.doubts.setdefault(topic, {})[recording.name] = doubt
    return described


def _moved(graph: Graph, old: IRI, new: IRI) -> Graph:
    renamed, moved = cache(partial(moved_iri, old=old, new=new)), Graph()
    for subject, facts in graph.facts.items():
        moved.facts[renamed(subject)] = {
            predicate: [renamed(value) if isinstance(value, IRI) else value for value in values]
            for predicate, values in facts.items()
        }
    return moved


def _apart(inventory: Inventory) -> set[str]:
    """The columns that need a property of their own. Ages such as 20-25 or `young` are no kr:age."""
    study = inventory.study
    keys = {key for recording in study.recordings for key in recording.keys}
    ages = [inventory.tables[file]["age"] for file in study.covariates if "age" in file.columns]
    are_words = "age" in {*keys, *study.design.factors} or any(cells.dtype == object for cells in ages)
    return clashing({*study.columns, *keys}, study.catalogue) | ({"age"} if are_words else set())


def _without_duration(trials: list[Event]) -> list[str]:
    """The conditions that a model would need the length of, and that have a trial of unknown length."""
    return sorted({trial.condition for trial in trials if trial.role != "ignored" and not trial.has_duration})


def _onset_interval(trials: list[Event]) -> float | None:
    onsets = sorted({trial.onset_s for trial in trials if trial.role == "interest"})
    return float(median(later - earlier for earlier, later in pairwise(onsets))) if len(onsets) > 1 else None


class _Description:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory, self.study, self.graph = inventory, inventory.study, Graph()
        study = self.study
        self.vocabulary = Vocabulary(study.iri, list(study.design.factors), study.catalogue, _apart(inventory))
        self.graph.describe(study.iri, KR.Study, study.declared["study"], {KR.flaw: inventory.flaws})
        read_optode_names(inventory)
        write_own_atlas(self.graph, inventory)
        write_fields(self.graph, study.iri, study.catalogue.shape(KR.Study), study.declared)
        self._participants()
        self._recordings()
        self._tables()
        self._design()

    def _part(self, predicate: IRI, iri: IRI, kind: IRI, facts: dict[IRI, Any] | None = None) -> IRI:
        """Something that the study has, labelled by the end of its IRI."""
        self.graph.add(self.study.iri, predicate, iri)
        return self.graph.describe(iri, kind, iri.leaf, {KR.study: self.study.iri} | (facts or {}))

    def _file(self, file: SourceFile) -> IRI:
        facts = file.facts | {KR.frozenRows: file.frozen, PROV.wasDerivedFrom: self.inventory.read_results.get(file)}
        write_entries(self.graph, file.iri, dict(file.keys), KR.hasKey)
        for reading in file.readings:
            stated = {KR.name: reading.name, KR.ageUnit: reading.age_unit, KR.holdsCodes: reading.categorical}
            node = self.graph.describe(
                file.iri.child("column", reading.heading), None, None, {KR.writtenHeading: reading.heading}
            )
            self.graph.describe(node, None, None, {term: value for term, value in stated.items() if value})
            self.graph.add(file.iri, KR.hasColumnReading, node)
        return self.graph.describe(file.iri, KR.File, file.path, facts | {KR.hasColumn: file.columns})

    def _participants(self) -> None:
        between = [name for name, factor in self.study.design.factors.items() if factor.varies == "between"]
        groups_in_path = {
            recording.keys.get("participant"): {
                name: recording.keys[name] for name in between if name in recording.keys
            }
            for recording in self.study.recordings
        }
        for name in participants(self.inventory).values():
            covariates = self.inventory.covariates.of_row({"participant": name})
            covariates = {
                column: cell for column, cell in covariates.items() if column not in self.inventory.placeholders
            }
            covariates |= groups_in_path.get(name, {})
            iri = self.vocabulary.value("participant", covariates.pop("participant"))
            self._part(KR.hasParticipant, iri, KR.Participant, self.vocabulary.facts(covariates))

    def _recordings(self) -> None:
        graph, study = self.graph, self.study
        probes = distinct_probes(self.inventory.outlines.values())
        facts_by_probe = {probe_key(outline): probe_facts(outline) for outline in probes}
        for position, recording in enumerate(study.recordings):
            keys = self.vocabulary.facts({key: value for key, value in recording.keys.items() if key != "recording"})
            files = [self._file(file) for file in recording.files]
            node = self._part(
                KR.hasRecording, recording.iri, KR.Recording, keys | {KR.position: position, KR.hasFile: files}
            )
            write_entries(graph, node, recording.keys, KR.hasKey)
            write_marks(graph, node, recording.marks)
            graph.add(node, KR.absentSignal, recording.absent)
            if outline := self.inventory.outlines.get(recording):
                timed_trials = [] if "events" in outline.doubts else self.inventory.trials[recording]
                facts = {
                    KR.signalKind: study.catalogue.signal_kinds[outline.quantity] if outline.channels else None,
                    KR.samplingRate: None if isnan(outline.sampling_rate) else outline.sampling_rate,
                    KR.sampleCount: outline.samples or None,
                    KR.onsetIntervalS: _onset_interval(timed_trials),
                    KR.lacksDurationOf: _without_duration(self.inventory.trials[recording]),
                    **facts_by_probe.get(probe_key(outline), {}),
                    KR.repair: outline.repairs,
                }
                graph.describe(node, None, None, facts)
                for marker, count in Counter(event.marker for event in outline.events).items():
                    graph.add(
                        node,
                        KR.hasMarker,
                        graph.describe(node.child("marker", marker), KR.Marker, marker, {RDF.value: count}),
                    )
        for name in dict.fromkeys(name for outline in probes for name in outline.names):
            self._part(KR.hasChannel, self.vocabulary.value("channel", name), KR.Channel)
        write_probe(graph, study.iri, probes)

    def _tables(self) -> None:
        self.graph.add(self.study.iri, KR.hasCovariateFile, *map(self._file, self.study.covariates))
        for name, files in self.study.tables.items():
            node = self._part(KR.hasTable, self.study.iri.child("table", name), KR.DataTable)
            self.graph.add(node, KR.hasFile, *map(self._file, files))
            if all(holds_curves(self.inventory.tables[file], self.inventory) for file in files):
                self.graph.add(node, RDF.type, KR.CurveTable)

    def _design(self) -> None:
        study, graph = self.study, self.graph
        if not study.conditions:
            for marker in dict.fromkeys(
                event.marker for outline in self.inventory.outlines.values() for event in outline.events
            ):
                graph.describe(self.vocabulary.value("condition", marker), KR.Condition, None, {KR.study: study.iri})
        for name, condition in study.conditions.items():
            graph.describe(
                thing(study.iri, KR.Condition, name), None, None, self.vocabulary.facts(condition["factors"] or {})
            )
        for name in study.design.factors:
            seen = [levels_of_condition.get(name) for levels_of_condition in study.design.conditions.values()]
            seen += [cell for table in self.inventory.tables.values() for cell in table.get(name, ())]
            seen += [recording.keys.get(name) for recording in study.recordings]
            levels = study.design.levels(name, [*study.design.factors[name].levels, *filter(None, seen)])
            for position, level in enumerate(levels):
                node = graph.describe(self.vocabulary.level(name, level), KR.Level, None, {KR.position: position})
                graph.add(thing(study.iri, KR.Factor, name), KR.hasLevel, node)
        for predicate in (KR.hasFactor, KR.hasCondition, KR.hasRegion, KR.hasContrast, KR.hasHypothesis, KR.hasTarget):
            for node in graph.all(study.iri, predicate):
                graph.add(node, KR.study, study.iri)

    def add_regions(self) -> None:
        """Once their channels are chosen. This completes the description, so it also labels the things it names."""
        for position, member in enumerate(self.study.regions):
            region = thing(self.study.iri, KR.Region, member.region)
            facts = self.vocabulary.facts({"channel": member.channel, "participant": member.participant})
            facts[KR.sensitivityShare] = None if member.weight == 1 else member.weight
            node = self.graph.describe(region.child("member", position), None, None, facts | {KR.position: position})
            self.graph.describe(region, None, None, {KR.hasMembership: node, KR.hasChannel: facts[KR.channel]})
        for name, file in self.inventory.region_files.items():
            self.graph.add(thing(self.study.iri, KR.Region, name), KR.hasFile, self._file(file))
        for iri, facts in self.vocabulary.names.facts.items():
            self.graph.add(iri, RDFS.label, *facts[RDFS.label])
