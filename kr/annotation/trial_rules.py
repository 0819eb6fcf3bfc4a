"""Finds the exclusion rules that would not do what their author meant."""

from typing import Any

from kr.errors import Place, Refusal, listing
from kr.values.design import Design
from kr.values.missing import is_missing
from kr.values.selection import Where, bounds, matches, phrase

Rows = list[dict[str, Any]]


def check_trial_number(where: Where, trials: Rows, design: Design, at: Place) -> None:
    """Refuse `trial` beside a condition: it reads as that condition's second trial, say, and is the recording's."""
    beside = [column for column in where if column in ("condition", "marker", *design.condition_factors)]
    if trials and "trial" in where and beside:
        raise Refusal(
            f"`trial` counts all of a recording's markers, not those of one `{beside[0]}`. To count within the "
            f"condition, write `trial_in_condition`. To count all markers, keep `trial` and drop `{beside[0]}`.",
            at=(*at, "trial"),
        )


def unjudged(exclude: Rows, recordings: Rows, trials: Rows, unreported: set[str]) -> list[str]:
    """A warning for each rule whose range keeps recordings or trials only because they lack the value.

    Trials of the `unreported` conditions need none.
    """
    warnings = []
    for where in (rule["where"] for rule in exclude):
        others = {column: clause for column, clause in where.items() if not bounds(clause)}
        for column in (column for column in where if column not in others):
            of_recordings = any(column in row for row in recordings)
            rows = recordings if of_recordings else [row for row in trials if row["condition"] not in unreported]
            lacking = [row for row in rows if is_missing(row.get(column)) and matches(others, row)]
            if lacking and any(column in row for row in rows):
                names = listing(dict.fromkeys(row["recording"] for row in lacking), 6)
                what = names if of_recordings else f"{len(lacking)} of the trials in {names}"
                warnings.append(
                    f"The rule that excludes {phrase(where)} keeps {what}, for lack of a value of {column}."
                )
    return warnings
