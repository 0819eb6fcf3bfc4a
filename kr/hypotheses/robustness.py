"""How far each hypothesis's result survives the analyst's choices."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite, nan
from statistics import NormalDist, fmean, median
from typing import Any

import numpy as np

from kr import digest
from kr.hypotheses.evidence import Judgement, StageEvidence
from kr.hypotheses.influence import matched_means
from kr.hypotheses.matching import Match
from kr.hypotheses.participant_effects import ParticipantEffect, participant_effects
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import Graph
from kr.planning.plan import Plan, Stage, Universe
from kr.steps.hypothesis_tests.joint_test import joint_test
from kr.syntax.analysis import Step
from kr.syntax.records import thing
from kr.terms import IRI, KR, PROV, SH
from kr.values.packing import Columns


@dataclass
class _Seen:
    """One hypothesis at one stage. Directions are the hypothesis's own."""

    verdict: IRI
    estimate: float | None
    z: float | None
    scale: str
    people: dict[str, ParticipantEffect] | None


class Robustness:
    """Watches the stages that test hypotheses, then states what all universes say together."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.seen: dict[tuple[str, str], dict[Stage, _Seen]] = defaultdict(dict)

    def watch(self, stage: Stage, given: Columns, judgements: list[Judgement]) -> None:
        """`given` is the stage's input."""
        if len(self.plan.universes) < 2:
            return
        for judgement in judgements:
            self.seen[judgement.hypothesis.name, stage.step.name][stage] = self._seen(stage, given, judgement)

    def _seen(self, stage: Stage, given: Columns, judgement: Judgement) -> _Seen:
        match, verdict = judgement.match, judgement.verdict.term
        if match is None:
            return _Seen(verdict, None, None, self._scale(stage, {}), {})
        estimate = _estimate(stage.step, match, self.plan.catalogue)
        # z from p, as tests differ in their statistics and universes may differ in their test
        z = _z(match) if "p" in match.cells else None
        people = participant_effects(stage.step, match, given, self.plan.study.design)
        return _Seen(verdict, estimate if isfinite(estimate) else None, z, self._scale(stage, match.cells), people)

    def _scale(self, stage: Stage, row: dict[str, Any]) -> str:
        """Estimates can be compared only where this is the same."""
        graph, parts = self.plan.catalogue.graph, [row.get("unit")]
        for step in (earlier.step for earlier in reversed([stage, *stage.upstream])):
            for stated in step.type.inherited(KR.setsScale):
                key, only = graph.one(stated, KR.key, stated), graph.all(stated, SH.hasValue)
                if stated is True:
                    parts.append(step.type.name)
                elif (value := step.parameters.get(key)) is not None and (not only or value in only):
                    parts.append(f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}")
        return ", ".join(filter(None, parts))

    def record(
        self, graph: Graph, run: IRI, stage_iri: Callable[[Stage], IRI], settled: dict[Stage, StageEvidence]
    ) -> None:
        """State the robustness of each hypothesis at each step whose verdict on it stands in `settled`."""
        standing = {
            (judgement.hypothesis.name, stage.step.name)
            for stage, evidence in settled.items()
            for judgement in evidence.judgements
        }
        for (name, step), by_stage in self.seen.items():
            if (name, step) not in standing:
                continue
            universes = [
                (universe, by_stage[stage])
                for universe in self.plan.universes
                for stage in universe.stages
                if stage in by_stage
            ]
            primary = universes[0][1]
            estimates = [seen.estimate for _, seen in universes if seen.estimate is not None]
            signed = [] if primary.estimate is None else (np.sign(estimates) == np.sign(primary.estimate)).tolist()
            facts = {
                KR.run: run,
                KR.hypothesis: thing(self.plan.study.iri, KR.Hypothesis, name),
                KR.name: step,
                PROV.wasGeneratedBy: run,
                KR.universeCount: len(universes),
                KR.signAgreement: fmean(signed) if signed else None,
                KR.verdictAgreement: fmean(seen.verdict == primary.verdict for _, seen in universes),
                KR.supportedShare: _supported(universes),
            }
            node = graph.describe(
                run.child("robustness", name, step), KR.Robustness, name, facts | self._joint(name, universes)
            )
            self._record_scales(graph, node, universes)
            self._record_choices(graph, node, universes)
            for stage, seen in by_stage.items():
                graph.add(stage_iri(stage), KR.scale, seen.scale)

    def _joint(self, name: str, universes: list[tuple[Universe, _Seen]]) -> dict[IRI, Any]:
        by_universe = [seen.people for _, seen in universes]
        if None in by_universe:
            return {KR.reason: "There is no joint test: this comparison has no single value for each participant."}
        tested = [people for people in by_universe if people]
        labels = dict(sorted({person: effect.label for people in tested for person, effect in people.items()}.items()))
        if len(labels) < 2:
            return {KR.reason: "There is no joint test: fewer than two participants are left."}
        rows = [[people.get(person) for person in labels] for people in tested]
        values = np.array([[effect.value if effect else np.nan for effect in row] for row in rows])
        controls = []
        for row in rows:
            absent = [np.nan] * max(len(effect.controls) for effect in row if effect)
            controls.append(np.array([effect.controls if effect else absent for effect in row]))
        permuted = None if None in labels.values() else np.array(list(labels.values()))
        seed = int(digest.of_data([self.plan.analysis.settings["seed"], name])[:8], 16)
        result = joint_test(values, permuted, seed, controls)
        return dict(zip((KR.meanT, KR.jointPValue, KR.arrangements), result, strict=True))

    def _record_scales(self, graph: Graph, node: IRI, universes: list[tuple[Universe, _Seen]]) -> None:
        estimates = defaultdict(list)
        for seen in (seen for _, seen in universes if seen.estimate is not None):
            estimates[seen.scale].append(seen.estimate or 0.0)
        for index, (scale, members) in enumerate(estimates.items()):
            facts = {KR.scale: scale, KR.universeCount: len(members), KR.position: index}
            facts |= {KR.least: min(members), KR.median: median(members), KR.greatest: max(members)}
            graph.add(node, KR.hasRange, graph.describe(node.child("range", index), KR.EstimateRange, None, facts))

    def _record_choices(self, graph: Graph, node: IRI, universes: list[tuple[Universe, _Seen]]) -> None:
        questions: dict[str, dict[str, list[tuple[Universe, _Seen]]]] = defaultdict(lambda: defaultdict(list))
        for universe, seen in universes:
            for question, option in universe.choices.items():
                questions[question][option].append((universe, seen))
        scored = [(universe.choices, seen.z) for universe, seen in universes if seen.z is not None]
        for question, options in questions.items():
            means = matched_means(question, scored)
            facts = {KR.name: question, KR.influence: max(means.values()) - min(means.values()) if means else None}
            asked = graph.describe(node.child("choice", question), KR.ChoiceInfluence, question, facts)
            graph.add(node, KR.hasInfluence, asked)
            for position, (option, members) in enumerate(options.items()):
                about = {KR.option: option, KR.position: position, KR.universeCount: len(members)}
                about |= {KR.meanZ: means.get(option), KR.supportedShare: _supported(members)}
                graph.add(asked, KR.hasOption, graph.describe(asked.child(option), None, None, about))
        self._record_suspicions(graph, node, universes)

    def _record_suspicions(self, graph: Graph, node: IRI, universes: list[tuple[Universe, _Seen]]) -> None:
        """An effect that is found mostly where a safeguard is off is probably what the safeguard guards against."""
        ontology = self.plan.catalogue.graph
        for guard in ontology.instances(KR.Safeguard):
            key, off = ontology.one(guard, KR.key), ontology.one(guard, KR.option)
            sides: dict[bool, list[tuple[Universe, _Seen]]] = defaultdict(list)
            for universe, seen in universes:
                values = [step.parameters[key] for step in universe.steps if key in step.parameters]
                if values:
                    sides[off in values].append((universe, seen))
            if len(sides) == 2 and _supported(sides[True]) > 0.5 >= 2 * _supported(sides[False]):
                graph.add(node, KR.suspects, guard)


def _supported(universes: list[tuple[Universe, _Seen]]) -> float:
    return fmean(seen.verdict == KR.Supported for _, seen in universes)


def _estimate(step: Step, match: Match, catalogue: Catalogue) -> float:
    """In the hypothesis's direction, and counted from the null value: in the outcome's unit or, for a ratio, its logarithm."""
    chosen = match.cells.get("chosen_test")
    test = catalogue.steps[chosen] if chosen else step.type
    if test.parameter(KR.NullValueRole):
        return match.sign * (match.cells.get("estimate", nan) - step.type.setting(KR.NullValueRole, step.parameters))
    return match.effect


def _z(match: Match) -> float:
    """The normal deviate with the row's p, on the side of its effect."""
    looks = match.sign * match.comparison.looks
    tail = match.cells["p"] if looks else match.cells["p"] / 2
    size = -NormalDist().inv_cdf(min(max(tail, 1e-300), 1 - 1e-16))
    return size * (looks or (-1 if match.effect < 0 else 1))
