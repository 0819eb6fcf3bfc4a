"""What a step's results say about the hypotheses that it tests."""

from dataclasses import dataclass
from math import isnan, nan
from typing import Any

from kr.errors import Refusal, listing
from kr.ontology.catalogue import StepType, catalogue
from kr.planning.checks import comparison_sign, tested_term
from kr.syntax.analysis import Step
from kr.terms import IRI, KR
from kr.values.packing import Columns, length
from kr.values.selection import matches, phrase


@dataclass(frozen=True)
class Evidence:
    hypothesis: str
    verdict: IRI
    row: int | None
    reason: str | None = None


def judge_hypotheses(
    step: Step, hypotheses: dict[str, dict[str, Any]], table: Columns
) -> tuple[list[Evidence], list[str]]:
    """The evidence, and warnings about hypotheses that `tests: all` could not reach."""
    evidence, warnings = [], []
    computed = (*catalogue().columns_with(KR.Figure), "compared")
    everything = step.tests == ["all"]
    for name in hypotheses if everything else step.tests:
        hypothesis = hypotheses[name]
        if not comparison_sign(step, hypothesis):
            continue
        # The step's own `where` may have fixed a column that its results no longer show.
        fixed = step.parameters.get("where") or {}
        where = {c: each for c, each in (hypothesis["where"] or {}).items() if c in table or fixed.get(c) != each}
        if term := tested_term(step, hypothesis):
            where.setdefault("term", _terms(term, hypothesis["levels"], table))
        lacking = [column for column in where if column not in table]
        rows = [] if lacking else [r for r in range(length(table)) if matches(where, {c: table[c][r] for c in where})]
        if len(rows) > 1:
            differing = [
                c
                for c, cells in table.items()
                if c not in computed and cells.dtype.kind == "O" and len(set(cells[rows])) > 1
            ]
            cause = f"It selects {len(rows)} results of step {step.name}, and must select one."
            raise Refusal(
                f"{cause} Add {listing(differing) or 'time'} to its `where`.", at=("study", "hypotheses", name, "where")
            )
        if lacking or (not rows and everything and set(fixed) & set(where)):
            problem = f"the results have no {listing(lacking) or phrase(where)}"
            if not everything:
                raise Refusal(f"{name} cannot be tested here: {problem}.", at=(*step.at, "tests"))
            warnings.append(f"The hypothesis {name} was not tested: {problem}.")
        elif rows:
            evidence.append(_judge(name, hypothesis, step, {c: cells[rows[0]] for c, cells in table.items()}, rows[0]))
        else:
            evidence.append(Evidence(name, KR.Inconclusive, None, f"No result is left with {phrase(where)}."))
    if everything and hypotheses and not evidence and not warnings:
        warnings.append(f"No hypothesis was tested: this step makes the comparison of none of {listing(hypotheses)}.")
    return evidence, warnings


def _terms(column: str, levels: list[str] | None, table: Columns) -> list[str]:
    """A factor of a regression has a term for each level but the reference. The one that compares `levels` is best."""
    cells = zip(table["term"], table.get("compared", [None] * length(table)), strict=True)
    own = [(term, compared) for term, compared in cells if term.startswith(f"{column}[")]
    fitting = [term for term, compared in own if not levels or _order(levels, compared)]
    return list(dict.fromkeys(fitting or [term for term, _ in own[:1]])) or [column]


def orientation(step: Step, hypothesis: dict[str, Any], cells: dict[str, Any]) -> int:
    """1 if a row's effect runs as the hypothesis states it, -1 if the other way round, and 0 if it is another one."""
    if hypothesis["levels"] and not step.parameters.get("levels"):
        return _order(hypothesis["levels"], cells.get("compared"))
    return comparison_sign(step, hypothesis)


def _kind(step: Step, cells: dict[str, Any]) -> StepType:
    return catalogue().steps[cells["chosen_test"]] if "chosen_test" in cells else step.type


def _signed(step: Step, cells: dict[str, Any]) -> float:
    """The figure whose sign is the effect's direction; NaN if it has none."""
    column = (*_kind(step, cells).inherited(KR.signedBy), "estimate")[0]
    return nan if isnan(cells.get("estimate", nan)) else float(cells.get(column, nan))


def departure(step: Step, cells: dict[str, Any]) -> float:
    """A row's effect on a scale whose null is 0: its estimate less `mu` or, for a ratio, its effect size."""
    if "mu" in _kind(step, cells).fields:
        return float(cells.get("estimate", nan)) - step.parameters["mu"]
    return _signed(step, cells)


def _judge(name: str, hypothesis: dict[str, Any], step: Step, cells: dict[str, Any], row: int) -> Evidence:
    expect, given = hypothesis["expect"], step.parameters
    if not (sign := orientation(step, hypothesis, cells)):
        return Evidence(name, KR.Inconclusive, row, "This test compares other levels than the hypothesis does.")
    if isnan(cells["p_adjusted"]):
        return Evidence(name, KR.Inconclusive, row, "The effect could not be tested.")
    if KR.BayesianTest in step.type.lineage:
        factor, needed = cells["bayes_factor"], given["thresholds"][0]
        wanted = sign * {"positive": 1, "negative": -1, "different": 0}[expect]
        looks = {"two_sided": wanted, "greater": 1, "less": -1}[given["alternative"]]
        if factor <= 1 / needed and looks == wanted:
            return Evidence(name, KR.Contradicted, row, f"The data are {1 / factor:.3g} times likelier with no effect.")
        found = factor >= needed
    else:
        found = cells["p_adjusted"] <= given["alpha"]
    if not found or expect == "different":
        return Evidence(name, KR.Supported if found else KR.Inconclusive, row)
    if hypothesis["factor"] and len(hypothesis["levels"] or ()) != 2:
        return Evidence(name, KR.Inconclusive, row, "A direction needs two `levels` in the hypothesis.")
    effect = sign * _signed(step, cells)
    if isnan(effect) or not effect:
        return Evidence(name, KR.Inconclusive, row, "This test gives no direction.")
    return Evidence(name, KR.Supported if (effect > 0) == (expect == "positive") else KR.Contradicted, row)


def _order(levels: list[str], compared: str | None) -> int:
    """1 if a row compares these levels, -1 if it does so the other way round, else 0."""
    if len(levels) > 2:
        return int(set(levels) == set((compared or "").split(", ")))
    return {" - ".join(levels): 1, " - ".join(levels[::-1]): -1}.get(compared or "", 0)
