"""What models share: their usable rows, and one fit for each combination of `by`, where a failure stops no other."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kr.steps.kit.folds import ranks
from kr.steps.kit.grouping import groups, missing, records, require_unit
from kr.steps.kit.inference import correct
from kr.steps.kit.model_matrix import Model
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
    """Join the outcomes of `fit` on each group's rows. One that is not estimable gives `terms` in the first output."""
    parts: dict[str, list[Columns]] = {name: [] for name in outputs}
    whole = Outcome({}, list(exclusions))
    for key, rows in zip(records(keys), members, strict=True):
        try:
            outcome = fit(rows)
        except NotEstimable as reason:
            gap = block(term=terms, estimate=np.nan, n=len(rows), not_estimable=str(reason))
            outcome = Outcome({next(iter(parts)): gap}, warnings=[f"Nothing was fitted. {reason}"])
        for name, tables in parts.items():
            tables.append(outcome.outputs.get(name, {}))
        place = f" ({phrase(key)})" if key else ""
        whole.exclusions += [replace(each, keys=key | each.keys) for each in outcome.exclusions]
        whole.warnings += [warning + place for warning in outcome.warnings]
        whole.notes |= {name + place: note for name, note in outcome.notes.items()}
    for name, tables in parts.items():
        owners = np.repeat(np.arange(len(tables)), [length(table) for table in tables])
        whole.outputs[name] = with_keys(keys, owners, stacked(tables) or {"estimate": np.empty(0)})
    return whole


def name_comparisons(outcome: Outcome, model: Model, members: list[np.ndarray]) -> Outcome:
    """Add `compared` to the first output, in which each group's rows begin with its intercept."""
    table, named = next(iter(outcome.outputs.values())), [model.compared(rows) for rows in members]
    if any(named):
        owners = np.cumsum(table["term"] == "intercept") - 1
        table["compared"] = [named[owner].get(term) for owner, term in zip(owners, table["term"], strict=True)]
    return outcome


def correct_terms(outcome: Outcome, terms: Iterable[str], correction: str, family: list[str] | None) -> Outcome:
    """Correct the p-values of `terms`, but for the intercept, in the first output."""
    table = next(iter(outcome.outputs.values()))
    if "p" not in table:
        table["p"] = np.nan
    outcome.notes |= correct(table, correction, family, table["term"].isin(set(terms) - {"intercept"}).to_numpy())
    return outcome
