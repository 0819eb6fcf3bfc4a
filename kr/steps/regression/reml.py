"""A linear mixed model with one grouping, by restricted maximum likelihood.

The parameters are those of lme4 (Bates et al. 2015): a factor L of the random effects' covariance, relative to the
residual variance. Each unit's rows are reduced once to as many as it has random effects, so that the cost of an
iteration does not grow with the number of rows. statsmodels' MixedLM has no Satterthwaite degrees of freedom.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kr.steps.kit.fitting import EXACT, NotEstimable
from kr.steps.kit.model_matrix import decompose, explained

SINGULAR = 1e-4  # as lme4's isSingular


@dataclass
class MixedFit:
    """`factor` is L; `effects` has each unit's predicted random effects.

    The covariance of `estimate` is `root @ root.T`. `df_of` gives Satterthwaite's degrees of freedom for each row of
    a matrix of weights on the coefficients.
    """

    estimate: np.ndarray
    error: np.ndarray
    root: np.ndarray
    df_of: Callable[[np.ndarray], np.ndarray]
    factor: np.ndarray
    variance: float
    criterion: float
    effects: np.ndarray
    converged: bool

    @property
    def singular(self) -> bool:
        return bool(np.linalg.svd(self.factor, compute_uv=False).min() < SINGULAR)


class _Profile(NamedTuple):
    """The profiled deviance at one L, its gradient in L, and the estimates behind it, on the orthonormal basis."""

    deviance: float
    slope: np.ndarray
    estimate: np.ndarray
    covariance: np.ndarray
    residual_ss: float
    effects: np.ndarray


def unit_spans(random: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The singular values and directions of each unit's rows of `random`. Those rows begin at `starts`."""
    squares, directions = np.linalg.eigh([part.T @ part for part in np.split(random, starts[1:])])
    return np.sqrt(np.where(squares > 1e-10 * squares[:, -1:], squares, 0)), directions


class Reml:
    """`fixed` must have full rank, and each unit's rows must be together."""

    def __init__(self, outcome: np.ndarray, fixed: np.ndarray, random: np.ndarray, starts: np.ndarray) -> None:
        basis, self.inverse, _ = decompose(fixed)
        self.ordinary = basis.T @ outcome
        residuals = outcome - basis @ self.ordinary
        if explained(outcome, residuals):
            raise NotEstimable(EXACT)
        self.scale, self.df = np.linalg.norm(residuals), len(outcome) - fixed.shape[1]
        data = np.column_stack([basis, residuals / self.scale])
        sizes, directions = unit_spans(random, starts)
        self.roots = sizes[..., None] * directions.mT
        whitening = directions / np.where(sizes > 0, sizes, np.inf)[:, None]
        spans = [part @ whitener for part, whitener in zip(np.split(random, starts[1:]), whitening, strict=True)]
        parts = np.split(data, starts[1:])
        self.between = np.array([span.T @ part for span, part in zip(spans, parts, strict=True)])
        rest = data - np.concatenate([span @ shares for span, shares in zip(spans, self.between, strict=True)])
        self.within = rest.T @ rest
        if np.linalg.norm(rest[:, -1] - rest[:, :-1] @ np.linalg.lstsq(rest[:, :-1], rest[:, -1])[0]) < 1e-7:
            raise NotEstimable("Nothing varies within a unit beyond what the model gives exactly.")

    def _at(self, factor: np.ndarray) -> _Profile:
        spread = self.roots @ factor
        marginal = np.eye(len(factor)) + spread @ spread.mT
        precision = np.linalg.inv(marginal)
        weighted, size = precision @ self.between, len(self.within)
        products = self.within + self.between.reshape(-1, size).T @ weighted.reshape(-1, size)
        covariance = np.linalg.inv(products[:-1, :-1])
        estimate = covariance @ products[:-1, -1]
        residual_ss = products[-1, -1] - products[-1, :-1] @ estimate
        deviance = (
            np.linalg.slogdet(marginal)[1].sum() - np.linalg.slogdet(covariance)[1] + self.df * np.log(residual_ss)
        )
        scores = self.roots.mT @ weighted
        errors = scores[..., -1] - scores[..., :-1] @ estimate
        slope = (self.roots.mT @ precision @ self.roots - scores[..., :-1] @ covariance @ scores[..., :-1].mT).sum(0)
        slope -= self.df / residual_ss * errors.T @ errors
        return _Profile(deviance, 2 * slope @ factor, estimate, covariance, residual_ss, errors @ factor @ factor.T)

    def fit(self, pattern: np.ndarray) -> MixedFit:
        """L is the sum of the matrices in `pattern`, each times a parameter."""
        flat = pattern.reshape(len(pattern), -1)

        def factor(theta: np.ndarray) -> np.ndarray:
            return (theta @ flat).reshape(pattern.shape[1:])

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
            deviance, slope = self._at(factor(theta))[:2]
            return deviance, flat @ slope.ravel()

        # The deviance is flat wherever a column of L is zero, so the search starts well inside, and on the right scale.
        diagonal = (np.trace(pattern, axis1=1, axis2=2) > 0) * 1.0
        start = min((diagonal * size for size in (0.5, 3, 30, 1000)), key=lambda guess: objective(guess)[0])
        theta = minimize(objective, start, jac=True, method="BFGS", options={"gtol": 1e-7}).x
        steps = np.diag(1e-4 * np.maximum(np.abs(theta), 0.1))
        nearby = [(self._at(factor(theta + step)), self._at(factor(theta - step)), 2 * step.sum()) for step in steps]
        curvature = np.array(
            [(flat @ above.slope.ravel() - flat @ below.slope.ravel()) / width for above, below, width in nearby]
        )
        sizes, directions = np.linalg.eigh((curvature + curvature.T) / 2)
        root = directions[:, sizes > 1e-10 * sizes.max()] / np.sqrt(sizes[sizes > 1e-10 * sizes.max()])

        def df_of(weights: np.ndarray) -> np.ndarray:
            combined = weights @ self.inverse

            def log_variance(point: _Profile) -> np.ndarray:
                return np.log(point.residual_ss * ((combined @ point.covariance) * combined).sum(axis=1))

            gradients = np.array(
                [(log_variance(above) - log_variance(below)) / width for above, below, width in nearby]
            )
            # Satterthwaite: 2 over the variance of the log of a contrast's variance, to which sigma adds 2 / df.
            return 1 / (1 / self.df + ((root.T @ gradients) ** 2).sum(axis=0))

        deviance, slope, estimate, covariance, residual_ss, effects = self._at(factor(theta))
        variance = residual_ss * self.scale**2 / self.df
        constant = self.df * (1 + np.log(2 * np.pi * self.scale**2 / self.df))
        return MixedFit(
            self.inverse @ (self.ordinary + estimate * self.scale),
            np.sqrt(variance * ((self.inverse @ covariance) * self.inverse).sum(axis=1)),
            self.inverse @ np.linalg.cholesky(covariance) * np.sqrt(variance),
            df_of,
            factor(theta),
            variance,
            deviance + constant - 2 * np.log(np.diag(self.inverse)).sum(),
            effects * self.scale,
            bool(np.linalg.norm(root.T @ flat @ slope.ravel()) < 2e-3 and sizes.min() > -1e-3),
        )
