"""Analysis of variance with type III sums of squares, for any mix of between and within factors."""

from itertools import combinations, product
from math import comb, prod

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from kr.errors import Refusal, listing
from kr.steps.hypothesis_tests.assumptions import checks, normality
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.samples import (
    TOO_FEW,
    Factors,
    Samples,
    Statistics,
    collect,
    compared,
    levels_of,
    predictor,
    stated,
    summary,
    tabulate,
    varies_within,
)
from kr.values.comparison import COMPARISON, Comparison, Held, level_text
from kr.values.design import Design
from kr.values.outcome import Outcome
from kr.values.selection import phrase

MAX_PAIRS = 5000
# For some of the factors, rows of weights over the levels. The others are averaged over.
Weights = dict[str, np.ndarray]


def _orthonormal(size: int) -> np.ndarray:
    """Helmert contrasts."""
    rows = np.tri(size - 1, size) - np.eye(size - 1, size, 1) * np.arange(1, size)[:, None]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _crossed(factors: Factors, weights: Weights) -> np.ndarray:
    """The weights of the cells that `factors` make."""
    cells: np.ndarray = np.eye(1)
    for name, levels in factors.items():
        cells = np.kron(cells, weights.get(name, np.full((1, len(levels)), 1 / len(levels))))
    return cells


def welch(n: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Welch's (1951) F and its denominator's degrees of freedom. Groups lie along the first axis."""
    size, weight = len(mean), n / variance
    share = weight / weight.sum(axis=0)
    slack = ((1 - share) ** 2 / (n - 1)).sum(axis=0) / (size**2 - 1)
    spread = (weight * (mean - (share * mean).sum(axis=0)) ** 2).sum(axis=0) / (size - 1)
    return spread / (1 + 2 * (size - 2) * slack), 1 / (3 * slack)


class _CellMeans:
    """The model with a mean for each cell. Every term and follow-up is a contrast of those means."""

    def __init__(self, samples: Samples) -> None:
        self.samples, self.levels = samples, samples.between | samples.within
        # Large constant leading digits would drown the sums of squares.
        values = np.nan_to_num(samples.values - samples.values[:, :1, :1])
        cells = [samples.group == index for index in range(prod(map(len, samples.between.values())))]
        self.counts = np.stack([cell.sum(axis=1) for cell in cells], axis=1)
        sums = np.stack([(values * cell[..., None]).swapaxes(1, 2).copy().sum(axis=2) for cell in cells], axis=1)
        self.means = sums / np.maximum(self.counts, 1)[..., None]
        fitted = np.take_along_axis(self.means, samples.group[..., None], 1)
        self.residuals = np.where(samples.group[..., None] >= 0, values - fitted, 0)
        self.df = (samples.n - len(cells)).astype(float)
        self.rounding = (values**2).sum(axis=(1, 2)) * 1e-26

    def _contrasted(self, weights: Weights) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The contrasts of the means, their covariance in units of the error's, and the contrasts of the residuals."""
        between, within = _crossed(self.samples.between, weights), _crossed(self.samples.within, weights)
        covariance = (between / np.maximum(self.counts, 1)[:, None]) @ between.T
        return between @ self.means @ within.T, covariance, self.residuals @ within.T

    def comparison(self, tested: Factors, at: dict[str, int]) -> Comparison:
        """The effect of the `tested` levels. Each other factor is at the level that `at` indexes, or is averaged over."""
        term = tuple(predictor(name, levels) for name, levels in tested.items())
        held = [Held(name, level_text(self.levels[name][index])) for name, index in at.items()]
        held += [Held(name) for name in self.levels if name not in tested and name not in at]
        is_difference = len(term) == 1 and len(term[0].levels) == 2
        return Comparison(self.samples.outcome, term, signed_by="estimate" if is_difference else None, held=tuple(held))

    def _reasons(self, error: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "A combination of its between factors' levels has no observation.": (self.counts == 0).any(axis=1)
            & (self.samples.n > 1),
            TOO_FEW: self.df < 1,
            "Its values leave no error to test against.": error <= self.rounding,
        }

    def difference(
        self, name: str, pair: tuple[int, int], at: dict[str, int], alpha: float, equal_variance: bool
    ) -> tuple[Statistics, dict[str, np.ndarray]]:
        """The t-test of two levels' marginal means, at the given levels of other factors."""
        weights = {other: np.eye(len(self.levels[other]))[[index]] for other, index in at.items()}
        weights[name] = np.array([[1, -1]]) @ np.eye(len(self.levels[name]))[list(pair)]
        effect, covariance, residuals = self._contrasted(weights)
        squares, estimate = (residuals**2).sum(axis=(1, 2)), effect[:, 0, 0]
        error, df = np.sqrt(covariance[:, 0, 0] * squares / self.df), self.df
        if not equal_variance:
            n, _, variance = summary(np.stack([self.samples.sides()[index] for index in pair]))
            error = np.sqrt((variance / n).sum(axis=0))
            df = error**4 / ((variance / n) ** 2 / (n - 1)).sum(axis=0)
        statistics = t_statistics(estimate, error, df, "two_sided", alpha)
        statistics |= {"effect_size": estimate / np.sqrt(squares / self.df), "n": self.samples.n} | self.samples.unit
        return statistics, self._reasons(squares)

    def term(self, names: tuple[str, ...], sphericity: str) -> tuple[Statistics, dict[str, np.ndarray]]:
        effect, covariance, residuals = self._contrasted({name: _orthonormal(len(self.levels[name])) for name in names})
        squares = (effect * np.linalg.solve(covariance, effect)).sum(axis=(1, 2))
        products, error = residuals.swapaxes(1, 2) @ residuals, (residuals**2).reshape(len(effect), -1).sum(axis=1)
        _, rows, width = effect.shape
        df, df2 = np.full(len(effect), float(rows * width)), self.df * width
        statistics = {"statistic": squares / df / (error / df2), "effect_size": squares / (squares + error)}
        if width > 1:
            statistics["epsilon"] = error**2 / (width * (products**2).sum(axis=(1, 2)))
            statistics["sphericity_p"] = _mauchly(products, self.df)
            if sphericity == "greenhouse_geisser":
                df, df2 = df * statistics["epsilon"], df2 * statistics["epsilon"]
        statistics |= {"df": df, "df2": df2, "p": fdtrc(df, df2, statistics["statistic"]), "n": self.samples.n}
        padded = np.where(self.samples.group[..., None] >= 0, residuals, np.nan)
        statistics["normality_p"] = np.minimum(
            np.fmin.reduce([normality(contrast)[1] for contrast in padded.transpose(2, 0, 1)]) * width, 1
        )
        if self.samples.between and width == 1:
            sides = [
                np.where(self.samples.group == cell, padded[..., 0], np.nan) for cell in range(self.counts.shape[1])
            ]
            statistics |= checks(sides)
        return statistics, self._reasons(error)


def _mauchly(products: np.ndarray, df: np.ndarray) -> np.ndarray:
    width = products.shape[1]
    log_w = np.linalg.slogdet(products)[1] - width * np.log(np.trace(products, axis1=1, axis2=2) / width)
    scale, free = df - (2 * width**2 + width + 2) / (6 * width), width * (width + 1) / 2 - 1
    second = (
        (width + 2)
        * (width - 1)
        * (width - 2)
        * (2 * width**3 + 6 * width**2 + 3 * width + 2)
        / (288 * (width * scale) ** 2)
    )
    first = chdtrc(free, -scale * log_w)
    return np.where(df >= width, np.minimum(first + second * (chdtrc(free + 4, -scale * log_w) - first), 1), np.nan)


def _named(keys: pd.DataFrame, comparison: Comparison, factors: list[str]) -> pd.DataFrame:
    """`keys` with the comparison, and with `term` and `compared`, which show it to a reader."""
    at = {other.column: other.at for other in comparison.held if other.at is not None}
    term = ":".join(name for name in factors if name in comparison.columns or name in at)
    words = None
    if len(comparison.term) == 1:
        words = compared(comparison.term[0].levels) + (f" at {phrase(at)}" if at else "")
    return keys.assign(term=term, compared=words, **{COMPARISON: comparison})


def _stacked(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows of each test together."""
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def _follow_ups(
    model: _CellMeans, factors: list[str], terms: list[tuple[str, ...]], alpha: float, equal_variance: bool
) -> list[pd.DataFrame]:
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
            parts.append(tabulate(keys, *model.difference(name, pair, at, alpha, equal_variance)))
    return parts


@np.errstate(divide="ignore", invalid="ignore")
def anova(
    table: pd.DataFrame,
    *,
    factors: list[str],
    sphericity: str,
    equal_variance: bool,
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
    if not equal_variance and (within or len(between) > 1):
        raise Refusal("Welch's ANOVA takes one between factor and no other.", at=("equal_variance",))
    samples = collect(table, value, unit_of_analysis, by, between, within)
    model, parts = _CellMeans(samples), []
    terms = [term for size in range(1, len(factors) + 1) for term in combinations(factors, size)]
    for term in terms:
        statistics, reasons = model.term(term, sphericity)
        keys = _named(samples.keys, model.comparison({name: levels[name] for name in term}, {}), factors)
        if not equal_variance:
            n, mean, variance = summary(np.stack(samples.sides()))
            statistics["statistic"], statistics["df2"] = welch(n, mean, variance)
            statistics["p"] = fdtrc(statistics["df"], statistics["df2"], statistics["statistic"])
            reasons["One of its groups has no spread."] = ~(variance.min(axis=0) > 0)
        if len(term) == 1 and len(levels[term[0]]) == 2:
            difference, _ = model.difference(term[0], (0, 1), {}, alpha, equal_variance)
            difference["estimate"] = np.where((model.counts > 0).all(axis=1), difference["estimate"], np.nan)
            statistics = difference | statistics
        parts.append(tabulate(keys, statistics, reasons))
    tests = _stacked(parts)
    followed = [term for term in terms if pairwise == "all" or (pairwise == "main" and len(term) == 1)]
    pairs = _stacked(_follow_ups(model, factors, followed, alpha, equal_variance) or [tests[:0]])
    pairs.loc[pairs["p"].isna(), ["estimate"]] = np.nan
    notes = stated("The term has no effect on the mean.", "The term has an effect on the mean.", "partial eta squared")
    notes |= {"between": listing(between) or "none", "within": listing(within) or "none"}
    return Outcome({"tests": tests, "pairwise": pairs}, samples.exclusions, notes=notes)
