"""The total effect of one column on another, identified by the back-door criterion (Pearl 1995)."""

from collections.abc import Collection

import networkx as nx
import pandas as pd

from kr.errors import Refusal, listing, unknown
from kr.steps.kit.grouping import require_independent
from kr.steps.kit.model_matrix import is_categorical
from kr.steps.regression.coefficients import with_compared_last
from kr.steps.regression.linear_regression import least_squares
from kr.steps.regression.model_outputs import Regression
from kr.values.comparison import COMPARISON
from kr.values.design import Design
from kr.values.outcome import Outcome


def adjustment_set(
    edges: list[list[str]], treatment: str, value: str, measured: Collection[str], proposed: list[str] | None
) -> list[str]:
    """`proposed`, if it blocks every back-door path; without one, a minimal set of `measured` columns that does."""
    graph = nx.DiGraph([tuple(edge) for edge in edges])
    if not edges:
        raise Refusal("The study needs a `causal_graph`: a list of [cause, effect] pairs.")
    if not nx.is_directed_acyclic_graph(graph):
        cycle = " → ".join(cause for cause, _ in nx.find_cycle(graph))
        raise Refusal(f"It has a cycle through {cycle}.", at=("study", "causal_graph"))
    for name in (name for name in (treatment, value, *(proposed or ())) if name not in graph):
        raise unknown("variable of the causal graph called", name, graph)
    if value not in (affected := nx.descendants(graph, treatment)):
        raise Refusal(f"The causal graph has no path from {treatment} to {value}, so it says that the effect is 0.")
    graph.remove_edges_from(list(graph.out_edges(treatment)))
    if proposed is not None:
        if later := sorted(set(proposed) & {treatment, *affected}):
            raise Refusal(f"{listing(later)} cannot be adjusted for: {treatment} affects it.", at=("adjust_for",))
        if not nx.is_d_separator(graph, {treatment}, {value}, set(proposed)):
            cause = f"Adjusting for {listing(proposed) or 'nothing'} leaves a back-door path from {treatment} to {value} open."
            raise Refusal(cause, at=("adjust_for",))
        return proposed
    minimal = nx.find_minimal_d_separator(
        graph, {treatment}, {value}, restricted=set(graph) & set(measured) - affected - {treatment}
    )
    if minimal is None:
        unmeasured = listing(sorted(set(graph) - set(measured) - affected))
        raise Refusal(
            f"No set of measured columns blocks every back-door path from {treatment} to {value}. Not measured: {unmeasured}."
        )
    return sorted(minimal)


def causal_effect(
    table: pd.DataFrame,
    *,
    treatment: str,
    adjust_for: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    causal_graph: list[list[str]],
    design: Design,
) -> Outcome:
    """The coefficient of `treatment` in a linear model that adjusts for what `causal_graph` requires."""
    measured = [column for column in table if table[column].notna().any()]
    adjusted = adjustment_set(causal_graph, treatment, value, measured, adjust_for)
    effect_of = treatment
    if is_categorical(table, treatment):
        if len(levels := design.levels(treatment, table[treatment].dropna())) != 2:
            raise Refusal(f"{treatment} has {len(levels)} levels. Select two with `where`.", at=("treatment",))
        effect_of = f"{treatment}[{levels[1]}]"
    # The treatment comes last, so that it is the term that is not estimable if the others determine it.
    predictors = [*(name for name in adjusted if name not in by), treatment]
    require_independent(table, unit_of_analysis, by)
    fitted = least_squares(
        Regression.of(table, value, predictors, unit_of_analysis, by, design), unit_of_analysis, alpha
    )
    rows = with_compared_last(fitted.outputs["coefficients"])
    is_effect = [comparison is not None and comparison.columns == (treatment,) for comparison in rows[COMPARISON]]
    effects = rows[is_effect].assign(term="effect").dropna(axis=1, how="all").reset_index(drop=True)
    effects["p"] = effects.get("p", float("nan"))
    notes: dict[str, str | int | float | bool] = {
        "adjusted_for": listing(adjusted, 1000) or "nothing",
        "effect_of": effect_of,
    }
    return Outcome({"effect": effects}, fitted.exclusions, fitted.warnings, notes=notes)
