"""Writes a run as PROV-O. Facts that only other universes need go to graphs of their own."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from kr import digest
from kr.engine.agent import stated_agent
from kr.engine.dyads import strangers
from kr.engine.environment import environment
from kr.engine.execution import Execution
from kr.engine.per_recording import entering
from kr.engine.settings import digests, step_settings
from kr.hypotheses.evidence import StageEvidence
from kr.ontology.graph import Graph
from kr.planning.plan import Plan, Source, Stage
from kr.planning.study import RecordingEntry, SourceFile
from kr.readers.bids.columns import PERSONAL_ROLES, age_unit, owner_of
from kr.store.commit import FORMAT_VERSION, Draft
from kr.store.comparisons import write_comparison
from kr.store.result_tables import as_results
from kr.store.rows import Vocabulary, clashing, rows_iri
from kr.syntax.analysis import choice_iri
from kr.syntax.marks import mark_iris
from kr.syntax.records import thing
from kr.terms import DCTERMS, IRI, KR, PROV, RDF
from kr.values.comparison import Comparison
from kr.values.packing import Columns, length, pack

# A stage's executions: one for each recording that reached it, or one with no recording.
Executions = list[tuple[RecordingEntry | None, Execution]]


class Recorder:
    def __init__(self, draft: Draft, run: IRI, plan: Plan, graph: Graph) -> None:
        """`graph` holds the plan's RDF, and receives the provenance."""
        self.draft, self.run, self.plan, self.graph = draft, run, plan, graph
        self.vocabulary = Vocabulary(plan.study.iri, list(plan.study.design.factors), plan.catalogue, _apart(plan))
        self.agent = stated_agent()
        self.executions: dict[Stage, list[IRI]] = {}
        self.entities: dict[Source, list[IRI]] = {}
        # Called on the whole draft of a complete run, just before it is stored.
        self.epilogue: Callable[[], None] | None = None

    def _home(self, primary: bool) -> IRI:
        return self.run if primary else self.run.child("alt")

    def stage_iri(self, stage: Stage) -> IRI:
        return self._home(stage.primary).child("stage", stage.id)

    def _execution_iri(self, stage: Stage, recording: RecordingEntry | None) -> IRI:
        return self.stage_iri(stage).child("on", recording.name if recording else "table")

    def add_stage(self, stage: Stage, executions: Executions) -> None:
        step = stage.step.iri
        if not stage.inputs:
            step = self._home(stage.primary).child("step", stage.id)
            self.graph.describe(step, stage.step.type.node, stage.id, {KR.name: stage.id, KR.run: self.run})
        facts = {KR.executes: step, KR.run: self.run, KR.position: len(self.executions)}
        self.graph.describe(self.stage_iri(stage), KR.Stage, stage.step.name, facts)
        self.executions[stage] = [self._add_execution(stage, step, *done) for done in executions]

    def link_partners(self, stage: Stage, partners: Mapping[RecordingEntry, RecordingEntry]) -> None:
        """A step on dyads also used the signal of each recording's partner and strangers, unless they were excluded."""
        for recording, partner in partners.items():
            execution = self._execution_iri(stage, recording)
            for other in (partner, *strangers(stage, recording, partners)):
                source = entering(next(iter(stage.inputs.values())), other)
                signal = self._execution_iri(source.stage, other).child(source.output)
                if execution in self.graph.facts and signal in self.graph.facts:
                    self.graph.add(execution, PROV.used, signal)

    def _used(self, stage: Stage, recording: RecordingEntry | None) -> list[IRI]:
        study = self.plan.study
        if stage.inputs and recording:
            sources = [entering(source, recording) for source in stage.inputs.values()]
            made = [self._execution_iri(source.stage, recording).child(source.output) for source in sources]
            return made + _concerning(recording, study.covariates if "covariates" in stage.step.type.facts else [])
        if recording:
            marks = mark_iris(recording.iri, recording.marks)
            return [file.iri for file in recording.files] + marks + _concerning(recording, self._selecting)
        read = study.tables[stage.table] if stage.table else []
        tables = [entity for source in stage.inputs.values() for entity in self.entities.get(source, [])]
        return [*tables, *(file.iri for file in (*read, *study.covariates))]

    @cached_property
    def _selecting(self) -> list[SourceFile]:
        """The covariate files by whose columns the study's conditions and exclusions select."""
        study = self.plan.study
        named = {column for rule in (*study.conditions.values(), *study.exclude) for column in rule["where"] or {}}
        return [file for file in study.covariates if named.intersection(file.columns) - set(study.design.sources)]

    def _add_execution(self, stage: Stage, step: IRI, recording: RecordingEntry | None, execution: Execution) -> IRI:
        graph, outcome, node = self.graph, execution.outcome, self._execution_iri(stage, recording)
        facts: dict[IRI, Any] = {
            KR.run: self.run,
            KR.stage: self.stage_iri(stage),
            KR.executes: step,
            PROV.qualifiedAssociation: self._add_association(node, step),
            KR.recording: recording and recording.iri,
            PROV.used: self._used(stage, recording),
            PROV.startedAtTime: execution.started,
            PROV.endedAtTime: execution.ended,
            KR.cacheKey: execution.key,
            KR.fromCache: execution.cached,
            KR.seed: execution.seed,
            KR.warning: outcome.warnings,
            KR.repair: outcome.repairs,
        }
        graph.describe(
            node, KR.Execution, f"{stage.step.name} on {recording.name}" if recording else stage.step.name, facts
        )
        for name, product in execution.products.items():
            kind = self.plan.catalogue.signal_kinds[product.quantity] if product.quantity else stage.kind(name)
            facts = {
                PROV.wasGeneratedBy: node,
                KR.name: name,
                KR.digest: product.digest,
                KR.fingerprint: product.fingerprint,
            }
            self.entities.setdefault(Source(stage, name), []).append(
                graph.describe(node.child(name), kind, None, facts)
            )
        for name, value in outcome.notes.items():
            graph.add(
                node,
                KR.hasNote,
                graph.describe(node.child("note", name), KR.Note, None, {KR.name: name, RDF.value: value}),
            )
        for index, exclusion in enumerate(outcome.exclusions):
            facts = {KR.execution: node, KR.run: self.run, KR.study: self.plan.study.iri, KR.excluded: exclusion.what}
            facts |= {
                KR.rule: exclusion.rule,
                KR.reason: exclusion.reason,
                KR.observed: exclusion.observed,
                KR.threshold: exclusion.threshold,
            }
            keys = self.vocabulary.facts((recording.keys if recording else {}) | exclusion.keys)
            graph.describe(node.child("exclusion", index), KR.Exclusion, None, keys | facts)
        return node

    def _add_association(self, activity: IRI, plan: IRI) -> IRI:
        """How PROV says that an activity followed a plan."""
        facts = {RDF.type: [PROV.Association], PROV.hadPlan: [plan], PROV.agent: [self._software]}
        node = IRI(f"{activity}/_association")
        self.graph.facts[node] = facts
        return node

    @cached_property
    def _software(self) -> IRI:
        return self.run.child("environment")

    def _add_person(self) -> IRI | None:
        if not self.agent:
            return None
        name, facts = self.agent.name or self.agent.address, {DCTERMS.identifier: self.agent.address}
        return self.graph.describe(self.run.child("agent"), PROV.Person, name, facts)

    def add_preview(self, stage: Stage, table: Columns) -> None:
        self.graph.add(self.stage_iri(stage), KR.preview, self.draft.add_file(pack(table)))

    def add_table(
        self,
        stage: Stage,
        name: str,
        table: Columns,
        makers: list[tuple[RecordingEntry | None, int]],
        comparisons: list[Comparison | None],
    ) -> None:
        """`makers` says how many of the rows, in order, each execution gave."""
        node, kind = self.stage_iri(stage), stage.kind(name)
        facts: dict[IRI, Any] = {KR.stage: node, KR.name: name, KR.kind: kind, KR.rowCount: length(table)}
        facts[KR.position] = list(stage.kinds).index(name)
        if self.plan.catalogue.is_a(kind, KR.ResultTable):
            shared = {KR.run: self.run, KR.study: self.plan.study.iri, KR.step: stage.step.name, KR.output: name}
            executions = np.array([self._execution_iri(stage, recording) for recording, _ in makers], dtype=object)
            links = {PROV.wasGeneratedBy: executions.repeat([rows for _, rows in makers])}
            if comparisons:
                tested = self._add_comparisons(node.child("output", name), comparisons)
                links[KR.testsComparison] = np.array(tested, dtype=object)
            results = as_results(rows_iri(node, name), table, self.vocabulary, shared, links)
            self.draft.add_rows("current" if stage.primary else "universes", results)
            facts[KR.layout] = digest.canonical(self.vocabulary.layout(table)).decode()
        else:
            facts[KR.digest] = self.draft.add_file(pack(table))
        self.graph.describe(node.child("output", name), KR.Output, None, facts)

    def _add_comparisons(self, output: IRI, by_row: list[Comparison | None]) -> list[IRI | None]:
        """State each distinct comparison once, and return each row's."""
        distinct = filter(None, dict.fromkeys(by_row))
        nodes = {
            comparison: write_comparison(self.graph, output.child("comparison", index), comparison)
            for index, comparison in enumerate(distinct)
        }
        return [nodes[comparison] if comparison else None for comparison in by_row]

    def add_evidence(self, stage: Stage, evidence: StageEvidence) -> None:
        execution = self._execution_iri(stage, None)
        self.graph.add(execution, KR.warning, *evidence.warnings)
        for judgement in evidence.judgements:
            name, match = judgement.hypothesis.name, judgement.match
            hypothesis = self.vocabulary.names.describe(thing(self.plan.study.iri, KR.Hypothesis, name), None, name)
            facts = {
                KR.hypothesis: hypothesis,
                KR.verdict: judgement.verdict.term,
                KR.result: rows_iri(self.stage_iri(stage), match.output.name).child(match.row) if match else None,
                KR.reason: judgement.verdict.reason,
                KR.run: self.run,
                PROV.wasGeneratedBy: execution,
            }
            self.graph.describe(execution.child("evidence", name), KR.Evidence, None, facts)

    def add_universes(self) -> None:
        for position, universe in enumerate(self.plan.universes):
            facts = {
                KR.run: self.run,
                KR.position: position,
                KR.hasChoice: [choice_iri(step.iri, question) for step in universe.steps for question in step.choices],
                KR.hasStage: [self.stage_iri(stage) for stage in universe.stages],
                KR.hasExecution: [node for stage in universe.stages for node in self.executions[stage]],
            }
            label = ", ".join(f"{question}={option}" for question, option in universe.choices.items()) or "primary"
            self.graph.describe(self._home(position == 0).child("universe", position), KR.Universe, label, facts)

    def finish(self, started: datetime) -> None:
        """Describe the run itself, from its commit, and add its graphs to the draft."""
        commit, graph, run = self.draft.commit, self.graph, self.run
        used = environment(step.type for step in self.plan.analysis.steps)
        agent = self._software
        packages = [graph.describe(agent.child(n), KR.Package, n, {KR.version: v}) for n, v in used.packages.items()]
        facts = {KR.codeDigest: used.code, KR.ontologyDigest: used.ontology, KR.platform: used.platform}
        graph.describe(
            agent,
            KR.Environment,
            "kr",
            facts | {KR.hasPackage: packages, KR.sourceDigests: digest.canonical(used.sources).decode()},
        )
        about = {
            KR.formatVersion: FORMAT_VERSION,
            KR.study: commit.study,
            KR.studyVersion: commit.version,
            KR.analysis: commit.analysis,
            KR.plan: run.child("plan"),
            KR.status: commit.status,
            KR.reproduces: commit.reproduces,
            PROV.wasAssociatedWith: [agent, self._add_person()],
            PROV.qualifiedAssociation: self._add_association(run, run.child("plan")),
            PROV.startedAtTime: started,
            PROV.endedAtTime: commit.time,
        }
        graph.describe(run, KR.Run, run.leaf, about)
        graph.add(run, KR.settingDigests, digests(self.plan.study.declared))
        graph.add(run.child("plan"), KR.settingDigests, digests(self.plan.analysis.settings))
        for step in self.plan.analysis.steps:
            graph.add(step.iri, KR.settingDigests, digests(step_settings(step)))
        for home, scope in ((run, "current"), (run.child("alt"), "universes")):
            part = Graph()
            part.facts = {s: facts for s, facts in graph.facts.items() if s.startswith(f"{run}/alt/") == (home != run)}
            self.draft.add_graph(home, "run", scope, part)
        self.draft.add_graph(run.child("names"), "names", "current", self.vocabulary.names)
        if self.epilogue and commit.status == KR.Complete:
            self.epilogue()


def _apart(plan: Plan) -> set[str]:
    """The study's columns that need a property of their own. In a result, a column such as `estimate` is kr's."""
    study = plan.study
    apart = clashing(study.columns, plan.catalogue) - set(plan.catalogue.columns)
    unit = study.declared.get("variables", {}).get("age", {}).get("unit", "")
    return apart if age_unit(unit) == "year" and "age" not in study.design.factors else apart | {"age"}


def _concerning(recording: RecordingEntry, files: list[SourceFile]) -> list[IRI]:
    """The tables of covariates, without those that are another participant's own."""
    person = recording.keys.get("participant")
    return [file.iri for file in files if file.role not in PERSONAL_ROLES or owner_of(file.path) == person]
