"""Each participant's share in one result, as the joint test of a multiverse needs it."""

from collections import defaultdict
from dataclasses import dataclass
from math import isnan
from statistics import fmean

import numpy as np

from kr.hypotheses.matching import Match
from kr.planning.columns import resolve_by
from kr.syntax.analysis import Step
from kr.terms import KR
from kr.values.design import Design
from kr.values.packing import Columns
from kr.values.selection import same, selected


@dataclass(frozen=True)
class ParticipantEffect:
    """`label` is the group or covariate of a comparison between participants, which is adjusted for `controls`."""

    value: float
    label: float | None = None
    controls: tuple[float, ...] = ()


def participant_effects(
    step: Step, match: Match, given: Columns, design: Design
) -> dict[str, ParticipantEffect] | None:
    """In the hypothesis's direction, from the step's input. None if the comparison has no single value for each person."""
    comparison = match.comparison
    unit = step.type.setting(KR.UnitRole, step.parameters, "")
    others = [*(held.column for held in comparison.held), *comparison.adjusted_for]
    needed = [unit, comparison.outcome, *comparison.columns, *others]
    if not set(needed) <= set(given) or not _is_one_plain_effect(step, match):
        return None
    column = comparison.columns[0] if comparison.term else None
    levels = comparison.term[0].levels[:: match.sign] if comparison.term else ()

    keep = _rows_behind(step, match, given, design)
    for name in needed:
        keep &= _is_known(given[name])
    if column and levels:
        keep &= selected({column: list(levels)}, given)
    if not keep.any():
        return {}
    rows = {name: given[name][keep] for name in needed}
    values = _as_numbers(rows[comparison.outcome], comparison.outcome, design)
    labels = _labels(rows, column, levels, design) if column else np.zeros_like(values)
    if values.shape[1] != 1 or labels.shape[1] != 1:
        return None

    people = _rows_by_person(rows[unit])
    varying = {
        name for name in needed if any(len(set(rows[name][indices].tolist())) > 1 for indices in people.values())
    }
    averaged = {held.column for held in comparison.held if held.at is None}
    if varying & (set(others) - averaged) or (column in varying and not levels):
        return None
    if varying & averaged:
        # The average over another factor's levels is a person's own only if they have every cell.
        most = max(map(len, people.values()))
        people = {name: indices for name, indices in people.items() if len(indices) == most}
    controls = np.hstack(
        [values[:, :0], *(_as_numbers(rows[name], name, design) for name in others if name not in varying)]
    )

    null = match.sign * (step.type.setting(KR.NullValueRole, step.parameters) or 0)
    effects = {}
    for name, indices in people.items():
        value, label = values[indices, 0], labels[indices, 0]
        if not column:
            effects[name] = ParticipantEffect(fmean(value) - null)
        elif column not in varying:
            effects[name] = ParticipantEffect(fmean(value) - null * label[0], label[0], tuple(controls[indices[0]]))
        elif np.ptp(label):
            effects[name] = ParticipantEffect(fmean(value[label == 1]) - fmean(value[label == 0]) - null)
    return effects


def _is_one_plain_effect(step: Step, match: Match) -> bool:
    """A mean, a difference of two levels or a slope; not an interaction, a simple effect or a summary such as accuracy."""
    comparison = match.comparison
    if not comparison.is_average or len(comparison.term) > 1:
        return False
    if comparison.term:
        return len(comparison.term[0].levels) in (0, 2) and comparison.term[0].power == 1
    is_intercept = comparison.held or comparison.adjusted_for
    return not is_intercept and step.type.parameter(KR.FeaturesRole) is None


def _rows_behind(step: Step, match: Match, given: Columns, design: Design) -> np.ndarray:
    """The rows of the input that went into the matched result."""
    keep = selected(step.type.setting(KR.SelectionRole, step.parameters) or {}, given)
    for name in resolve_by(step, given, design):
        keep &= given[name] == match.cells[name] if name in match.cells else ~_is_known(given[name])
    return keep


def _rows_by_person(names: np.ndarray) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, name in enumerate(names.tolist()):
        rows[name].append(row)
    return rows


def _labels(rows: Columns, column: str, levels: tuple[str, ...], design: Design) -> np.ndarray:
    """1 for the first of two levels and 0 for the second, or else the covariate itself."""
    if levels:
        return np.array([float(same(cell, levels[0])) for cell in rows[column].tolist()])[:, None]
    return _as_numbers(rows[column], column, design)


def _is_known(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind != "O":
        return np.isfinite(cells)
    return np.array([not (cell is None or (isinstance(cell, float) and isnan(cell))) for cell in cells.tolist()], bool)


def _as_numbers(cells: np.ndarray, column: str, design: Design) -> np.ndarray:
    """Rows by columns: the numbers themselves, or an indicator for each category but the first."""
    if cells.dtype.kind != "O":
        return cells.astype(float)[:, None]
    levels = design.levels(column, cells.tolist())
    return (cells[:, None] == np.array(levels[1:] or levels, dtype=object)).astype(float)
