"""Which variables a result sets against each other: those of its own comparison, and of a contrast made before it."""

from collections import defaultdict
from itertools import combinations
from math import isclose

from kr.interpretation.comparison_text import all_held, varied
from kr.runs.effects import location
from kr.runs.recorded import RecordedRun
from kr.runs.results import Result
from kr.terms import KR

# Columns that change together in a comparison, so that it cannot tell their effects apart. Usually there is one.
Confounded = tuple[str, ...]


def _cancel(weights: list[float]) -> bool:
    return isclose(sum(weights), 0, abs_tol=1e-9)


def _factor_levels(run: RecordedRun, conditions: list[str]) -> dict[str, dict[str, str]]:
    """For each condition, its level of each factor in which the conditions differ."""
    declared = run.declared.get("conditions", {})
    levels = {name: declared.get(name, {}).get("factors", {}) for name in conditions}
    factors = dict.fromkeys(factor for of_condition in levels.values() for factor in of_condition)
    differing = [factor for factor in factors if len({cell.get(factor) for cell in levels.values()}) > 1]
    return {name: {factor: cell[factor] for factor in differing if factor in cell} for name, cell in levels.items()}


def _between_conditions(run: RecordedRun, conditions: list[str]) -> Confounded:
    """The factors in which conditions differ, and `condition` itself if those do not account for the difference."""
    cells = list(_factor_levels(run, conditions).values())
    factors = tuple(dict.fromkeys(factor for cell in cells for factor in cell))
    accounted_for = all(first != second and first.keys() == second.keys() for first, second in combinations(cells, 2))
    return factors if factors and accounted_for else (*factors, "condition")


def _weighted_conditions(run: RecordedRun, weights: dict[str, float]) -> list[Confounded]:
    """What a contrast of conditions compares. In a 2 × 2 design it may be one factor, or their interaction."""
    differing = _between_conditions(run, list(weights))
    if "condition" in differing:
        return [differing]
    levels = _factor_levels(run, list(weights))

    def is_differenced(factor: str) -> bool:
        """Whether the weights cancel wherever the other factors are fixed."""
        by_others = defaultdict(list)
        for condition, weight in weights.items():
            by_others[tuple(levels[condition][other] for other in differing if other != factor)].append(weight)
        return all(map(_cancel, by_others.values()))

    return [(factor,) for factor in differing if is_differenced(factor)] or [differing]


def _contrasted(result: Result) -> list[Confounded]:
    """What the study's contrast compares, if the row's outcome is one, as a change score is."""
    run = result.stage.run
    if result.comparison and result.comparison.outcome != "estimate":
        return []
    compared: list[Confounded] = []
    for column, weights in run.declared.get("contrasts", {}).get(result.cells.get("contrast"), {}).items():
        weighted = {level: weight for level, weight in weights.items() if weight}
        if _cancel(list(weighted.values())):
            compared += _weighted_conditions(run, weighted) if column == "condition" else [(column,)]
    return compared


def compared_variables(result: Result) -> list[Confounded]:
    """One entry for a difference or a slope, several for an interaction, and none for a plain mean."""
    run = result.stage.run
    compared: list[Confounded] = []
    for predictor in varied(result.comparison):
        is_condition = predictor.column == "condition" and predictor.levels
        compared.append(_between_conditions(run, list(predictor.levels)) if is_condition else (predictor.column,))
    if not result.comparison:
        # A summary of a model, such as its R², is about all the predictors at once.
        comparisons = dict.fromkeys(result.output.comparisons.values())
        predictors = tuple(dict.fromkeys(column for comparison in comparisons for column in comparison.columns))
        compared += [predictors] if predictors else []
    return list(dict.fromkeys([*compared, *_contrasted(result)]))


def is_site(run: RecordedRun, column: str) -> bool:
    """Whether a column says where or what was measured, as `region` does. To compare its values treats nobody."""
    known = run.catalogue.columns.get(column)
    return bool(known and run.ontology.one(known.property, KR.isMeasurementSite))


def compares_factors(result: Result) -> bool:
    """Whether a result is a difference or a slope, and not the response to one condition at one or more sites."""
    run = result.stage.run
    return any(not is_site(run, column) for columns in compared_variables(result) for column in columns)


def covariates(result: Result) -> list[str]:
    """The columns that a result's model holds somewhere, or adjusts for."""
    if not result.comparison:
        return []
    return [*(held.column for held in all_held(result.comparison)), *result.comparison.adjusted_for]


def significant_interactions(result: Result) -> list[Result]:
    """The rows of the same model which show that this row's effect depends on another predictor."""
    if not (result.comparison and result.comparison.term and result.comparison.held):
        return []
    columns, where = set(result.comparison.columns), location(result)
    by_term: dict[frozenset[str], Result] = {}
    for output in result.stage.outputs.values():
        for row, comparison in output.comparisons.items():
            if columns < set(comparison.columns):
                other = output.result(row)
                if "p_adjusted" in other.cells and other.found and location(other) == where:
                    by_term.setdefault(frozenset(comparison.columns), other)
    return list(by_term.values())
