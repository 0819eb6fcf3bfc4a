"""A design as orthonormal regressors, and the way back to its own coefficients."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Orthonormal:
    """`regressors` are rows that span the design's. `basis` turns their coefficients into those of the design."""

    regressors: np.ndarray
    basis: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, design: np.ndarray, norms: np.ndarray | None = None) -> "Orthonormal":
        """A row counts as absent if it is negligible beside its entry in `norms`, by default its own norm."""
        norms = np.linalg.norm(design, axis=1) if norms is None else norms
        norms = np.where(norms > 0, norms, 1)
        rows, singular, turn = np.linalg.svd(design.T / norms, full_matrices=False)
        rank = int((singular > max(singular[0], 1) * 1e-8).sum())
        basis = turn[:rank].T / singular[:rank] / norms[:, None]
        span = norms[:, None] * (turn[:rank].T @ turn[:rank]) / norms
        return cls(np.ascontiguousarray(rows.T[:rank]), basis, span)

    def can_tell(self, weights: np.ndarray) -> np.ndarray:
        """For each row of `weights`, whether the design determines that sum of its coefficients."""
        return (np.abs(weights @ self.span - weights) <= 1e-6 + 1e-5 * np.abs(weights)).all(axis=1)

    def white_variance(self, weights: np.ndarray) -> np.ndarray:
        """The variance of each row's sum of coefficients, were the noise white and of variance 1."""
        return np.square(weights @ self.basis).sum(axis=1)
