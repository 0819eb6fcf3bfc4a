"""Judges a wired plan by the method rules of the ontology."""

import re
from dataclasses import dataclass
from functools import cache

import pyoxigraph as ox

from kr.errors import Refusal, listing, unknown
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import native
from kr.planning.columns import compared_factors
from kr.planning.expected_rows import TableReader
from kr.planning.facts import plan_facts
from kr.planning.plan import Plan, Stage
from kr.syntax.analysis import Step
from kr.terms import IRI, KR, PREFIXES, SH, SKOS


@dataclass(frozen=True)
class Rule:
    iri: IRI
    name: str
    refuses: bool
    targets: tuple[IRI, ...]
    query: str
    message: str
    waiver_counts_rows: tuple[str, ...]


@dataclass(frozen=True)
class Violation:
    rule: Rule
    message: str
    waiver: str | None

    @property
    def refuses(self) -> bool:
        return self.rule.refuses and not self.waiver


@cache
def method_rules(catalogue: Catalogue) -> dict[str, Rule]:
    graph = catalogue.graph
    rules = [
        Rule(
            node,
            graph.need(node, SKOS.notation),
            graph.need(node, SH.severity) == SH.Violation,
            tuple(graph.all(node, SH.targetClass)),
            graph.need(node, SH.select),
            graph.need(node, SH.message),
            tuple(graph.all(node, KR.waiverCountsRows)),
        )
        for node in graph.instances(KR.MethodRule)
    ]
    return {rule.name: rule for rule in rules}


def waivers(plan: Plan, step: Step) -> dict[str, str]:
    """The reason for each rule that the step, or the whole analysis, waives."""
    return (plan.analysis.settings["waive"] or {}) | step.waive


def unenforced(plan: Plan, step: Step) -> list[str]:
    """The names of the rules that the step need not hold its rows to."""
    return sorted(waivers(plan, step) if plan.enforces_rules else method_rules(plan.catalogue))


def check_waivers(plan: Plan) -> None:
    rules = method_rules(plan.catalogue)
    stated = [(("analysis",), plan.analysis.settings["waive"]), *((s.at, s.waive) for s in plan.analysis.steps)]
    for at, reasons in stated:
        for name, reason in (reasons or {}).items():
            if name not in rules:
                raise unknown("method rule", name, rules, (*at, "waive", name))
            if reason.casefold() in ("", "true", "false", "yes", "no"):
                raise Refusal("A waiver needs its reason, in words.", at=(*at, "waive", name))


def counts_rows(plan: Plan, stage: Stage) -> bool:
    """Whether the analyst has asked for every row of the stage's input to count as an independent unit."""
    rules, kind = method_rules(plan.catalogue), stage.step.type
    sorts = kind.inherited(KR.pairing) if compared_factors(stage.step) else ["ungrouped"]
    return kind.inherited(KR.assumesIndependentRows) == [True] and any(
        sort in rules[name].waiver_counts_rows for name in waivers(plan, stage.step) for sort in sorts
    )


def violations(plan: Plan, read: TableReader | None = None) -> dict[Stage, list[Violation]]:
    """The rules that each stage breaks. With `read`, rules also see what the study's tables hold."""
    kinds = {kind for stage in plan.stages for kind in stage.step.type.lineage}
    rules = [rule for rule in method_rules(plan.catalogue).values() if kinds.intersection(rule.targets)]
    targets = {kind for rule in rules for kind in rule.targets}
    graph, stages = plan_facts(plan, [s for s in plan.stages if targets.intersection(s.step.type.lineage)], read)
    store = ox.Store()
    store.load(graph.ntriples(), ox.RdfFormat.N_TRIPLES)
    broken: dict[Stage, list[Violation]] = {stage: [] for stage in plan.stages}
    for rule in rules:
        solutions: dict[Stage, list[ox.QuerySolution]] = {}
        for solution in store.query(rule.query, prefixes=PREFIXES):  # type: ignore[union-attr]
            solutions.setdefault(stages[native(solution["this"])], []).append(solution)
        for stage, of_stage in solutions.items():
            if set(rule.targets).intersection(stage.step.type.lineage):
                broken[stage].append(
                    Violation(rule, _message(rule, of_stage), waivers(plan, stage.step).get(rule.name))
                )
    return broken


def _message(rule: Rule, solutions: list[ox.QuerySolution]) -> str:
    def values(match: re.Match[str]) -> str:
        cells = (native(solution[match[1]]) for solution in solutions)
        return listing(sorted({f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells}))

    return re.sub(r"\{\?(\w+)\}", values, rule.message)
