"""Picks each row's test from the ontology's decision table, and runs it."""

from inspect import signature
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.hypothesis_tests.assumptions import checks
from kr.steps.hypothesis_tests.brunner_munzel import typical_variances
from kr.steps.hypothesis_tests.count_tests import coded, crosstab, expected_counts
from kr.steps.kit.grouping import groups
from kr.steps.kit.samples import compared, levels_of, one_way
from kr.steps.kit.spreads import gross_spread
from kr.values.comparison import level_text
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.selection import phrase, selected


def _scale(column: pd.Series, declared: str | None) -> str:
    if declared:
        return "interval" if declared == "ratio" else declared
    if column.dtype.kind not in "fiub":
        return "interval" if pd.to_numeric(column, errors="coerce").notna().mean() > 0.5 else "nominal"
    return "nominal" if set(column.dropna().unique().tolist()) == {0, 1} else "interval"


def _fits(facts: pd.DataFrame, conditions: list[dict[str, Any]]) -> np.ndarray:
    fits = np.ones(len(facts), dtype=bool)
    for condition in conditions:
        cells = facts[condition["key"]].to_numpy()
        fits &= np.isin(cells, condition["values"]) if condition["values"] else ~(cells < condition["least"])
    return fits


def compare(
    table: pd.DataFrame,
    *,
    scale: str | None,
    factor: str | None,
    levels: list[str] | None,
    mu: float,
    alternative: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    seed: int,
    variables: dict[str, Any],
    decisions: list[dict[str, Any]],
) -> Outcome:
    """Run, for each combination of `by`, the first test of `decisions` whose conditions its data meet."""
    if levels and not factor:
        raise Refusal("`levels` needs the `factor` whose levels they are.", at=("levels",))
    scale = _scale(table[value], scale or variables.get(value, {}).get("scale"))
    numeric, names = coded(table, value, design) if scale == "nominal" else (table, [])
    samples = one_way(numeric, value, unit_of_analysis, by, factor, levels, design)
    count = len(chosen := levels_of(table, factor, levels, design) if factor else [None])
    situation = {"groups": ("one", "two", "several")[min(count, 3) - 1], "scale": scale}
    situation["pairing"] = "paired" if samples.within else "unpaired"
    sides, unknown = samples.sides(), np.full(len(samples.keys), np.nan)
    is_gross = scale == "ordinal" and samples.between and gross_spread(*typical_variances(sides))
    facts = pd.DataFrame(
        situation
        | {
            "spreads": "unequal" if is_gross else "alike",
            "least_n": np.min([(~np.isnan(side)).sum(axis=1) for side in sides], axis=0),
            "normality_p": checks(sides)["normality_p"] if scale == "interval" else unknown,
            "least_expected": np.fmin.reduce(expected_counts(crosstab(samples, len(names))), axis=(1, 2))
            if names
            else unknown,
        }
    )
    if factor:
        table = table[selected({factor: [level_text(level) for level in chosen]}, table)]
    given = {
        "value": value,
        "unit_of_analysis": unit_of_analysis,
        "by": by,
        "alpha": alpha,
        "design": design,
        "seed": seed,
    }
    given |= {"factor": factor, "factors": [factor], "levels": factor and [level_text(level) for level in chosen]}
    given |= {"mu": mu, "alternative": alternative}
    test, waiting = groups(table, by)[1], np.ones(len(facts), dtype=bool)
    outcome, parts = Outcome({}, samples.exclusions, notes=dict(situation)), []
    for decision in decisions:
        rows = waiting & _fits(facts, decision["when"])
        if not rows.any():
            continue
        waiting &= ~rows
        name, arguments = decision["use"], decision["arguments"]
        for key in (key for key, plain in (("mu", 0), ("alternative", "two_sided")) if given[key] != plain):
            if key not in arguments:
                raise Refusal(f"These data call for {name}, which takes no `{key}`.", at=(key,))
        function = resolve_name(decision["function"])
        arguments = arguments | {key: setting for key, setting in given.items() if key in arguments}
        taken = signature(function).parameters
        tested = function(table[rows[test]], **{key: setting for key, setting in arguments.items() if key in taken})
        part = tested.outputs["tests"].drop(columns=[] if "term" in by else ["term"], errors="ignore")
        parts.append(part.assign(chosen_test=name, chosen_because=decision["reason"]).set_axis(np.flatnonzero(rows)))
        outcome.warnings += tested.warnings
        outcome.notes |= {f"{key} ({name})": note for key, note in tested.notes.items()}
    if waiting.any():
        raise Refusal(f"No test here fits these data ({phrase(situation)}). Name two `levels`, or use a model.")
    tests = pd.concat(parts).sort_index().drop(columns="exact", errors="ignore")
    if factor:
        tests["compared"] = compared(chosen)
    outcome.outputs["tests"] = tests
    return outcome
