"""Carries out a plan that is read from RDF. A first run and a reproduction both come this way."""

import os
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from kr.engine.dyads import is_dyadic
from kr.engine.execution import Context, Execution
from kr.engine.per_recording import RecordingJob
from kr.engine.recorder import Executions, Recorder
from kr.engine.scalp_correction import ScalpCorrections
from kr.engine.sources import Sources
from kr.engine.tables import gather, in_order_of_levels, run_table_stage
from kr.engine.workers import Workers
from kr.errors import Refusal, StepFailure, listing
from kr.hypotheses.evidence import Judge
from kr.hypotheses.frozen import statement, with_marks_made
from kr.hypotheses.matching import TestedOutput
from kr.hypotheses.registration import mark_standing
from kr.hypotheses.robustness import Robustness
from kr.ontology.graph import Graph
from kr.planning.checks import make_plan
from kr.planning.columns import named_columns
from kr.planning.from_design import fitted_to_study
from kr.planning.plan import Plan, Source, Stage
from kr.planning.study import RecordingEntry, Study
from kr.progress import doing
from kr.store.commit import Commit, Draft
from kr.store.log import Store
from kr.store.step_code import write_step_code
from kr.syntax.analysis import Analysis, Step, read_plan, write_plan
from kr.terms import IRI, KR, RDF, SKOS, run_iri
from kr.values.comparison import Comparison, unpack_comparisons
from kr.values.packing import Columns, length, repeated, unpack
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
            _execute(Context(self.plan, sources, covariates, workers), self.recorder, judge)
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


def _run_recordings(context: Context, recordings: list[RecordingEntry]) -> list[dict[str, Execution]]:
    def run(recording: RecordingEntry, only_cached: bool = False) -> dict[str, Execution]:
        executions = RecordingJob(context, recording).run(only_cached)
        for execution in executions.values():
            for product in execution.products.values():
                product.signal = b""  # only its own job needs a signal's header, which lists every channel
        return executions

    done = {recording: run(recording, only_cached=True) for recording in recordings}
    if waiting := [recording for recording in recordings if not done[recording]]:
        workers, stages = context.workers, context.plan.stages
        context.sources.load_reader(waiting[0].files)
        workers.prepare(stage.step.type for stage in stages if stage.per_recording)
        workers.coming_steps = [stage.step.type for stage in stages]
        done.update(zip(waiting, workers.map(run, waiting, "Analysing recordings", forking=True), strict=True))
    return list(done.values())


def _execute(context: Context, recorder: Recorder, judge: Judge) -> None:
    plan = context.plan
    recordings = plan.study.recordings if any(stage.per_recording for stage in plan.stages) else []
    if recordings:
        plan.study.require_signals()
    done = _run_recordings(context, recordings)
    last_reader = {source: stage for stage in plan.stages for source in stage.inputs.values()}
    tables: dict[Source, Columns] = {}
    robustness, scalp = Robustness(plan), ScalpCorrections(context)
    for stage in plan.stages:
        executions: Executions
        objection = None
        if stage.per_recording:
            executions = [
                (recording, by_stage.pop(stage.id))
                for recording, by_stage in zip(recordings, done, strict=True)
                if stage.id in by_stage
            ]
            # A last step that screens recordings has done its job even if none passes.
            if (
                KR.QualityControl not in stage.step.type.lineage
                or Source(stage, next(iter(stage.kinds))) in last_reader
            ):
                _require_some(stage, [execution for _, execution in executions])
            scalp.see(stage, executions)
        else:
            objection = scalp.objection(stage, tables)
            if objection and stage.primary and judge.strict:
                raise Refusal(objection, at=stage.step.at)
            with doing(f"Running step {stage.step.name}"):
                executions = [(None, run_table_stage(context, stage, tables))]
        recorder.add_stage(stage, executions)
        if is_dyadic(stage):
            recorder.link_partners(stage, context.partners)
        _record_outputs(context, recorder, stage, executions, tables)
        if objection and not stage.primary:
            recorder.graph.add(recorder.run, KR.warning, f"Some universes give no verdict. {objection}")
        elif stage.step.tests:
            given = context.covariates.join(
                tables[next(iter(stage.inputs.values()))], named_columns(stage.step, known=plan.study.columns)
            )
            outputs = _tested_outputs(plan, stage, executions, tables)
            robustness.watch(stage, given, judge.see(stage, given, outputs))
        for source in [source for source in tables if last_reader.get(source, stage) is stage]:
            del tables[source]
    settled = judge.settled()
    for stage, evidence in settled.items():
        recorder.add_evidence(stage, evidence)
    _warn_of_bypasses(plan, recorder)
    recorder.add_universes()
    robustness.record(recorder.graph, recorder.run, recorder.stage_iri, settled)


def _tested_outputs(
    plan: Plan, stage: Stage, executions: Executions, tables: dict[Source, Columns]
) -> list[TestedOutput]:
    """The stage's tables of results that have tests, the main one first."""
    is_a = plan.catalogue.is_a
    return [
        TestedOutput(
            name,
            tables[Source(stage, name)],
            _comparisons(executions, name),
            is_a(stage.kind(name), KR.CoefficientTable),
        )
        for position, name in enumerate(stage.kinds)
        if position == 0 or is_a(stage.kind(name), KR.TestTable)
    ]


def _record_outputs(
    context: Context, recorder: Recorder, stage: Stage, executions: Executions, tables: dict[Source, Columns]
) -> None:
    executions = in_order_of_levels(executions, context.plan.study.design)
    for name in stage.kinds:
        made = [
            (recording, execution.products[name].packed)
            for recording, execution in executions
            if name in execution.products
        ]
        table = gather(context, [(recording.keys if recording else {}, packed) for recording, packed in made])
        if context.plan.catalogue.is_a(stage.kind(name), KR.Signal):
            design = context.plan.study.design
            joined = set(design.factors) - {*design.sources, *design.measured}
            recorder.add_preview(
                stage,
                {column: cells for column, cells in table.items() if column not in joined},
            )
        else:
            for level in stage.step.type.inherited(KR.givesLevel) if name == next(iter(stage.kinds)) else ():
                word = context.plan.catalogue.graph.need(level, SKOS.notation)
                table["inference_level"] = repeated(word, length(table))
            tables[Source(stage, name)] = table
            if stage.inputs:
                makers = [(recording, length(unpack(packed))) for recording, packed in made]
                recorder.add_table(stage, name, table, makers, _comparisons(executions, name))


def _comparisons(executions: Executions, output: str) -> list[Comparison | None]:
    """What each row of an output tests. The list is empty if the step did not say."""
    products = [execution.products[output] for _, execution in executions if output in execution.products]
    if not all(product.comparisons for product in products):
        return []
    return [comparison for product in products for comparison in unpack_comparisons(product.comparisons)]


def _require_some(stage: Stage, executions: list[Execution]) -> None:
    if executions and not any(next(iter(stage.kinds)) in execution.products for execution in executions):
        reasons = Counter(exclusion.reason for execution in executions for exclusion in execution.outcome.exclusions)
        counted = " ".join(f"{reason} ({count}×)" for reason, count in reasons.most_common(3))
        raise Refusal(f"No recording is left after this step. {counted}", at=stage.step.at)


def _warn_of_bypasses(plan: Plan, recorder: Recorder) -> None:
    for kind in {kind for stage in plan.stages for kind in stage.bypassed if kind}:
        steps = listing(dict.fromkeys(stage.step.name for stage in plan.stages if kind in stage.bypassed))
        warning = f"Recordings whose files already hold {plan.catalogue.label(kind)} did not go through {steps}."
        recorder.graph.add(recorder.run, KR.warning, warning)
