"""A search for short equations, by genetic programming (Koza 1992) in gplearn."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.kit.fitting import fit_groups
from kr.steps.kit.folds import whole_folds
from kr.steps.kit.grouping import missing, numbers
from kr.steps.learning.libraries import optional
from kr.steps.learning.observations import Layout
from kr.steps.learning.scoring import unit_codes
from kr.values.design import Design
from kr.values.outcome import Outcome

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_FOLDS, _MAX_SIZE, _PARSIMONY = 5, 30, 0.002


def symbolic_regression(
    table: pd.DataFrame,
    *,
    predictors: list[str],
    operators: list[str],
    population: int,
    generations: int,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    seed: int,
) -> Outcome:
    """Breed equations for `value` from `predictors`, and score the best of each size on held-out units."""
    layout = Layout(predictors, value, None, unit_of_analysis, design, (value,))
    lacking, exclusions = missing(table, [value], [unit_of_analysis, *by])
    if lacking.all():
        raise Refusal(f"No row has a value of '{value}'.", at=("value",))

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        observed = layout.read(rows, keys)
        units, outcome = unit_codes(observed.rows, unit_of_analysis), numbers(observed.rows, value)
        if units.max() + 1 < _FOLDS or len(units) < 2 * _FOLDS:
            cause = f"Holding rows out takes {2 * _FOLDS} rows and {_FOLDS} values of {unit_of_analysis}"
            raise Refusal(f"{cause}, and there are {len(units)} and {units.max() + 1}.")
        folds = whole_folds(units, _FOLDS, seed)
        if not np.ptp(outcome[folds > 1]):
            raise Refusal(f"The values of '{value}' are all equal.", at=("value",))
        programs = _search(observed.matrix[folds > 1], outcome[folds > 1], operators, population, generations, seed)
        return Outcome(
            {"equations": _front(programs, observed.matrix, observed.names, outcome, folds)}, observed.exclusions
        )

    fitted = fit_groups(table[~lacking], by, fit, sort=True)
    fitted.exclusions[:0] = exclusions
    return fitted


def _line(predicted: np.ndarray, outcome: np.ndarray) -> tuple[float, float]:
    """The intercept and slope that best turn a program's values into the outcome."""
    centred = predicted - predicted.mean()
    spread = centred @ centred
    slope = centred @ outcome / spread if 1e-20 * (predicted @ predicted) < spread < np.inf else 0.0
    return outcome.mean() - slope * predicted.mean(), slope


def _unexplained(outcome: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Genetic search is poor at constants, so each program is judged after the best linear scaling (Keijzer 2003)."""
    intercept, slope = _line(predicted, outcome)
    share = np.square(outcome - intercept - slope * predicted).mean() / (outcome.var() or 1)
    return float(np.sqrt(share)) if np.isfinite(share) else 1.0


def _search(
    points: np.ndarray, outcome: np.ndarray, operators: list[str], population: int, generations: int, seed: int
) -> list[Any]:
    """The best program of each size that any generation held, the smallest first."""
    metric = optional("gplearn.fitness", "gplearn").make_fitness(
        function=_unexplained, greater_is_better=False, wrap=False
    )
    search = optional("gplearn.genetic", "gplearn").SymbolicRegressor(
        population_size=population,
        function_set=tuple(dict.fromkeys(operators)),
        metric=metric,
        stopping_criteria=-1,
        parsimony_coefficient=_PARSIMONY,
        init_depth=(1, 4),
        tournament_size=7,
        p_crossover=0.7,
        p_subtree_mutation=0.1,
        p_hoist_mutation=0.05,
        p_point_mutation=0.1,
        warm_start=True,
        low_memory=True,
        random_state=seed,
    )
    best: dict[int, Any] = {}
    for generation in range(1, generations + 1):
        with np.errstate(all="ignore"):
            search.set_params(generations=generation).fit(points, outcome)
        for program in search._programs[-1]:
            if program.length_ not in best or program.raw_fitness_ < best[program.length_].raw_fitness_ - 1e-12:
                best[program.length_] = program
    return [best[size] for size in sorted(best) if size <= _MAX_SIZE]


def _infix(nodes: Iterator[Any], names: list[str], bare: bool = False) -> str:
    node = next(nodes)
    if isinstance(node, int | float):
        return names[node] if isinstance(node, int) else f"{node:.6g}"
    if node.name not in _SIGNS:
        return f"{node.name}({_infix(nodes, names, bare=True)})"
    text = f"{_infix(nodes, names)} {_SIGNS[node.name]} {_infix(nodes, names)}"
    return text if bare else f"({text})"


def _front(
    programs: list[Any], points: np.ndarray, names: list[str], outcome: np.ndarray, folds: np.ndarray
) -> pd.DataFrame:
    """The mean, and each equation that fits the training rows better than all shorter ones.

    Fold 1 selects the shortest within a standard error of the best. Fold 0 only judges.
    """
    training, choosing, judging = folds > 1, folds == 1, folds == 0
    mean = outcome[training].mean()
    rows, squares = [(f"{mean:.6g}", 0, mean, 0.0)], [np.square(outcome - mean)]
    for program in programs:
        with np.errstate(all="ignore"):
            predicted = program.execute(points)
            intercept, slope = _line(predicted[training], outcome[training])
            squared_errors = np.square(outcome - intercept - slope * predicted)
        if (
            np.isfinite(squared_errors).all()
            and squared_errors[training].mean() < squares[-1][training].mean() - 1e-12 * outcome.var()
        ):
            text = (
                f"{intercept:.6g} {'-' if slope < 0 else '+'} {abs(slope):.6g} * {_infix(iter(program.program), names)}"
            )
            rows.append((text, program.length_, intercept, slope))
            squares.append(squared_errors)
    errors = np.array(squares)
    means = errors[:, choosing].mean(axis=1)
    margin = errors[means.argmin(), choosing].std() / np.sqrt(choosing.sum())
    return pd.DataFrame(rows, columns=["equation", "equation_size", "equation_intercept", "equation_slope"]).assign(
        term="held_out_error",
        estimate=np.sqrt(errors[:, judging].mean(axis=1)),
        training_error=np.sqrt(errors[:, training].mean(axis=1)),
        selected=np.arange(len(rows)) == np.argmax(means <= means.min() + margin),
        n=int(judging.sum()),
    )
