"""Linear mixed models: which random effects to fit, and how to simplify them (Barr et al. 2013; Bates et al. 2015)."""

from itertools import combinations

import numpy as np
import pandas as pd

from kr.errors import Refusal, listing
from kr.steps.kit.fitting import CONSTANT, TOO_FEW, NotEstimable, block, summary_rows
from kr.steps.kit.grouping import numbers
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.model_matrix import Model, decompose, matrix_of_terms
from kr.steps.kit.sandwich import Sandwich
from kr.steps.kit.spreads import CHECKED
from kr.steps.regression.average_effects import UNDETERMINED, Estimates, aliased_directions, coefficient_tests
from kr.steps.regression.contrasts import Term
from kr.steps.regression.group_spreads import require_like_groups
from kr.steps.regression.model_outputs import Regression, flattened
from kr.steps.regression.reml import SINGULAR, MixedFit, Reml, unit_spans
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.packing import Columns, stacked
from kr.values.predictors import columns_in, predictor_columns

_MOST_CORRELATED = 12
_NOT_CONVERGED = "The fit did not converge. Name fewer `slopes`."


def mixed_model(
    table: pd.DataFrame,
    *,
    slopes: list[str] | None,
    simplify: bool,
    means: list[str] | None,
    equal_variance: bool | str,
    predictors: list[str],
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    waived: list[str],
) -> Outcome:
    """Fit `value` to `predictors` in each combination of `by`, with random effects for each unit of analysis."""
    unit, used = unit_of_analysis, columns_in([*predictors, *(slopes or [])], table.columns)
    wanted_slopes = [predictor_columns(text, table.columns) for text in (predictors if slopes is None else slopes)]
    if unit in used:
        raise Refusal(f"'{unit}' has the random effects, so it cannot be a predictor too.", at=("predictors",))
    regression = Regression.of(table, value, predictors, unit, by, design, also_needs=slopes, means=means or [])
    if len(np.unique(numbers(regression.table, value))) == 2 and "binary_outcome" not in waived:
        raise Refusal(
            f"mixed_model models an amount, but {value} takes only two values. Use `average` to get each {unit}'s "
            "share, and test those. To go on regardless, add `waive: {binary_outcome: YOUR REASON}`.",
            at=("value",),
        )
    if equal_variance == CHECKED:
        require_like_groups(regression, unit)
    table, model = regression.table, regression.model
    values, units = numbers(table, value), table[unit].to_numpy()
    names = [name for name in table if name in (unit, *used) or name in {*design.sources, *design.measured} - {*by}]
    labels = {name: table[name].to_numpy() for name in names}

    def fit(rows: np.ndarray) -> Outcome:
        (matrix, reasons), seen, outcome = model.of(rows), values[rows], Outcome({})
        starts = np.unique(pd.factorize(units[rows])[0], return_index=True)[1]  # each unit's first row
        basis, _, kept = decompose(matrix)
        counts = np.diff(starts, append=len(rows))
        _require_estimable(seen, basis, kept.sum(), starts, unit)

        group = table[used].iloc[rows]
        varying = [c for c in used if (labels[c][rows] != np.repeat(labels[c][rows][starts], counts)).any()]
        if constant := [column for column in columns_in(slopes or [], used) if column not in varying]:
            outcome.warnings.append(f"There is no random slope for {listing(constant)}: it varies within no {unit}.")
        random = _matrix(group, _within_terms(wanted_slopes, varying), design, balanced=True)
        # Each random effect's term, as an index into `random_terms`.
        random_terms = [(), *random.terms]
        sources = np.array([random_terms.index(coefficient.columns) for coefficient in random.coefficients])
        active = decompose(random.matrix)[2]
        while (unit_spans(random.matrix[:, active], starts)[0] > 0).sum() >= len(rows):
            # With no more rows than effects, a slope cannot be told from the residual.
            if slopes is not None:
                dropped = _name(random_terms[sources[active][-1]])
                outcome.warnings.append(f"A random slope for {dropped} needs repeated rows, and was left out.")
            active &= sources != sources[active][-1]
        whole_terms = np.isin(sources, sources[active])
        has_empty_cell = (whole_terms != active).any()
        mixed, active, correlated, changes = _settle(seen, matrix[:, kept], random, sources, active, starts, simplify)
        if not mixed.converged:
            raise NotEstimable(_NOT_CONVERGED)

        fitted_slopes = [random_terms[source] for source in dict.fromkeys(sources[active][1:])]
        structure = listing(["intercept", *map(_name, fitted_slopes)]) + (
            "" if correlated or not fitted_slopes else "; uncorrelated"
        )
        outcome.notes["random_effects"] = structure
        if changes:
            outcome.notes["simplified"] = " ".join(changes)
            outcome.warnings.append(f"The random effects were simplified to: {structure}. {' '.join(changes)}")
        if mixed.singular:
            outcome.warnings.append("The fit is singular: a variance of the random effects is estimated as zero.")
        estimate, error, df = np.full((3, len(kept)), np.nan)
        estimate[kept], error[kept], reasons[kept] = mixed.estimate, mixed.error, None
        df[kept] = mixed.df_of(np.eye(kept.sum()))
        figures = t_statistics(estimate, error, df, "two_sided", alpha)
        estimates = _estimates(mixed, seen, matrix, random.matrix[:, active], starts, bool(equal_variance))
        if not equal_variance:
            figures = flattened(coefficient_tests(estimates, alpha)) | {"estimate": estimate}
            reasons = np.where(kept, figures.pop("not_estimable"), reasons)
        tests = block(term=model.names, **figures, not_estimable=reasons)
        tests |= regression.labels.of(rows, kept)

        # Random effects are reported in the coding of the fixed ones.
        coded = _matrix(group, fitted_slopes, design)
        shown = decompose(coded.matrix)[2]
        recode = np.linalg.lstsq(coded.matrix[:, shown], random.matrix[:, active])[0]
        terms = np.array(coded.names)[shown].tolist()
        fixed = matrix[:, kept] @ mixed.estimate
        fitted = fixed + (random.matrix[:, active] * np.repeat(mixed.effects, counts, axis=0)).sum(axis=1)
        summary = _summary(mixed, fixed, random.matrix[:, active])
        parts = [tests, _variances(terms, recode @ mixed.factor * np.sqrt(mixed.variance), correlated), summary]
        effects = {unit: units[rows][starts].repeat(len(terms)), "term": terms * len(starts)}
        points = {"observed": seen, "fitted": fitted, "residual": seen - fitted}
        outcome.outputs = {
            "coefficients": block(**stacked(parts), n=len(starts), observations=len(rows)),
            "random_effects": block(**effects, estimate=(mixed.effects @ recode.T).ravel()),
            "residuals": {name: cells[rows] for name, cells in labels.items()} | points,
        }
        if has_empty_cell and not correlated:
            # Which of an interaction's contrasts the empty cell removes depends on the levels' order, and so does an
            # uncorrelated fit. Average effects must not, so theirs keeps all the contrasts, under one variance.
            mixed, active, _ = _uncorrelated(seen, matrix[:, kept], random, sources, whole_terms, starts, simplify)
            refitted = [_name(random_terms[source]) for source in dict.fromkeys(sources[active])]
            outcome.notes["random_effects of effects and terms"] = (
                f"{listing(refitted)}; uncorrelated, in all contrasts"
            )
            estimates = _estimates(mixed, seen, matrix, random.matrix[:, active], starts, bool(equal_variance))
        if not mixed.converged:
            estimates = Estimates.failed(len(kept), _NOT_CONVERGED)
        for name, average in regression.tests_of_one(rows, estimates, alpha, len(starts)).items():
            outcome.outputs[name] = average | {"observations": np.full(len(average["n"]), len(rows))}
        return outcome

    outputs = ["coefficients", "random_effects", "residuals", "effects", "terms", "means", "contrasts"]
    return regression.fit_each(fit, outputs, alpha)


def _estimates(
    mixed: MixedFit, seen: np.ndarray, matrix: np.ndarray, random: np.ndarray, starts: np.ndarray, pooled: bool
) -> Estimates:
    """The fit's fixed effects, among all the columns of `matrix`. Unless `pooled`, their errors are a sandwich."""
    basis, inverse, kept = decompose(matrix)
    placed = np.eye(len(kept))[:, kept]
    estimates = Estimates.of_one(
        placed @ mixed.estimate,
        placed @ mixed.root,
        lambda weights: mixed.df_of(weights[:, kept]),
        {UNDETERMINED: aliased_directions(matrix, basis, inverse, kept)},
    )
    if pooled:
        return estimates
    fixed = matrix[:, kept]
    sandwich, residuals = Sandwich.of_units(fixed, random @ mixed.factor, seen - fixed @ mixed.estimate, starts)
    among_all = Sandwich(sandwich.basis, placed @ sandwich.influence, placed @ sandwich.lone)
    return estimates.with_sandwich(among_all, residuals, matrix[None])


def _require_estimable(seen: np.ndarray, basis: np.ndarray, rank: int, starts: np.ndarray, unit: str) -> None:
    """There must be degrees of freedom left both between and within units. `basis` spans the fixed effects."""
    if len(starts) < 2:
        raise NotEstimable(f"A mixed model needs more than one {unit}.")
    if len(starts) == len(seen):
        raise NotEstimable(f"No {unit} has more than one row: use `linear_regression`.")
    if not np.ptp(seen):
        raise NotEstimable(CONSTANT)
    means = np.add.reduceat(basis, starts) / np.sqrt(np.diff(starts, append=len(seen)))[:, None]
    between = (np.linalg.svd(means, compute_uv=False) > 1 - 1e-9).sum()
    if len(starts) <= between or len(seen) <= len(starts) + rank - between:
        raise NotEstimable(TOO_FEW)


def _summary(mixed: MixedFit, fixed: np.ndarray, random: np.ndarray) -> Columns:
    """With R² as in Johnson (2014). `fixed` is what the fixed effects predict, and `random` the random ones' matrix."""
    fixed_variance = fixed.var(ddof=1)
    random_variance = mixed.variance * ((random @ mixed.factor) ** 2).sum(axis=1).mean()
    total = fixed_variance + random_variance + mixed.variance
    return summary_rows(
        residual_sd=np.sqrt(mixed.variance),
        marginal_r_squared=fixed_variance / total,
        conditional_r_squared=(fixed_variance + random_variance) / total,
        reml_criterion=mixed.criterion,
    )


def _name(term: Term) -> str:
    return ":".join(term) or "intercept"


def _matrix(group: pd.DataFrame, terms: list[Term], design: Design, balanced: bool = False) -> Model:
    return matrix_of_terms(group, [(_name(term), term) for term in terms], design, balanced=balanced)


def _within_terms(terms: list[Term], varying: list[str]) -> list[Term]:
    """The part of each term that varies within units, with all the terms below it."""
    parts = [[column for column in varying if column in term] for term in terms]
    return [lower for part in parts for size in range(len(part)) for lower in combinations(part, size + 1)]


def _settle(
    seen: np.ndarray,
    fixed: np.ndarray,
    random: Model,
    sources: np.ndarray,
    active: np.ndarray,
    starts: np.ndarray,
    simplify: bool,
) -> tuple[MixedFit, np.ndarray, bool, list[str]]:
    """The fit, the columns of `random` that it uses, whether they are correlated, and what was given up.

    Correlations go first. A slope goes only if its variance is then zero, which changes no standard error.
    """
    size = active.sum()
    if size > _MOST_CORRELATED or (simplify and size >= len(starts)):
        changes = [f"{size} random effects are too many to correlate."]
    else:
        problem = Reml(seen, fixed, random.matrix[:, active], starts)
        mixed = problem.fit(np.eye(size**2)[np.tri(size, dtype=bool).ravel()].reshape(-1, size, size))
        if size == 1 or not simplify or (mixed.converged and not mixed.singular):
            return mixed, active, True, []
        changes = ["With correlations the fit " + ("was singular." if mixed.singular else "did not converge.")]
    mixed, active, dropped = _uncorrelated(seen, fixed, random, sources, active, starts, simplify)
    return mixed, active, False, changes + dropped


def _uncorrelated(
    seen: np.ndarray,
    fixed: np.ndarray,
    random: Model,
    sources: np.ndarray,
    active: np.ndarray,
    starts: np.ndarray,
    simplify: bool,
) -> tuple[MixedFit, np.ndarray, list[str]]:
    """The fit with one variance for each random term, the columns that it uses, and which slopes it gave up."""
    terms = [(), *random.terms]
    changes: list[str] = []
    while True:
        problem = Reml(seen, fixed, random.matrix[:, active], starts)
        fitted = sources[active]
        mixed = problem.fit(np.array([np.diag(fitted == source) for source in dict.fromkeys(fitted)], dtype=float))
        vanished = list(dict.fromkeys(fitted[1:][np.abs(np.diag(mixed.factor))[1:] < SINGULAR]))
        # A slope below an interaction that stays must stay too, or the effects could not be put in terms of levels.
        staying = [set(terms[source]) for source in fitted if source not in vanished]
        vanished = [source for source in vanished if not any(set(terms[source]) < term for term in staying)]
        if not vanished or not simplify:
            return mixed, active, changes
        changes.append(f"The slopes for {listing([_name(terms[source]) for source in vanished])} had no variance.")
        active = active & ~np.isin(sources, vanished)


def _variances(terms: list[str], factor: np.ndarray, correlated: bool) -> Columns:
    covariance = factor @ factor.T
    deviations = np.sqrt(np.diag(covariance))
    figures = {f"sd({term})": deviation for term, deviation in zip(terms, deviations, strict=True)}
    for i, j in combinations(np.flatnonzero(deviations), 2) if correlated else ():
        figures[f"correlation({terms[i]}, {terms[j]})"] = covariance[i, j] / deviations[i] / deviations[j]
    return summary_rows(**figures)
