"""Tells which rows of a step's tables are about the same place, or the same effect."""

from collections.abc import Hashable
from typing import Any

from kr.runs.recorded import Stage
from kr.runs.results import Output, Result
from kr.terms import KR


def has_own_term(result: Result) -> bool:
    """Whether the step wrote the row's `term`. Otherwise it came with the input, as a curve's `peak` does."""
    return "term" in result.cells and "term_2" not in result.cells and bool(result.stage.inherited(KR.namesOwnTerms))


def location(result: Result) -> dict[str, Any]:
    """The keys that say what a row was measured on, without those that only label its comparison."""
    labels = ("compared", "term") if has_own_term(result) else ("compared",)
    return {column: cell for column, cell in result.keys.items() if column not in labels}


def effect_key(result: Result) -> Hashable:
    """Equal for two rows of a step that test the same effect, in whichever table and direction."""
    comparison = result.comparison
    if not comparison or not comparison.term:
        return result.iri
    term = frozenset((predictor.column, frozenset(predictor.levels), predictor.power) for predictor in comparison.term)
    held = frozenset((other.column, other.at) for other in comparison.held)
    return result.stage.iri, frozenset(location(result).items()), term, held


def tested_outputs(stage: Stage) -> list[Output]:
    """The tables in which a step's tests lie: its main one, and any further table of tests."""
    return [output for output in stage.outputs.values() if output is stage.main or output.is_a(KR.TestTable)]
