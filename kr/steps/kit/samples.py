"""A long table as arrays with one row for each test, so that all tests are computed at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal, listing, unknown
from kr.steps.kit.grouping import (
    explain_gaps,
    groups,
    missing,
    numbers,
    records,
    require_independent,
    require_unit,
    shared_unit,
)
from kr.values.comparison import COMPARISON, LOOKS, Comparison, Predictor, level_text
from kr.values.design import Design, natural
from kr.values.outcome import Exclusion, Outcome
from kr.values.selection import phrase, same

# Each factor's levels, in order.
Factors = dict[str, list[Any]]
Statistics = dict[str, np.ndarray]

MAX_CELLS = 10_000
_GLANCE_ROWS = 5000
TOO_FEW = "It has too few observations."
CONSTANT = "Its values are all equal."
_RELATIONS = {"two_sided": "differs from", "greater": "is above", "less": "is below"}
_INFERENTIAL = ("standard_error", "ci_low", "ci_high", "statistic", "p", "effect_size", "bayes_factor")


@dataclass
class Samples:
    """The column `outcome`, with a row of `keys` for each test. `values` is test × observation × within cell.

    `group` gives each observation's between cell, and `member` its unit's rank among all units. Both pad
    with -1, and `values` with NaN.
    """

    outcome: str
    keys: pd.DataFrame
    values: np.ndarray
    group: np.ndarray
    member: np.ndarray
    between: Factors
    within: Factors
    unit: Statistics
    exclusions: list[Exclusion] = field(default_factory=list)

    @property
    def n(self) -> np.ndarray:
        return (self.group >= 0).sum(axis=1)

    def sides(self) -> list[np.ndarray]:
        """Test × observation: one array for each group, or else one of the values or the paired differences."""
        if self.between:
            count = prod(map(len, self.between.values()))
            return [np.where(self.group == index, self.values[..., 0], np.nan) for index in range(count)]
        return [self.values[..., 0] - self.values[..., 1] if self.within else self.values[..., 0]]

    def subject(self, measure: str) -> str:
        """What is tested, in words."""
        for name, levels in (self.between | self.within).items():
            return f"the {'paired ' if self.within else ''}difference in {measure} ({name} {compared(levels)})"
        return f"the {measure}"

    def conclude(
        self,
        statistics: Statistics,
        reasons: dict[str, np.ndarray],
        notes: dict[str, Any],
        comparison: Comparison | None = None,
    ) -> Outcome:
        """The step's outcome. A row for which one of `reasons` holds loses its inferential statistics.

        `comparison` is what every row tests: by default, a two-sided test of the estimate, if there is one, against 0.
        """
        has_estimate = "estimate" in statistics
        comparison = comparison or self.comparison(signed_by="estimate" if has_estimate else None)
        tests = tabulate(self.keys, {"n": self.n} | statistics | (self.unit if has_estimate else {}), reasons)
        return Outcome({"tests": tests.assign(**{COMPARISON: comparison})}, self.exclusions, notes=notes)

    def comparison(
        self, null: float = 0.0, alternative: str = "two_sided", signed_by: str | None = "estimate"
    ) -> Comparison:
        """What a test of these samples compares. `null` is the cell of `signed_by` when there is no effect."""
        term = tuple(predictor(name, levels) for name, levels in (self.between | self.within).items())
        return Comparison(self.outcome, term, float(null), signed_by, LOOKS[alternative])


def group_sizes(samples: Samples) -> Statistics:
    if not samples.between:
        return {}
    return {"n_first": (samples.group == 0).sum(axis=1), "n_second": (samples.group == 1).sum(axis=1)}


def tabulate(keys: pd.DataFrame, statistics: Statistics, reasons: dict[str, np.ndarray]) -> pd.DataFrame:
    """A row for each test. A key that is named like a statistic becomes `input_NAME`."""
    keys = keys.rename(columns={name: f"input_{name}" for name in keys if name in statistics and name != "unit"})
    reasons = reasons | {"Its values give no finite statistic.": np.isnan(statistics["p"])}
    void = np.any(list(reasons.values()), axis=0)
    blanked = {name: np.where(void, np.nan, statistics[name]) for name in _INFERENTIAL if name in statistics}
    tests = keys.assign(**statistics | blanked)
    explain_gaps(tests, reasons)
    return tests


def hypotheses(subject: str, null: float, alternative: str, effect_size: str) -> dict[str, Any]:
    claim = subject[0].upper() + subject[1:]
    return stated(f"{claim} is {null:g}.", f"{claim} {_RELATIONS[alternative]} {null:g}.", effect_size, alternative)


def stated(null: str, other: str, effect_size: str, sidedness: str = "two_sided") -> dict[str, Any]:
    """The notes that every test records."""
    notes = {"null_hypothesis": null, "alternative_hypothesis": other, "sidedness": sidedness}
    return notes | {"effect_size": effect_size} if effect_size else notes


def predictor(factor: str, levels: Sequence[Any]) -> Predictor:
    return Predictor(factor, tuple(map(level_text, levels)))


def compared(levels: Sequence[Any]) -> str:
    """The cell of the `compared` column, which is for display: nothing reads levels back from it."""
    return (" - " if len(levels) == 2 else ", ").join(map(level_text, levels))


def levels_of(table: pd.DataFrame, factor: str, levels: list[str] | None, design: Design) -> list[Any]:
    """The levels to compare. Of two that the analyst does not order, the first is the reference, and so comes last."""
    if levels is not None:
        if len(set(levels)) < len(levels):
            raise Refusal("`levels` names one level twice.", at=("levels",))
        return levels
    present = design.levels(factor, table[factor].dropna().unique().tolist())
    if len(present) < 2:
        raise Refusal(f"There is nothing to compare: {factor} has only the level {listing(present) or 'missing'}.")
    return present[::-1] if len(present) == 2 else present


def varies_within(table: pd.DataFrame, factor: str, unit: str, by: list[str], design: Design) -> bool:
    """As the study declares; failing that, whether any unit has several of its levels."""
    if unit == "participant" and factor in design.factors and design.factors[factor].varies:
        return design.factors[factor].varies == "within"
    require_unit(table, unit)
    if len(table) > _GLANCE_ROWS and varies_within(table[:_GLANCE_ROWS], factor, unit, by, design):
        return True
    keys, cells = groups(table, list(dict.fromkeys([unit, *by])))
    level, one = pd.factorize(np.asarray(table[factor]))[0], np.zeros(len(keys), dtype=int)
    known = (level >= 0) & keys[unit].notna().to_numpy()[cells]
    one[cells[known]] = level[known]
    return bool((one[cells] != level)[known].any())


def one_or_two(
    table: pd.DataFrame,
    value: str,
    unit: str,
    by: list[str],
    factor: str | None,
    levels: list[str] | None,
    design: Design,
    paired: bool | None = None,
) -> Samples:
    """One sample, or two levels of a factor. Unless `paired` says, the design decides whether they are paired."""
    if (factor is None) != (levels is None):
        raise Refusal("`factor` and `levels` go together: name the column, and the two levels to compare.")
    return one_way(table, value, unit, by, factor, levels, design, paired)


def one_way(
    table: pd.DataFrame,
    value: str,
    unit: str,
    by: list[str],
    factor: str | None,
    levels: list[str] | None,
    design: Design,
    paired: bool | None = None,
) -> Samples:
    if factor is None:
        return collect(table, value, unit, by, {}, {})
    named = {factor: levels_of(table, factor, levels, design)}
    paired = varies_within(table, factor, unit, by, design) if paired is None else paired
    return collect(table, value, unit, by, {} if paired else named, named if paired else {})


def _cells(table: pd.DataFrame, factors: Factors) -> np.ndarray:
    """Each row's cell among the crossed levels: -1 if a level is missing, and -2 if it is not one of those compared."""
    cells = np.zeros(len(table), dtype=int)
    for name, levels in factors.items():
        codes, present = pd.factorize(np.asarray(table[name]))
        places = np.append(np.full(len(present), -2), -1)
        for index, level in enumerate(levels):
            hits = [same(cell, level) if isinstance(level, str) else cell == level for cell in present.tolist()]
            if not any(hits):
                raise unknown(f"row with {name}", level, map(level_text, present.tolist()), ("levels",))
            places[np.flatnonzero(hits)] = index
        place = places[codes]
        cells = np.where((cells < 0) | (place < 0), np.minimum(cells, place), cells * len(levels) + place)
    return cells


def collect(
    table: pd.DataFrame, value: str | list[str], unit: str, by: list[str], between: Factors, within: Factors
) -> Samples:
    """Each unit's values, in the natural order of units. Several `value` columns take the place of within cells."""
    columns, factors = [value] if isinstance(value, str) else value, between | within
    require_unit(table, unit)
    if clash := [name for name in factors if name in (*by, unit)]:
        raise Refusal(f"{clash[0]} is compared, so it cannot also be in `by` or be the unit of analysis.")
    width, cells = prod(map(len, within.values())), prod(map(len, factors.values()))
    if cells > MAX_CELLS:
        raise Refusal(f"The levels of {listing(factors)} make {cells} cells; the limit is {MAX_CELLS}.")
    cell = _cells(table, factors)
    if (cell == -2).any():
        table, cell = table[cell != -2], cell[cell != -2]
    read = np.column_stack([numbers(table, column) for column in columns])
    codes, names = pd.factorize(np.asarray(table[unit]))
    order = sorted(range(len(names)), key=lambda index: natural(names[index]))
    member = np.append(np.argsort(order), -1)[codes]
    lacking = ~np.isfinite(read).all(axis=1) | (cell < 0) | (member < 0)
    needed = list(dict.fromkeys([*columns, *factors, unit]))
    exclusions = (
        missing(table[lacking].replace([np.inf, -np.inf], np.nan), needed, [unit, *by, *factors])[1]
        if lacking.any()
        else []
    )
    if (cell < 0).any():
        table, read, member, lacking, cell = (column[cell >= 0] for column in (table, read, member, lacking, cell))
    keys, test = groups(table, by)
    units = shared_unit(table, columns[0], test)
    if lacking.any():
        table, read, member, test, cell = (column[~lacking] for column in (table, read, member, test, cell))

    size = max(len(names), 1)
    row, pairs = pd.factorize(test * size + member, sort=True)
    (test, member), (group, place) = np.divmod(pairs, size), np.divmod(cell, width)
    counts = np.bincount(row * width + place, minlength=len(pairs) * width).reshape(-1, width)
    cell_of_pair = np.zeros(len(pairs), dtype=int)
    cell_of_pair[row] = group
    if counts.max(initial=0) > 1 or (cell_of_pair[row] != group).any():
        require_independent(table, unit, [*by, *factors])
        raise Refusal(
            f"The same {unit} has rows at several levels of {listing(between)}, which this test takes as different"
            " people. Use a paired test, such as paired_t, wilcoxon or friedman."
        )
    wide = np.full((len(pairs), width, len(columns)), np.nan)
    wide[row, place] = read
    whole = counts.all(axis=1)
    for key, who, gap in zip(
        records(keys.iloc[test[~whole]]), member[~whole], counts[~whole].argmin(axis=1), strict=True
    ):
        indices = np.unravel_index(gap, [len(levels) for levels in within.values()])
        absent = phrase({name: level_text(within[name][index]) for name, index in zip(within, indices, strict=True)})
        what, name = "participant" if unit == "participant" else "row", names[order[who] : order[who] + 1].tolist()[0]
        exclusions.append(Exclusion(what, {unit: name} | key, "unpaired", f"It has no value for {absent}."))

    test = test[whole]
    slot = np.arange(len(test)) - np.searchsorted(test, test)

    def padded(cells: np.ndarray, filler: float) -> np.ndarray:
        result = np.full((len(keys), slot.max(initial=0) + 1, *cells.shape[1:]), filler)
        result[test, slot] = cells[whole]
        return result

    values = padded(wide.reshape(len(pairs), width * len(columns)), np.nan)
    return Samples(
        columns[0], keys, values, padded(cell_of_pair, -1), padded(member, -1), between, within, units, exclusions
    )


def summary(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count, mean and sample variance along the last axis. Values that differ only by rounding have variance 0."""
    present = ~np.isnan(values)
    n, top = present.sum(axis=-1), np.fmax.reduce(values, axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        shifted = np.where(present, values - top[..., None], 0)
        mean = shifted.sum(axis=-1) / n
        variance = (np.where(present, shifted - mean[..., None], 0) ** 2).sum(axis=-1) / np.where(n > 1, n - 1, np.nan)
    return n, mean + top, np.where(np.sqrt(variance) < 40 * np.spacing(np.abs(top)), 0, variance)
