"""Each participant's share in one result, as the joint test of a multiverse needs it."""

from collections import defaultdict
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from kr.planning.checks import tested_term
from kr.planning.columns import resolve_by
from kr.syntax.analysis import Step
from kr.values.design import Design
from kr.values.packing import Columns
from kr.values.selection import same, selected


class Unit(NamedTuple):
    """`label` is the group or covariate of a comparison between units, which is adjusted for `controls`."""

    value: float
    label: float | None = None
    controls: tuple[float, ...] = ()


def units_behind(
    step: Step, hypothesis: dict[str, Any], table: Columns, row: dict[str, Any], design: Design
) -> dict[str, Unit] | None:
    """In the hypothesis's direction. None if the comparison has no single value for each unit."""
    given, factor = step.parameters, hypothesis["factor"]
    unit, value, column = given.get("unit_of_analysis", ""), given.get("value", ""), factor or hypothesis["against"]
    levels = hypothesis["levels"] or given.get("levels") or row.get("compared", "").split(" - ")
    terms = [*(given.get("predictors") or ()), *(given.get("factors") or ()), *(given.get("controlling") or ())]
    others = list(dict.fromkeys(name for term in terms for name in term.split(":") if name != column))
    needed = [unit, value, *filter(None, [column]), *others]
    implied = tested_term(step, hypothesis)
    if (
        not set(needed) <= set(table)
        or (factor and len(levels) != 2)
        or ("term" in row and "term" not in table and not (implied and row["term"].partition("[")[0] == implied))
    ):
        return None
    keep = selected(given.get("where") or {}, table)
    for name in resolve_by(step, table, design):
        keep &= table[name] == row[name] if name in row else ~_known(table[name])
    for name in needed:
        keep &= _known(table[name])
    if factor:
        keep &= selected({factor: levels}, table)
    own = {name: table[name][keep] for name in needed}
    if not keep.any():
        return {}
    values = _numbers(own[value], value, design)
    if factor:
        labels = np.array([float(same(cell, levels[0])) for cell in own[factor].tolist()])[:, None]
    else:
        labels = _numbers(own[column], column, design) if column else np.zeros_like(values)
    if values.shape[1] != 1 or labels.shape[1] != 1:
        return None
    members: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(own[unit].tolist()):
        members[name].append(index)
    varying = {name for name in needed if any(len(set(own[name][rows].tolist())) > 1 for rows in members.values())}
    if given.get("factors"):
        # An ANOVA averages over its other within factors, and takes only the units that have every cell.
        most = max(map(len, members.values()))
        members = {name: rows for name, rows in members.items() if len(rows) == most}
    elif varying & {*others, hypothesis["against"]}:
        return None
    controls = np.hstack(
        [values[:, :0], *(_numbers(own[name], name, design) for name in others if name not in varying)]
    )
    found, null = {}, given.get("mu") or 0
    if factor and given.get("levels") and given["levels"] != levels:
        null = -null
    for name, rows in members.items():
        mine, label = values[rows, 0], labels[rows, 0]
        if not column:
            found[name] = Unit(fmean(mine) - null)
        elif column not in varying:
            found[name] = Unit(fmean(mine) - null * label[0], label[0], tuple(controls[rows[0]]))
        elif np.ptp(label):
            found[name] = Unit(fmean(mine[label == 1]) - fmean(mine[label == 0]) - null)
    return found


def _known(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind == "O":
        return np.array([cell is not None and cell == cell for cell in cells.tolist()], dtype=bool)
    return np.isfinite(cells)


def _numbers(cells: np.ndarray, column: str, design: Design) -> np.ndarray:
    """Rows by columns: the numbers themselves, or an indicator for each category but the first."""
    if cells.dtype.kind != "O":
        return cells.astype(float)[:, None]
    levels = design.levels(column, cells.tolist())
    return (cells[:, None] == np.array(levels[1:] or levels, dtype=object)).astype(float)
