"""A study's contrasts, applied to the rows of a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kr.errors import Refusal, listing, unknown
from kr.steps.aggregation.errors import mean_errors
from kr.steps.kit.grouping import groups, numbers, records, shared_unit
from kr.steps.kit.weights import cells
from kr.values.design import Contrast, Design
from kr.values.outcome import Exclusion, Outcome
from kr.values.selection import phrase, selected

Cells = list[tuple[dict[str, str], float]]


def contrast(
    table: pd.DataFrame,
    *,
    only: list[str] | None,
    carry: list[str] | None,
    baseline: dict[str, str] | None,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    contrasts: dict[str, Contrast],
    design: Design,
) -> Outcome:
    """Each of the study's contrasts, as a weighted sum of each unit's cells. A unit that lacks a cell is excluded.

    A contrast whose rows all come from different recordings, as one of sessions does, has a standard error.
    """
    if not contrasts:
        raise Refusal("The study has no `contrasts` to apply.")
    for name in only or ():
        if name not in contrasts:
            raise unknown("contrast", name, contrasts, ("only",))
    outcome, parts = Outcome({}), []
    conditions = design if "condition" in table else Design()
    for name in only or contrasts:
        weights = contrasts[name]
        weighted = cells(weights, conditions)
        compared = {column for cell, _ in weighted for column in cell}
        if lacking := sorted(compared - set(table)):
            outcome.warnings.append(f"The contrast {name} was not applied: the table has no {listing(lacking)}.")
            continue
        if "condition" in compared:
            compared |= set(design.condition_factors)
        kept = [column for column in by if column not in compared]
        # First-level errors say nothing of how people differ, so only a contrast within one person has any.
        sources = design.sources if value == "estimate" and unit_of_analysis in kept else None
        part, exclusions = _apply(table, value, kept, weighted, name, sources)
        if part.empty:
            # No recording holds every cell, so the contrast lies across a participant's recordings.
            pooled = _pooled(table, kept, sorted(compared & set(table)), unit_of_analysis, design)
            kept = [column for column in kept if column not in pooled]
            part, exclusions = _apply(table, value, kept, weighted, name, sources)
            outcome.notes[f"pooled ({name})"] = listing(pooled) or "nothing"
        if part.empty:
            outcome.warnings.append(f"The contrast {name} has no result: no {unit_of_analysis} has all its cells.")
        for column in carry or ():
            own = _weights_along(table, column, weights, kept)
            part[column] = _beside(part, table, column, kept, cells(own, conditions))
            outcome.notes[f"{column} ({name})"] = f"contrasted over {listing(own)}" if own else "unchanged"
        if baseline and set(baseline) <= set(weights):
            at_baseline = weights | {column: {level: 1.0} for column, level in baseline.items()}
            part["baseline_estimate"] = _beside(part, table, value, kept, cells(at_baseline, conditions))
        parts.append(part)
        outcome.exclusions += exclusions
    if not parts:
        raise Refusal(" ".join(outcome.warnings))
    outcome.outputs["table"] = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    return outcome


def _weights_along(table: pd.DataFrame, column: str, weights: Contrast, kept: list[str]) -> Contrast:
    """The part of a contrast along which a column changes. A score of each session changes by session, not by region."""
    keys = list(dict.fromkeys(key for key in (*kept, *weights) if key in table))

    def changes_along(key: str) -> bool:
        codes = groups(table, [other for other in keys if other != key])[1]
        return bool(table[column].groupby(codes).nunique().max() > 1)

    return {key: of_key for key, of_key in weights.items() if key in table and changes_along(key)}


def _beside(part: pd.DataFrame, table: pd.DataFrame, column: str, by: list[str], weighted: Cells) -> np.ndarray:
    """Another weighted sum for each row of `part`. It is NaN where a cell is missing."""
    sums = _apply(table, column, by, weighted, "")[0]
    return part[by].merge(sums[[*by, "estimate"]], how="left", on=by)["estimate"].to_numpy()


def _pooled(table: pd.DataFrame, kept: list[str], compared: list[str], unit: str, design: Design) -> list[str]:
    """The columns that change along with the compared ones, and so cannot be held fixed."""

    def follows(column: str) -> bool:
        alone = table.groupby(unit)[column].nunique().max() > 1
        return bool(alone and table.groupby([unit, *compared], dropna=False)[column].nunique().max() <= 1)

    return [c for c in kept if c != unit and (c in design.sources or (unit in table and follows(c)))]


def _apply(
    table: pd.DataFrame, value: str, by: list[str], weighted: Cells, name: str, sources: Sequence[str] | None = None
) -> tuple[pd.DataFrame, list[Exclusion]]:
    """With `sources`, the columns that tell independent rows apart, the sums get standard errors where they can."""
    masks = [selected({column: [level] for column, level in cell.items()}, table) for cell, _ in weighted]
    relevant = np.any(masks, axis=0)
    table = table[relevant]
    result, codes = groups(table, by)
    values = numbers(table, value)
    cell_rows = [mask[relevant] & ~np.isnan(values) for mask in masks]
    counts = np.array([np.bincount(codes[rows], minlength=len(result)) for rows in cell_rows])
    sums = np.array([np.bincount(codes[rows], values[rows], len(result)) for rows in cell_rows])
    whole = counts.all(axis=0)
    exclusions = [
        Exclusion("row", keys | {"contrast": name}, "missing_cell", f"It has no value for {phrase(weighted[gap][0])}.")
        for keys, gap in zip(records(result[~whole]), counts[:, ~whole].argmin(axis=0), strict=True)
    ]
    estimate = np.array([weight for _, weight in weighted]) @ (sums / np.maximum(counts, 1))
    result = result.assign(contrast=name, estimate=estimate)
    if sources is not None:
        cell_weights = np.array([weight for _, weight in weighted])[:, None] / np.maximum(counts, 1)
        row_weights = (cell_weights[:, codes] * cell_rows).sum(axis=0)
        counted = row_weights != 0
        if errors := mean_errors(table[counted], codes[counted], row_weights[counted], None, sources):
            result = result.join(pd.DataFrame(errors))
    result = result.assign(n=counts.sum(axis=0), **shared_unit(table, value, codes))
    return result[whole], exclusions
