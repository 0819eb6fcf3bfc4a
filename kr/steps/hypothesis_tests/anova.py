"""Analysis of variance with type III sums of squares, for any mix of between and within factors and covariates."""

from dataclasses import replace
from itertools import combinations, product
from math import comb, prod

import numpy as np
import pandas as pd

from kr.errors import Refusal, listing
from kr.steps.hypothesis_tests.cell_means import CellMeans, Covariate
from kr.steps.kit import model_matrix
from kr.steps.kit.samples import Factors, Samples, collect, compared, levels_of, stated, tabulate, varies_within
from kr.steps.kit.spreads import CHECKED
from kr.values.comparison import COMPARISON, Comparison, level_text
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.selection import phrase

MAX_PAIRS = 5000


def _named(keys: pd.DataFrame, comparison: Comparison, factors: list[str]) -> pd.DataFrame:
    """`keys` with the comparison, and with `term` and `compared`, which show it to a reader."""
    at = {other.column: other.at for other in comparison.held if other.at is not None}
    term = ":".join(name for name in factors if name in comparison.columns or name in at)
    words = None
    if len(comparison.term) == 1 and comparison.term[0].levels:
        words = compared(comparison.term[0].levels) + (f" at {phrase(at)}" if at else "")
    return keys.assign(term=term, compared=words, **{COMPARISON: comparison})


def _stacked(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows of each test together."""
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def _terms(factors: list[str]) -> list[tuple[str, ...]]:
    return [term for size in range(1, len(factors) + 1) for term in combinations(factors, size)]


def _collect(
    table: pd.DataFrame,
    value: str,
    covariates: list[str],
    unit: str,
    by: list[str],
    between: Factors,
    within: Factors,
    design: Design,
) -> tuple[Samples, dict[str, Covariate]]:
    """The outcome and the covariates of the units that have them all."""
    levels: dict[str, tuple[str, ...]] = dict.fromkeys(covariates, ())
    for name in (name for name in levels if model_matrix.is_categorical(table, name)):
        names = model_matrix.levels_of(table, name, design)
        if len(names) < 2:
            raise Refusal(f"{name} has only one level, so there is nothing to adjust for.", at=("covariates",))
        codes = pd.Index(names).get_indexer(table[name])
        table, levels[name] = table.assign(**{name: np.where(codes < 0, np.nan, codes)}), tuple(map(level_text, names))
    samples = collect(table, [value, *levels], unit, by, between, within)
    columns = samples.values.reshape(*samples.group.shape, prod(map(len, within.values())), 1 + len(levels))
    adjusted_for = {}
    for place, name in enumerate(levels, 1):
        if (np.ptp(columns[..., place], axis=2) > 0).any():
            cause = f"{name} changes within a {unit}, and anova takes one value for each. Use mixed_model."
            raise Refusal(cause, at=("covariates",))
        adjusted_for[name] = Covariate(columns[..., 0, place], levels[name])
    return replace(samples, values=columns[..., 0]), adjusted_for


def _follow_ups(model: CellMeans, factors: list[str], terms: list[tuple[str, ...]], alpha: float) -> list[pd.DataFrame]:
    levels, parts = model.levels, []
    wanted = [(name, [other for other in term if other != name]) for term in terms for name in term]
    count = sum(comb(len(levels[name]), 2) * prod(len(levels[other]) for other in others) for name, others in wanted)
    if count > MAX_PAIRS:
        raise Refusal(f"There would be {count} follow-ups; the limit is {MAX_PAIRS}. Set `pairwise: none`.")
    for name, others in wanted:
        size = len(levels[name])
        pairs = [(0, 1)] if size == 2 else [(later, earlier) for earlier, later in combinations(range(size), 2)]
        for indices, pair in product(product(*(range(len(levels[other])) for other in others)), pairs):
            at = dict(zip(others, indices, strict=True))
            comparison = model.comparison({name: [levels[name][index] for index in pair]}, at)
            keys = _named(model.samples.keys, comparison, factors)
            parts.append(tabulate(keys, *model.difference(name, pair, at, alpha)))
    return parts


@np.errstate(divide="ignore", invalid="ignore")
def anova(
    table: pd.DataFrame,
    *,
    factors: list[str],
    covariates: list[str] | None,
    sphericity: str,
    equal_variance: bool | str,
    pairwise: str,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """Test each main effect and interaction of `factors` (`tests`), and each pair of their levels (`pairwise`)."""
    if len(set(factors)) < len(factors) or not set(factors) <= set(table):
        raise Refusal("Name each factor once, on its own: all their interactions are tested.", at=("factors",))
    if "term" in by:
        raise Refusal("The results have a `term` of their own. Select one with `where`, and leave it out of `by`.")
    levels = {name: levels_of(table, name, None, design) for name in factors}
    for name in (name for name in factors if name not in design.factors and table[name].dtype.kind in "fi"):
        cells = table.drop_duplicates([unit_of_analysis, name]) if unit_of_analysis in table else table
        if len(levels[name]) > max(6, len(cells) / 2):
            raise Refusal(
                f"{name} looks like a measurement, and anova would take its {len(levels[name])} values as groups. "
                "Use linear_regression or mixed_model, or declare it under the study's `factors`.",
                at=("factors",),
            )
    within = {name: levels[name] for name in factors if varies_within(table, name, unit_of_analysis, by, design)}
    between = {name: named for name, named in levels.items() if name not in within}
    for name in covariates or []:
        if name in (*factors, value, unit_of_analysis, *by):
            raise Refusal(f"{name} cannot be a covariate too.", at=("covariates",))
    samples, adjusted_for = _collect(table, value, covariates or [], unit_of_analysis, by, between, within, design)
    model = CellMeans(samples, adjusted_for, pooled=equal_variance is not False)
    if equal_variance == CHECKED:
        model.require_like_spreads("tests that let the variances differ")
    terms, parts = _terms(factors), []
    for term in terms:
        statistics, reasons = model.term(term, sphericity)
        keys = _named(samples.keys, model.comparison({name: levels[name] for name in term}, {}), factors)
        if len(term) == 1 and len(levels[term[0]]) == 2:
            statistics = model.difference(term[0], (0, 1), {}, alpha)[0] | statistics
        parts.append(tabulate(keys, statistics, reasons))
    for covariate, term in product(adjusted_for, [(), *_terms(list(within))]):
        statistics, reasons = model.term(term, sphericity, covariate)
        comparison = model.comparison({name: levels[name] for name in term}, {}, covariate)
        if comparison.signed_by:
            statistics = model.slope(covariate, alpha) | statistics
        parts.append(tabulate(_named(samples.keys, comparison, [covariate, *factors]), statistics, reasons))
    tests = _stacked(parts)
    followed = [term for term in terms if pairwise == "all" or (pairwise == "main" and len(term) == 1)]
    pairs = _stacked(_follow_ups(model, factors, followed, alpha) or [tests[:0]])
    pairs.loc[pairs["p"].isna(), ["estimate"]] = np.nan
    notes = stated("The term has no effect on the mean.", "The term has an effect on the mean.", "partial eta squared")
    notes |= {"between": listing(between) or "none", "within": listing(within) or "none"}
    return Outcome({"tests": tests, "pairwise": pairs}, samples.exclusions, notes=notes)
