"""What models share: their usable rows, and one fit for each combination of `by`, where a failure stops no other."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.kit.folds import ranks
from kr.steps.kit.grouping import groups, missing, records, require_unit
from kr.values.design import natural
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import Columns, length, stacked
from kr.values.selection import phrase

TOO_FEW = "There are too few observations for this model."
CONSTANT = "The outcome's values are all equal."
EXACT = "The predictors give the outcome exactly, which leaves no error to estimate."


class NotEstimable(Exception):
    """One combination of `by` cannot be fitted, for the reason given."""


def usable_rows(
    table: pd.DataFrame, columns: list[str], unit: str, by: list[str]
) -> tuple[pd.DataFrame, list[Exclusion], pd.DataFrame, list[np.ndarray]]:
    """The rows with a finite value in all `columns`, the others' exclusions, and each group's keys and rows.

    A group that has lost all its rows is still there. Within a group, rows are in the order of their units.
    """
    require_unit(table, unit)
    columns = list(dict.fromkeys([*columns, unit]))
    floats = [name for name in columns if table[name].dtype.kind == "f"]
    table = table.assign(**{name: table[name].where(np.isfinite(table[name])) for name in floats})
    lacking, exclusions = missing(table, columns, [unit, *by])
    keys, codes = groups(table, by)
    table, codes = table[~lacking].reset_index(drop=True), codes[~lacking]
    order = np.lexsort((ranks(table[unit].to_numpy()), codes))
    return table, exclusions, keys, np.split(order, np.cumsum(np.bincount(codes, minlength=len(keys)))[:-1])


def block(**columns: Any) -> Columns:
    """Columns of one length, from sequences and from single values that hold for every row."""
    arrays = np.broadcast_arrays(*(np.atleast_1d(cells) for cells in columns.values()))
    return {
        name: cells.astype(object) if cells.dtype.kind == "U" else cells
        for name, cells in zip(columns, arrays, strict=True)
    }


def summary_rows(**values: float) -> Columns:
    """Summary statistics as rows."""
    return block(term=list(values), estimate=np.array(list(values.values()), dtype=float))


def with_keys(keys: pd.DataFrame, owners: np.ndarray, columns: Columns) -> pd.DataFrame:
    """`columns`, after the keys of the group that owns each row. A key named like an output becomes `input_NAME`."""
    if "not_estimable" in columns and pd.isna(columns["not_estimable"]).all():
        columns = {name: cells for name, cells in columns.items() if name != "not_estimable"}
    named = keys.rename(columns={name: f"input_{name}" for name in keys if name in columns})
    return pd.concat([named.iloc[owners].reset_index(drop=True), pd.DataFrame(columns)], axis=1)


def fit_each(
    keys: pd.DataFrame,
    members: list[np.ndarray],
    fit: Callable[[np.ndarray], Outcome],
    outputs: Iterable[str],
    terms: list[str],
    exclusions: list[Exclusion],
) -> Outcome:
    """Join the outcomes of `fit` on each group's row numbers, each after its group's keys.

    The `outputs` are there even if no fit gives them. A group that is not estimable gives `terms` in the first.
    """
    names, fits = list(outputs), []
    whole = Outcome({}, list(exclusions))
    for key, rows in zip(records(keys), members, strict=True):
        try:
            outcome = fit(rows)
        except NotEstimable as reason:
            if not names:
                raise Refusal(f"{reason} ({phrase(key)})" if key else str(reason)) from None
            named = {"term": terms} if terms else {}
            gap = block(**named, estimate=np.nan, n=len(rows), not_estimable=str(reason))
            outcome = Outcome({names[0]: gap}, warnings=[f"Nothing was fitted. {reason}"])
        fits.append(outcome.outputs)
        place = f" ({phrase(key)})" if key else ""
        whole.exclusions += [replace(exclusion, keys=key | exclusion.keys) for exclusion in outcome.exclusions]
        whole.warnings += [warning + place for warning in outcome.warnings]
        whole.notes |= {name + place: note for name, note in outcome.notes.items()}
    for name in dict.fromkeys([*names, *(name for tables in fits for name in tables)]):
        parts = [tables.get(name, {}) for tables in fits]
        owners = np.repeat(np.arange(len(parts)), [length(part) for part in parts])
        whole.outputs[name] = with_keys(keys, owners, stacked(parts) or {"estimate": np.empty(0)})
    return whole


def fit_groups(
    table: pd.DataFrame,
    by: list[str],
    fit: Callable[[dict[str, Any], pd.DataFrame], Outcome],
    *,
    main: str | None = None,
    sort: bool = False,
) -> Outcome:
    """Call `fit(keys, rows)` for each combination of `by`, and join the outcomes, whose tables are DataFrames.

    Groups come in the table's order or, with `sort`, in natural order. If `fit` raises NotEstimable, its group gets
    one row with the reason in the output `main`; without a `main`, the step is refused.
    """
    keys, codes = groups(table, by)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    group_keys = records(keys)
    order = list(range(len(members)))
    if sort:
        order.sort(key=lambda group: [natural(cell) for cell in group_keys[group].values()])

    def fit_rows(rows: np.ndarray) -> Outcome:
        key = group_keys[codes[rows[0]]]
        outcome = fit(key, table.iloc[rows])
        return replace(outcome, outputs={name: _without_keys(part, by, key) for name, part in outcome.outputs.items()})

    return fit_each(keys.iloc[order], [members[group] for group in order], fit_rows, [main] if main else [], [], [])


def _without_keys(table: pd.DataFrame, by: list[str], key: dict[str, Any]) -> Columns:
    """A fit's table, less the columns that only repeat its group's keys."""
    repeated = [name for name in by if name in table and (table[name].dropna() == key.get(name)).all()]
    return {name: table[name].to_numpy() for name in table if name not in repeated}
