"""Linear mixed models: which random effects to fit, and how to simplify them (Barr et al. 2013; Bates et al. 2015)."""

from itertools import combinations

import numpy as np
import pandas as pd

from kr.errors import Refusal, listing
from kr.steps.kit.fitting import (
    CONSTANT,
    TOO_FEW,
    NotEstimable,
    block,
    correct_terms,
    fit_each,
    name_comparisons,
    summary_rows,
    usable_rows,
)
from kr.steps.kit.grouping import numbers
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.model_matrix import columns_in, decompose, model_matrix
from kr.steps.regression.reml import SINGULAR, MixedFit, Reml, unit_spans
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.packing import Columns, stacked

_MOST_CORRELATED = 12


def mixed_model(
    table: pd.DataFrame,
    *,
    slopes: list[str] | None,
    simplify: bool,
    predictors: list[str],
    correction: str,
    family: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    unit, used = unit_of_analysis, columns_in([*predictors, *(slopes or [])])
    if unit in used:
        raise Refusal(f"'{unit}' has the random effects, so it cannot be a predictor too.", at=("predictors",))
    table, exclusions, keys, members = usable_rows(table, [value, *used], unit, by)
    model, values, units = model_matrix(table, predictors, design), numbers(table, value), table[unit].to_numpy()
    names = [name for name in table if name in (unit, *used) or name in {*design.sources, *design.measured} - {*by}]
    labels = {name: table[name].to_numpy() for name in names}

    def fit(rows: np.ndarray) -> Outcome:
        (matrix, reasons), seen, outcome = model.of(rows), values[rows], Outcome({})
        present, starts = np.unique(pd.factorize(units[rows])[0], return_index=True)
        basis, _, kept = decompose(matrix)
        if len(present) < 2:
            raise NotEstimable(f"A mixed model needs more than one {unit}.")
        if len(present) == len(rows):
            raise NotEstimable(f"No {unit} has more than one row: use `linear_regression`.")
        if not np.ptp(seen):
            raise NotEstimable(CONSTANT)
        counts = np.diff(starts, append=len(rows))
        means = np.add.reduceat(basis, starts) / np.sqrt(counts)[:, None]
        between = (np.linalg.svd(means, compute_uv=False) > 1 - 1e-9).sum()
        if len(present) <= between or len(rows) <= len(present) + kept.sum() - between:
            raise NotEstimable(TOO_FEW)

        own = table[used].iloc[rows]
        varying = [c for c in used if (labels[c][rows] != np.repeat(labels[c][rows][starts], counts)).any()]
        if constant := [column for column in columns_in(slopes or []) if column not in varying]:
            outcome.warnings.append(f"There is no random slope for {listing(constant)}: it varies within no {unit}.")
        random = model_matrix(
            own, _within_terms(predictors if slopes is None else slopes, varying), design, balanced=True
        )
        sources, active = np.array(random.sources), decompose(random.matrix)[2]
        while (unit_spans(random.matrix[:, active], starts)[0] > 0).sum() >= len(rows):
            # With no more rows than effects, a slope cannot be told from the residual.
            if slopes is not None:
                outcome.warnings.append(
                    f"A random slope for {sources[active][-1]} needs repeated rows, and was left out."
                )
            active &= sources != sources[active][-1]
        found, active, correlated, changes = _settle(
            seen, matrix[:, kept], random.matrix, sources, active, starts, simplify
        )
        if not found.converged:
            raise NotEstimable("The fit did not converge. Name fewer `slopes`.")

        fitted_slopes = list(dict.fromkeys(sources[active][1:].tolist()))
        structure = listing(["intercept", *fitted_slopes]) + (
            "" if correlated or not fitted_slopes else "; uncorrelated"
        )
        outcome.notes["random_effects"] = structure
        if changes:
            outcome.notes["simplified"] = " ".join(changes)
            outcome.warnings.append(f"The random effects were simplified to: {structure}. {' '.join(changes)}")
        if found.singular:
            outcome.warnings.append("The fit is singular: a variance of the random effects is estimated as zero.")
        estimate, error, df = np.full((3, len(kept)), np.nan)
        estimate[kept], error[kept], df[kept], reasons[kept] = found.estimate, found.error, found.df, None
        tests = block(term=model.names, **t_statistics(estimate, error, df, "two_sided", alpha), not_estimable=reasons)

        # Random effects are reported in the coding of the fixed ones.
        coded = model_matrix(own, fitted_slopes, design)
        shown = decompose(coded.matrix)[2]
        recode = np.linalg.lstsq(coded.matrix[:, shown], random.matrix[:, active])[0]
        terms = np.array(coded.names)[shown].tolist()
        fixed = matrix[:, kept] @ found.estimate
        fitted = fixed + (random.matrix[:, active] * np.repeat(found.effects, counts, axis=0)).sum(axis=1)
        spread = random.matrix[:, active] @ found.factor
        shares = np.array([fixed.var(ddof=1), found.variance * (spread**2).sum(axis=1).mean(), found.variance])
        summary = summary_rows(
            residual_sd=np.sqrt(found.variance),
            marginal_r_squared=shares[0] / shares.sum(),
            conditional_r_squared=shares[:2].sum() / shares.sum(),
            reml_criterion=found.criterion,
        )
        parts = [tests, _variances(terms, recode @ found.factor * np.sqrt(found.variance), correlated), summary]
        effects = {unit: units[rows][starts].repeat(len(terms)), "term": terms * len(starts)}
        points = {"observed": seen, "fitted": fitted, "residual": seen - fitted}
        outcome.outputs = {
            "coefficients": block(**stacked(parts), n=len(present), observations=len(rows)),
            "random_effects": block(**effects, estimate=(found.effects @ recode.T).ravel()),
            "residuals": {name: cells[rows] for name, cells in labels.items()} | points,
        }
        return outcome

    outcome = fit_each(keys, members, fit, ["coefficients", "random_effects", "residuals"], model.names, exclusions)
    return correct_terms(name_comparisons(outcome, model, members), model.names, correction, family)


def _within_terms(predictors: list[str], varying: list[str]) -> list[str]:
    """The part of each predictor that varies within units, with all the terms below it."""
    parts = [[column for column in varying if column in predictor.split(":")] for predictor in predictors]
    return [":".join(term) for part in parts for size in range(len(part)) for term in combinations(part, size + 1)]


def _settle(
    seen: np.ndarray,
    fixed: np.ndarray,
    random: np.ndarray,
    sources: np.ndarray,
    active: np.ndarray,
    starts: np.ndarray,
    simplify: bool,
) -> tuple[MixedFit, np.ndarray, bool, list[str]]:
    """The fit, the columns of `random` that it uses, whether they are correlated, and what was given up.

    Correlations go first. A slope goes only if its variance is then zero, which changes no standard error.
    """
    size, problem = active.sum(), Reml(seen, fixed, random[:, active], starts)
    if size > _MOST_CORRELATED or (simplify and size >= len(starts)):
        changes = [f"{size} random effects are too many to correlate."]
    else:
        found = problem.fit(np.eye(size**2)[np.tri(size, dtype=bool).ravel()].reshape(-1, size, size))
        if size == 1 or not simplify or (found.converged and not found.singular):
            return found, active, True, []
        changes = ["With correlations the fit " + ("was singular." if found.singular else "did not converge.")]
    while True:
        own = sources[active]
        found = problem.fit(np.array([np.diag(own == source) for source in dict.fromkeys(own)], dtype=float))
        vanished = list(dict.fromkeys(own[1:][np.abs(np.diag(found.factor))[1:] < SINGULAR]))
        # A slope below an interaction that stays must stay too, or the effects could not be put in terms of levels.
        staying = [set(source.split(":")) for source in own if source not in vanished]
        vanished = [source for source in vanished if not any(set(source.split(":")) < term for term in staying)]
        if not vanished or not simplify:
            return found, active, False, changes
        changes.append(f"The slopes for {listing(vanished)} had no variance.")
        active = active & ~np.isin(sources, vanished)
        problem = Reml(seen, fixed, random[:, active], starts)


def _variances(terms: list[str], factor: np.ndarray, correlated: bool) -> Columns:
    covariance = factor @ factor.T
    deviations = np.sqrt(np.diag(covariance))
    found = {f"sd({term})": deviation for term, deviation in zip(terms, deviations, strict=True)}
    for i, j in combinations(np.flatnonzero(deviations), 2) if correlated else ():
        found[f"correlation({terms[i]}, {terms[j]})"] = covariance[i, j] / deviations[i] / deviations[j]
    return summary_rows(**found)
