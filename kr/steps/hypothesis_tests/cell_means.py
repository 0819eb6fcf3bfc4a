"""The model behind an analysis of variance: a mean for each cell, and a slope for each covariate."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from scipy.special import chdtrc, fdtrc

from kr.steps.hypothesis_tests.assumptions import checks
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.model_matrix import decompose
from kr.steps.kit.normality import normality
from kr.steps.kit.samples import TOO_FEW, Factors, Samples, Statistics, predictor, summary
from kr.steps.kit.sandwich import LONE_UNIT, Sandwich, hotelling
from kr.steps.kit.spreads import group_variances, require_like_spreads
from kr.values.comparison import Comparison, Held, Predictor, level_text

# For some of the factors, rows of weights over the levels. The others are averaged over.
Weights = dict[str, np.ndarray]
Reasons = dict[str, np.ndarray]


@dataclass(frozen=True)
class Covariate:
    """`values` is test × observation: numbers or, if it has `levels`, indices into those."""

    values: np.ndarray
    levels: tuple[str, ...] = ()

    def columns(self) -> np.ndarray:
        """Test × observation × column, with 0 at the mean or at the average over the levels."""
        present = ~np.isnan(self.values)
        if self.levels:
            return orthonormal(len(self.levels)).T[np.nan_to_num(self.values).astype(int)] * present[..., None]
        _, mean, variance = summary(self.values)
        return np.where(present & (variance[:, None] > 0), self.values - mean[:, None], 0)[..., None]


def orthonormal(size: int) -> np.ndarray:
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


class CellMeans:
    """Every term and follow-up is a contrast of the coefficients: the between cells' means, then the slopes.

    Unless the variances are `pooled`, one between factor alone gets Welch's tests, and any other design a sandwich.
    """

    def __init__(self, samples: Samples, covariates: dict[str, Covariate], pooled: bool) -> None:
        self.samples, self.covariates, self.levels = samples, covariates, samples.between | samples.within
        is_one_way = len(self.levels) == len(samples.between) == 1 and not covariates
        self.is_welch, self.is_sandwich = not pooled and is_one_way, not pooled and not is_one_way
        columns = [covariate.columns() for covariate in covariates.values()]
        self.owners = np.repeat(list(covariates), [part.shape[2] for part in columns]) if covariates else np.empty(0)
        # Large constant leading digits would drown the sums of squares.
        values = np.nan_to_num(samples.values - samples.values[:, :1, :1])
        self.rounding = (values**2).sum(axis=(1, 2)) * 1e-26
        cells = [samples.group == index for index in range(prod(map(len, samples.between.values())))]
        self.counts = np.stack([cell.sum(axis=1) for cell in cells], axis=1)

        both = np.concatenate([values, *columns], axis=2)
        sums = np.stack([(both * cell[..., None]).swapaxes(1, 2).copy().sum(axis=2) for cell in cells], axis=1)
        means = sums / np.maximum(self.counts, 1)[..., None]
        within_cells = both - np.take_along_axis(means, samples.group[..., None], 1)
        within_cells = np.where(samples.group[..., None] >= 0, within_cells, 0)
        width = values.shape[2]
        # The slopes come from what is left within the cells, and then move each mean to the covariates' centre.
        varies = np.linalg.norm(within_cells[..., width:], axis=1) > 1e-7 * np.linalg.norm(both[..., width:], axis=1)
        self.slope_basis, inverse, kept = decompose(within_cells[..., width:] * varies[:, None])
        shares = self.slope_basis.mT @ within_cells[..., :width]
        self.residuals = within_cells[..., :width] - self.slope_basis @ shares
        self.slope_root = np.concatenate([-means[..., width:] @ inverse, inverse], axis=1)
        self.coefficients = np.pad(means[..., :width], ((0, 0), (0, kept.shape[1]), (0, 0))) + self.slope_root @ shares
        self.is_aliased = ~kept.all(axis=1)
        self.df = (samples.n - len(cells) - kept.shape[1]).astype(float)

    @cached_property
    def sandwich(self) -> Sandwich:
        scales, cells = np.maximum(self.counts, 1)[:, None] ** -0.5, np.arange(self.counts.shape[1])
        basis = np.concatenate([(self.samples.group[..., None] == cells) * scales, self.slope_basis], axis=2)
        of_means = np.eye(self.coefficients.shape[1], len(cells)) * scales
        return Sandwich.of_rows(basis, np.concatenate([of_means, self.slope_root], axis=2))

    def require_like_spreads(self, robust_form: str) -> None:
        """Of the units' means, and of their differences between the within cells."""
        samples, mean = self.samples, self.residuals.mean(axis=2, keepdims=True)
        present, parts = np.nonzero(samples.group >= 0), [mean[..., 0] ** 2]
        if samples.within:
            parts.append(((self.residuals - mean) ** 2).sum(axis=2))
        places = np.unravel_index(samples.group[present], [len(levels) for levels in samples.between.values()] or [1])
        for (name, levels), place in zip(samples.between.items(), places, strict=False):
            for squares in parts:
                n, variance = group_variances(present[0], place, squares[present])
                require_like_spreads(name, [level_text(level) for level in levels], n, variance, robust_form)

    def _contrasted(self, weights: Weights, covariate: str | None = None) -> tuple[np.ndarray, ...]:
        """The weights on the coefficients, their contrasts, those contrasts' covariance in units of the error's, and
        the contrasts of the residuals.
        """
        cells, within = self.counts.shape[1], _crossed(self.samples.within, weights)
        between = np.pad(_crossed(self.samples.between, weights), ((0, 0), (0, len(self.owners))))
        if covariate:
            between = np.eye(cells + len(self.owners))[cells + np.flatnonzero(self.owners == covariate)]
        of_means, of_slopes = between[:, :cells], between @ self.slope_root
        covariance = (of_means / np.maximum(self.counts, 1)[:, None]) @ of_means.T + of_slopes @ of_slopes.mT
        covariance[self.is_aliased] = np.eye(len(between))
        return between, between @ self.coefficients @ within.T, covariance, self.residuals @ within.T

    def comparison(self, tested: Factors, at: dict[str, int], covariate: str | None = None) -> Comparison:
        """The effect of the `tested` levels. Each other factor is at the level that `at` indexes, or is averaged over."""
        term = tuple(predictor(name, levels) for name, levels in tested.items())
        held = [Held(name, level_text(self.levels[name][index])) for name, index in at.items()]
        held += [Held(name) for name in self.levels if name not in tested and name not in at]
        is_signed = len(term) == 1 and len(term[0].levels) == 2
        if covariate:
            is_signed = not term and not self.covariates[covariate].levels
            term = (Predictor(covariate, self.covariates[covariate].levels), *term)
        return Comparison(
            self.samples.outcome,
            term,
            signed_by="estimate" if is_signed else None,
            held=tuple(held),
            adjusted_for=tuple(name for name in self.covariates if name != covariate),
        )

    def _reasons(self, error: np.ndarray, between: np.ndarray) -> Reasons:
        has_gap = (self.counts == 0).any(axis=1) & (self.samples.n > 1)
        reasons = {
            "A combination of its between factors' levels has no observation.": has_gap,
            TOO_FEW: self.df < 1,
            "A covariate is constant, lacks a level, or follows from the factors and the others.": self.is_aliased,
            "Its values leave no error to test against.": error <= self.rounding,
        }
        if self.is_sandwich:
            alone, whole = between @ self.sandwich.lone, between @ self.sandwich.influence[..., 0].mT
            reasons[LONE_UNIT] = np.abs(alone).max(axis=(1, 2)) > 1e-7 * np.abs(whole).max(axis=(1, 2))
        return reasons

    def _scores(self, between: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Test × contrast × observation: each unit's share in the error of the contrasts."""
        shares = between @ self.sandwich.influence[..., 0].mT
        return (shares[:, :, None] * residuals.mT[:, None]).reshape(len(shares), -1, shares.shape[2])

    def _stacked(self, between: np.ndarray) -> np.ndarray:
        return np.broadcast_to(between, (len(self.counts), *between.shape))

    def _signed(self, weights: Weights, covariate: str | None, alpha: float) -> tuple[Statistics, Reasons]:
        between, effect, covariance, residuals = self._contrasted(weights, covariate)
        squares, estimate = (residuals**2).sum(axis=(1, 2)), effect[:, 0, 0]
        error, df = np.sqrt(covariance[:, 0, 0] * squares / self.df), self.df
        if self.is_welch:
            sides = self.samples.sides()
            n, _, variance = summary(np.stack([sides[index] for index in np.flatnonzero(between[0])]))
            error = np.sqrt((variance / n).sum(axis=0))
            df = error**4 / ((variance / n) ** 2 / (n - 1)).sum(axis=0)
        elif self.is_sandwich:
            error = np.linalg.norm(self._scores(between, residuals)[:, 0], axis=1)
            df = self.sandwich.joint_df(self._stacked(between))
        estimate = np.where((self.counts > 0).all(axis=1) & ~self.is_aliased, estimate, np.nan)
        statistics = t_statistics(estimate, error, df, "two_sided", alpha)
        statistics |= {"effect_size": estimate / np.sqrt(squares / self.df), "n": self.samples.n} | self.samples.unit
        return statistics, self._reasons(squares, between)

    def slope(self, covariate: str, alpha: float) -> Statistics:
        """The t-test of a numeric covariate's slope, averaged over the within cells."""
        return self._signed({}, covariate, alpha)[0]

    def difference(
        self, name: str, pair: tuple[int, int], at: dict[str, int], alpha: float
    ) -> tuple[Statistics, Reasons]:
        """The t-test of two levels' marginal means, at the given levels of other factors."""
        weights = {other: np.eye(len(self.levels[other]))[[index]] for other, index in at.items()}
        weights[name] = np.array([[1, -1]]) @ np.eye(len(self.levels[name]))[list(pair)]
        return self._signed(weights, None, alpha)

    def term(self, names: tuple[str, ...], sphericity: str, covariate: str | None = None) -> tuple[Statistics, Reasons]:
        """The F test of the factors `names` or, with a `covariate`, of its interaction with them."""
        weights = {name: orthonormal(len(self.levels[name])) for name in names}
        between, effect, covariance, residuals = self._contrasted(weights, covariate)
        squares = (effect * np.linalg.solve(covariance, effect)).sum(axis=(1, 2))
        products, error = residuals.swapaxes(1, 2) @ residuals, (residuals**2).reshape(len(effect), -1).sum(axis=1)
        _, rows, width = effect.shape
        df, df2 = np.full(len(effect), float(rows * width)), self.df * width
        statistics = {"statistic": squares / df / (error / df2), "effect_size": squares / (squares + error)}
        reasons = self._reasons(error, between)
        if self.is_welch:
            n, mean, variance = summary(np.stack(self.samples.sides()))
            statistics["statistic"], df2 = welch(n, mean, variance)
            reasons["One of its groups has no spread."] = ~(variance.min(axis=0) > 0)
        elif self.is_sandwich:
            # This test assumes nothing of the within cells' covariances, so there is no sphericity to correct.
            statistics["statistic"], df2 = self._hotelling(between, effect, residuals)
            reasons[TOO_FEW] = reasons[TOO_FEW] | (np.isnan(df2) & ~reasons[LONE_UNIT])
        elif width > 1:
            statistics["epsilon"] = error**2 / (width * (products**2).sum(axis=(1, 2)))
            statistics["sphericity_p"] = _mauchly(products, self.df)
            if sphericity == "greenhouse_geisser":
                df, df2 = df * statistics["epsilon"], df2 * statistics["epsilon"]
        statistics |= {"df": df, "df2": df2, "p": fdtrc(df, df2, statistics["statistic"]), "n": self.samples.n}
        return statistics | self._checks(residuals), reasons

    def _hotelling(self, between: np.ndarray, effect: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, ...]:
        scores, flat = self._scores(between, residuals), effect.reshape(len(effect), 1, -1)
        variances, axes = np.linalg.eigh(scores @ scores.mT)
        variances = np.where(variances > 1e-12 * variances[:, -1:], variances, np.nan)
        wald = ((flat @ axes)[:, 0] ** 2 / variances).sum(axis=1)
        joint_df = self.sandwich.joint_df(self._stacked(between), outcomes=effect.shape[2])
        return hotelling(wald, np.array(flat.shape[2]), joint_df)

    def _checks(self, residuals: np.ndarray) -> Statistics:
        group, width = self.samples.group, residuals.shape[2]
        padded = np.where(group[..., None] >= 0, residuals, np.nan)
        if self.samples.between and width == 1:
            return checks([np.where(group == cell, padded[..., 0], np.nan) for cell in range(self.counts.shape[1])])
        least = np.fmin.reduce([normality(contrast)[1] for contrast in padded.transpose(2, 0, 1)])
        return {"normality_p": np.minimum(least * width, 1)}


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
