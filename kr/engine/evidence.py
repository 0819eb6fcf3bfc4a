"""What a step's results say about the hypotheses that it tests."""

from dataclasses import dataclass
from typing import Any

from kr.errors import Refusal, listing
from kr.planning.checks import comparison_sign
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


def weigh(step: Step, hypotheses: dict[str, dict[str, Any]], table: Columns) -> tuple[list[Evidence], list[str]]:
    """The evidence, and warnings about hypotheses that `tests: all` could not reach."""
    evidence, warnings = [], []
    everything = step.tests == ["all"]
    for name in hypotheses if everything else step.tests:
        hypothesis = hypotheses[name]
        if not (sign := comparison_sign(step, hypothesis)):
            continue
        # The step's own `where` may have fixed a column that its results no longer show.
        fixed = step.parameters.get("where") or {}
        where = {c: each for c, each in (hypothesis["where"] or {}).items() if c in table or fixed.get(c) != each}
        lacking = [column for column in where if column not in table]
        rows = [] if lacking else [r for r in range(length(table)) if matches(where, {c: table[c][r] for c in where})]
        if len(rows) > 1:
            differing = [c for c, cells in table.items() if cells.dtype.kind == "O" and len(set(cells[rows])) > 1]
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
            evidence.append(_judge(name, hypothesis["expect"], sign, step, table, rows[0]))
        else:
            evidence.append(Evidence(name, KR.Inconclusive, None, f"No result is left with {phrase(where)}."))
    return evidence, warnings


def _judge(name: str, expect: str, sign: int, step: Step, table: Columns, row: int) -> Evidence:
    p = table["p_adjusted"][row]
    if not p <= step.parameters["alpha"]:
        return Evidence(name, KR.Inconclusive, row, None if p == p else "The effect could not be tested.")
    if expect == "different":
        return Evidence(name, KR.Supported, row)
    effect = sign * (table["estimate"][row] - (step.parameters.get("mu") or 0)) if "estimate" in table else float("nan")
    if effect != effect:
        return Evidence(name, KR.Inconclusive, row, "This test gives no direction.")
    return Evidence(name, KR.Supported if (effect > 0) == (expect == "positive") else KR.Contradicted, row)
