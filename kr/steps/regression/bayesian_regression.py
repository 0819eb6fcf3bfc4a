"""Bayesian linear regression under the Zellner-Siow prior (Liang et al. 2008; Rouder and Morey 2012).

Given g everything is conjugate, so the posterior is a mixture of t distributions over a grid of log g. Nothing is sampled.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize.elementwise import find_root
from scipy.special import logsumexp, softmax, stdtr, stdtrit

from kr.errors import Refusal, unknown
from kr.steps.kit.fitting import CONSTANT, EXACT, TOO_FEW, NotEstimable, block, summary_rows
from kr.steps.kit.grouping import numbers, require_independent
from kr.steps.kit.model_matrix import Model, decompose, explained, model_matrix
from kr.steps.kit.spreads import CHECKED
from kr.steps.regression.group_spreads import require_like_groups
from kr.steps.regression.model_outputs import Regression
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.packing import Columns, stacked
from kr.values.predictors import columns_in

_STEP = 0.25
_LOG_G = np.arange(-20, 90, _STEP)
_MOST_FOR_SUBSETS = 10


def bayesian_regression(
    table: pd.DataFrame,
    *,
    degree: int,
    candidates: list[list[str]] | None,
    predict_at: dict[str, list[float]] | None,
    prior_scale: float,
    equal_variance: bool | str,
    scored_on: str,
    alpha: float,
    predictors: list[str],
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """The posterior of the full model, its predictions, and the probability of each candidate model."""
    if not predictors:
        raise Refusal("Name at least one predictor, or use `bayes_t` for one mean.", at=("predictors",))
    if not equal_variance:
        raise Refusal("This model has one variance. Use linear_regression.", at=("equal_variance",))
    require_independent(table, unit_of_analysis, by)
    used = columns_in(predictors, table.columns)
    regression = Regression.of(table, value, predictors, unit_of_analysis, by, design, degree=degree)
    if equal_variance == CHECKED:
        require_like_groups(regression, unit_of_analysis, "linear_regression in place of this step")
    table, model = regression.table, regression.model
    values = numbers(table, value)
    for column in set(predict_at or {}) - (set(used) - set(model.factors)):
        raise unknown("numeric predictor", column, [c for c in used if c not in model.factors], ("predict_at",))
    rivals, units = _rivals(model, candidates, degree), table[unit_of_analysis].to_numpy()

    def fit(rows: np.ndarray) -> Outcome:
        (matrix, reasons), seen, n = model.of(rows), values[rows], len(rows)
        basis, inverse, kept = decompose(matrix)
        if n <= max(kept.sum(), 3) or not np.ptp(seen):
            raise NotEstimable(TOO_FEW if n <= max(kept.sum(), 3) else CONSTANT)
        centred = seen - seen.mean()
        shares, total = basis.T @ centred, centred @ centred
        if explained(seen, rest := centred - basis @ shares):
            raise NotEstimable(EXACT)
        evidence = _evidence(rest @ rest / total, kept.sum() - 1, n, prior_scale)
        weights = softmax(evidence)
        g, weights = np.exp(_LOG_G[weights > 1e-12]), weights[weights > 1e-12]
        shrink, variance = g / (1 + g), (rest @ rest + shares @ shares / (1 + g)) / (n - 1)

        def posterior(combined: np.ndarray, noise: int = 0) -> Columns:
            """Of combinations of the orthonormal terms, of which the first is the unshrunk mean; plus a new error."""
            centres = combined[:, :1] * seen.mean() * np.sqrt(n) + np.outer(combined @ shares, shrink)
            spread = noise + combined[:, :1] ** 2 + np.outer((combined[:, 1:] ** 2).sum(axis=1), shrink)
            return _mixture(centres, np.sqrt(spread * variance), weights, n - 1, alpha)

        terms = {name: np.full(len(kept), np.nan) for name in ("estimate", "standard_error", "ci_low", "ci_high")}
        for name, cells in posterior(inverse[kept]).items():
            terms[name][kept] = cells
        reasons[kept] = None
        logs = np.empty(len(rivals))
        for index, included in enumerate(rivals.values()):
            span, _, rank = decompose(matrix[:, included])
            left = np.square(centred - span @ (span.T @ centred)).sum()
            logs[index] = logsumexp(_evidence(left / total, rank.sum() - 1, n, prior_scale))
        # A candidate that differs from another only by terms that cannot be estimated would count twice.
        distinct = np.sort(np.unique(logs.round(10), return_index=True)[1])
        with np.errstate(over="ignore"):
            factor, factors = np.exp(logsumexp(evidence)), np.exp(logs[distinct])
        fitted = seen.mean() + basis @ shares * (weights @ shrink)
        r_squared = 1 - rest @ rest / total
        if scored_on == "held_out_rows":
            # Each row is left out in turn, at the shrinkage of the whole fit; the mean alone would miss it by more too.
            leverage = 1 / n + (basis[:, 1:] ** 2).sum(axis=1) * (weights @ shrink)
            r_squared = 1 - (((seen - fitted) / (1 - leverage)) ** 2).sum() / (total * (n / (n - 1)) ** 2)
        parts = [
            block(term=model.names, **terms, not_estimable=reasons) | regression.labels.of(rows, kept),
            summary_rows(r_squared=r_squared, residual_sd=np.sqrt(weights @ variance * (n - 1) / (n - 3))),
            block(term="log_bayes_factor", estimate=logsumexp(evidence), bayes_factor=factor),
        ]
        places, new = _new_rows(table[used].iloc[rows], model, predict_at or {})
        both = model_matrix(pd.concat([new, table[used].iloc[witnesses]]), predictors, design, degree=degree)
        combined = both.matrix[: len(new)] @ inverse
        wide = posterior(combined, noise=1)
        bands = {
            "predictive_sd": wide["standard_error"],
            "prediction_low": wide["ci_low"],
            "prediction_high": wide["ci_high"],
        }
        compared = block(
            model=np.array(list(rivals))[distinct], bayes_factor=factors, probability=softmax(logs[distinct])
        )
        points = {"observed": seen, "fitted": fitted, "residual": seen - fitted}
        return Outcome(
            {
                "coefficients": block(**stacked(parts), n=n),
                "models": compared,
                "predictive": places | posterior(combined) | bands,
                "residuals": {unit_of_analysis: units[rows]} | {c: table[c].to_numpy()[rows] for c in used} | points,
            }
        )

    # A few rows that show every level, and three values of each number, so that new rows get the same terms.
    shown = [table[c].drop_duplicates().index[: None if c in model.factors else 3] for c in used]
    witnesses = np.concatenate(shown)
    return regression.fit_each(fit, ["coefficients", "models", "predictive", "residuals"])


def _evidence(unexplained: float, size: int, n: int, scale: float) -> np.ndarray:
    """The log of each grid point's share in the Bayes factor against the intercept alone."""
    g, rate = np.exp(_LOG_G), n * scale**2 / 2
    prior = 0.5 * np.log(rate / np.pi) - _LOG_G / 2 - rate / g + np.log(_STEP)
    return prior + (n - 1 - size) / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(g * unexplained)


def _mixture(centres: np.ndarray, scales: np.ndarray, weights: np.ndarray, df: int, alpha: float) -> Columns:
    """The mean, standard deviation and central interval of each row's mixture of t distributions."""
    mean = centres @ weights
    deviation = np.sqrt((scales**2 * df / (df - 2) + (centres - mean[:, None]) ** 2) @ weights)
    summary = {"estimate": mean, "standard_error": deviation}
    for name, level in (("ci_low", alpha / 2), ("ci_high", 1 - alpha / 2)):
        quantiles = centres + scales * stdtrit(df, level)
        summary[name] = find_root(
            lambda x, row, level=level: stdtr(df, (x[:, None] - centres[row]) / scales[row]) @ weights - level,
            (quantiles.min(axis=1) - deviation / 100, quantiles.max(axis=1) + deviation / 100),
            args=(np.arange(len(mean)),),
            tolerances={"fatol": 1e-11},
        ).x
    return summary


def _rivals(model: Model, candidates: list[list[str]] | None, degree: int) -> dict[str, np.ndarray]:
    """Which coefficients each candidate model has, by its name."""
    # A candidate lists predictors, which stand for all their coefficients but the powers, or single coefficients.
    labels = [
        name if coefficient.is_power else coefficient.source
        for name, coefficient in zip(model.names, model.coefficients, strict=True)
    ]
    if candidates is not None:
        for term in {term for candidate in candidates for term in candidate} - {*labels, *model.names}:
            raise Refusal(unknown("predictor", term, [*labels[1:], *model.names]).cause, at=("candidates",))
        choices = [np.isin(labels, candidate) | np.isin(model.names, candidate) for candidate in candidates]
    elif degree > 1:
        powers = [max((part.power for part in coefficient.parts), default=0) for coefficient in model.coefficients]
        choices = [np.array(powers) <= top for top in range(degree + 1)]
    else:
        choices = [
            np.array([coefficient.columns in subset for coefficient in model.coefficients])
            for subset in _hierarchical_subsets(model.terms)
        ]
    rivals = {}
    for included in choices:
        included[0] = True
        rivals[" + ".join(dict.fromkeys(np.array(labels)[included][1:])) or "intercept"] = included
    return rivals


def _hierarchical_subsets(terms: list[tuple[str, ...]]) -> list[tuple[tuple[str, ...], ...]]:
    """The subsets in which an interaction has the terms below it. Of many terms: none, all but one, and all."""
    sizes = range(len(terms) + 1) if len(terms) <= _MOST_FOR_SUBSETS else (0, len(terms) - 1, len(terms))
    below = {term: {lower for lower in terms if set(lower) < set(term)} for term in terms}
    subsets = (subset for size in sizes for subset in combinations(terms, size))
    return [subset for subset in subsets if all(below[term] <= set(subset) for term in subset)]


def _new_rows(rows: pd.DataFrame, model: Model, wanted: dict[str, list[float]]) -> tuple[Columns, pd.DataFrame]:
    """Rows along each predictor in turn, with the other numbers at their means and factors at their first levels."""
    paths = {
        column: [level for level in model.factors[column].levels if level in set(rows[column])]
        if column in model.factors
        else wanted.get(column) or np.unique(np.linspace(rows[column].min(), rows[column].max(), 41))
        for column in rows
    }
    typical = {column: paths[column][0] if column in model.factors else rows[column].mean() for column in rows}
    new = stacked([block(**typical | {column: path}) for column, path in paths.items()])
    along = np.repeat(np.array(list(paths), dtype=object), [len(path) for path in paths.values()])
    return {"along": along} | new, pd.DataFrame(new)
