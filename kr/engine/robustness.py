"""How far each hypothesis's result survives the analyst's choices."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist, fmean, median
from typing import Any

import numpy as np

from kr import digest
from kr.engine.evidence import Evidence
from kr.engine.execution import Context
from kr.ontology.graph import Graph
from kr.planning.checks import comparison_sign
from kr.planning.columns import named_columns
from kr.planning.plan import Source, Stage, Universe
from kr.steps.joint_test import joint_test
from kr.syntax.records import thing
from kr.terms import IRI, KR, PROV, SH
from kr.values.packing import Columns
from kr.values.selection import selected


@dataclass
class _Seen:
    """One hypothesis at one stage. Directions are the hypothesis's own. `units` has each one's value and label."""

    verdict: IRI
    estimate: float | None
    effect: float | None
    scale: str
    units: dict[str, tuple[float, float | None]] | None


class Robustness:
    """Watches the stages that test hypotheses, then states what all universes say together."""

    def __init__(self, context: Context) -> None:
        self.context, self.plan = context, context.plan
        self.seen: dict[tuple[str, str], dict[Stage, _Seen]] = defaultdict(dict)

    def watch(self, stage: Stage, tables: dict[Source, Columns], evidence: list[Evidence]) -> None:
        if len(self.plan.universes) < 2:
            return
        result = tables[Source(stage, next(iter(stage.kinds)))]
        given = self.context.covariates.join(tables[next(iter(stage.inputs.values()))], named_columns(stage.step))
        for each in evidence:
            hypothesis = self.plan.study.hypotheses[each.hypothesis]
            row = {} if each.row is None else {name: cells[each.row] for name, cells in result.items()}
            row = {name: cell for name, cell in row.items() if cell is not None and cell == cell}
            sign = comparison_sign(stage.step, hypothesis)
            estimate = (
                sign * (float(row["estimate"]) - (stage.step.parameters.get("mu") or 0)) if "estimate" in row else None
            )
            effect = None
            if "p" in row:
                # z from p, as tests differ in their statistics and universes may differ in their test
                effect = _z(float(row["p"]), stage.step.parameters.get("alternative", "two_sided"), estimate, sign)
            units = _units(stage, hypothesis, given, row) if row else {}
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
        labels = dict(sorted({unit: label for each in units if each for unit, (_, label) in each.items()}.items()))
        if len(labels) < 2:
            return {KR.reason: "There is no joint test: fewer than two participants are left."}
        values = np.array([[each.get(unit, (np.nan,))[0] for unit in labels] for each in units if each])
        permuted = None if None in labels.values() else np.array(list(labels.values()))
        seed = int(digest.of_data([self.plan.analysis.settings["seed"], name])[:8], 16)
        return dict(zip((KR.meanT, KR.jointPValue, KR.arrangements), joint_test(values, permuted, seed), strict=True))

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


def _z(p: float, alternative: str, estimate: float | None, sign: int) -> float:
    size = -NormalDist().inv_cdf(min(max(p / 2 if alternative == "two_sided" else p, 1e-300), 1 - 1e-16))
    return (
        size * (-1 if (estimate or 0) < 0 else 1)
        if alternative == "two_sided"
        else size * sign * (1 if alternative == "greater" else -1)
    )


def _units(
    stage: Stage, hypothesis: dict[str, Any], table: Columns, row: dict[str, Any]
) -> dict[str, tuple[float, float | None]] | None:
    """Each unit's value behind a result, with its group or covariate if the comparison is between units."""
    given = stage.step.parameters
    unit, value, factor, against = (
        given.get("unit_of_analysis"),
        given.get("value"),
        hypothesis["factor"],
        hypothesis["against"],
    )
    levels = hypothesis["levels"] or given.get("levels") or []
    modelled = any(given.get(key) for key in ("predictors", "factors", "controls"))
    if (
        modelled
        or unit not in table
        or value not in table
        or table[value].dtype.kind == "O"
        or (factor and (len(levels) != 2 or factor not in table))
    ):
        return None
    keep = selected(given.get("where") or {}, table) & ~np.isnan(table[value].astype(float))
    for column in (
        c
        for c in row
        if c in table and (table[c].dtype.kind == "O" or c == "time") and c not in ("unit", "not_estimable", factor)
    ):
        keep &= table[column] == row[column]
    cells: dict[str, dict[Any, float]] = defaultdict(dict)
    for index in np.flatnonzero(keep):
        label = table[factor or against][index] if factor or against else None
        if label == label and (not factor or label in levels):
            if label in cells[table[unit][index]]:
                return None
            cells[table[unit][index]][label] = float(table[value][index])
    if factor and any(len(own) == 2 for own in cells.values()):
        return {name: (own[levels[0]] - own[levels[1]], None) for name, own in cells.items() if len(own) == 2}
    if factor or against:
        return {
            name: (each, float(label == levels[0] if factor else label))
            for name, own in cells.items()
            for label, each in own.items()
        }
    return {name: (own[None] - (given.get("mu") or 0), None) for name, own in cells.items()}
