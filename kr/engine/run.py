"""Carries out a plan that is read from RDF. A first run and a reproduction both come this way."""

import os
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from kr.engine.execution import Context
from kr.engine.recorder import Recorder
from kr.engine.sources import Sources
from kr.engine.stages import run_stages
from kr.engine.workers import Workers
from kr.errors import StepFailure
from kr.hypotheses.evidence import Judge
from kr.hypotheses.frozen import statement, with_marks_made
from kr.hypotheses.registration import mark_standing
from kr.ontology.graph import Graph
from kr.planning.checks import make_plan
from kr.planning.from_design import fitted_to_study
from kr.planning.study import Study
from kr.progress import doing
from kr.store.commit import Commit, Draft
from kr.store.log import Store
from kr.store.step_code import write_step_code
from kr.syntax.analysis import Analysis, Step, read_plan, write_plan
from kr.terms import IRI, KR, RDF, SKOS, run_iri
from kr.values.parts import Doubt


@dataclass
class Described:
    """One version of a study: its RDF, what the planner reads in that, and where its files lie."""

    version: IRI
    graph: Graph
    study: Study
    sources: Sources
    warnings: list[str] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    written: dict[str, Any] = field(default_factory=dict)  # the file's keys, before its terms and paths were resolved
    doubts: dict[str, dict[str, Doubt]] = field(default_factory=dict)  # by topic, then by recording that is at hand

    @cached_property
    def _packed(self) -> Draft:
        name, given_id = self.study.declared["study"], self.study.declared.get("id")
        draft = Draft(Commit(datetime.now(UTC), self.study.iri, self.version, study_name=name, study_id=given_id))
        draft.add_graph(self.version, "description", "current", self.graph)
        return draft

    def draft(self, time: datetime) -> Draft:
        """A commit that holds only this description."""
        draft = deepcopy(self._packed)
        draft.commit.time = time
        return draft


class Runner:
    """Making one checks the plan; `execute` computes; `commit` records."""

    def __init__(self, analysis: Analysis, described: Described, store: Store, reproduces: IRI | None = None) -> None:
        self.store, self.described, self.started = store, described, datetime.now(UTC)
        # With the milliseconds in front of the random part, ids sort as their runs began.
        suffix = f"{self.started.microsecond // 1000:03}{os.urandom(3).hex()}"
        self.run = run_iri(f"{self.started:%Y%m%d-%H%M%S}-{suffix}")
        catalogue, self.graph = described.study.catalogue, Graph()
        if not reproduces:
            analysis = fitted_to_study(analysis, described.study.declared, catalogue)
        written = write_plan(self.graph, self.run, analysis, catalogue)
        # A reproduction has not yet found its files, and repeats what was run whatever today's rules say of it.
        read = None if reproduces else partial(described.sources.joined, study=described.study)
        self.plan = make_plan(read_plan(self.graph, written, catalogue), described.study, read, enforce=not reproduces)
        for step in (step for step in self.plan.analysis.steps if step.type.plugin):
            # A query knows only kr's own classes, so the record says which of them a plug-in's step belongs to.
            self.graph.add(step.iri, RDF.type, *(kind for kind in step.type.lineage[1:] if kind not in catalogue.types))
        write_step_code(self.graph, self.run, (step.type for step in self.plan.analysis.steps))
        self.draft = described.draft(self.started)
        commit = self.draft.commit
        commit.run, commit.analysis, commit.reproduces = self.run, analysis.name, reproduces
        self.recorder = Recorder(self.draft, self.run, self.plan, self.graph)
        for kind in {kind for step in self.plan.analysis.steps if step.type.plugin for kind in step.type.lineage}:
            if not kind.startswith(KR[""]) and catalogue.graph.one(kind, SKOS.closeMatch):  # to STATO or OBI
                links = {term: catalogue.graph.all(kind, term) for term in (SKOS.closeMatch, SKOS.notation)}
                self.recorder.vocabulary.names.describe(kind, None, None, links)
        self.graph.add(self.run, KR.warning, *described.warnings)
        for index, finding in enumerate(self.plan.findings):
            facts = {KR.run: self.run, KR.breaks: finding.rule, KR.about: finding.step.iri, KR.waiver: finding.waiver}
            # Left-out universes are told in the default view, though their steps are not in it.
            owner = self.run if finding.left_out else finding.step.iri
            self.graph.describe(
                owner.child("finding", index), KR.Finding, finding.message, facts | {KR.universeCount: finding.left_out}
            )

    def execute(self, workers: Workers) -> None:
        """Refused input leaves the store as it was. A step that breaks is recorded as a failed run."""
        try:
            self._compute(workers)
        except StepFailure as failure:
            self.graph.add(self.run, KR.failure, str(failure))
            self.draft.commit.graphs = [graph for graph in self.draft.commit.graphs if graph.role != "rows"]
            self.commit(KR.Failed)
            raise

    def rehearse(self, workers: Workers) -> None:
        """Meet the refusals that `execute` would, and record nothing. Of a multiverse, each option is tried once."""
        tried: set[Step] = set()
        universes = []
        for universe in self.plan.universes:
            if not tried.issuperset(universe.steps):
                tried.update(universe.steps)
                universes.append(universe)
        needed = {stage for universe in universes for stage in universe.stages}
        self.plan.universes, self.plan.stages = universes, [stage for stage in self.plan.stages if stage in needed]
        self._compute(workers)

    def _compute(self, workers: Workers) -> None:
        sources = self.described.sources
        covariates = sources.covariates(self.plan.study)
        judge = Judge(self.plan, strict=not self.draft.commit.reproduces)
        try:
            run_stages(Context(self.plan, sources, covariates, workers), self.recorder, judge)
        finally:
            sources.cache.trim()

    @doing("Recording the run")
    def commit(self, status: IRI = KR.Complete) -> Commit:
        self.draft.commit.status, self.draft.commit.time = status, self.store.now()
        if status == KR.Complete and not self.draft.commit.reproduces:
            plan = self.plan
            stated = statement(
                plan.analysis, with_marks_made(self.described.written, plan.study.recordings), plan.catalogue
            )
            mark_standing(self.graph, self.run, stated, len(plan.universes), self.store, plan.study.iri)
        self.recorder.finish(self.started)
        return self.store.write(self.draft)
