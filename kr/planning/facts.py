"""A wired plan as the graph that method rules query. ontologies/rules/framework.ttl lists its facts."""

from functools import cache
from statistics import median
from typing import Any

from kr.ontology.graph import Graph
from kr.planning.columns import compared_columns, compared_factors, named_columns
from kr.planning.expected_rows import ExpectedRows, TableReader
from kr.planning.plan import Plan, Stage
from kr.steps.signal.intake import whole_exclusions
from kr.syntax.analysis import Step
from kr.terms import DATA, IRI, KR, RDF, RDFS
from kr.values.selection import matches


def plan_facts(plan: Plan, stages: list[Stage], read: TableReader | None) -> tuple[Graph, dict[IRI, Stage]]:
    """The facts about `stages`, and the stage that each node stands for."""
    facts = _Facts(plan, ExpectedRows(plan.study, read))
    return facts.graph, {facts.stage(stage): stage for stage in stages}


def _measures_read(stage: Stage) -> list[str]:
    """The measures of a response, such as its peak, that an earlier step gives and that no `where` has left out."""
    selections: list[dict[str, Any]] = []
    for link in (stage, *stage.upstream):
        step = link.step
        if measures := step.type.setting(KR.MeasuresRole, step.parameters):
            return [name for name in measures if all(matches(where, {"term": name}) for where in selections)]
        if "term" in (where := step.type.setting(KR.SelectionRole, step.parameters, {})):
            selections.append({"term": where["term"]})
    return []


class _Facts:
    """Universes share their steps, so each step is stated once."""

    def __init__(self, plan: Plan, expected: ExpectedRows) -> None:
        self.study, self.catalogue, self.expected, self.graph = plan.study, plan.catalogue, expected, Graph()
        self.step, self.earlier = cache(self._step), cache(self._earlier)
        self.method_facts = self.catalogue.graph.subjects(RDFS.subPropertyOf, KR.methodFact)
        intervals = [seconds for recording in self.study.recordings if (seconds := recording.onset_interval_s)]
        self.graph.describe(self.study.iri, KR.Study, None, {KR.taskPeriodS: intervals and median(intervals)})
        for recording in self.study.recordings:
            if recording.without_duration and not whole_exclusions(recording.keys, self.study.exclude):
                self.graph.add(self.study.iri, KR.lacksDurationOf, *recording.without_duration)
        for pair in self.study.declared.get("causal_graph", []):
            cause, effect = (self.graph.describe(DATA.child("variable", n), None, None, {KR.name: n}) for n in pair)
            self.graph.add(cause, KR.causes, effect)

    def _step(self, step: Step) -> IRI:
        kind, types = step.type, self.catalogue.types
        facts = {field.path: step.parameters.get(key) for key, field in kind.fields.items()}
        facts = {path: value for path, value in facts.items() if not isinstance(value, dict)}
        facts |= {RDF.type: kind.lineage, KR.name: step.name, KR.position: step.position, KR.use: kind.name}
        facts[KR.firstPredictor] = kind.setting(KR.PredictorsRole, step.parameters, [])[:1]
        for fact in self.method_facts:
            facts[fact] = [types[value].name if value in types else value for value in kind.inherited(fact)]
        node = DATA.child("step", step.name, step.variant)
        for path, value in facts.items():
            values = value if isinstance(value, list) else [value]
            self.graph.add(node, path, *(member for member in values if not isinstance(member, dict | list)))
        return node

    def _earlier(self, stage: Stage) -> frozenset[IRI]:
        feeding = [source.stage for source in stage.inputs.values()]
        return frozenset(node for feeder in feeding for node in (self.step(feeder.step), *self.earlier(feeder)))

    def stage(self, stage: Stage) -> IRI:
        facts = {KR.executes: self.step(stage.step), KR.after: list(self.earlier(stage))}
        node = self.graph.describe(DATA.child("stage", stage.id), None, None, facts)
        if stage.inputs and not stage.per_recording:
            self._table(node, stage)
        return node

    def _table(self, node: IRI, stage: Stage) -> None:
        graph, step, rows = self.graph, stage.step, self.expected.rows(stage)
        graph.describe(node, None, None, {KR.splitsBy: rows.splits, KR.repeatedRows: rows.repeated})
        for name in compared_factors(step):
            if varies := rows.variation.get(name):
                facts = {KR.name: name, KR.varies: varies}
                graph.add(node, KR.comparesFactor, graph.describe(node.child("factor", name), None, None, facts))
        for name, key in named_columns(step, KR.Compared, self.study.columns).items():
            if scale := rows.scales.get(name):
                facts = {KR.name: name, KR.key: key, KR.variableScale: scale}
                graph.add(node, KR.namesVariable, graph.describe(node.child("variable", name), None, None, facts))
        selection = step.type.setting(KR.SelectionRole, step.parameters, {})
        graph.add(node, KR.readsMeasure, *_measures_read(stage))
        if not compared_columns(step):
            graph.add(node, KR.comparesNothing, True)
        where = {column: clause for column, clause in selection.items() if column == "region"}
        for name, region in self.study.declared.get("regions", {}).items():
            if region.get("chosen_from") and matches(where, {"region": name}):
                facts = {KR.name: name, KR.chosenFrom: region["chosen_from"]}
                graph.add(node, KR.testsRegion, graph.describe(node.child("region", name), None, None, facts))
