"""Finds the one row of a step's results that tests a hypothesis."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kr.errors import Refusal, listing
from kr.planning.hypothesis import Hypothesis
from kr.values.comparison import Comparison
from kr.values.packing import Columns, row_cells
from kr.values.selection import Where, matches, phrase, same, selected

# The columns in which results show what they compare. A hypothesis may select a row by them, as by any other.
TERM, COMPARED = "term", "compared"


@dataclass(frozen=True)
class TestedOutput:
    """One table of a step's results, with what each of its rows compares."""

    name: str
    table: Columns
    comparisons: list[Comparison | None]
    holds_coefficients: bool = False


@dataclass(frozen=True)
class StepResults:
    """A step's tables, the main one first. The step ran on the rows of its own `where`, once for each of `split_by`."""

    step: str
    outputs: list[TestedOutput]
    where: Where
    split_by: list[str]


@dataclass(frozen=True)
class Match:
    """`sign` is -1 if the row's effect runs the other way round than the hypothesis states it."""

    output: TestedOutput
    row: int
    comparison: Comparison
    sign: int

    @cached_property
    def cells(self) -> dict[str, Any]:
        return row_cells(self.output.table, self.row)

    @property
    def effect(self) -> float:
        """In the hypothesis's own direction, and 0 under the null hypothesis. NaN if the test has no direction."""
        return self.sign * self.comparison.effect(self.cells)


@dataclass(frozen=True)
class NoMatch:
    """The step makes the comparison, but not for the hypothesis's `where`.

    The results may lack a column that it names, or the step's own `where` may have left the row out. Otherwise the
    row was lost, as when its channels were all excluded. `outcome` is the column that the step tests.
    """

    missing: str
    lacks_columns: bool
    left_out_by_step: bool
    outcome: str


def orientation(hypothesis: Hypothesis, comparison: Comparison) -> int:
    """1 if a comparison runs as the hypothesis states it, -1 if the other way round, and 0 if it is another one."""
    if hypothesis.value and hypothesis.value != comparison.outcome:
        return 0
    if not hypothesis.predictor:
        return int(not comparison.term or TERM in hypothesis.where)
    if comparison.columns != (hypothesis.predictor,) or comparison.term[0].power != 1:
        return 0
    tested = comparison.term[0].levels
    if hypothesis.against:
        return int(not tested)
    if not hypothesis.levels:
        return 1
    places = [_place(level, tested) for level in hypothesis.levels]
    if len(places) != len(tested) or set(places) != set(range(len(tested))):
        return 0
    return -1 if places == [1, 0] else 1


def _place(level: str, tested: tuple[str, ...]) -> int | None:
    """The level's own text wins over another spelling of it, such as 2.0 for a column of numbers that holds 2."""
    if level in tested:
        return tested.index(level)
    return next((place for place, other in enumerate(tested) if _same_level(other, level)), None)


def _same_level(tested: str, stated: str) -> bool:
    try:
        return float(tested) == float(stated)
    except ValueError:
        return same(tested, stated)


def find_result(hypothesis: Hypothesis, results: StepResults) -> Match | NoMatch | None:
    """The row that tests the hypothesis. None if the step does not make its comparison at all."""
    main = results.outputs[0].table
    # The step's own `where` may have fixed a column that its results no longer show.
    where = {
        column: clause
        for column, clause in hypothesis.where.items()
        if column in main or results.where.get(column) != clause
    }
    names_term = TERM in where and TERM not in results.split_by
    fitting = [_rows_that_compare(hypothesis, output, where, names_term) for output in results.outputs]
    if not any(fitting):
        return None
    by_output = [chosen for rows in fitting if (chosen := _selected_rows(rows, where))]
    if not by_output:
        return _no_match([match for rows in fitting for match in rows], where, results)
    if hypothesis.predictor:
        by_output.sort(key=lambda rows: _preference(rows[0]))
    best = by_output[0]
    if len(best) > 1:
        raise _several(hypothesis, results, best)
    if names_term and best[0].comparison.term and _is_conditional(best[0].comparison, where):
        raise _bare_term(hypothesis, best[0].comparison)
    return best[0]


def _rows_that_compare(hypothesis: Hypothesis, output: TestedOutput, where: Where, names_term: bool) -> list[Match]:
    # Which simple effects are among a model's coefficients depends on its reference levels.
    asked = {} if output.holds_coefficients else where

    def sign_of(comparison: Comparison) -> int:
        if not names_term and (_is_conditional(comparison, asked) or (comparison.term and not hypothesis.predictor)):
            return 0
        return orientation(hypothesis, comparison)

    signs = {comparison: sign_of(comparison) for comparison in set(output.comparisons) if comparison}
    return [
        Match(output, row, comparison, signs[comparison])
        for row, comparison in enumerate(output.comparisons)
        if comparison and signs[comparison]
    ]


def _is_conditional(comparison: Comparison, where: Where) -> bool:
    """Whether the effect holds at only one level or value of another predictor, which the hypothesis did not ask for."""
    if COMPARED in where:
        return False
    return any(held.at is not None and not held.is_mean and held.column not in where for held in comparison.held)


def _held_at(comparison: Comparison) -> dict[str, Any]:
    return {held.column: held.at for held in comparison.held if held.at is not None and not held.is_mean}


def _selected_rows(rows: list[Match], where: Where) -> list[Match]:
    """Those of one output's rows that `where` selects: by their cells, or by the level at which a factor is held."""
    if not rows:
        return []
    table = rows[0].output.table
    by_cell = selected({column: clause for column, clause in where.items() if column in table}, table)
    by_level = {column: clause for column, clause in where.items() if column not in table}

    def is_held_there(match: Match) -> bool:
        held = _held_at(match.comparison)
        return set(by_level) <= set(held) and matches(by_level, held)

    return [match for match in rows if by_cell[match.row] and is_held_there(match)]


def _preference(match: Match) -> tuple[int, bool, bool]:
    """Lower is better: all of a factor's levels, then a direction, then a test that no reference level affects."""
    levels = sum(len(predictor.levels) for predictor in match.comparison.term)
    return -levels, match.comparison.signed_by is None, match.output.holds_coefficients


def _no_match(rows: list[Match], where: Where, results: StepResults) -> NoMatch:
    known = {column for match in rows for column in (*match.output.table, *_held_at(match.comparison))}
    lacking = [column for column in where if column not in known]
    left_out = bool(set(results.where) & set(where))
    return NoMatch(listing(lacking) or phrase(where), bool(lacking), left_out, rows[0].comparison.outcome)


def _several(hypothesis: Hypothesis, results: StepResults, matched: list[Match]) -> Refusal:
    table, rows = matched[0].output.table, [match.row for match in matched]
    differing = [name for name, cells in table.items() if cells.dtype.kind == "O" and len(set(cells[rows])) > 1]
    keys = [name for name in differing if name in results.split_by] or differing[:1]
    cause = f"It selects {len(rows)} results of step {results.step}, and must select one."
    return Refusal(f"{cause} Add {listing(keys) or 'time'} to its `where`.", at=(*hypothesis.at, "where"))


def _bare_term(hypothesis: Hypothesis, comparison: Comparison) -> Refusal:
    places = {column: at if isinstance(at, str) else f"{at:g}" for column, at in _held_at(comparison).items()}
    held = " and ".join(f"{column} is {at}" for column, at in places.items())
    predictor, *others = comparison.term
    if others:
        form = f"`where: {{term: {_quoted(':'.join(comparison.columns))}}}`"
    elif predictor.levels:
        form = f"`factor: {_quoted(predictor.column)}, levels: [{', '.join(map(_quoted, predictor.levels))}]`"
    else:
        form = f"`against: {_quoted(predictor.column)}`"
    cause = f"This term is part of an interaction, so it is the effect only where {held}."
    return Refusal(f"{cause} For the average effect, write {form} in its place.", at=(*hypothesis.at, "where", TERM))


def _quoted(name: str) -> str:
    """As it can be typed in a study file."""
    return name if name.isidentifier() else json.dumps(name, ensure_ascii=False)
