"""How far each hypothesis's result survives the analyst's choices."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from math import isfinite
from statistics import NormalDist, fmean, median
from typing import Any

import numpy as np

from kr import digest
from kr.hypotheses.participant_effects import Unit, units_behind
from kr.hypotheses.verdicts import Evidence, departure, orientation
from kr.ontology.graph import Graph
from kr.planning.columns import named_columns
from kr.planning.plan import Plan, Source, Stage, Universe
from kr.steps.hypothesis_tests.joint_test import joint_test
from kr.syntax.records import thing
from kr.terms import IRI, KR, PROV, SH
from kr.values.packing import Columns


@dataclass
class _Seen:
    """One hypothesis at one stage. Directions are the hypothesis's own."""

    verdict: IRI
    estimate: float | None
    effect: float | None
    scale: str
    units: dict[str, Unit] | None


class Robustness:
    """Watches the stages that test hypotheses, then states what all universes say together."""

    def __init__(self, plan: Plan, with_covariates: Callable[[Columns, Collection[str]], Columns]) -> None:
        self.plan, self.with_covariates = plan, with_covariates
        self.seen: dict[tuple[str, str], dict[Stage, _Seen]] = defaultdict(dict)

    def watch(self, stage: Stage, tables: dict[Source, Columns], evidence: list[Evidence]) -> None:
        if len(self.plan.universes) < 2:
            return
        result = tables[Source(stage, next(iter(stage.kinds)))]
        given = self.with_covariates(tables[next(iter(stage.inputs.values()))], named_columns(stage.step))
        for each in evidence:
            hypothesis = self.plan.study.hypotheses[each.hypothesis]
            row = {} if each.row is None else {name: cells[each.row] for name, cells in result.items()}
            row = {name: cell for name, cell in row.items() if cell is not None and cell == cell}
            sign = orientation(stage.step, hypothesis, row)
            row = row if sign else {}
            estimate = sign * found if isfinite(found := departure(stage.step, row)) else None
            effect = None
            if "p" in row:
                # z from p, as tests differ in their statistics and universes may differ in their test
                effect = _z(float(row["p"]), stage.step.parameters.get("alternative", "two_sided"), sign * found, sign)
            units = units_behind(stage.step, hypothesis, given, row, self.plan.study.design) if row else {}
            self.seen[each.hypothesis, stage.step.name][stage] = _Seen(
                each.verdict, estimate, effect, self._scale(stage, row), units
            )

    def _scale(self, stage: Stage, row: dict[str, Any]) -> str:
        """Estimates can be compared only where this is the same."""
        graph, parts = self.plan.catalogue.graph, [row.get("unit")]
        for step in (each.step for each in reversed([stage, *stage.upstream])):
            for stated in step.type.inherited(KR.setsScale):
                key, only = graph.one(stated, KR.key, stated), graph.all(stated, SH.hasValue)
                if stated is True:
                    parts.append(step.type.name)
                elif (value := step.parameters.get(key)) is not None and (not only or value in only):
                    parts.append(f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}")
        return ", ".join(filter(None, parts))

    def record(self, graph: Graph, run: IRI, stage_iri: Callable[[Stage], IRI]) -> None:
        for (name, step), by_stage in self.seen.items():
            found = [
                (each, by_stage[stage]) for each in self.plan.universes for stage in each.stages if stage in by_stage
            ]
            primary = found[0][1]
            estimates = [seen.estimate for _, seen in found if seen.estimate is not None]
            signed = [] if primary.estimate is None else (np.sign(estimates) == np.sign(primary.estimate)).tolist()
            facts = {
                KR.run: run,
                KR.hypothesis: thing(self.plan.study.iri, KR.Hypothesis, name),
                KR.name: step,
                PROV.wasGeneratedBy: run,
                KR.universeCount: len(found),
                KR.signAgreement: fmean(signed) if signed else None,
                KR.verdictAgreement: fmean(seen.verdict == primary.verdict for _, seen in found),
                KR.supportedShare: _supported(found),
            }
            node = graph.describe(
                run.child("robustness", name, step), KR.Robustness, name, facts | self._joint(name, found)
            )
            self._record_scales(graph, node, found)
            self._record_choices(graph, node, found)
            for stage, seen in by_stage.items():
                graph.add(stage_iri(stage), KR.scale, seen.scale)

    def _joint(self, name: str, found: list[tuple[Universe, _Seen]]) -> dict[IRI, Any]:
        units = [seen.units for _, seen in found]
        if None in units:
            return {KR.reason: "There is no joint test: this comparison has no single value for each participant."}
        labels = dict(sorted({name: unit.label for each in units if each for name, unit in each.items()}.items()))
        if len(labels) < 2:
            return {KR.reason: "There is no joint test: fewer than two participants are left."}
        rows = [[each.get(name) for name in labels] for each in units if each]
        values = np.array([[unit.value if unit else np.nan for unit in row] for row in rows])
        controls = []
        for row in rows:
            absent = [np.nan] * max(len(unit.controls) for unit in row if unit)
            controls.append(np.array([unit.controls if unit else absent for unit in row]))
        permuted = None if None in labels.values() else np.array(list(labels.values()))
        seed = int(digest.of_data([self.plan.analysis.settings["seed"], name])[:8], 16)
        result = joint_test(values, permuted, seed, controls)
        return dict(zip((KR.meanT, KR.jointPValue, KR.arrangements), result, strict=True))

    def _record_scales(self, graph: Graph, node: IRI, found: list[tuple[Universe, _Seen]]) -> None:
        estimates = defaultdict(list)
        for seen in (seen for _, seen in found if seen.estimate is not None):
            estimates[seen.scale].append(seen.estimate or 0.0)
        for index, (scale, own) in enumerate(estimates.items()):
            facts = {KR.scale: scale, KR.universeCount: len(own), KR.position: index}
            facts |= {KR.least: min(own), KR.median: median(own), KR.greatest: max(own)}
            graph.add(node, KR.hasRange, graph.describe(node.child("range", index), KR.EstimateRange, None, facts))

    def _record_choices(self, graph: Graph, node: IRI, found: list[tuple[Universe, _Seen]]) -> None:
        questions: dict[str, dict[str, list[tuple[Universe, _Seen]]]] = defaultdict(lambda: defaultdict(list))
        for universe, seen in found:
            for question, option in universe.choices.items():
                questions[question][option].append((universe, seen))
        for question, options in questions.items():
            means = {
                option: fmean(z)
                for option, own in options.items()
                if (z := [s.effect for _, s in own if s.effect is not None])
            }
            facts = {KR.name: question, KR.influence: max(means.values()) - min(means.values()) if means else None}
            asked = graph.describe(node.child("choice", question), KR.ChoiceInfluence, question, facts)
            graph.add(node, KR.hasInfluence, asked)
            for position, (option, own) in enumerate(options.items()):
                about = {KR.option: option, KR.position: position, KR.universeCount: len(own)}
                about |= {KR.meanZ: means.get(option), KR.supportedShare: _supported(own)}
                graph.add(asked, KR.hasOption, graph.describe(asked.child(option), None, None, about))
        self._record_suspicions(graph, node, found)

    def _record_suspicions(self, graph: Graph, node: IRI, found: list[tuple[Universe, _Seen]]) -> None:
        """An effect that is found mostly where a safeguard is off is probably what the safeguard guards against."""
        ontology = self.plan.catalogue.graph
        for guard in ontology.instances(KR.Safeguard):
            key, off = ontology.one(guard, KR.key), ontology.one(guard, KR.option)
            sides: dict[bool, list[tuple[Universe, _Seen]]] = defaultdict(list)
            for universe, seen in found:
                values = [step.parameters[key] for step in universe.steps if key in step.parameters]
                if values:
                    sides[off in values].append((universe, seen))
            if len(sides) == 2 and _supported(sides[True]) > 0.5 >= 2 * _supported(sides[False]):
                graph.add(node, KR.suspects, guard)


def _supported(found: list[tuple[Universe, _Seen]]) -> float:
    return fmean(seen.verdict == KR.Supported for _, seen in found)


def _z(p: float, alternative: str, direction: float, sign: int) -> float:
    size = -NormalDist().inv_cdf(min(max(p / 2 if alternative == "two_sided" else p, 1e-300), 1 - 1e-16))
    return (
        size * (-1 if direction < 0 else 1)
        if alternative == "two_sided"
        else size * sign * (1 if alternative == "greater" else -1)
    )
