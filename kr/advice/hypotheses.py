"""What each verdict calls for, and which findings have no hypothesis yet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kr.advice.results import Tests
from kr.advice.sample_size import size_for
from kr.advice.suggestion import Suggestion
from kr.errors import Refusal
from kr.hypotheses.verdicts import judge_hypotheses
from kr.ontology.checking import with_defaults
from kr.planning.checks import comparison_sign
from kr.planning.study import Study
from kr.store.record import Record
from kr.terms import IRI, KR, PROV
from kr.values.selection import phrase

MOST_UNNAMED = 5
_SIGNS = {"positive": 1, "negative": -1, "different": 0}
_REGISTER = "Register it (`kr register`), then test it on new data."


def _summary(tests: Tests, row: int) -> str:
    cells = tests.cells(row)
    estimate = f"{cells['estimate']:.3g} {cells.get('unit', '')}".strip() + ", " if "estimate" in cells else ""
    count = f", n = {cells['n']:g}" if "n" in cells else ""
    return f"step {tests.step.name}: {estimate}adjusted p = {cells['p_adjusted']:.2g}{count}"


def _direction(tests: Tests, row: int, hypothesis: dict[str, Any]) -> int:
    """The sign that the hypothesis gives to this row's effect."""
    sign, levels = comparison_sign(tests.step, hypothesis), hypothesis["levels"]
    if levels and tests.cells(row).get("compared") == " - ".join(levels[::-1]):
        sign = -1
    return sign * _SIGNS[hypothesis["expect"]]


@dataclass
class Adviser:
    """`smallest` has the smallest effect of interest of each hypothesis that was given one."""

    record: Record
    study: Study
    tests: dict[IRI, Tests]
    power: float
    smallest: dict[str, float]

    def _evidence(self) -> Iterator[tuple[IRI, Tests]]:
        graph = self.record.graph
        for node in graph.instances(KR.Evidence):
            if tests := self.tests.get(graph.need(graph.need(node, PROV.wasGeneratedBy), KR.stage)):
                yield node, tests

    def on_verdicts(self) -> Iterator[Suggestion]:
        graph = self.record.graph
        for node, tests in self._evidence():
            name, verdict = graph.need(node, KR.hypothesis).leaf, graph.need(node, KR.verdict)
            hypothesis, result = self.study.hypotheses[name], graph.one(node, KR.result)
            if obstacle := graph.one(node, KR.reason):
                if verdict == KR.Inconclusive:
                    advice = "Mend its test first: a larger sample may not help."
                    yield Suggestion("sample_size", name, advice, obstacle, result or node)
                continue
            row = int(result.leaf)
            seen = _summary(tests, row)
            if verdict == KR.Inconclusive:
                direction = _direction(tests, row, hypothesis)
                size = size_for(tests, row, direction, self.power, self.smallest.get(name), picked=False)
                reason = f"It is inconclusive ({seen}). {size.reason}"
                yield Suggestion("sample_size", name, size.advice, reason, result, size.figures)
            elif verdict == KR.Contradicted:
                turned = {key: hypothesis[key] for key in ("where", "factor", "levels", "against") if hypothesis[key]}
                turned["expect"] = "negative" if hypothesis["expect"] == "positive" else "positive"
                reason = f"The effect went the other way ({seen}), which nobody predicted."
                yield self._confirm(name, tests, row, reason, turned)
            elif graph.one(node, KR.standing) != KR.Confirmatory:
                known = graph.one(self.record.run, KR.registration)
                cause = "the run departs from what was registered" if known else "nothing was registered"
                yield self._confirm(name, tests, row, f"It is supported ({seen}), but only as exploration: {cause}.")

    def on_unnamed(self) -> Iterator[Suggestion]:
        """The strongest significant results that no hypothesis selected."""
        named = {self.record.graph.one(node, KR.result) for node, _ in self._evidence()}
        found = [
            (tests, row)
            for tests in self.tests.values()
            if KR.BayesianTest not in tests.step.type.lineage and tests.step.type.inherited(KR.testsEffect) != [False]
            for row in np.flatnonzero(tests.table["p_adjusted"] <= tests.step.parameters["alpha"]).tolist()
            if tests.rows.child(row) not in named and tests.cells(row).get("term") != "intercept"
        ]
        found.sort(key=lambda each: each[0].table["p_adjusted"][each[1]])
        taken = set(self.study.hypotheses)
        for tests, row in found[:MOST_UNNAMED]:
            where = self._where(tests, row)
            words = [each[0] for each in where.values() if isinstance(each, list)]
            name = re.sub(r"\W+", "_", " ".join([tests.step.name, *words])).strip("_")
            while name in taken:
                name += "_again"
            taken.add(name)
            reason = (
                f"No hypothesis named {phrase(where) or 'this result'} ({_summary(tests, row)}). "
                f"Significant results without a hypothesis: {len(found)}."
            )
            suggestion = self._confirm(name, tests, row, reason, self._stating(tests, row, where))
            if not suggestion.hypothesis:
                suggestion.advice = f"State a hypothesis for it. {suggestion.advice}"
            elif tests.step.tests != ["all"]:
                suggestion.advice += f" Add it to the `tests` of step {tests.step.name}."
            yield suggestion

    def _where(self, tests: Tests, row: int) -> dict[str, Any]:
        implied = self.study.design.condition_factors if "condition" in tests.table else ()
        own = {
            column: [str(cell)]
            for column, cell in tests.cells(row).items()
            if column not in (*self.study.design.computed, "compared", *implied)
            and (
                isinstance(cell, str)
                or column in (*self.study.design.measured, *(tests.step.parameters.get("by") or ()))
            )
        }
        return (tests.step.parameters.get("where") or {}) | own

    def _filled(self, hypothesis: dict[str, Any]) -> dict[str, Any]:
        return with_defaults(self.study.catalogue.shape(KR.Hypothesis), hypothesis, ())

    def _stating(self, tests: Tests, row: int, where: dict[str, Any]) -> dict[str, Any] | None:
        """The most specific hypothesis that this row supports, unless it would be ambiguous in some step."""
        given, compared = tests.step.parameters, tests.cells(row).get("compared", "").split(" - ")
        levels = given.get("levels") or (compared if given.get("factor") and len(compared) == 2 else None)
        parts = {"where": where, "factor": given.get("factor"), "levels": levels, "against": given.get("against")}
        options = ({key: each for key, each in parts.items() if each} | {"expect": expect} for expect in _SIGNS)
        stated = next((each for each in options if tests.supports(self._filled(each), row)), None)
        try:
            for other in self.tests.values() if stated else ():
                if other is tests or other.step.tests == ["all"]:
                    judge_hypotheses(
                        replace(other.step, tests=["all"]), {"it": self._filled(stated or {})}, other.table
                    )
        except Refusal:
            return None
        return stated

    def _confirm(
        self, name: str, tests: Tests, row: int, reason: str, hypothesis: dict[str, Any] | None = None
    ) -> Suggestion:
        size = size_for(tests, row, 0, self.power, self.smallest.get(name), picked=True)
        expect = f"Expect it to be {hypothesis['expect']}. " if hypothesis else ""
        return Suggestion(
            "confirmation",
            name,
            f"{expect}{_REGISTER} {size.advice}",
            f"{reason} {size.reason}",
            tests.rows.child(row),
            size.figures,
            hypothesis=hypothesis,
        )
