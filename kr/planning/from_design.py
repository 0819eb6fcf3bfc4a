"""Completes an analysis from a study's description: the levels that it leaves out, and a model for each hypothesis."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from typing import Any

from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue, StepType
from kr.planning.question import Question, has_recordings
from kr.planning.study import Study
from kr.syntax.analysis import Analysis, Step, resolve_step
from kr.terms import IRI, KR, RDF, SH

_SETTING = "choose_models"


@dataclass(frozen=True)
class DesignRule:
    """Adds a step of the `kind`, or refuses if it has none. `message` is the reason, with a {slot} for any fact."""

    iri: IRI
    conditions: dict[str, list[str]]
    kind: StepType | None
    name: str | None
    constants: dict[str, Any]
    from_facts: dict[str, str]
    message: str

    def applies(self, facts: dict[str, Any]) -> bool:
        return all(facts[fact] in values for fact, values in self.conditions.items())

    def parameters(self, facts: dict[str, Any]) -> dict[str, Any]:
        return {key: facts[fact] for key, fact in self.from_facts.items() if facts[fact]} | self.constants

    def reason(self, facts: dict[str, Any]) -> str:
        def in_words(slot: re.Match[str]) -> str:
            fact = facts[slot[1]]
            if not isinstance(fact, list):
                return str(fact)
            return " and ".join(filter(None, [", ".join(fact[:-1]), *fact[-1:]]))

        return re.sub(r"\{\?(\w+)\}", in_words, self.message)


@cache
def preparation_rules(catalogue: Catalogue) -> list[DesignRule]:
    return _read_rules(catalogue, catalogue.graph.instances(KR.PreparationRule))


@cache
def processing_rules(catalogue: Catalogue) -> list[DesignRule]:
    return _read_rules(catalogue, catalogue.graph.instances(KR.ProcessingRule))


@cache
def model_rules(catalogue: Catalogue) -> list[DesignRule]:
    return _read_rules(catalogue, catalogue.graph.instances(KR.ModelRule))


def _read_rules(catalogue: Catalogue, nodes: Iterable[IRI]) -> list[DesignRule]:
    """In order. Each rule also sets the parameters that its class sets."""
    graph, rules = catalogue.graph, []
    for node in sorted(nodes, key=lambda rule: graph.need(rule, SH.order)):
        stated = [
            setting for owner in (*graph.all(node, RDF.type), node) for setting in graph.all(owner, KR.setsParameter)
        ]
        settings = {graph.need(setting, KR.key): setting for setting in stated}
        facts = {key: fact for key, setting in settings.items() if (fact := graph.one(setting, KR.fromFact))}
        constants = {key: graph.one(setting, SH.hasValue) for key, setting in settings.items() if key not in facts}
        conditions = {
            graph.need(test, KR.key): graph.all(test, SH.hasValue) for test in graph.all(node, KR.appliesWhen)
        }
        step = catalogue.types.get(graph.one(node, KR.choosesTest))
        name, message = graph.one(node, KR.name), graph.need(node, SH.message)
        rules.append(DesignRule(node, conditions, step, name, constants, facts, message))
    return rules


def fitted_to_study(analysis: Analysis, declared: dict[str, Any], catalogue: Catalogue) -> Analysis:
    """The analysis as ordinary steps. Only the study file's keys are read, so no outcome can sway it."""
    study = Study(IRI(), declared, catalogue)
    steps = [_with_levels(step, study) for step in analysis.steps]
    if analysis.settings[_SETTING]:
        steps = _with_models(steps, study)
    return Analysis(analysis.settings | {_SETTING: None}, steps)


def before_choosing(analysis: Analysis) -> Analysis:
    """A recorded analysis without the steps that rules added, so that they are chosen anew for an edited study."""
    written = [step for step in analysis.steps if not step.rule]
    if len(written) == len(analysis.steps):
        return analysis
    return Analysis(analysis.settings | {_SETTING: True}, written)


def _with_levels(step: Step, study: Study) -> Step:
    """A test of two levels that names only its factor takes the study's second level minus its first."""
    kind, key = step.type, step.type.parameter(KR.LevelsRole)
    factor = kind.setting(KR.ComparedFactorRole, step.parameters)
    if not key or not factor or step.parameters[key] or not {KR.TwoSampleTest, KR.OneOrTwoSampleTest} & {*kind.lineage}:
        return step
    levels = study.declared.get("factors", {}).get(factor, {}).get("levels", [])
    if len(levels) != 2:
        cause = f"{kind.name} needs `{key}`, the two levels of {factor} to compare."
        raise Refusal(f"{cause} They can be left out only if the study declares just two.", at=step.at)
    return replace(step, parameters=step.parameters | {key: levels[::-1]})


def _with_models(written: list[Step], study: Study) -> list[Step]:
    family = [hypothesis for hypothesis in study.hypotheses.values() if not hypothesis.is_about_edge]
    if not family:
        cause = "Models are chosen for a study's `hypotheses` about responses or scores, and this one has none."
        raise Refusal(f"{cause} To look for effects without any, run `activation`.", at=("study",))
    if not has_recordings(study.declared) and not any(step.source for step in written):
        written = []  # they all read recordings
    chosen = _ChosenSteps(written, [name.replace(".", "_") for name in study.hypotheses])
    for hypothesis in family:
        question = Question(hypothesis, study, len(family))
        facts = question.facts()
        model = next(rule for rule in model_rules(study.catalogue) if rule.applies(facts))
        if not model.kind:
            raise Refusal(model.reason(facts), at=hypothesis.at)
        for rule in processing_rules(study.catalogue):
            if rule.applies(facts):
                chosen.adjust(rule)
        source = f"study.{question.table}" if question.table else written[-1].name if written else "study"
        for rule in preparation_rules(study.catalogue):
            if rule.applies(facts):
                source = chosen.shared(rule, facts, source)
        chosen.add(model, facts, source, hypothesis.name.replace(".", "_"), [hypothesis.name])
    return chosen.steps


class _ChosenSteps:
    """A model is named after its hypothesis, so the steps that prepare its table keep clear of `reserved` names."""

    def __init__(self, written: list[Step], reserved: list[str]) -> None:
        self.steps, self.reserved = list(written), reserved

    def shared(self, rule: DesignRule, facts: dict[str, Any], source: str) -> str:
        """The name of the rule's step on this source. Hypotheses that need the same one share it."""
        parameters = rule.parameters(facts)
        for step in self.steps:
            if (step.rule, step.source) == (rule.iri, source) and self._given(step) == parameters:
                return step.name
        return self.add(rule, facts, source, str(rule.name), [])

    def adjust(self, rule: DesignRule) -> None:
        """Give the rule's values to each step that has those parameters, unless the analyst has set them."""
        for index, step in enumerate(self.steps):
            unset = {
                key: value for key, value in rule.constants.items() if key in step.type.fields.keys() - step.chosen
            }
            if unset:
                self.steps[index] = replace(step, parameters=step.parameters | unset, chosen=[*step.chosen, *unset])

    @staticmethod
    def _given(step: Step) -> dict[str, Any]:
        return {key: step.parameters[key] for key in step.chosen}

    def add(self, rule: DesignRule, facts: dict[str, Any], source: str, stem: str, tests: list[str]) -> str:
        assert rule.kind
        taken = {"study", *(step.name for step in self.steps), *(() if tests else self.reserved)}
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        name = next(name for name in names if name not in taken)
        position, parameters = self.steps[-1].position + 1 if self.steps else 0, rule.parameters(facts)
        step = Step(name, position, 0, rule.kind, {}, list(parameters), source, tests)
        step.because, step.rule = rule.reason(facts), rule.iri
        self.steps.append(resolve_step(step, parameters))
        return name
