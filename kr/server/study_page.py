"""A study in its field's words: design, conditions, cohort, device, probe and coverage."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kr.query.scopes import current_descriptions
from kr.report.figure import Figure
from kr.report.participants import design_facts, design_tables
from kr.report.tables import Table
from kr.runs.described import DescribedStudy
from kr.server.served import Served
from kr.terms import DCTERMS, IRI, KR, RDFS

_APPARATUS = {"Task": KR.usesParadigm, "Device": KR.usesDevice, "Modality": KR.hasModality}
_CREDIT = {"Authors": DCTERMS.creator, "Licence": DCTERMS.license, "DOI": DCTERMS.identifier}
_OF_RECORDINGS = ("Recordings", "Length", "Sampling rate", "Wavelengths", "Channels", "Long separations")
Facts = list[tuple[str, str]]


@dataclass(eq=False)
class StudyPage:
    study: DescribedStudy

    def _stated(self, terms: dict[str, IRI]) -> Facts:
        graph, ontology = self.study.description, self.study.catalogue.graph

        def label(value: Any) -> str:
            return str(graph.one(value, RDFS.label) or ontology.one(value, RDFS.label) or value)

        stated = {name: sorted(map(label, graph.all(self.study.study_iri, term))) for name, term in terms.items()}
        return [(name, ", ".join(labels)) for name, labels in stated.items() if labels]

    @cached_property
    def _facts(self) -> Facts:
        return design_facts(self.study)

    @property
    def design(self) -> Facts:
        return [fact for fact in self._facts if fact[0] in ("Design", "Tables")] + self._stated(_CREDIT)

    @property
    def cohort(self) -> Facts:
        return [fact for fact in self._facts if fact[0] not in ("Design", "Tables", *_OF_RECORDINGS)]

    @property
    def recordings(self) -> Facts:
        measured = [fact for fact in self._facts if fact[0] in _OF_RECORDINGS]
        stated = self._stated(_APPARATUS)
        return stated + ([("Device", "not named")] if measured and "Device" not in dict(stated) else []) + measured

    @property
    def tables(self) -> list[Table]:
        """Factors, conditions and regions, then the trials of each condition and what the study file excludes."""
        graph, study = self.study.description, self.study.described
        counts: dict[str, list[int]] = defaultdict(list)
        for trials in (node for recording in study.recordings for node in graph.all(recording.iri, KR.hasTrials)):
            counts[graph.need(trials, KR.condition).leaf].append(graph.need(trials, KR.trialCount))
        trials_rows = [
            {"trials of": name, "in all": sum(per_recording), "fewest in a recording": min(per_recording)}
            for name, per_recording in counts.items()
        ]
        excluded = [
            {"excluded": _worded({key: value for key, value in rule.items() if key != "reason"})}
            | {"reason": rule.get("reason")}
            for rule in study.exclude
        ]
        return design_tables(study) + [Table.of(rows) for rows in (trials_rows, excluded) if rows]

    @cached_property
    def figures(self) -> dict[str, Figure]:
        from kr.report.drawings.brain import coverage, on_head  # with matplotlib, which other pages do without
        from kr.report.drawings.probe import probe

        return {figure.name: figure for draw in (probe, on_head, coverage) if (figure := draw(self.study))}

    @property
    def unplaced(self) -> list[str]:
        """Why the probe is not on the head, and so has no coverage."""
        graph, recordings = self.study.description, self.study.described.recordings
        return sorted({reason for recording in recordings for reason in graph.all(recording.iri, KR.unplacedBecause)})


def _worded(value: Any) -> str:
    """A rule such as `{where: {participant: [p1, p2]}}` as `participant p1, p2`."""
    if isinstance(value, dict):
        parts = (f"{'' if key == 'where' else key} {_worded(part)}" for key, part in value.items() if part is not None)
        return "; ".join(part.strip() for part in parts)
    if isinstance(value, list):
        return ", ".join(map(_worded, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def study_page(project: Served, iri: IRI) -> StudyPage | None:
    """None unless the IRI is that of a study with a current description."""
    commit = current_descriptions(project.store.commits()).get(iri)
    if not commit:
        return None

    def read() -> StudyPage:
        return StudyPage(DescribedStudy(project.store.description(commit.descriptions[0]), iri, project.catalogue))

    return project.kept(("study", iri), read)
