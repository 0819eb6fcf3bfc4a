"""Standard errors that let each unit have its own variance: CR2, which is HC2 where a unit has one row.

Degrees of freedom are Satterthwaite's for one contrast (Bell and McCaffrey 2002), and those of the approximate
Hotelling test for several (Pustejovsky and Tipton 2018), as in R's clubSandwich.
"""

from dataclasses import dataclass

import numpy as np

LONE_UNIT = "It rests on a single unit, whose variance cannot be estimated."
_ROUNDING = 1e-10


def _power(matrices: np.ndarray, exponent: float) -> np.ndarray:
    """Of symmetric matrices. Directions in which one is zero stay zero."""
    sizes, directions = np.linalg.eigh(matrices)
    sizes = np.where(sizes > _ROUNDING * sizes[..., -1:], sizes, np.nan)
    return (directions * np.nan_to_num(sizes**exponent)[..., None, :]) @ directions.mT


@dataclass
class Sandwich:
    """A stack of fits, whose rows are whitened by the model's own covariance.

    `basis` (fits × units × rows × coefficients) is orthonormal, and spans the predictors. `influence` (fits × units ×
    coefficients × rows) takes a unit's residuals to its share of the coefficients' error. `lone` (fits × coefficients
    × any) has the directions of the coefficients that one unit fixes alone.
    """

    basis: np.ndarray
    influence: np.ndarray
    lone: np.ndarray

    @classmethod
    def of_rows(cls, basis: np.ndarray, inverse: np.ndarray) -> "Sandwich":
        """For least squares with a row for each unit, from the first two results of `decompose`."""
        free = 1 - (basis**2).sum(axis=-1, keepdims=True)
        scaled = basis / np.sqrt(np.where(free > _ROUNDING, free, np.inf))
        return cls(
            basis[:, :, None], (scaled @ inverse.mT)[..., None], inverse @ (basis.mT @ (basis * (free <= _ROUNDING)))
        )

    @classmethod
    def of_units(
        cls, fixed: np.ndarray, random: np.ndarray, residuals: np.ndarray, starts: np.ndarray
    ) -> tuple["Sandwich", np.ndarray]:
        """For one mixed model, with its whitened residuals. A unit's rows begin at `starts`, and their covariance is
        in proportion to I + `random` @ `random`.T.
        """
        count, data = fixed.shape[1], np.column_stack([fixed, random, residuals])
        # A rotation leaves each unit no more rows than there are columns, however many trials it has.
        reduced = np.zeros((len(starts), data.shape[1], data.shape[1]))
        for unit, rows in enumerate(np.split(data, starts[1:])):
            reduced[unit, : len(rows)] = np.linalg.qr(rows, mode="r")
        covariance = np.eye(data.shape[1]) + reduced[..., count:-1] @ reduced[..., count:-1].mT
        sizes, axes = np.linalg.eigh(covariance)
        whitened = axes.mT @ reduced / np.sqrt(sizes)[..., None]
        flat_basis, triangle = np.linalg.qr(whitened[..., :count].reshape(-1, count))
        basis, inverse = flat_basis.reshape(len(starts), -1, count), np.linalg.inv(triangle)
        free, directions = np.linalg.eigh(np.eye(data.shape[1]) - basis @ basis.mT)
        # The singular values of this root keep their digits where the eigenvalues of its square would not.
        root = sizes[..., None] * directions * np.sqrt(np.where(free > _ROUNDING, free, 0))[:, None]
        left, lengths, _ = np.linalg.svd(root)
        adjustment = (left / np.where(lengths > 1e-13 * lengths[:, :1], lengths, np.inf)[:, None]) @ left.mT
        influence = inverse @ basis.mT @ adjustment * sizes[:, None]
        alone = basis.mT @ (directions * (free <= _ROUNDING)[:, None])
        lone = inverse @ (alone @ alone.mT).sum(axis=0)
        return cls(basis[None], influence[None], lone[None]), whitened[None, ..., -1]

    def root(self, residuals: np.ndarray) -> np.ndarray:
        """Fits × coefficients × units, whose square is the covariance. `residuals` is fits × units × rows."""
        return (self.influence @ residuals[..., None])[..., 0].mT

    def df(self, weights: np.ndarray) -> np.ndarray:
        """For each contrast in `weights`, which is fits × contrasts × coefficients."""
        each_alone = [self.joint_df(weights[:, [row]]) for row in range(weights.shape[1])]
        return np.stack(each_alone, axis=1)

    @np.errstate(divide="ignore", invalid="ignore")
    def joint_df(self, weights: np.ndarray, outcomes: int = 1) -> np.ndarray:
        """The df of the Wishart distribution that matches the contrasts' estimated covariance, in each fit.

        Rows of zeros do not count. With several `outcomes`, each has these contrasts and all are tested together.
        """
        shares = weights[:, None] @ self.influence
        fitted = shares @ self.basis
        expected = (shares @ shares.mT - fitted @ fitted.mT).sum(axis=1)
        standardize = _power(expected, -0.5)
        count = np.rint(np.trace(standardize @ expected @ standardize, axis1=1, axis2=2)) * outcomes
        shares, fitted = standardize[:, None] @ shares, standardize[:, None] @ fitted
        own, lost = shares @ shares.mT, fitted @ fitted.mT
        flat = fitted.reshape(*fitted.shape[:2], -1)
        across = (flat.mT @ flat).reshape(len(flat), *fitted.shape[2:], *fitted.shape[2:])
        crossed = (own * (own - 2 * lost)).sum(axis=(1, 2, 3)) + np.einsum("fsatb,fsbta->f", across, across)
        own_trace, lost_trace = np.trace(own, axis1=2, axis2=3), np.trace(lost, axis1=2, axis2=3)
        direct = (own_trace * (own_trace - 2 * lost_trace)).sum(axis=1) + (across**2).sum(axis=(1, 2, 3, 4))
        return count * (count + 1) / (outcomes * crossed + outcomes**2 * direct)


def hotelling(wald: np.ndarray, df: np.ndarray, joint_df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """F and its denominator's df, for Wald's statistic of `df` contrasts. NaN if the units are too few."""
    df2 = np.where(joint_df - df + 1 > 0, joint_df - df + 1, np.nan)
    return wald / df * df2 / joint_df, df2
